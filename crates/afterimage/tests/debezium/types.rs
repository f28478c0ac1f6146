//! Values that a target's own types must take, from connectors that the testbed cannot run too.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{create, envelope, keyed, logical, plain, with_schema};
use crate::support::{Store, rows};

#[test]
fn seven_digits_are_kept_or_cut_as_the_user_says() {
    let fields = [
        plain("id", "int32"),
        logical("a", "int64", "time.NanoTimestamp"),
        logical("b", "string", "time.ZonedTimestamp"),
    ];
    let row = |id, a: i64, b: &str| {
        let after = json!({ "id": id, "a": a, "b": b });
        keyed(id, with_schema(&fields, envelope("sqlserver", "c", Value::Null, after)))
    };
    let feed = Feed::of(&[
        row(1, 0, "2024-02-29T01:02:03Z"),
        row(2, 1_234_567_800, "2024-02-29T13:14:15.1234567+02:00"),
    ]);
    let (query, sqlite) = ("SELECT a, b FROM item WHERE id = 2", Store::sqlite());
    replicate(feed.path(), sqlite.url()).catch_up();
    assert_eq!(
        sqlite.rows(query),
        rows(&["1970-01-01 00:00:01.2345678|2024-02-29 11:14:15.1234567+00"])
    );
    for (copy, zone) in [(Store::postgres(), "+00"), (Store::mysql(), "")] {
        let reader = replicate(feed.path(), copy.url());
        reader.refuses(&["would be rounded", "--set time.fraction_digits=6"]);
        reader.set("time.fraction_digits=6").catch_up();
        assert_eq!(
            copy.rows(query),
            rows(&[&format!("1970-01-01 00:00:01.234567|2024-02-29 11:14:15.123456{zone}")])
        );
    }
}

#[test]
fn a_negative_time_lands_in_every_target() {
    let fields = [plain("id", "int32"), logical("t", "int64", "time.MicroTime")];
    let row = |id, t: i64| {
        keyed(
            id,
            with_schema(&fields, envelope("mysql", "c", Value::Null, json!({ "id": id, "t": t }))),
        )
    };
    let feed = Feed::of(&[row(1, 47_655_000_001), row(2, -3_020_398_000_001)]);
    for (copy, table) in
        [(Store::sqlite(), "item"), (Store::postgres(), "shop.item"), (Store::mysql(), "item")]
    {
        replicate(feed.path(), copy.url()).catch_up();
        let times = copy.rows(&format!("SELECT t FROM {table} ORDER BY id"));
        assert_eq!(times, rows(&["13:14:15.000001", "-838:59:58.000001"]));
    }
}

#[test]
fn a_point_and_an_hstore_land_in_their_own_types_with_no_schema_at_all() {
    let copy = Store::postgres();
    copy.execute("CREATE EXTENSION hstore; CREATE TABLE item (id int PRIMARY KEY, p point, h hstore, m hstore)");
    let point = json!({ "x": 1.5, "y": -2.0, "wkb": "AQEAAAAAAAAAAAD4PwAAAAAAAADA", "srid": null });
    let after = json!({ "id": 1, "p": point, "h": r#"{"a":"b\"","c":null}"#, "m": { "k": "v" } });
    let feed = Feed::of(&[keyed(1, create(after))]);
    replicate(feed.path(), copy.url()).catch_up();
    assert_eq!(
        copy.rows("SELECT p[1], h -> 'a', h -> 'c', m -> 'k' FROM item"),
        rows(&[r#"-2|b"|NULL|v"#])
    );
}
