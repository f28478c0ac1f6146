//! Writing nested records.

use serde_json::{Value, json};

use crate::fixtures::{database, reader, writer};
use crate::python;
use crate::records::{
    Feed, ORDER, as_text_records, customers, delete, insert, order, record, with_bank,
};
use crate::support::{Afterimage, Store, rows};

const ALIAS: &str = "ORDER_REC";

fn changes() -> Vec<Value> {
    vec![
        insert(ALIAS, order(1, &[1.5, 2.5])),
        insert(ALIAS, order(2, &[1.0])),
        insert(ALIAS, order(3, &[])),
        record(ALIAS, "U", order(1, &[1.5, 2.5]), order(1, &[3.5])),
        record(ALIAS, "U", Value::Null, order(3, &[4.0, 5.0])),
        record(ALIAS, "U", order(3, &[4.0, 5.0]), order(4, &[4.0])),
        delete(ALIAS, order(2, &[1.0])),
    ]
}

/// As Python reads them, with each decimal as the text that it has in the file.
fn decode_lines(path: &str) -> Vec<Value> {
    const LINES: &str = "
import json, sys
print(json.dumps([json.loads(line, parse_float=str) for line in open(sys.argv[1])]))";
    python::run(LINES, [path.to_owned()])
}

/// Converts the feed, and checks that the result makes the tables that the feed itself does.
fn convert(feed: &Feed, described: &dyn Fn(&Afterimage) -> Afterimage, options: &[&str]) -> String {
    let file = feed.folder.path(&afterimage_testbed::unique("out"));
    described(&feed.to(&file)).with(options).catch_up();
    let (direct, converted) = (Store::sqlite(), Store::sqlite());
    described(&feed.to(&direct.url())).catch_up();
    described(&reader(&file, &converted.url())).catch_up();
    converted.assert_equals(&direct);
    file
}

#[test]
fn a_record_is_written_whole_however_its_arrays_are_kept() {
    let feed = Feed::new();
    feed.add(&changes());
    let described = |command: &Afterimage| feed.with_orders(command);
    let expected = json!({
        "ORDER_KEY": {"BRANCH": "N", "ORDER_NO": 1}, "BILL_TO": {"CITY": "Oslo"},
        "SHIP_TO": {"CITY": "Bergen"}, "LINE_COUNT": 1,
        "ORDER_LINE": [{"PRICE": "3.50", "TAG": ["a", "bb"]}],
    });
    let in_lower_case = |value: &Value| value.to_string().to_lowercase();
    for nesting in ["tables", "columns", "json"] {
        let options =
            |format| ["--format", format, "--nested", nesting, "--set", "char.padding=trim"];
        let json = decode_lines(&convert(&feed, &described, &options("sqdata-json")));
        let letters = Vec::from_iter(json.iter().map(|it| it["change_op"].as_str().unwrap()));
        assert_eq!(letters, ["I", "I", "I", "U", "U", "D", "I", "D"]);
        assert_eq!(json[3]["after_image"], expected);
        assert_eq!(json[3]["before_image"]["ORDER_LINE"][1]["PRICE"], "2.50");
        let avro = python::decode_container(&convert(&feed, &described, &options("sqdata-avro")));
        assert_eq!(in_lower_case(&avro[3]["after_image"]), in_lower_case(&expected));
    }
}

#[test]
fn rows_can_be_written_flat() {
    let feed = Feed::new();
    feed.add(&changes()[..4]);
    let options = ["--format", "sqdata-json", "--set", "sqdata.flat=true"];
    let records = decode_lines(&convert(&feed, &|it| feed.with_orders(it), &options));
    assert_eq!(records[0]["after_image"]["BILL_TO_CITY"], "Oslo  ");
    assert_eq!(records[1]["object_name"], "ORDER_REC_ORDER_LINE");
}

#[test]
fn a_segment_names_its_database_and_its_ancestors() {
    let feed = Feed::new();
    feed.add(&customers());
    feed.add(&[delete("CUST", json!({"id": "A"}))]);
    let described = |command: &Afterimage| with_bank(&feed, command);
    let records = decode_lines(&convert(&feed, &described, &["--format", "sqdata-json"]));
    assert_eq!(records.len(), 7);
    assert_eq!([&records[2]["dbd_name"], &records[2]["segment_name"]], ["BANK", "POSTING"]);
    assert_eq!(records[2]["parent_keys"], json!({"CUST_ID": "A  ", "ID": 1}));
    assert_eq!(records[2]["after_image"], json!({"AMOUNT": 5, "POSTING_NO": 1}));

    let (postings, file) = (Feed::new(), feed.folder.path("postings.avro"));
    postings.add(&customers()[2..3]);
    described(&postings.to(&file)).with(&["--format", "sqdata-avro"]).catch_up();
    assert_eq!(
        python::decode_container(&file)[0]["parent_keys"],
        json!({"cust_id": "A  ", "id": 1})
    );
    let copy = Store::sqlite();
    described(&reader(&file, &copy.url())).catch_up();
    assert_eq!(copy.rows("SELECT * FROM POSTING"), rows(&["A  |1|5|1"]));
}

#[test]
fn an_extract_with_no_key_is_written_with_its_record_numbers() {
    let feed = Feed::new();
    let extract =
        feed.folder.write("ORDERS.PS", "N   001Oslo  Bergen 10150a bb\nN   001Oslo  Bergen 0\n");
    let (copybook, file) = (feed.folder.write("ORDER.cpy", ORDER), feed.folder.path("out"));
    let writer = as_text_records(&reader(&extract, &file), "--from-format");
    writer.with(&["--schema", &copybook, "--format", "sqdata-json"]).catch_up();
    let records = decode_lines(&file);
    assert_eq!(
        records[0]["after_image"]["ORDER_LINE"],
        json!([{"PRICE": "1.50", "TAG": ["a ", "bb"]}])
    );
    assert_eq!(records[1]["after_image"]["RECORD_NUMBER"], 2);
}

#[test]
fn a_databases_json_column_is_an_array_and_its_child_table_is_refused() {
    let source = database(
        r#"CREATE TABLE cust (id int PRIMARY KEY, n int, phone json);
           ALTER TABLE cust REPLICA IDENTITY FULL;
           INSERT INTO cust VALUES (1, 2, E'["12",\n"34"]')"#,
    );
    let feed = Feed::new();
    let copybook = feed.folder.write(
        "CUST.cpy",
        "01 CUST.\n 05 ID PIC 9.\n 05 N PIC 9.\n 05 PHONE PIC XX OCCURS 0 TO 3 DEPENDING ON N.\n",
    );
    let write = |name, options: &[&str]| {
        writer(&source, &feed.folder.path(name), "sqdata-json").with(options)
    };
    let first = |name| decode_lines(&feed.folder.path(name))[0]["after_image"].clone();
    write("plain", &["--nested", "json"]).catch_up();
    assert_eq!(first("plain"), json!({"id": 1, "n": 2, "phone": ["12", "34"]}));
    let described = ["--schema", &copybook, "--key", "CUST=ID"];
    write("described", &described).with(&["--nested", "json"]).catch_up();
    assert_eq!(first("described"), json!({"ID": 1, "N": 2, "PHONE": ["12", "34"]}));
    write("apart", &described)
        .refuses(&["PHONE has 2 occurrences, and 0 came with it", "--nested json"]);
}

#[test]
fn the_schema_command_prints_a_copybooks_record_whole() {
    let feed = Feed::new();
    let copybook = feed.folder.write("ORDER.cpy", ORDER);
    let printed = Afterimage::command(&["schema", &copybook, "--as", "avro"]).run().succeeds();
    let schema: Value = printed.stdout.parse().unwrap();
    let lines = &schema["fields"][5]["type"][1]["fields"][5];
    assert_eq!([&lines["source_name"], &lines["type"][1]["type"]], ["ORDER_LINE", "array"]);
}
