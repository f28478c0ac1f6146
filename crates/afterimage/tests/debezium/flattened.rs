//! Rows that `ExtractNewRecordState` has taken out of their envelopes.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{UNAVAILABLE, create, keyed, record};
use crate::support::{SqliteFile, rows};

#[test]
fn added_fields_name_the_table_and_the_operation_and_are_no_columns() {
    let row = |id: u32, name: &str, op: &str| {
        let deleted = (op == "d").to_string();
        json!({ "id": id, "name": name, "__op": op, "__table": "item", "__source_ts_ms": 5, "__deleted": deleted })
            .to_string()
    };
    let feed = Feed::of(&[row(1, "a", "r"), row(2, "b", "c"), row(1, "c", "u"), row(2, "", "d")]);
    let copy = SqliteFile::new();
    replicate(feed.path(), copy.url()).with(&["--key", "item=id"]).catch_up();
    assert_eq!(copy.rows("SELECT * FROM item"), rows(&["1|c"]));
}

#[test]
fn plain_rows_need_a_setting_and_their_tombstones_are_deletes() {
    let row = |id, status: &str| keyed(id, json!({ "id": id, "status": status }));
    let (feed, copy) = (
        Feed::of(&[row(1, "BEGIN"), row(2, "a"), row(1, "END"), keyed(2, Value::Null)]),
        SqliteFile::new(),
    );
    let reader = replicate(feed.path(), copy.url());
    reader.refuses(&["line 1", "debezium.read_flattened=true"]);
    reader.set("debezium.read_flattened=true").catch_up();
    assert_eq!(copy.rows("SELECT id, status FROM item"), rows(&["1|END"]));
}

#[test]
fn a_row_with_a_status_is_never_taken_for_the_end_of_a_transaction() {
    let (feed, copy) =
        (Feed::of(&[json!({ "id": "7", "status": "END" }).to_string()]), SqliteFile::new());
    let reader = replicate(feed.path(), copy.url()).with(&["--from-format", "debezium"]);
    reader.refuses(&["line 1", "debezium.read_flattened=true"]);
    reader.set("debezium.read_flattened=true").run().shows_wrong_usage(&["debezium.read_table"]);
    reader.set("debezium.read_table=job").catch_up();
    assert_eq!(copy.rows("SELECT id, status FROM job"), rows(&["7|END"]));
}

#[test]
fn a_key_change_whose_delete_is_a_tombstone_keeps_large_values() {
    let (old, new) = (json!({ "id": 1 }), json!({ "id": 2 }));
    let feed = Feed::of(&[
        keyed(1, json!({ "id": 1, "text": "large" })),
        record(old.clone(), &["__debezium.newkey", &new.to_string()], Value::Null),
        record(
            new,
            &["__debezium.oldkey", &old.to_string()],
            json!({ "id": 2, "text": UNAVAILABLE }),
        ),
    ]);
    let copy = SqliteFile::new();
    replicate(feed.path(), copy.url()).set("debezium.read_flattened=true").catch_up();
    assert_eq!(copy.rows("SELECT id, text FROM item"), rows(&["2|large"]));
}

#[test]
fn an_odd_envelope_is_read_or_refused_by_its_cause() {
    let (mut message, out) = (create(json!({ "id": 1 })), Feed::new());
    (message["ts_ms"], message["source"]["ts_ms"]) = ("1".into(), "1234".into());
    let feed = Feed::of(&[message.to_string()]);
    replicate(feed.path(), out.path()).catch_up();
    assert!(out.text().contains(r#""ts_ms":1234"#), "{}", out.text());

    message["source"]["table"] = 5.into();
    let feed = Feed::of(&[message.to_string()]);
    replicate(feed.path(), Feed::new().path()).refuses(&["integer `5`, expected a string"]);
}
