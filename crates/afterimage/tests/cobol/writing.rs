//! Rows written as records.

use std::fs;

use crate::fixtures::*;
use crate::support::{Afterimage, Store};

#[test]
fn a_copy_has_the_same_bytes_in_each_record_format_and_nesting() {
    let records = in_ebcdic(&ORDERS);
    let blocks = [described(&variable(&records[..2])), described(&variable(&records[2..]))];
    for nesting in ["nested=tables", "nested=columns", "nested=json"] {
        for (format, file) in [
            ("cobol.records=fixed", padded(&records, 22)),
            ("cobol.records=variable", variable(&records)),
            ("cobol.records=blocked", blocks.concat()),
            ("cobol.records=unpadded", records.concat()),
            ("cobol.records=lines", ebcdic(&(ORDERS.join("\u{85}") + "\u{85}"))),
        ] {
            Bench::new(ORDER).set(&[nesting, format, "cobol.block_size=40"]).assert_copies(&file);
        }
    }
}

#[test]
fn a_copy_keeps_layouts_hierarchies_and_short_records() {
    let parties = in_ebcdic(&["F01Acme", "PJB42", "F02Bolt"]);
    for [firm, person] in [["FIRM", "PERSON"], ["FIRM AS FIRM", "PERSON AS PERSON"]] {
        let firm = format!("cobol.layout={firm} WHEN KIND = 'F'");
        let bench = Bench::new(PARTY).set(&[&firm, &format!("cobol.layout={person} OTHERWISE")]);
        bench.assert_copies(&padded(&parties, 7));
        bench.set(&["cobol.records=variable"]).assert_copies(&variable(&parties));
    }
    let all = Bench::new(PARTY).set(&["cobol.layout=*", "cobol.invalid=null"]);
    all.assert_copies(&padded(&parties, 7));
    let bench = Bench::with_dbd();
    bench.assert_copies(&padded(&in_ebcdic(&UNLOAD), 13));
    bench.set(&["cobol.records=variable"]).assert_copies(&variable(&in_ebcdic(&UNLOAD)));
    let short = [in_ebcdic(&["001Al", "002"]), accounts()].concat();
    Bench::new(ACCOUNT).set(&["cobol.records=variable"]).assert_copies(&variable(&short));
}

/// A pipeline from a new database, and the file that it writes.
fn unload(bench: &Bench, source: &Store, sql: &str) -> (Afterimage, String) {
    source.execute(sql);
    let file = bench.folder.path(&afterimage_testbed::unique("OUT"));
    (bench.replicate(&source.url(), &file).set("format=cobol"), file)
}

#[test]
fn a_databases_rows_are_written_but_not_its_changes() {
    let (bench, source) = (Bench::new(ACCOUNT), Store::postgres());
    let sql =
        "CREATE TABLE accounts (balance numeric, acct_id int PRIMARY KEY, holder text, note text);
               INSERT INTO accounts VALUES (123.450, 1, 'Zoë', ''), (-.05, 2, 'Bo', '')";
    let (pipeline, file) = unload(&bench, &source, sql);
    pipeline.catch_up().says("no field for: note");
    assert_eq!(fs::read(&file).unwrap(), accounts().concat());
    source.execute("UPDATE accounts SET holder = 'Al' WHERE acct_id = 1");
    pipeline.refuses(&["acct_id=1", "cannot say that one of them is updated"]);
    assert_eq!(fs::read(&file).unwrap(), accounts().concat());
    pipeline.removal().run().succeeds();
}

#[test]
fn a_value_that_its_field_cannot_hold_is_refused() {
    let bench = Bench::new(ACCOUNT);
    for (row, phrase) in [
        ("1, 'Roberta', '1'", r#""Roberta" is too long for HOLDER (PIC X(6))"#),
        ("1, 'Al', '0.125'", "would be rounded in BALANCE"),
        ("1000, 'Al', '1'", "out of range for ACCT-ID"),
        ("1, '€', '1'", "U+20AC"),
        ("1, NULL, NULL", "cannot hold a NULL"),
    ] {
        let source = Store::sqlite();
        let sql = format!(
            "CREATE TABLE account (acct_id integer PRIMARY KEY, holder text, balance text);
             INSERT INTO account VALUES ({row})"
        );
        let (pipeline, file) = unload(&bench, &source, &sql);
        pipeline.refuses(&[phrase]);
        if row.contains("NULL") {
            pipeline.set("cobol.null=zero").catch_up().says("BALANCE: filled in 1 NULL");
            assert_eq!(fs::read(file).unwrap(), account(1, "", [0, 0, 0x0C]));
        }
    }
}

#[test]
fn a_databases_arrays_are_written_only_from_the_records_own_table() {
    let records = padded(&in_ebcdic(&ORDERS), 22);
    for nesting in ["nested=columns", "nested=json", "nested=tables"] {
        let bench = Bench::new(ORDER).set(&[nesting, "key=ORD=ORD_ID"]);
        let source = bench.load(&records);
        let (pipeline, file) = unload(&bench, &source, "");
        if nesting == "nested=tables" {
            pipeline.refuses(&["must come together", "--nested json"]);
            assert_eq!(fs::read(file).unwrap_or_default(), b"");
        } else {
            pipeline.catch_up();
            assert_eq!(fs::read(file).unwrap(), records);
        }
    }
}

#[test]
fn a_segment_is_never_written_under_another_parent() {
    let bench = Bench::with_dbd();
    let source = bench.load(&padded(&in_ebcdic(&UNLOAD), 13));
    unload(&bench, &source, "").0.refuses(&["BRANCH", "does not follow its own BANK"]);
}

#[test]
fn a_row_that_would_be_read_back_as_another_is_refused() {
    let layouts = ["cobol.layout=FIRM WHEN KIND = 'F'", "cobol.layout=PERSON OTHERWISE"];
    let bench = Bench::new(PARTY).set(&layouts);
    let source = bench.load(&ebcdic("F01Acme"));
    let (pipeline, _) = unload(&bench, &source, "UPDATE party SET kind = 'P'");
    pipeline.refuses(&["values for FIRM, whose condition does not hold"]);
}

#[test]
fn check_does_not_try_a_row_apart_from_its_record_or_its_parent() {
    let says_untried = |bench: Bench, records: Vec<u8>| {
        let (source, target) = (bench.folder.write("IN", records), bench.folder.path("OUT"));
        let check = bench.command("check", &source, &target).set("from_format=cobol");
        check.set("format=cobol").run().succeeds().stdout.contains("several tables' rows")
    };
    assert!(says_untried(Bench::new(ORDER), padded(&in_ebcdic(&ORDERS), 22)));
    assert!(says_untried(Bench::with_dbd(), padded(&in_ebcdic(&UNLOAD), 13)));
    assert!(!says_untried(Bench::new(ACCOUNT), accounts().concat()));
}
