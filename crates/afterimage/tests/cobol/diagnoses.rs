//! Files that are not what the settings say, refused with their cause before any row is delivered.

use crate::fixtures::*;
use crate::support::rows;

#[test]
fn a_length_that_does_not_fit_is_refused() {
    let bench = Bench::new(ACCOUNT);
    let whole = accounts().concat().repeat(3);
    bench.refuses(&whole[..70], &["70 bytes are 5 records of 13 bytes, and 5 more", "cut short"]);
    bench.refuses(&padded(&accounts(), 16), &["cobol.record_length", "(16 or 8 would fit)"]);
    let whole = variable(&accounts()).repeat(20_000);
    let bench = bench.set(&["cobol.records=variable"]);
    bench.refuses(&whole[..whole.len() - 1], &["record 40000", "only 12 of its 13 bytes"]);
}

#[test]
fn descriptor_words_are_noticed_and_so_is_their_lack() {
    // Thirteen records of 17 bytes are also 17 of 13.
    let records = vec![accounts()[0].clone(); 13];
    let little: Vec<_> = records.iter().flat_map(|it| [&[0, 0, 13, 0], &it[..]].concat()).collect();
    let blocked = described(&variable(&records));
    for (format, file, phrases) in [
        ("fixed", variable(&records), ["an RDW", "cobol.records=variable and cobol.rdw=big"]),
        ("fixed", variable(&records)[..200].into(), ["does not fit", "cobol.records=variable"]),
        ("fixed", blocked.clone(), ["a BDW", "cobol.records=blocked"]),
        ("variable", blocked, ["a BDW", "cobol.records=blocked"]),
        ("blocked", variable(&records), ["no BDWs", "cobol.records=variable"]),
        ("variable", little, ["another kind", "cobol.rdw=little-exclusive"]),
        ("variable", records.concat(), ["no RDWs", "cobol.records=fixed"]),
    ] {
        Bench::new(ACCOUNT).set(&[&format!("cobol.records={format}")]).refuses(&file, &phrases);
    }
}

#[test]
fn a_length_in_two_bytes_is_noticed_though_the_files_length_fits() {
    for length in [13, 15] {
        let file = [&[0, length], &accounts()[0][..]].concat().repeat(13);
        Bench::new(ACCOUNT).refuses(&file, &["its length in two bytes", "FILLER PIC X(2)"]);
    }
}

#[test]
fn a_copybook_that_describes_the_rdw_is_noticed_and_can_be_used() {
    let copybook = "01 R.\n 05 LL PIC 9(4) COMP.\n 05 FILLER PIC XX.\n 05 T PIC X(6).";
    let records = variable(&in_ebcdic(&["Amelia", "Gustav"]));
    for (format, file) in [("variable", records.clone()), ("blocked", described(&records))] {
        let bench = Bench::new(copybook).set(&[&format!("cobol.records={format}")]);
        bench.refuses(&file, &["describe the RDW", "cobol.rdw_in_copybook=true"]);
        let bench = bench.set(&["cobol.rdw_in_copybook=true"]);
        assert_eq!(bench.load(&file).rows("SELECT * FROM r"), rows(&["10|Amelia", "10|Gustav"]));
        bench.assert_copies(&file);
    }
}

#[test]
fn a_longer_layout_that_is_not_read_may_give_the_records_length() {
    let bench = Bench::new("01 HEAD.\n 05 H PIC X(2).\n01 BODY.\n 05 B PIC X(4).");
    bench.refuses(&ebcdic("H1  B234"), &["the 4 bytes of BODY", "cobol.record_length"]);
    assert_eq!(bench.load(&ebcdic("H1H2H3")).rows("SELECT count(*) FROM head"), rows(&["3"]));
    let copy = bench.set(&["cobol.record_length=4"]).load(&ebcdic("H1  B234"));
    assert_eq!(copy.rows("SELECT * FROM head"), rows(&["H1", "B2"]));
}

#[test]
fn a_file_that_an_editor_has_saved_is_noticed() {
    let recoded = String::from_iter(ebcdic("F01Acme").into_iter().map(char::from));
    Bench::new(PARTY).refuses(recoded.as_bytes(), &["saved as UTF-8", "in binary"]);
    let bench = Bench::new(PARTY).set(&["cobol.code_page=latin1"]);
    bench.refuses(b"F01AcmeF02Bolt\r\n", &["2 more, which is a line end", "cobol.skip_end=2"]);
    bench.refuses(b"F01AcmeF02Bolt\x1A", &["a Ctrl-Z", "cobol.skip_end=1"]);
    let bench = bench.set(&["cobol.records=lines"]);
    bench.refuses("F01Zoë\n".as_bytes(), &["saved as UTF-8", "iconv"]);
    bench.refuses(b"\xFF\xFEF\x000\x001\x00\n\x00", &["saved as UTF-16"]);
    bench.refuses(b"F01\rF02\r", &["a carriage return alone"]);
    assert_eq!(bench.load(b"F01Zo\xEB\n").rows("SELECT title FROM party"), rows(&["Zoë "]));
}

#[test]
fn a_transfer_as_text_is_noticed() {
    let mangled = b"001Ann    \x12\x94*002Bo     \0\0)";
    Bench::new(ACCOUNT).refuses(mangled, &["transferred as text", "ruins packed"]);
    let bench = Bench::new(PARTY);
    bench.refuses(b"F01Acme\r\nF02Bolt\r\n", &["cobol.code_page=ascii and cobol.records=lines"]);
    bench.refuses(&ebcdic("F01Acme\u{85}").repeat(7), &["as text", "cobol.records=lines"]);
    let bench = bench.set(&["cobol.code_page=ascii"]);
    bench.refuses(&b"F01Acme\n".repeat(7), &["as text", "cobol.records=lines"]);
    bench.refuses(b"F01Acme\nF02Bo\n", &["as text", "cobol.records=lines"]);
    bench.refuses(&ebcdic("F01Acme"), &["looks like EBCDIC", "cobol.code_page"]);
}

#[test]
fn records_with_no_padding_are_noticed_though_the_length_fits() {
    let file = in_ebcdic(&ORDERS).concat().repeat(2);
    assert_eq!(file.len() % 22, 0);
    Bench::new(ORDER).refuses(&file, &["cobol.records=unpadded"]);
}

#[test]
fn a_diagnosis_can_be_overruled() {
    let bench = Bench::new("01 R.\n 05 LL PIC 9(4) COMP.\n 05 ZZ PIC 9(4) COMP.\n 05 N PIC 9.");
    let file = described(&ebcdic("7"));
    bench.refuses(&file, &["an RDW", "cobol.diagnose=false"]);
    let copy = bench.set(&["cobol.diagnose=false"]).load(&file);
    assert_eq!(copy.rows("SELECT * FROM r"), rows(&["5|0|7"]));
}
