//! Child rows that a change's before image does not account for.

use serde_json::{Value, json};

use crate::fixtures::reader;
use crate::records::{Feed, ORDER, as_text_records, delete, insert, order, record};
use crate::support::{Afterimage, SqliteFile, Store, rows};

const ALIAS: &str = "ORDER_REC";
const LINES: &str = "SELECT ORDER_NO, PRICE FROM ORDER_REC_ORDER_LINE ORDER BY 1, 2";

fn inserted_again() -> Feed {
    let feed = Feed::new();
    feed.add(&[insert(ALIAS, order(1, &[1.0, 2.0, 3.0])), insert(ALIAS, order(1, &[4.0]))]);
    feed
}

fn scripted(feed: &Feed, copy: &SqliteFile, rest: &str) -> Afterimage {
    feed.folder.write("ORDER.cpy", ORDER);
    let script = format!(
        "DESCRIPTION COBOL ORDER.cpy AS ORDER_REC KEY IS ORDER-KEY;
         DATASTORE cdc:///shop OF VSAMCDC AS SRC DESCRIBED BY ORDER_REC; {rest}"
    );
    feed.to(&copy.url()).with(&["--script", &feed.folder.write("orders.sqd", &script)])
}

#[test]
fn an_insert_or_an_update_replaces_whatever_rows_there_were() {
    let (feed, copy) = (inserted_again(), SqliteFile::new());
    let key = |number: u32| json!({"branch": "N", "order_no": number});
    feed.add(&[
        insert(ALIAS, order(2, &[1.0, 2.0])),
        record(ALIAS, "U", order(2, &[5.0]), order(2, &[6.0])),
        insert(ALIAS, order(3, &[1.0])),
        insert(ALIAS, key(3)),
        insert(ALIAS, order(4, &[7.0])),
        record(ALIAS, "U", order(4, &[7.0]), key(5)),
        insert(ALIAS, order(6, &[1.0, 2.0])),
        delete(ALIAS, order(6, &[1.0])),
    ]);
    feed.with_orders(&feed.to(&copy.url())).catch_up();
    assert_eq!(copy.rows(LINES), rows(&["1|4.00", "2|6.00", "5|7.00"]));
}

#[test]
fn a_feed_that_overlaps_its_extract_converges_from_any_start() {
    let history = [
        insert(ALIAS, order(1, &[1.0])),
        record(ALIAS, "U", order(1, &[1.0]), order(1, &[1.0, 2.0, 3.0])),
        delete(ALIAS, order(1, &[1.0, 2.0, 3.0])),
        insert(ALIAS, order(1, &[4.0, 5.0])),
        record(ALIAS, "U", order(1, &[4.0, 5.0]), order(1, &[6.0])),
    ];
    let stores = [Store::sqlite, Store::postgres, Store::mysql];
    for (start, store) in (0..3).zip(stores) {
        let (feed, copy) = (Feed::new(), store());
        let extract = |name, content| {
            let reader = reader(&feed.folder.write(name, content), &copy.url());
            as_text_records(&feed.with_orders(&reader), "--from-format")
        };
        let first = extract("FIRST.PS", "N   001Oslo  Bergen 30100a bb0200a bb0300a bb\n");
        first.catch_up();
        feed.add(&history[start..]);
        feed.with_orders(&feed.to(&copy.url())).named(first.name()).catch_up();
        let later = extract("LATER.PS", "N   001Oslo  Bergen 10600a bb\n");
        later.named(first.name()).verb("verify").run().succeeds();
    }
}

#[test]
fn a_row_store_sends_a_delete_of_each_old_row() {
    let (feed, copy) = (inserted_again(), SqliteFile::new());
    let (file, store) = (feed.folder.path("out.json"), feed.folder.path("rows"));
    let writer = feed.with_orders(&feed.to(&file)).set("partial_rows=complete");
    writer.set(&format!("rows.store={store}")).catch_up();
    feed.with_orders(&reader(&file, &copy.url())).catch_up();
    assert_eq!(copy.rows(LINES), rows(&["1|4.00"]));
}

#[test]
fn a_script_that_reads_whole_records_replaces_their_arrays() {
    let (feed, copy) = (inserted_again(), SqliteFile::new());
    let rest = "DATASTORE RDBMS OF RELATIONAL AS DB;
        PROCESS INTO DB SELECT { IF LINE-COUNT > 0 REPLICATE(DB) } FROM SRC;";
    scripted(&feed, &copy, rest).catch_up();
    assert_eq!(copy.rows(LINES), rows(&["1|4.00"]));
}

#[test]
fn a_history_gets_only_the_rows_that_the_feed_shows() {
    let (feed, copy) = (inserted_again(), SqliteFile::new());
    scripted(&feed, &copy, "DATASTORE RDBMS OF RELATIONAL AS DB FOR INSERT;").catch_up();
    assert_eq!(copy.rows(LINES), rows(&["1|1.00", "1|2.00", "1|3.00", "1|4.00"]));
}

#[test]
fn norm_asks_for_a_row_store_and_is_right_with_one() {
    let rest = "DESCRIPTION SQLDDL /+ CREATE TABLE prices (price numeric(4,2) PRIMARY KEY) +/ AS P;
        DATASTORE RDBMS OF RELATIONAL AS DB DESCRIBED BY P;
        CREATE PROC ONE AS SELECT { P.PRICE = ORDER_REC.PRICE APPLY(DB, P) } FROM SRC;
        PROCESS INTO DB SELECT NORM(ONE, ORDER-LINE, 'NOSTOP') FROM SRC;";
    let (feed, copy) = (inserted_again(), SqliteFile::new());
    scripted(&feed, &SqliteFile::new(), rest).catch_up().says("NORM deletes only");
    let store = format!("rows.store={}", feed.folder.path("rows"));
    let outcome = scripted(&feed, &copy, rest).set("partial_rows=complete").set(&store).catch_up();
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(copy.rows("SELECT * FROM prices"), rows(&["4.00"]));

    let (source, script) = (feed.folder.path("feed.json"), feed.folder.path("orders.sqd"));
    let printed = Afterimage::command(&["schema", &source, "--script", &script, "--as", "sql"])
        .run()
        .succeeds();
    assert!(printed.stdout.contains("prices") && !printed.stdout.contains("json"));
}

#[test]
fn arrays_are_replaced_without_a_copybook_too() {
    let (feed, copy) = (inserted_again(), SqliteFile::new());
    feed.add(&[record(ALIAS, "U", Value::Null, order(2, &[]))]);
    feed.to(&copy.url()).with(&["--key", "SHOP=order-key"]).catch_up();
    assert_eq!(copy.rows("SELECT price FROM SHOP_order_line"), rows(&["4.0"]));
}
