//! Scripts with COBOL and IMS descriptions, on extracts and feeds.

use afterimage_testbed::{Topic, unique};
use serde_json::{Value, json};

use crate::fixtures::{example, json_lines, outline};
use crate::support::{Afterimage, Folder, SqliteFile, rows};

const LINES: &str =
    "SELECT order_no, item_code, CAST(round(total * 100) AS INTEGER) FROM lines ORDER BY 1, 2";

fn from_text(source: &str, target: &str, script: &str) -> Afterimage {
    let pipeline = Afterimage::command(&["replicate", source, target, "--script", script])
        .named(&unique("orders"));
    pipeline.set("cobol.code_page=ascii").set("cobol.records=lines")
}

/// The order's copybook, with `body` for its `PROCESS`.
fn script(folder: &Folder, source: &str, target: &str, body: &str) -> String {
    folder.write("ORDER", std::fs::read(example("ORDER.cpy")).unwrap());
    let text = format!(
        "BEGIN GROUP SRC; DESCRIPTION COBOL ../copybk/ORDER AS order_file KEY IS ORDER-NO; END GROUP;
         BEGIN GROUP TGT; DESCRIPTION COBOL ../copybk/ORDER AS order_file; END GROUP;
         DATASTORE orders OF {source} AS CDCIN DESCRIBED BY GROUP SRC ACCEPT ALL;
         DATASTORE orders OF {target} AS CDCOUT DESCRIBED BY GROUP TGT;
         INVALID CDCIN.ALLNUM SETZERO;
         PROCESS INTO CDCOUT SELECT {{ {body} }} FROM CDCIN;"
    );
    folder.write("s.sqd", text)
}

fn order(number: u32, items: &[&str]) -> Value {
    let line = |code| json!({"ITEM_CODE": code, "QUANTITY": 2, "UNIT_PRICE": 1.5});
    let lines = Vec::from_iter(items.iter().map(line));
    json!({"ORDER_NO": number, "CUSTOMER": "ADA", "PLACED_ON": 20250316, "ORDER_LINE": lines})
}

fn message(name: &str, operation: &str, before: Value, after: Value) -> String {
    json!({"object_name": name, "change_op": operation, "after_image": after, "before_image": before})
        .to_string()
}

#[test]
fn the_example_loads_an_extract_and_a_later_one_replaces_its_lines() {
    let (copy, folder) = (SqliteFile::new(), Folder::new());
    let first = std::fs::read_to_string(example("orders.txt")).unwrap();
    let extract = folder.write("orders.txt", &first);
    let pipeline = from_text(&extract, &copy.url(), &example("orders.sqd")).set("extract=snapshot");
    pipeline.catch_up();
    let orders = rows(&["101|ADA|2025-03-14", "102|GRACE|2025-03-15"]);
    assert_eq!(copy.rows("SELECT * FROM orders ORDER BY 1"), orders);
    assert_eq!(copy.rows(LINES), rows(&["101|BOLT|250", "101|NUTS|200", "102|GEAR|12550"]));

    folder
        .write("orders.txt", first.replace("BOLT01000025NUTS02000010", "NUTS03000010            "));
    pipeline.catch_up();
    assert_eq!(copy.rows(LINES), rows(&["101|NUTS|300", "102|GEAR|12550"]));

    folder.write("orders.txt", first.replace("GEAR001", "GEAR0?1"));
    pipeline.refuses(&["QUANTITY"]);
}

#[test]
fn norm_follows_a_feed_whose_updates_shorten_the_array() {
    let (copy, folder) = (SqliteFile::new(), Folder::new());
    let long = order(1, &["BOLT", "NUTS", "GEAR"]);
    let feed = folder.append(
        "feed.json",
        &[
            message("ORDER_IN", "I", Value::Null, long.clone()),
            message("ORDER_IN", "I", Value::Null, order(2, &["BOLT"])),
            message("ORDER_IN", "U", long, order(1, &["GEAR"])),
            message("ORDER_IN", "D", order(2, &["BOLT"]), Value::Null),
        ],
    );
    let pipeline = Afterimage::replicate(feed, copy.url());
    pipeline.with(&["--script", &example("orders.sqd"), "--from-format", "sqdata-json"]).catch_up();
    assert_eq!(copy.rows("SELECT * FROM orders"), rows(&["1|ADA|2025-03-16"]));
    assert_eq!(copy.rows(LINES), rows(&["1|GEAR|300"]));
}

#[test]
fn replicate_sends_a_record_with_its_child_rows_or_not_at_all() {
    let remap =
        "REMAP(CDCIN, order_file, GET_RAW_RECORD(CDCIN, AFTER), GET_RAW_RECORD(CDCIN, BEFORE))";
    for (condition, expected) in
        [(remap, &["101|3", "102|3"][..]), ("IF CUSTOMER LIKE 'G%'", &["102|3"])]
    {
        let (copy, folder) = (SqliteFile::new(), Folder::new());
        let script = script(
            &folder,
            "BINARY",
            "RELATIONAL",
            &format!("{condition} REPLICATE(CDCOUT, order_file)"),
        );
        from_text(&example("orders.txt"), &copy.url(), &script).catch_up();
        let counts = "SELECT ORDER_NO, count(*) FROM ORDER_RECORD_ORDER_LINE GROUP BY 1";
        assert_eq!(copy.rows(counts), rows(expected));
        assert_eq!(copy.rows("SELECT * FROM ORDER_RECORD").len(), expected.len());
    }
}

#[test]
fn a_target_that_is_described_in_cobol_gets_whole_records() {
    let (folder, body) = (Folder::new(), "IF ORDER-NO = 102 REPLICATE(CDCOUT)");
    let written = |kind| {
        let script = script(&folder, "BINARY", kind, body);
        from_text(&example("orders.txt"), &folder.path(kind), &script).catch_up();
        folder.read(kind)
    };
    assert_eq!(written("BINARY"), "000102GRACE     20250315GEAR00112550    00000000    00000000\n");
    let message: Value = serde_json::from_str(&written("JSON")).unwrap();
    assert_eq!(message["alias"], "order_file");
    assert_eq!(message["after_image"]["ORDER_LINE"][0]["ITEM_CODE"], "GEAR");
}

#[test]
fn a_broker_gets_records_in_the_targets_layout() {
    let (folder, topic) = (Folder::new(), Topic::unique());
    let script = folder.write(
        "s.sqd",
        "DESCRIPTION COBOL /+ 01 PART. 05 PART-NO PIC 9(2). +/ AS NARROW KEY IS PART-NO;
         DESCRIPTION COBOL /+ 01 ITEM. 05 ITEM-NO PIC 9(5). +/ AS WIDE KEY IS ITEM-NO;
         DATASTORE parts OF BINARY AS CDCIN DESCRIBED BY NARROW;
         DATASTORE items OF BINARY AS CDCOUT DESCRIBED BY WIDE;
         PROCESS INTO CDCOUT SELECT { ITEM-NO = PART-NO APPLY(CDCOUT, WIDE) } FROM CDCIN;",
    );
    from_text(&folder.write("parts", "42\n"), &topic.url(), &script).catch_up();
    let bodies = Vec::from_iter(topic.read_committed().iter().map(|it| it.text().to_owned()));
    assert_eq!(bodies, ["00042\n"]);
}

#[test]
fn seq_counts_records_and_not_their_child_rows() {
    let folder = Folder::new();
    let script = script(&folder, "BINARY", "JSON", "REPLICATE(CDCOUT)");
    let printed = from_text(&example("orders.txt"), "-", &script).catch_up().stdout;
    assert_eq!(outline(&json_lines(&printed), &["/seq"]), ["1", "2"]);
}

#[test]
fn a_deleted_segment_takes_its_children_whatever_they_were_tested_for() {
    let (copy, folder) = (SqliteFile::new(), Folder::new());
    let script = folder.write(
        "ims.sqd",
        "DESCRIPTION IMSDBD /+
         DBD   NAME=BANK,ACCESS=HDAM
         SEGM  NAME=CUST,PARENT=0,BYTES=5
         FIELD NAME=(CUSTNO,SEQ,U),START=2,BYTES=4
         SEGM  NAME=ACCT,PARENT=CUST,BYTES=4
         FIELD NAME=(ACCTNO,SEQ,U),START=2,BYTES=2
         DBDGEN
+/ AS BANK_DBD;
DESCRIPTION COBOL /+ 01 CUSTOMER. 05 TAG PIC X. 05 CUST-NO PIC 9(4). +/ AS C FOR SEGMENT CUST IN DATABASE BANK;
DESCRIPTION COBOL /+ 01 ACCOUNT. 05 TAG PIC X. 05 ACCT-NO PIC 99. 05 STATE PIC X. +/ AS A FOR SEGMENT ACCT IN DATABASE BANK;
DATASTORE cdc:///bank OF IMSCDC AS CDCIN DESCRIBED BY BANK_DBD, C, A;
DATASTORE RDBMS OF RELATIONAL AS DB;
PROCESS INTO DB SELECT IF RECNAME(CDCIN) = 'C' OR A.STATE = 'O' REPLICATE(DB) FROM CDCIN;",
    );
    let extract = folder.write("bank.txt", "C0001\nA01O\nA02X\nC0002\nA01O\n");
    let unload = from_text(&extract, &copy.url(), &script).with(&["--from-format", "cobol"]);
    unload
        .set("cobol.layout=CUSTOMER WHEN TAG = 'C'")
        .set("cobol.layout=ACCOUNT WHEN TAG = 'A'")
        .catch_up();
    assert_eq!(copy.rows("SELECT CUST_NO, ACCT_NO FROM ACCOUNT"), rows(&["1|1", "2|1"]));

    let feed = folder.append(
        "feed.json",
        &[message("CUST", "D", json!({"TAG": "C", "CUST_NO": 1}), Value::Null)],
    );
    Afterimage::replicate(feed, copy.url())
        .named(unload.name())
        .with(&["--script", &script])
        .catch_up();
    assert_eq!(copy.rows("SELECT CUST_NO, ACCT_NO FROM ACCOUNT"), rows(&["2|1"]));
}

#[test]
fn a_delimited_source_is_the_table_that_describes_it() {
    let (copy, folder) = (SqliteFile::new(), Folder::new());
    let script = folder.write(
        "s.sqd",
        "DESCRIPTION SQLDDL /+ CREATE TABLE part (no int PRIMARY KEY, name text) +/ AS PART;
         DATASTORE unload.dat OF DELIMITED AS SRC DESCRIBED BY PART;
         DATASTORE RDBMS OF RELATIONAL AS DB;
         PROCESS INTO DB SELECT IF no BETWEEN 2 AND 10 REPLICATE(DB) FROM SRC;",
    );
    let pipeline = Afterimage::replicate(folder.write("unload.dat", "1,bolt\n9,nut\n"), copy.url());
    pipeline.with(&["--script", &script]).set("csv.header=false").catch_up();
    assert_eq!(copy.rows("SELECT * FROM part"), rows(&["9|nut"]));
}

#[test]
fn a_target_may_have_the_sources_copybook_under_another_alias() {
    for (key, body, customer) in [
        ("", "REPLICATE(OUT, NEW)", "GRACE"),
        ("KEY IS ORDER-NO", "OLD.CUSTOMER = LOWER(OLD.CUSTOMER) REPLICATE(OUT)", "grace"),
    ] {
        let (folder, copybook) = (Folder::new(), example("ORDER.cpy"));
        let text = format!(
            "DESCRIPTION COBOL '{copybook}' AS OLD {key}; DESCRIPTION COBOL '{copybook}' AS NEW;
             DATASTORE a OF BINARY AS SRC DESCRIBED BY OLD; DATASTORE b OF BINARY AS OUT DESCRIBED BY NEW;
             PROCESS INTO OUT SELECT {body} FROM SRC;"
        );
        let record = format!("000102GRACE     20250315{}\n", "GEAR00112550".repeat(3));
        let (extract, script) = (folder.write("in", &record), folder.write("s.sqd", text));
        from_text(&extract, &folder.path("out"), &script).catch_up();
        assert_eq!(folder.read("out"), record.replace("GRACE", customer));
    }
}

#[test]
fn an_extract_that_no_description_matches_gets_a_warning() {
    let folder = Folder::new();
    let script = folder.write("s.sqd", "DESCRIPTION SQLDDL /+ CREATE TABLE part (no int) +/ AS P;");
    let pipeline = Afterimage::replicate(folder.write("parts.csv", "no\n1\n"), folder.path("out"));
    pipeline.with(&["--script", &script]).catch_up().says("it has no description of parts");
}
