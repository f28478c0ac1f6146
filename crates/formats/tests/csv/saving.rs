//! Each ordinary way to save a file gives the clean file's rows.

use crate::support::{CUSTS, assert_refused, open, read};

const CLEAN: &str = "id,full_name,balance,opened,active\n\
    1,\"Hopper, Grace\",1234.50,2024-03-15,true\n\
    2,José,-20.25,2023-12-01,false\n\
    3,\"\",,,\n";
const ROWS: [&str; 3] = [
    "1|Hopper, Grace|1234.50|2024-03-15|true",
    "2|José|-20.25|2023-12-01|false",
    "3||NULL|NULL|NULL",
];

fn delimited_by(delimiter: &str) -> String {
    CLEAN.replace(',', delimiter).replace(&format!("Hopper{delimiter}"), "Hopper,")
}

#[test]
fn the_layout_of_a_file_makes_no_difference_with_a_schema_or_without() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let texts = [
        CLEAN.to_owned(),
        delimited_by(";"),
        delimited_by("\t"),
        delimited_by("|"),
        delimited_by(", "),
        format!("sep=~\r\n{}", delimited_by("~")),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n") + "\u{1a}",
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replacen('\n', ",\n", 1),
        CLEAN.replace('\n', "\n\n,,,,\n  \n"),
        CLEAN.replace("id,full_name,", " ID ,Full Name ,"),
        CLEAN.replace("Grace\"", "Grace\"  "),
        format!("\n\nCustomers\n{CLEAN}"),
        format!("\"Our\" customers,,,,\n,,,,\n{CLEAN}"),
        format!("Customers, March\n\n{}", delimited_by(";")),
        format!("Who,,What,,\n{CLEAN}"),
        format!("Exported,2025-03-04\nBy,ada\n\n{CLEAN}"),
    ];
    let files = texts.map(String::into_bytes).into_iter();
    for file in files.chain([utf16(&format!("\u{feff}{}", delimited_by("\t")))]) {
        for schema in [CUSTS, ""] {
            assert_eq!(read(&file, schema, &[]), ROWS, "{}", String::from_utf8_lossy(&file));
        }
    }
}

#[test]
fn columns_are_matched_by_name_and_absent_ones_get_their_defaults() {
    let schema = "CREATE TABLE custs (id int PRIMARY KEY, a text, b int DEFAULT 7)";
    assert_eq!(read("A,id,more\nx,1,y\n", schema, &[]), ["1|x|7|y"]);
    assert_refused("a,b\nx,1\n", schema, &[], &["lacks id", "key of custs"]);
}

#[test]
fn another_encoding_is_named_in_a_setting() {
    let latin1: Vec<u8> = CLEAN.chars().map(|it| it as u8).collect();
    assert_refused(&latin1, CUSTS, &[], &["custs.csv: line 3", "UTF-8", "csv.encoding"]);
    assert_eq!(read(&latin1, CUSTS, &[("csv.encoding", "windows-1252")]), ROWS);
    let unmarked: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_refused(&unmarked, CUSTS, &[], &["UTF-16", "csv.encoding=utf-16be"]);
    assert_eq!(read(&unmarked, CUSTS, &[("csv.encoding", "utf-16be")]), ROWS);
    assert_refused(CLEAN, CUSTS, &[("csv.encoding", "klingon")], &["csv.encoding cannot be"]);
}

#[test]
fn settings_say_what_the_file_does_not() {
    let (_, headless) = CLEAN.split_once('\n').unwrap();
    for schema in [CUSTS, ""] {
        assert_refused(headless, schema, &[], &["header", "csv.header=false"]);
        assert_eq!(read(headless, schema, &[("csv.header", "false")]), ROWS);
        assert_eq!(read(format!("{CLEAN}(3 rows)\n\n"), schema, &[("csv.footer_rows", "1")]), ROWS);
        let titled = format!("\"a,b,c,d,e\n{CLEAN}");
        assert_eq!(read(titled, schema, &[("csv.header_line", "2")]), ROWS);
    }
    assert_eq!(read("land,2024\nx,1\n", "", &[("csv.header_line", "1")]), ["x|1"]);
    assert_refused("a;b,c\n1;2,3\n", "", &[], &["could be the delimiter", "csv.delimiter"]);
    assert_eq!(read("a;b,c\n1;2,3\n", "", &[("csv.delimiter", ";")]), ["1|2,3"]);
}

#[test]
fn a_file_of_one_column_keeps_its_delimiters_and_if_asked_its_nulls() {
    let file = "tag\na\nb;c\n\n\"\"\nd|e\n";
    assert_eq!(read(file, "", &[]), ["a", "b;c", "", "d|e"]);
    assert_eq!(read(file, "", &[("csv.empty_rows", "keep")]), ["a", "b;c", "NULL", "", "d|e"]);
}

#[test]
fn the_table_is_named_by_the_file_less_a_date_that_nothing_knows_it_by() {
    let table = |file, schema, pairs| {
        open(file, b"id\n1\n", schema, pairs).unwrap().tables()[0].name.to_string()
    };
    let bank = "CREATE TABLE bank.custs (id int); CREATE TABLE custs_2 (id int)";
    for file in
        ["in/CUSTS.CSV.gz", "custs-2025-03-04.csv", "20250304T1030_custs.tsv", "bank.custs.csv"]
    {
        assert_eq!(table(file, bank, &[]), "bank.custs");
    }
    assert_eq!(table("custs_2_20250304.csv", bank, &[]), "custs_2");
    assert_eq!(table("custs_3.csv", bank, &[]), "custs_3");
    assert_eq!(table("custs-2025-03-04.csv", "", &[]), "custs-2025-03-04");
    assert_eq!(table("custs-2025-03-04.csv", "", &[("key", "custs=id")]), "custs");
    assert_eq!(table("export.csv", "", &[("csv.table", "sales.custs")]), "sales.custs");
    let unnamed = open("standard input", b"id\n", "", &[("from_format", "csv")]).err().unwrap();
    assert!(unnamed.on_one_line().contains("csv.table"));
}
