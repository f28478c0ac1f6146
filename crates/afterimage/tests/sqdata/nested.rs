//! Reading nested records that a copybook describes.

use serde_json::{Value, json};

use crate::records::{Feed, ORDER, delete, insert, order, record};
use crate::support::{Afterimage, SqliteFile, rows};

const ALIAS: &str = "ORDER-REC";
const LINES: &str =
    "SELECT ORDER_NO, ORDER_LINE_INDEX, PRICE FROM ORDER_REC_ORDER_LINE ORDER BY 1, 2";
const TAGS: &str = "SELECT count(*) FROM ORDER_REC_ORDER_LINE_TAG";

#[test]
fn groups_become_columns_and_arrays_become_tables() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    feed.add(&[insert(ALIAS, order(7, &[1.5, 20.0]))]);
    feed.with_orders(&feed.to(&copy.url())).catch_up();
    let own = "SELECT BRANCH, ORDER_NO, BILL_TO_CITY, SHIP_TO_CITY, LINE_COUNT FROM ORDER_REC";
    assert_eq!(copy.rows(own), rows(&["N   |7|Oslo  |Bergen|2"]));
    assert_eq!(copy.rows(LINES), rows(&["7|1|1.50", "7|2|20.00"]));
    assert_eq!(
        copy.rows("SELECT * FROM ORDER_REC_ORDER_LINE_TAG WHERE ORDER_LINE_INDEX = 2"),
        rows(&["N   |7|2|1|a ", "N   |7|2|2|bb"])
    );
}

#[test]
fn child_rows_follow_every_change_with_or_without_a_before_image() {
    for (has_before, replaces) in [(true, true), (true, false), (false, true), (false, false)] {
        let (feed, copy) = (Feed::new(), SqliteFile::new());
        let reader = feed.with_orders(&feed.to(&copy.url()));
        let reader = reader.set(&format!("sqdata.replace_arrays={replaces}"));
        let key = |number| json!({"order_key": {"branch": "N", "order_no": number}});
        let old = |number, prices| if has_before { order(number, prices) } else { key(number) };
        let step = |change, lines: &[&str]| {
            feed.add(&[change]);
            let outcome = reader.catch_up();
            assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
            assert_eq!(copy.rows(LINES), rows(lines));
            assert_eq!(copy.rows(TAGS), rows(&[&(2 * lines.len()).to_string()]));
        };
        step(insert(ALIAS, order(9, &[9.0])), &["9|1|9.00"]);
        step(insert(ALIAS, order(1, &[1.0, 2.0])), &["1|1|1.00", "1|2|2.00", "9|1|9.00"]);
        let before = if has_before { order(1, &[1.0, 2.0]) } else { Value::Null };
        step(record(ALIAS, "U", before, order(1, &[3.0])), &["1|1|3.00", "9|1|9.00"]);
        let moved = record(ALIAS, "R", old(1, &[3.0]), order(2, &[3.0, 4.0]));
        step(moved, &["2|1|3.00", "2|2|4.00", "9|1|9.00"]);
        let partial = json!({"branch": "N", "order_no": 2, "bill_to": {"city": "Bodø"}});
        step(record(ALIAS, "U", Value::Null, partial), &["2|1|3.00", "2|2|4.00", "9|1|9.00"]);
        step(delete(ALIAS, old(2, &[3.0, 4.0])), &["9|1|9.00"]);
        step(record(ALIAS, "U", old(9, &[9.0]), order(9, &[])), &[]);
        step(delete(ALIAS, old(9, &[])), &[]);
        assert_eq!(copy.rows("SELECT * FROM ORDER_REC"), rows(&[]));
    }
}

#[test]
fn a_record_that_is_sent_again_is_dropped_whole() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let first = insert(ALIAS, order(1, &[5.0, 5.0, 5.0]));
    let shorter = record(ALIAS, "U", Value::Null, order(1, &[5.0, 5.0]));
    feed.add(&[first.clone(), shorter.clone(), first, shorter]);
    feed.with_orders(&feed.to(&copy.url())).catch_up();
    assert_eq!(copy.rows(LINES), rows(&["1|1|5.00", "1|2|5.00"]));
    assert_eq!(copy.rows(TAGS), rows(&["4"]));
}

#[test]
fn arrays_can_be_columns_or_json() {
    let feed = Feed::new();
    feed.add(&[
        insert(ALIAS, order(1, &[1.0, 2.0])),
        record(ALIAS, "U", Value::Null, order(1, &[3.0])),
    ]);
    let read = |nesting, columns: &str| {
        let copy = SqliteFile::new();
        feed.with_orders(&feed.to(&copy.url())).with(&["--nested", nesting]).catch_up();
        copy.rows(&format!("SELECT {columns} FROM ORDER_REC"))
    };
    assert_eq!(
        read("columns", "PRICE_1, TAG_1_2, PRICE_2 IS NULL, TAG_2_1 IS NULL"),
        rows(&["3.00|bb|1|1"])
    );
    assert_eq!(read("json", "ORDER_LINE"), rows(&[r#"[{"PRICE":3.00,"TAG":["a","bb"]}]"#]));
}

#[test]
fn a_record_that_does_not_fit_its_copybook_is_refused() {
    let refuses = |member: &str, value: Value, phrases: &[&str]| {
        let (feed, mut image) = (Feed::new(), order(1, &[1.0]));
        image[member] = value;
        feed.add(&[insert(ALIAS, image)]);
        feed.with_orders(&feed.to(&SqliteFile::new().url())).refuses(phrases);
    };
    refuses("line_count", json!(2), &["ORDER_LINE has 1 occurrences", "LINE-COUNT is \"2\""]);
    refuses("order_line", json!([{}, {}, {}, {}]), &["4 occurrences", "ORDER.cpy:12 allows 3"]);
    refuses("order_line", json!([{"price": 1.234}]), &["ORDER_REC_ORDER_LINE", "would be rounded"]);
    refuses("bill_to", json!("Oslo"), &["BILL_TO is a single value", "a group"]);
    refuses("BILL-TO", json!({}), &["comes twice"]);
    refuses("order-key", json!({"branch": "N"}), &["it has no ORDER_NO"]);
}

#[test]
fn a_member_that_the_copybook_lacks_gets_an_untyped_column() {
    let (feed, copy, mut image) = (Feed::new(), SqliteFile::new(), order(1, &[]));
    (image["bill_to"]["zip"], image["filler"]) = (json!("0150"), json!(" "));
    feed.add(&[insert(ALIAS, json!({"ORDER_REC": image}))]);
    let outcome =
        feed.with_orders(&feed.to(&copy.url())).catch_up().says("\"BILL_TO_zip\" is not in");
    assert!(!outcome.stderr.contains("filler"));
    assert_eq!(copy.rows("SELECT BILL_TO_zip FROM ORDER_REC"), rows(&["0150"]));
}

#[test]
fn a_feed_cannot_change_records_that_are_known_by_their_number() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    feed.add(&[insert(ALIAS, order(1, &[]))]);
    let reader = feed.to(&copy.url());
    let outcome =
        reader.with(&["--once", "--schema", &feed.folder.write("ORDER.cpy", ORDER)]).run();
    outcome.shows_wrong_usage(&["RECORD_NUMBER", "--key ORDER_REC=FIELD"]);
}

#[test]
fn a_copied_member_is_found_beside_its_copybook_in_any_letter_case() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let copybook = feed.folder.write("CUST.cpy", "       01 CUST.\n          COPY NAMES.\n");
    feed.add(&[insert("CUST", json!({"name": {"given": "Ada"}}))]);
    let reader = feed.to(&copy.url()).with(&["--once", "--schema", &copybook]);
    reader.run().shows_wrong_usage(&["CUST.cpy:2", "cannot find the member NAMES"]);
    feed.folder.write("names.CBL", "          05 NAME.\n             10 GIVEN PIC X(3).\n");
    reader.run().succeeds();
    assert_eq!(copy.rows("SELECT GIVEN FROM CUST"), rows(&["Ada"]));
}

#[test]
fn a_format_that_cannot_delete_by_a_parents_key_gets_each_row_from_the_store() {
    let feed = Feed::new();
    let key = json!({"branch": "N", "order_no": 1});
    feed.add(&[insert(ALIAS, order(1, &[1.0])), delete(ALIAS, key)]);
    let writer = |name| -> Afterimage { feed.with_orders(&feed.to(&feed.folder.path(name))) };
    writer("refused.json").refuses(&["a part of the key", "rows.store"]);
    let store = format!("rows.store={}", feed.folder.path("rows"));
    writer("out.json").set("partial_rows=complete").set(&store).catch_up();
    assert_eq!(feed.folder.read("out.json").matches(r#""op":"d""#).count(), 4);
}
