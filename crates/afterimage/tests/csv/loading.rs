//! Loads into databases: where the types come from, and what becomes of a bad row.

use crate::replicate;
use crate::support::{Folder, Store, rows};

const CUSTS: &str =
    "CREATE TABLE custs (id integer PRIMARY KEY, balance numeric(9,2), opened date)";
const GERMAN: &str = "\u{feff}Opened;ID;Balance\r\n03.04.2025;1;1.234,25\r\n31.01.2024;2;\r\n";
const SELECT: &str = "SELECT id, balance, opened FROM custs ORDER BY id";
const LOADED: &[&str] = &["1|1234.25|2025-04-03", "2|NULL|2024-01-31"];

#[test]
fn types_and_the_key_come_from_the_targets_table() {
    for store in [Store::postgres(), Store::mysql(), Store::sqlite()] {
        let folder = Folder::new();
        store.execute(CUSTS);
        folder.write("in/custs-2025-03-04.csv", GERMAN);
        let pipeline = replicate(&folder.path("in"), &store.url()).set("extract=snapshot");
        pipeline.run().succeeds();
        assert_eq!(store.rows(SELECT), rows(LOADED));

        folder.write("in/custs-2025-03-05.csv", GERMAN.replace(";2;", ";2;7,75"));
        pipeline.run().succeeds();
        assert_eq!(store.rows(SELECT), rows(&[LOADED[0], "2|7.75|2024-01-31"]));
    }
}

#[test]
fn a_schema_file_makes_the_table_and_without_one_columns_are_text() {
    let (folder, typed, untyped) = (Folder::new(), Store::postgres(), Store::postgres());
    let (file, schema) = (folder.write("CUSTS.CSV", GERMAN), folder.write("custs.sql", CUSTS));
    replicate(&file, &typed.url()).with(&["--schema", &schema]).run().succeeds();
    assert_eq!(typed.rows(SELECT), rows(LOADED));
    replicate(&file, &untyped.url()).set("csv.table=raw").run().succeeds();
    let expected = rows(&["03.04.2025|1|1.234,25", "31.01.2024|2|NULL"]);
    assert_eq!(untyped.rows("SELECT * FROM raw ORDER BY 2"), expected);
}

#[test]
fn the_target_fills_in_a_key_and_defaults_that_the_file_lacks() {
    let (folder, store) = (Folder::new(), Store::postgres());
    store.execute("CREATE TABLE tags (id serial PRIMARY KEY, tag text, uses int DEFAULT 7)");
    let outcome = replicate(&folder.write("tags.csv", "Tag\nred\n"), &store.url()).run();
    outcome.succeeds().says("get their defaults").says(": id, uses");
    assert_eq!(store.rows("SELECT * FROM tags"), rows(&["1|red|7"]));
}

#[test]
fn rules_that_reshape_a_table_keep_the_targets_types_away_and_cleaning_does_not() {
    let (folder, cleaned, masked) = (Folder::new(), Store::postgres(), Store::postgres());
    let file = folder.write("custs.csv", "id,balance,opened\n1,n/a,030425\n2,\"7,5\",310124\n");
    let cleaning =
        "[[clean]]\nnull_if = ['n/a']\n[[clean]]\ncolumns = ['opened']\ndate_format = '%d%m%y'";
    cleaned.execute(CUSTS);
    let config = folder.write("clean.toml", cleaning);
    replicate(&file, &cleaned.url()).with(&["--config", &config]).run().succeeds();
    assert_eq!(cleaned.rows(SELECT), rows(&["1|NULL|2025-04-03", "2|7.50|2024-01-31"]));

    masked.execute("CREATE TABLE custs (id integer, opened text, balance text)");
    let renaming = "[[rules]]\ntable = 'custs'\nrename = { id = 'balance', number = 'id' }";
    let (file, config) =
        (folder.write("custs.csv", "id,number\nA7,1\n"), folder.write("r.toml", renaming));
    replicate(&file, &masked.url()).with(&["--config", &config]).run().succeeds();
    assert_eq!(masked.rows("SELECT id, balance FROM custs"), rows(&["1|A7"]));
}

#[test]
fn a_parked_row_is_replayed_once_its_column_is_wide_enough() {
    let (folder, store) = (Folder::new(), Store::postgres());
    store.execute(CUSTS);
    let file = folder.write("custs.csv", format!("{GERMAN}05.06.2025;3;0,125\r\n"));
    let pipeline = replicate(&file, &store.url());
    pipeline.run().fails_with(&["custs.csv: line 4", "balance", "would be rounded"]);
    pipeline.with(&["--on-error", "park"]).run().says("parked");
    assert_eq!(store.rows(SELECT), rows(LOADED));

    store.execute("ALTER TABLE custs ALTER balance TYPE numeric(10,3)");
    pipeline.parked("replay").run().succeeds();
    assert_eq!(store.rows(SELECT)[2..], rows(&["3|0.125|2025-06-05"]));
}

#[test]
fn whatever_may_have_been_misread_is_reported() {
    let cases = [
        ("a,b\n1,2\n3,4", "line 3 has no line ending"),
        ("Report\na,b\n1,2\n", "the header is on line 2"),
        ("a,b\n1,2\n,\n", "empty rows left out: 1"),
        ("a,b,c\n1,12,50,\n", "more empty fields than the header"),
        ("a,b\n1,1.23E+11\n", "dropped its digits"),
        ("a,b\n1,'=2+2\n", "apostrophe before a formula"),
        ("a,b\n1,=\"007\"\n2,=\"008\"\n", "like 1 more; if the = and the quotes"),
        ("a,b\n1, \"x\"\n", "quotes that follow a space"),
        ("a,b\n1,\\N\n", "null_if"),
        ("a\nx\n\u{feff}a\ny\n", "byte-order mark"),
        ("\"a,b\"\n\"1,2\"\n", "is read as the one column"),
        ("a,b,c\nx,1,EUR\nTotal,1,EUR\n", "line 3 is read as data, and may be totals"),
    ];
    for (content, phrase) in cases {
        let folder = Folder::new();
        let outcome = replicate(&folder.write("t.csv", content), "-").run().succeeds();
        let is_warning = |line: &str| line.contains("warn") && line.contains(phrase);
        assert!(outcome.stderr.to_lowercase().lines().any(is_warning), "{}", outcome.stderr);
    }
}

#[test]
fn a_column_that_only_the_others_decide_is_reported() {
    let (folder, store) = (Folder::new(), Store::sqlite());
    store.execute("CREATE TABLE t (opened date PRIMARY KEY, closed date)");
    let file = folder.write("t.csv", "opened,closed\n03/04/2025,31/05/2025\n");
    replicate(&file, &store.url()).run().succeeds().says("column opened").says("date_order=dmy");
    assert_eq!(store.rows("SELECT * FROM t"), rows(&["2025-04-03|2025-05-31"]));
}

#[test]
fn a_point_that_may_mark_thousands_is_reported_unless_commas_part_the_fields() {
    let folder = Folder::new();
    let schema = folder.write("t.sql", "CREATE TABLE t (id int PRIMARY KEY, amount numeric)");
    for (content, is_reported) in
        [("id\tamount\n1\t1.500\n", true), ("id,amount\n1,1.500\n", false)]
    {
        let pipeline = replicate(&folder.write("t.csv", content), "-").with(&["--schema", &schema]);
        let said = pipeline.run().succeeds().stderr.contains("csv.decimal_mark");
        assert_eq!(said, is_reported, "{content}");
    }
}

#[test]
fn a_footer_that_looks_like_data_and_a_table_named_by_a_date_are_reported() {
    let folder = Folder::new();
    let pipeline = replicate(&folder.write("t-2025-03-04.csv", "a,b\n1,2\n3,4\n"), "-");
    let outcome = pipeline.set("csv.footer_rows=1").run().succeeds();
    outcome.says("line 3 is left out by csv.footer_rows, and looks like data").says("csv.table=t ");
}
