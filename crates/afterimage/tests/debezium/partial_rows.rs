//! Updates that lack columns keep them through a conversion, even those it has never seen.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::support::{SqliteFile, rows};

const ITEM: &str = "CREATE TABLE item (id text PRIMARY KEY, name text, note text);
                    INSERT INTO item VALUES ('1', 'old', 'kept')";

fn converted(before: Value, after: Value, format: &str) -> (Feed, SqliteFile) {
    let source = json!({ "schema": "shop", "table": "item", "partial": true });
    let update = json!({ "before": before, "after": after, "source": source, "op": "u" });
    let (original, feed) = (Feed::of(&[update.to_string()]), Feed::new());
    replicate(original.path(), feed.path())
        .with(&["--key", "item=id", "--format", format])
        .catch_up();
    let copy = SqliteFile::new();
    copy.connect().execute_batch(ITEM).unwrap();
    (feed, copy)
}

#[test]
fn a_key_change_keeps_the_other_columns() {
    for format in ["debezium", "sqdata-json", "connx", "unisys"] {
        let (feed, copy) = converted(json!({ "id": 1 }), json!({ "id": 2, "name": "new" }), format);
        replicate(feed.path(), copy.url()).catch_up();
        assert_eq!(copy.rows("SELECT * FROM item"), rows(&["2|new|kept"]), "{format}");
    }
}

#[test]
fn an_update_does_not_stand_in_for_a_missing_row() {
    let (feed, copy) = converted(Value::Null, json!({ "id": 7, "name": "new" }), "debezium");
    replicate(feed.path(), copy.url()).refuses(&["no such row"]);
}

#[test]
fn the_delete_of_a_key_change_never_counts_alone() {
    let (feed, copy) = converted(json!({ "id": 1 }), json!({ "id": 2 }), "debezium");
    let delete = feed.text().lines().next().unwrap().to_owned();
    let alone = Feed::of(std::slice::from_ref(&delete));
    replicate(alone.path(), copy.url()).catch_up().says("none of it is applied");
    let parted = Feed::of(&[delete.clone(), delete]);
    replicate(parted.path(), copy.url()).refuses(&["no create follows its delete"]);
    assert_eq!(copy.rows("SELECT * FROM item"), rows(&["1|old|kept"]));
}
