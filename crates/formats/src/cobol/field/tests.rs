use afterimage_copybook::{Content, read_copybook};
use afterimage_model::{Misfit, in_hex};
use proptest::prelude::*;

use super::*;

struct Subject {
    codec: Codec,
    platform: Platform,
    length: usize,
}

/// `clauses` follow a field's name, and `settings` are `key=value` with spaces between them.
fn field(clauses: &str, settings: &str) -> Subject {
    let pairs = Vec::from_iter(settings.split_whitespace().filter_map(|it| it.split_once('=')));
    let platform = Platform::new(&Settings::from_pairs(crate::SETTINGS, &pairs).unwrap()).unwrap();
    let text = format!("       01 R.\n          05 F {clauses}.\n");
    let records = read_copybook("r.cpy", &text, &|_| unreachable!()).unwrap();
    let item = &records[0].members()[0];
    let Content::Field(field) = &item.content else { panic!("{clauses} is no field") };
    Subject {
        codec: Codec::new(field, item.length, &platform).unwrap(),
        platform,
        length: item.length,
    }
}

impl Subject {
    fn read(&self, bytes: &[u8]) -> Result<String, Invalid> {
        let mut cell = Vec::new();
        assert_eq!(bytes.len(), self.length);
        self.codec.read(bytes, &self.platform, &mut cell)?;
        Ok(String::from_utf8(cell).unwrap())
    }

    fn write(&self, cell: &str) -> Result<Vec<u8>, Unfit> {
        let mut bytes = vec![0xEE; self.length];
        self.codec.write(cell, &self.platform, &mut bytes).map(|()| bytes)
    }
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

const ASCII: &str = "cobol.code_page=ascii";
const COPY: &str = "from_format=cobol format=cobol";

#[test]
fn a_preferred_form_is_read_and_written() {
    for (clauses, settings, hex, cell) in [
        ("PIC X(4)", "", "C1514040", "Aé  "),
        ("PIC X(2)", "cobol.code_page=1140", "9F00", "€\0"),
        ("PIC N(3)", "", "D83DDE000020", "😀 "),
        ("PIC 9(3)", "", "F0F1F2", "12"),
        ("PIC S9(3)", "", "F0F0C0", "0"),
        ("PIC S9V99", "", "F0F0D5", "-0.05"),
        ("PIC S99 SIGN LEADING", "", "D1F2", "-12"),
        ("PIC S99 SIGN LEADING SEPARATE", "", "4EF1F2", "12"),
        ("PIC S99 SIGN TRAILING SEPARATE", "", "F1F260", "-12"),
        ("PIC 9V9 BLANK WHEN ZERO", "", "4040", "0.0"),
        ("PIC S99", ASCII, "3172", "-12"),
        ("PIC S99", "cobol.code_page=ascii cobol.ascii_signs=ebcdic", "317D", "-10"),
        ("PIC S9(3)PP COMP-3", "", "123D", "-12300"),
        ("PIC PP9(3) COMP-3", "", "120F", "0.00120"),
        ("PIC S9(4)V99 COMP-3", "", "0123456C", "1234.56"),
        ("PIC S9(4) COMP", "", "8000", "-32768"),
        ("PIC 9(18) COMP", "", "FFFFFFFFFFFFFFFF", "18446744073709551615"),
        ("PIC S9(7)V99 COMP", "cobol.little_endian=native", "FFFFFF9C", "-1.00"),
        ("PIC S9(7)V99 COMP-5", "cobol.little_endian=native", "9CFFFFFF", "-1.00"),
        ("PIC S9(4) COMP", "cobol.little_endian=all", "0100", "1"),
        ("COMP-1", "", "C276A000", "-118.625"),
        ("COMP-1", "", "4019999A", "0.100000024"),
        ("COMP-1", "", "00000000", "0"),
        ("COMP-2", "", "401999999999999A", "0.1"),
        ("COMP-2", "", "0010000000000000", "5.397605346934028e-79"),
        ("COMP-1", "cobol.floats=ieee", "3DCCCCCD", "0.1"),
        ("COMP-1", "cobol.floats=ieee", "FF800000", "-Infinity"),
        ("COMP-2", "cobol.floats=ieee cobol.little_endian=native", "000000000000F83F", "1.5"),
    ] {
        let field = field(clauses, settings);
        assert_eq!(field.read(&bytes(hex)).as_deref(), Ok(cell), "{clauses}");
        assert_eq!(field.write(cell).map(|it| in_hex(&it)).as_deref(), Ok(hex), "{clauses}");
    }
}

#[test]
fn an_edited_number_is_read_and_printed() {
    for (clauses, text, cell) in [
        ("PIC -ZZ,ZZ9.99", "- 1,234.50", "-1234.50"),
        ("PIC -ZZ,ZZ9.99", "      0.05", "0.05"),
        ("PIC $$$,$$9.99CR", "   $123.00CR", "-123.00"),
        ("PIC $$$,$$9.99DB", "$12,345.00  ", "12345.00"),
        ("PIC ++++.++", "   +.05", "0.05"),
        ("PIC ---9", " -12", "-12"),
        ("PIC $**,***.**", "$****12.00", "12.00"),
        ("PIC ***.**", "***.**", "0.00"),
        ("PIC ZZZ.ZZ", "      ", "0.00"),
        ("PIC Z(4)VZZ-", "    05-", "-0.05"),
        ("PIC 99/99B9900", "01/02 0300", "10203"),
        ("PIC Z.ZZ9,99", "1.234,56", "1234.56"),
        ("PIC ZZ9PP", " 12", "1200"),
        ("PIC S99.99", "12.3t", "-12.34"),
        ("PIC ZZ9 BLANK WHEN ZERO", "   ", "0"),
    ] {
        let field = field(clauses, ASCII);
        assert_eq!(field.read(text.as_bytes()).as_deref(), Ok(cell), "{clauses}");
        assert_eq!(field.write(cell), Ok(text.into()), "{clauses}");
    }
}

#[test]
fn other_forms_are_read_where_their_value_is_certain() {
    for (clauses, settings, bytes, cell) in [
        ("PIC S99", "", &b"\xF1\xF2"[..], Some("12")),
        ("PIC S99", "", b"\xF1\xB2", Some("-12")),
        ("PIC S99", "", b"\xF0\xD0", Some("0")),
        ("PIC 99", "", b"\xF1\xC2", Some("12")),
        ("PIC 99", "", b"\xF1\xD2", None),
        ("PIC 99", "", b"\xC1\xF2", None),
        ("PIC 999", ASCII, b" 12", Some("12")),
        ("PIC 999", ASCII, b"12 ", None),
        ("PIC 999", ASCII, b"   ", None),
        ("PIC 999", "", b"\0\0\0", None),
        ("PIC S99", ASCII, b"1K", Some("-12")),
        ("PIC S99 SIGN LEADING SEPARATE", ASCII, b"012", None),
        ("PIC S999 COMP-3", "", b"\x12\x3F", Some("123")),
        ("PIC S999 COMP-3", "", b"\x40\x40", None),
        ("PIC S999 COMP-3", "", b"\x1A\x3C", None),
        ("PIC S99 COMP-3", "", b"\x12\x3C", None),
        ("PIC 9(4).99", ASCII, b"7.5    ", Some("7.50")),
        ("PIC 9(4).99", ASCII, b"75     ", None),
        ("PIC 9(4).99", ASCII, b"7.555  ", None),
        ("PIC 9(4).99", ASCII, b"       ", None),
        ("PIC -ZZ9", ASCII, b" 1 2", None),
        ("PIC X", ASCII, b"\xE9", None),
        ("PIC N", "", b"\xD8\x3D", None),
        ("COMP-1", "", b"\x40\x40\x40\x40", None),
        ("COMP-1", "", b"\x41\x00\x00\x01", None),
        ("COMP-1", "", b"\x7F\x10\x00\x00", None),
    ] {
        let read = field(clauses, settings).read(bytes).ok();
        assert_eq!(read.as_deref(), cell, "{clauses} {}", in_hex(bytes));
    }
}

#[test]
fn a_value_is_never_cut_or_rounded() {
    for (clauses, cell, misfit) in [
        ("PIC X(2)", "abc", Misfit::TooLong),
        ("PIC N", "😀", Misfit::TooLong),
        ("PIC 99", "100", Misfit::OutOfRange),
        ("PIC 99", "-1", Misfit::OutOfRange),
        ("PIC 99", "NaN", Misfit::OutOfRange),
        ("PIC 99", "true", Misfit::Malformed),
        ("PIC S9V9 COMP-3", "1.25", Misfit::TooPrecise),
        ("PIC 9PP", "150", Misfit::TooPrecise),
        ("PIC 9PP", "5", Misfit::TooPrecise),
        ("PIC S9(4) COMP", "32768", Misfit::OutOfRange),
        ("PIC 9(4) COMP", "-1", Misfit::OutOfRange),
        ("PIC ZZ9", "-1", Misfit::OutOfRange),
        ("PIC $$9", "100", Misfit::OutOfRange),
        ("COMP-1", "16777217", Misfit::TooPrecise),
        ("COMP-2", "1e76", Misfit::OutOfRange),
        ("COMP-2", "1e-80", Misfit::OutOfRange),
        ("COMP-2", "NaN", Misfit::OutOfRange),
    ] {
        assert_eq!(field(clauses, "").write(cell), Err(misfit.into()), "{clauses} {cell}");
    }
    assert_eq!(field("PIC X", "").write("€"), Err(Unfit::Character('€')));
}

#[test]
fn text_is_padded_on_the_side_that_its_field_says() {
    assert_eq!(field("PIC X(3)", ASCII).write("a").unwrap(), b"a  ");
    assert_eq!(field("PIC X(3) JUSTIFIED", ASCII).write("a").unwrap(), b"  a");
    assert_eq!(field("PIC X(3)", ASCII).write("abc  ").unwrap(), b"abc");
}

proptest! {
    #[test]
    fn a_copy_keeps_every_normalised_hexadecimal_float(mut bytes: [u8; 8]) {
        bytes[1] |= if bytes[1] < 0x10 { 0x10 } else { 0 };
        for (clauses, bytes) in [("COMP-1", &bytes[..4]), ("COMP-2", &bytes)] {
            let field = field(clauses, COPY);
            prop_assert_eq!(field.write(&field.read(bytes).unwrap()), Ok(bytes.to_vec()));
        }
    }

    #[test]
    fn a_long_hexadecimal_float_holds_any_double_in_its_range(double in -1e70..1e70_f64) {
        let field = field("COMP-2", "");
        let read = field.read(&field.write(&format!("{double:e}")).unwrap()).unwrap();
        prop_assert_eq!(read.parse(), Ok(double));
    }
}
