//! Files of records, read into tables.

use std::io::Write;

use crate::fixtures::*;
use crate::support::{Store, rows};

const ALL_ACCOUNTS: &str = "SELECT * FROM account ORDER BY 1";

#[test]
fn every_record_format_gives_the_same_rows() {
    let records = accounts();
    let each = |frame: &dyn Fn(&[u8]) -> Vec<u8>| records.iter().flat_map(|it| frame(it)).collect();
    let segment = |code: u8, data: &[u8]| [&[0, data.len() as u8 + 4, code, 0], data].concat();
    let (first, second) = (&records[0], &records[1]);
    let spanned = [
        described(&[described(first), segment(1, &second[..2])].concat()),
        described(&segment(3, &second[2..11])),
        described(&segment(2, &second[11..])),
    ];
    let files: [(&[&str], Vec<u8>); 11] = [
        (&[], records.concat()),
        (&["cobol.record_length=20"], padded(&records, 20)),
        (&["cobol.skip_start=3", "cobol.skip_end=1"], [b"HDR", &*records.concat(), b"T"].concat()),
        (&["cobol.records=variable"], variable(&records)),
        (&["cobol.records=blocked"], described(&variable(&records))),
        (&["cobol.records=blocked"], [&[0x80, 0, 0, 38], &*variable(&records)].concat()),
        (&["cobol.records=blocked"], spanned.concat()),
        (&["cobol.records=lines"], each(&|it| [it, b"\x15"].concat())),
        (
            &["cobol.records=variable", "cobol.rdw=big-exclusive"],
            each(&|it| [&[0, 13, 0, 0], it].concat()),
        ),
        (
            &["cobol.records=variable", "cobol.rdw=big-exclusive"],
            each(&|it| [&[0, 0, 0, 13], it].concat()),
        ),
        (
            &["cobol.records=variable", "cobol.rdw=little"],
            each(&|it| [&[0, 0, 17, 0], it].concat()),
        ),
    ];
    for (settings, file) in files {
        let copy = Bench::new(ACCOUNT).set(settings).load(&file);
        assert_eq!(copy.rows(ALL_ACCOUNTS), rows(&ACCOUNT_ROWS), "{settings:?}");
    }
}

#[test]
fn lines_are_read_as_editors_save_them() {
    let bench = Bench::new(PARTY).set(&["cobol.code_page=ascii", "cobol.records=lines"]);
    for text in ["F01Ab  \nF02    \n", "\u{FEFF}F01Ab\r\nF02\r\n\r\n\x1A", "F01Ab\nF02"] {
        let copy = bench.load(text.as_bytes());
        assert_eq!(copy.rows("SELECT * FROM party"), rows(&["F|1|Ab  ", "F|2|    "]), "{text:?}");
    }
}

#[test]
fn a_line_that_a_binary_field_cuts_in_two_is_refused() {
    let bench =
        Bench::new("01 R.\n 05 N PIC 9(4) COMP.\n 05 T PIC X.").set(&["cobol.records=lines"]);
    bench.refuses(b"\x01\x25\xC1\x15", &["the line ends within N (PIC 9(4) COMP)"]);
    let bench = Bench::new("01 R.\n 05 T PIC X.\n 05 N PIC 9(4) COMP.");
    let bench = bench.set(&["cobol.records=lines", "cobol.invalid=null"]);
    bench.refuses(b"\xC1\x25\x01\x15", &["the line ends within N"]);
}

#[test]
fn a_compressed_file_is_read_across_many_buffers() {
    let bench = Bench::new(ACCOUNT).set(&["cobol.records=variable", "char.padding=trim"]);
    let file = variable(&accounts()).repeat(10_000);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&file).unwrap();
    let zstd = zstd::encode_all(&file[..], 1).unwrap();
    for (name, bytes) in [("DATA.gz", gzip.finish().unwrap()), ("DATA.zst", zstd)] {
        let (copy, file) = (Store::sqlite(), bench.folder.write(name, bytes));
        bench.replicate(&file, &copy.url()).set("from_format=cobol").catch_up();
        let counts = copy.rows("SELECT holder, count(*) FROM account GROUP BY 1 ORDER BY 1");
        assert_eq!(counts, rows(&["Bo|10000", "Zoë|10000"]));
    }
}

#[test]
fn arrays_move_the_fields_after_them() {
    let records = in_ebcdic(&ORDERS);
    let roomy = ["0122xyAA0  BB     12OK", "020               34NO", "0311z CC          56OK"];
    for (setting, file) in [
        ("cobol.records=fixed", padded(&records, 22)),
        ("cobol.records=variable", variable(&records)),
        ("cobol.records=unpadded", records.concat()),
        ("cobol.occurs=padded", in_ebcdic(&roomy).concat()),
    ] {
        let copy = Bench::new(ORDER).set(&[setting, "key=ORD=ORD_ID"]).load(&file);
        let all = |table| copy.rows(&format!("SELECT * FROM {table} ORDER BY 1, 2, 3"));
        assert_eq!(all("ord"), rows(&["1|2|OK", "2|0|NO", "3|1|OK"]), "{setting}");
        assert_eq!(all("ord_item"), rows(&["1|1|2|AA", "1|2|0|BB", "3|1|1|CC"]));
        assert_eq!(all("ord_item_tag"), rows(&["1|1|1|x", "1|1|2|y", "3|1|1|z"]));
        assert_eq!(all("ord_score"), rows(&["1|1|1", "1|2|2", "2|1|3", "2|2|4", "3|1|5", "3|2|6"]));
    }
}

#[test]
fn arrays_become_columns_or_json() {
    let file = padded(&in_ebcdic(&ORDERS[..1]), 22);
    let copy = Bench::new(ORDER).set(&["nested=columns"]).load(&file);
    let row = "1|2|2|x|y|AA|0|NULL|NULL|BB|NULL|NULL|NULL|NULL|1|2|OK";
    assert_eq!(copy.rows("SELECT * FROM ord"), rows(&[row]));
    let copy = Bench::new(ORDER).set(&["nested=json"]).load(&file);
    let items =
        r#"[{"TAG_COUNT":2,"TAG":["x","y"],"SKU":"AA"},{"TAG_COUNT":0,"TAG":[],"SKU":"BB"}]"#;
    assert_eq!(copy.rows("SELECT * FROM ord"), rows(&[&format!("1|2|{items}|[1,2]|OK")]));
}

#[test]
fn a_count_that_does_not_fit_is_refused() {
    let bench = Bench::new(ORDER).set(&["cobol.records=variable"]);
    let refusal = "record 1, byte offset 6: ITEM-COUNT (PIC 9) is 4, X'F4', and ITEM occurs";
    bench.refuses(&variable(&in_ebcdic(&["014"])), &[refusal]);
    bench.refuses(&variable(&in_ebcdic(&["0120AA"])), &["after 1 of the 2 occurrences of ITEM"]);
}

#[test]
fn a_short_record_ends_in_nulls_and_a_long_one_is_refused() {
    let (bench, copy) = (Bench::new(ACCOUNT).set(&["cobol.records=variable"]), Store::sqlite());
    let file = variable(&in_ebcdic(&["001Al", "002"]));
    bench.read(&file, &copy.url()).catch_up().says("2 records ended before the last field");
    assert_eq!(copy.rows(ALL_ACCOUNTS), rows(&["1|Al|NULL", "2|NULL|NULL"]));
    bench.refuses(&described(&accounts()[0][..12]), &["BALANCE", "X'1234'", "ends within it"]);
    bench.refuses(&described(&[&accounts()[0][..10], &[0]].concat()), &["ends within it"]);
    bench.refuses(&described(&accounts().concat()), &["it has 26 bytes, and 13 are expected"]);
}

#[test]
fn data_past_a_variable_records_last_occurrence_is_reported() {
    let bench = Bench::new("01 R.\n 05 N PIC 9.\n 05 T PIC X OCCURS 0 TO 3 DEPENDING ON N.");
    let (bench, file) = (bench.set(&["cobol.records=variable"]), in_ebcdic(&["1AB", "1A ", "2AB"]));
    bench.read(&variable(&file), "-").catch_up().says("1 record had data after the last field");
}

#[test]
fn numbers_that_may_be_of_another_machine_are_reported() {
    let bench = Bench::new("01 R.\n 05 F COMP-1.\n 05 N PIC S9(4) COMP-5.");
    let record = |float: f32| [&float.to_be_bytes()[..], &[1, 0]].concat();
    let pipeline = bench.read(&[record(1.5), record(2.0625)].concat(), "-");
    pipeline.set("cobol.invalid=null").catch_up().says("its other values are wrong too");
    let pipeline = bench.read(&record(1.5), "-").set("cobol.code_page=latin1");
    pipeline.catch_up().says("F (COMP-1) is taken to be hexadecimal");
    pipeline.catch_up().says("N (PIC S9(4) COMP-5) is taken to be big-endian");
}

#[test]
fn an_invalid_field_stops_the_run_or_is_replaced_and_counted() {
    let blank = [0x40; 3];
    let file = [accounts()[0].clone(), account(2, "\0\0\0\0\0\0", blank), account(3, "Cy", blank)];
    let (bench, file) = (Bench::new(ACCOUNT), file.concat());
    let place = "record 2, byte offset 23: BALANCE (PIC S9(3)V99 COMP-3) is invalid, X'404040'";
    bench.read(&file, "-").refuses(&[place, "it is blank", "cobol.invalid=null"]);
    bench.read(&file, "-").set("cobol.invalid=ACCT-ID=null").refuses(&[place]);
    for (rules, second, notice) in [
        (
            &["null"][..],
            "\0\0\0\0\0\0|NULL",
            "BALANCE: cobol.invalid read 2 invalid values as NULL",
        ),
        (&["bal*=zero", "null"], "\0\0\0\0\0\0|0.00", "replaced 2 invalid values"),
        (&["account.type:packed=set:-1", "type:text=space"], "      |-1.00", "HOLDER: cobol"),
        (&["blank", "HOLDER=null", "NOBODY=zero"], "NULL|NULL", "NOBODY=zero names no field"),
    ] {
        let copy = Store::sqlite();
        let pipeline = bench.read(&file, &copy.url());
        let pipeline =
            rules.iter().fold(pipeline, |it, rule| it.set(&format!("cobol.invalid={rule}")));
        pipeline.catch_up().says(notice);
        assert_eq!(
            copy.rows("SELECT holder, balance FROM account WHERE acct_id = 2"),
            rows(&[second])
        );
    }
    let keyed = bench.set(&["cobol.invalid=null", "key=ACCOUNT=BALANCE"]);
    keyed.read(&file, "-").refuses(&["record 2", "a key is never NULL"]);
}

#[test]
fn left_aligned_digits_are_read_before_low_values_and_before_spaces_if_asked() {
    let (bench, copy) = (Bench::new("01 R.\n 05 N PIC 9(3)."), Store::sqlite());
    bench.read(&ebcdic("33\0"), &copy.url()).catch_up().says("R.N: read 1 left-aligned number");
    assert_eq!(copy.rows("SELECT n FROM r"), rows(&["33"]));
    bench.read(&ebcdic("33\0"), "-").set("cobol.invalid=R.N=stop").refuses(&["X'F3F300'"]);
    bench.refuses(&ebcdic("33 "), &["X'F3F340'"]);
    let copy = bench.set(&["cobol.invalid=trim"]).load(&ebcdic("33 3 3   "));
    assert_eq!(copy.rows("SELECT n FROM r"), rows(&["33", "NULL", "NULL"]));
}

#[test]
fn conditions_choose_each_records_layout() {
    let layouts = ["cobol.layout=FIRM WHEN KIND = 'F'", "cobol.layout=PERSON WHEN KIND = 'P'"];
    let bench = Bench::new(PARTY).set(&layouts);
    let copy = bench.load(&ebcdic("F01AcmePJB42  "));
    let expected = rows(&["F|1|Acme|NULL|NULL", "P|NULL|NULL|JB|42"]);
    assert_eq!(copy.rows("SELECT * FROM party"), expected);
    bench.refuses(&ebcdic("T000002"), &["record 1", r#"KIND is "T""#]);
    let copy = bench.set(&["cobol.layout=SKIP WHEN KIND = 'T'"]).load(&ebcdic("F01AcmeT000002"));
    assert_eq!(copy.rows("SELECT firm_id FROM party"), rows(&["1"]));
}

#[test]
fn a_trailer_of_high_values_is_skipped_as_the_refusals_advise() {
    let file = [ebcdic("AB"), vec![0xFF; 2]].concat();
    let bench = |condition: &str| {
        let layout = format!("cobol.layout=SKIP WHEN {condition}");
        Bench::new("01 R.\n 05 ID PIC X(2).").set(&[&layout])
    };
    for (condition, name) in [("ID = X'FFFF'", "hexadecimal"), ("ID = HIGH-VALUES", "figurative")] {
        bench(condition).read(&file, "-").run().shows_wrong_usage(&[name, "C29F"]);
    }
    let copy = bench("C2X(ID) = 'C29FC29F'").load(&file);
    assert_eq!(copy.rows("SELECT id FROM r"), rows(&["AB"]));
}

#[test]
fn a_segment_takes_its_ancestors_keys_from_the_records_before_it() {
    let bench = Bench::with_dbd().set(&["cobol.records=variable"]);
    let copy = bench.load(&variable(&in_ebcdic(&UNLOAD)));
    assert_eq!(copy.rows("SELECT * FROM branch ORDER BY 1"), rows(&["1|A|Oslo", "2|A|Rome"]));
    let tills = rows(&["1|A|1|100", "1|A|2|200", "2|A|1|300"]);
    assert_eq!(copy.rows("SELECT * FROM till ORDER BY 4"), tills);

    let orphan =
        variable(&in_ebcdic(&["BANK    01", "BRANCH  AOslo", "BANK    02", "TILL    300"]));
    bench.read(&orphan, "-").refuses(&["record 4", "TILL follows no BRANCH"]);
    bench.refuses(&described(&ebcdic("VAULT   1")), &["\"VAULT   \"", "BANK, BRANCH, TILL"]);
}

#[test]
fn a_skipped_segment_takes_its_descendants_with_it() {
    let unload = [&UNLOAD[..], &["BANK    03", "BRANCH  ABern", "TILL    400"]].concat();
    let bench = Bench::with_dbd().set(&["cobol.records=variable"]);
    let (bench, copy) = (bench.set(&["cobol.layout=SKIP WHEN BANK-ID = 2"]), Store::sqlite());
    let pipeline = bench.read(&variable(&in_ebcdic(&unload)), &copy.url());
    pipeline.catch_up().says("left out 2 records with an ancestor");
    let tills = rows(&["1|A|1|100", "1|A|2|200", "3|A|1|400"]);
    assert_eq!(copy.rows("SELECT * FROM till ORDER BY 4"), tills);

    let bench = Bench::new(PARTY).set(&[
        "cobol.layout=FIRM AS FIRM WHEN KIND = 'F'",
        "cobol.layout=PERSON AS PERSON WHEN KIND = 'P'",
        "cobol.layout=SKIP WHEN KIND = '*' OR KIND = 'F' AND TITLE = 'Gone'",
        "cobol.parent=PERSON=FIRM",
        "key=FIRM=FIRM-ID",
    ]);
    let copy = bench.load(&ebcdic("F01Acme*note  PAB42  F02GonePCD43  "));
    assert_eq!(copy.rows("SELECT firm_id, initials FROM person"), rows(&["1|AB"]));
}

#[test]
fn a_parked_segment_is_replayed_under_its_own_parent() {
    let (bench, copy) = (Bench::with_dbd().set(&["cobol.records=variable"]), Store::sqlite());
    let mut unload = UNLOAD;
    unload[2] = "TILL       ";
    let pipeline = bench.read(&variable(&in_ebcdic(&unload)), &copy.url());
    pipeline.set("on_error=park").catch_up().says("parked: 1");
    let tills = || copy.rows("SELECT * FROM till ORDER BY 4");
    assert_eq!(tills(), rows(&["1|A|2|200", "2|A|1|300"]));
    pipeline.parked("replay").set("cobol.invalid=zero").run().succeeds();
    assert_eq!(tills(), rows(&["1|A|1|0", "1|A|2|200", "2|A|1|300"]));
}

#[test]
fn trimming_takes_the_low_values_that_postgresql_refuses() {
    let (bench, copy) = (Bench::new(ACCOUNT), Store::postgres());
    let pipeline = bench.read(&account(1, "Al\0\0\0\0", [0, 0, 0x1C]), &copy.url());
    pipeline.refuses(&["HOLDER", "NUL"]);
    let copy = Store::postgres();
    let pipeline = bench.read(&account(1, "Al\0\0\0\0", [0, 0, 0x1C]), &copy.url());
    pipeline.set("char.padding=trim").catch_up();
    assert_eq!(copy.rows(r#"SELECT * FROM "ACCOUNT""#), rows(&["1|Al|0.01"]));
}
