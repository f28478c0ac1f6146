//! Types that are learned from values, and schemas that change.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{create, keyed, logical, plain, with_schema};
use crate::support::{SqliteFile, Store, rows};

fn stores() -> [Store; 3] {
    [Store::sqlite(), Store::postgres(), Store::mysql()]
}

fn row(after: Value) -> String {
    keyed(after["id"].as_i64().unwrap(), create(after))
}

#[test]
fn numbers_and_booleans_with_no_schema_stay_what_they_are() {
    let feed = Feed::of(&[
        row(json!({ "id": 10, "ok": true, "late": null, "size": 1.5, "code": "007" })),
        row(json!({ "id": 9, "ok": false, "late": 10, "size": 2, "code": "8" })),
        row(json!({ "id": 11, "ok": null, "late": 9, "size": 10.25, "code": null })),
    ]);
    for copy in stores() {
        replicate(feed.path(), copy.url()).catch_up();
        assert_eq!(
            copy.rows("SELECT id, code FROM item ORDER BY id"),
            rows(&["9|8", "10|007", "11|NULL"])
        );
        assert_eq!(copy.rows("SELECT max(late), max(size) FROM item"), rows(&["10|10.25"]));
        assert_eq!(copy.rows("SELECT id FROM item WHERE ok"), rows(&["10"]));
    }
    let out = Feed::new();
    replicate(feed.path(), out.path()).catch_up();
    assert!(
        out.text().contains(r#""id":9,"#) && out.text().contains(r#""ok":false"#),
        "{}",
        out.text()
    );
    assert!(out.text().contains(r#""late":10"#) && out.text().contains(r#""code":"8""#));
}

#[test]
fn a_guessed_type_gives_way_to_any_later_value_in_a_later_run() {
    for copy in stores() {
        let feed = Feed::of(&[row(
            json!({ "id": 1, "a": 1, "b": 9007199254740993_u64, "c": 7, "d": null }),
        )]);
        let reader = replicate(feed.path(), copy.url());
        reader.catch_up();
        feed.append(&[row(
            json!({ "id": 2, "a": 0.5, "b": 18446744073709551615_u64, "c": "x", "d": 5 }),
        )]);
        reader.catch_up();
        let whole = "CAST(b AS char(20)) LIKE '9007199254740993%'";
        let query =
            format!("SELECT c, d + 1 FROM item WHERE (a = 1 AND {whole}) OR a = 0.5 ORDER BY id");
        assert_eq!(copy.rows(&query), rows(&["7|NULL", "x|6"]));
    }
}

#[test]
fn no_type_is_guessed_if_the_user_says_so_or_an_avro_file_could_not_follow() {
    let feed =
        Feed::of(&[row(json!({ "id": 1, "late": null })), row(json!({ "id": 2, "late": 5 }))]);
    let avro = Feed::new();
    replicate(feed.path(), avro.path()).with(&["--format", "sqdata-avro"]).catch_up();
    for source in [feed.path(), avro.path()] {
        let copy = SqliteFile::new();
        replicate(source, copy.url()).set("debezium.infer_types=false").catch_up();
        assert_eq!(copy.rows("SELECT typeof(id), late FROM item"), rows(&["text|NULL", "text|5"]));
    }
}

#[test]
fn a_guess_never_alters_the_users_own_table() {
    let copy = Store::postgres();
    copy.execute("CREATE TABLE item (id int PRIMARY KEY, note text, n bigint)");
    let feed = Feed::of(&[
        row(json!({ "id": 1, "note": null, "n": 1 })),
        row(json!({ "id": 2, "note": 5, "n": "2" })),
    ]);
    let before = copy.columns();
    replicate(feed.path(), copy.url()).catch_up();
    assert_eq!((copy.columns(), copy.rows("SELECT sum(n) FROM item")), (before, rows(&["3"])));
}

#[test]
fn a_table_of_our_making_widens_with_its_schema() {
    let fields = |n: &str, precision: &str, scale: &str, at: &str| {
        let parameters = json!({ "scale": scale, "connect.decimal.precision": precision });
        let name = "org.apache.kafka.connect.data.Decimal";
        let price =
            json!({ "field": "price", "type": "bytes", "name": name, "parameters": parameters });
        [plain("id", "int32"), plain("n", n), price, logical("at", "int64", at)]
    };
    let (narrow, wide) = (
        fields("int32", "5", "2", "time.Timestamp"),
        fields("int64", "5", "4", "time.MicroTimestamp"),
    );
    let message = |fields: &[Value], id, n: i64| {
        keyed(
            id,
            with_schema(fields, create(json!({ "id": id, "n": n, "price": "MDk=", "at": 1001 }))),
        )
    };
    for copy in stores() {
        let feed = Feed::of(&[message(&narrow, 1, 1)]);
        let reader = replicate(feed.path(), copy.url());
        reader.catch_up();
        // Another partition may still bring a message of the old schema.
        feed.append(&[message(&wide, 2, 5_000_000_000), message(&narrow, 3, 3)]);
        reader.catch_up();
        let found = copy.rows("SELECT n, price, at FROM item WHERE id = 2");
        assert_eq!(found, rows(&["5000000000|1.2345|1970-01-01 00:00:00.001001"]));
        assert_eq!(
            copy.rows("SELECT count(*) FROM item WHERE CAST(price AS decimal(9,2)) = 123.45"),
            rows(&["2"])
        );
    }
}

#[test]
fn what_may_be_a_rename_is_reported_in_a_later_run() {
    let (feed, copy) = (Feed::of(&[row(json!({ "id": 1, "name": "a" }))]), SqliteFile::new());
    let reader = replicate(feed.path(), copy.url());
    reader.catch_up();
    feed.append(&[row(json!({ "id": 2, "title": "b" }))]);
    reader.catch_up().says("public.item: its rows now have title and no longer name");
    feed.append(&[row(json!({ "id": 3, "title": "c", "more": 1 }))]);
    assert!(!reader.catch_up().stderr.contains("no longer"));
}
