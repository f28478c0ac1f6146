//! Nested records under table rules.

use serde_json::Value;

use crate::fixtures::reader;
use crate::records::{Feed, as_text_records, insert, order, record};
use crate::support::{Afterimage, SqliteFile, rows};

const PRICES: &str = "SELECT PRICE FROM ORDER_REC_ORDER_LINE ORDER BY 1";

fn shortened() -> Feed {
    let (feed, old) = (Feed::new(), order(1, &[1.0, 2.0]));
    feed.add(&[insert("ORDER_REC", old.clone()), record("ORDER_REC", "U", old, order(1, &[3.0]))]);
    feed
}

fn ruled(feed: &Feed, command: &Afterimage, table: &str, rule: &str) -> Afterimage {
    let rules = format!("[[rules]]\ntable = '{table}'\n{rule}");
    feed.with_orders(command).with(&["--config", &feed.folder.write("rules.toml", &rules)])
}

#[test]
fn a_child_table_may_have_another_key_that_holds_its_parents() {
    let (feed, copy) = (shortened(), SqliteFile::new());
    feed.add(&[record("ORDER_REC", "U", order(1, &[3.0]), order(1, &[4.0, 5.0, 6.0]))]);
    let rule = "key = ['BRANCH', 'ORDER_NO', 'PRICE']";
    ruled(&feed, &feed.to(&copy.url()), "ORDER_REC_ORDER_LINE", rule).catch_up();
    assert_eq!(copy.rows(PRICES), rows(&["4.00", "5.00", "6.00"]));
}

#[test]
fn a_rule_that_would_spoil_a_replacement_needs_before_images() {
    for (rule, expected) in [("key = ['PRICE']", "3.00"), ("ignore = ['update']", "1.00")] {
        let (feed, copy) = (shortened(), SqliteFile::new());
        let reader = ruled(&feed, &feed.to(&copy.url()), "ORDER_REC_ORDER_LINE", rule);
        reader.clone().with(&["--once"]).run().shows_wrong_usage(&["sqdata.replace_arrays=false"]);
        reader.set("sqdata.replace_arrays=false").catch_up();
        assert_eq!(copy.rows(PRICES), rows(&[expected]));
    }
}

#[test]
fn a_filter_that_misses_the_child_rows_gets_a_warning() {
    let feed = shortened();
    let filtered = |table| {
        let copy = SqliteFile::new();
        ruled(&feed, &feed.to(&copy.url()), table, "filter = 'ORDER_NO > 1'").catch_up()
    };
    filtered("ORDER_REC").says("ORDER_REC_ORDER_LINE gets the child rows");
    assert!(!filtered("ORDER_REC*").stderr.contains("warning"));
}

#[test]
fn each_record_of_a_load_has_its_own_seq() {
    let feed = Feed::new();
    let records = ["1", "2", "3"].map(|it| format!("N   00{it}Oslo  Bergen 10100a bb\n")).concat();
    let load = reader(&feed.folder.write("ORDERS.PS", &records), &feed.folder.path("out.json"));
    let load = as_text_records(&load, "--from-format").with(&["--format", "sqdata-json"]);
    ruled(&feed, &load, "ORDER_REC", "filter = 'ORDER_NO > 0'").catch_up();
    let seq = |line| serde_json::from_str::<Value>(line).unwrap()["seq"].clone();
    assert_eq!(Vec::from_iter(feed.folder.read("out.json").lines().map(seq)), [1, 2, 3]);
}
