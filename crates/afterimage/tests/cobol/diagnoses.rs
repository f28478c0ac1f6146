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
