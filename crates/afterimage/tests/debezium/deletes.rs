//! Tombstones with and without their deletes.

use afterimage_testbed::{Compression, Delivery, Message, Topic};
use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{create, delete, keyed, record};
use crate::support::{SqliteFile, rows};

fn row(id: i64) -> String {
    keyed(id, create(json!({ "id": id })))
}

#[test]
fn a_tombstone_deletes_the_row_whose_delete_was_compacted_away() {
    let (topic, copy) = (Topic::unique(), SqliteFile::new());
    topic.create(1, &[("cleanup.policy", "compact")]);
    let send = |id: i64, value: Option<Value>| {
        let key = Some(json!({ "id": id }).to_string().into_bytes());
        let message = Message { key, value: value.map(|it| it.to_string().into_bytes()) };
        topic.produce_with(0, &[message], Delivery::Plain, Compression::None);
    };
    let reader = replicate(topic.url(), copy.url());
    (1..=2).for_each(|id| send(id, Some(create(json!({ "id": id })))));
    reader.catch_up();
    // It is the first message of the next run, and tells neither its format nor its table.
    send(1, None);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT id FROM item"), rows(&["2"]));
}

#[test]
fn a_tombstone_after_its_delete_is_no_second_delete_even_in_the_next_run() {
    let deleted = |id| keyed(id, delete(json!({ "id": id })));
    let (feed, out) =
        (Feed::of(&[row(1), row(2), deleted(1), keyed(1, Value::Null), deleted(2)]), Feed::new());
    let reader = replicate(feed.path(), out.path());
    reader.catch_up();
    feed.append(&[keyed(2, Value::Null), row(2), keyed(2, Value::Null)]);
    reader.catch_up();
    let operation = |line: &str| line.parse::<Value>().unwrap()["op"].as_str().unwrap().to_owned();
    assert_eq!(String::from_iter(out.text().lines().map(operation)), "ccddcd");
}

#[test]
fn a_tombstone_that_is_sent_again_spares_the_row_made_since() {
    let at = |line: String, time: u64| line.replacen('{', &format!(r#"{{"ts":{time},"#), 1);
    let (tombstone, mut again) = (at(keyed(1, Value::Null), 3), create(json!({ "id": 1 })));
    again["source"]["lsn"] = 40.into();
    let again = keyed(1, again);
    let deleted = keyed(1, delete(json!({ "id": 1 })));
    let feed = Feed::of(&[row(1), deleted, tombstone.clone(), again.clone(), tombstone, again]);
    let copy = SqliteFile::new();
    replicate(feed.path(), copy.url()).catch_up();
    assert_eq!(copy.rows("SELECT id FROM item"), rows(&["1"]));
}

#[test]
fn a_tombstone_whose_row_cannot_be_told_is_refused() {
    let mut other = create(json!({ "id": 1 }));
    other["source"]["table"] = "other".into();
    let feed = Feed::of(&[row(1), keyed(1, other), keyed(1, Value::Null)]);
    replicate(feed.path(), SqliteFile::new().url())
        .refuses(&["line 3", "public.item or public.other"]);

    let by_shop = |value| record(json!({ "shop": 7 }), &[], value);
    let feed = Feed::of(&[by_shop(create(json!({ "id": 1, "shop": 7 }))), by_shop(Value::Null)]);
    let copy = SqliteFile::new();
    replicate(feed.path(), copy.url())
        .with(&["--key", "item=id"])
        .refuses(&["line 2", "does not give id"]);
}

#[test]
fn a_tombstone_before_any_row_needs_a_schema_file_to_name_its_table() {
    let (feed, copy, schema) = (Feed::of(&[keyed(1, Value::Null)]), SqliteFile::new(), Feed::new());
    let table = "CREATE TABLE item (id int PRIMARY KEY);";
    copy.connect().execute_batch(&format!("{table} INSERT INTO item VALUES (1), (2)")).unwrap();
    schema.append(&[table.to_owned()]);
    let reader = || replicate(feed.path(), copy.url()).with(&["--from-format", "debezium"]);
    reader().with(&["--schema", &schema.path()]).catch_up();
    assert_eq!(copy.rows("SELECT id FROM item"), rows(&["2"]));
    reader().catch_up().says("comes before any row of its table");
}
