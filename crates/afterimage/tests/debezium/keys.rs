//! Which table a message is of, and which of its columns find a row.

use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::{Topic, kafka_brokers};
use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{UNAVAILABLE, create, delete, envelope, keyed, record, update};
use crate::support::{SqliteFile, Store, rows};

#[test]
fn a_live_key_change_whose_messages_come_apart_is_one_update() {
    let (topic, copy) = (Topic::unique(), SqliteFile::new());
    topic.create(1, &[]);
    let mut config = ClientConfig::new();
    let producer: BaseProducer = config.set("bootstrap.servers", kafka_brokers()).create().unwrap();
    let send = |id: u32, header: Option<(&str, u32)>, value: Option<Value>| {
        let key = |id: u32| json!({ "id": id }).to_string();
        let (own_key, value) = (key(id), value.map(|it| it.to_string()));
        let mut record = BaseRecord::to(topic.name()).key(&own_key);
        record.payload = value.as_ref();
        record.headers = header.map(|(name, id)| {
            OwnedHeaders::new().insert(Header { key: name, value: Some(&key(id)) })
        });
        producer.send(record).unwrap();
        producer.flush(Duration::from_secs(60)).unwrap();
    };
    send(1, None, Some(create(json!({ "id": 1, "text": "large" }))));
    let mut reader = replicate(topic.url(), copy.url()).start();
    let has =
        |row: &str| copy.try_rows("SELECT id, text FROM item").is_ok_and(|it| it == rows(&[row]));
    reader.until("the row has come", || has("1|large"));
    send(1, Some(("__debezium.newkey", 2)), Some(delete(json!({ "id": 1, "text": null }))));
    // Long enough for the reader to find that it has caught up.
    sleep(Duration::from_millis(300));
    send(1, Some(("__debezium.newkey", 2)), None);
    sleep(Duration::from_millis(300));
    send(2, Some(("__debezium.oldkey", 1)), Some(create(json!({ "id": 2, "text": UNAVAILABLE }))));
    reader.until("the row has moved", || has("2|large"));
    reader.stop().succeeds();
}

#[test]
fn one_name_from_two_databases_is_refused_unless_the_tables_are_kept_apart() {
    let from = |database: &str| {
        let mut message =
            envelope("sqlserver", "c", Value::Null, json!({ "id": 1, "name": database }));
        (message["source"]["db"], message["source"]["schema"]) = (database.into(), "dbo".into());
        keyed(1, message)
    };
    let (feed, copy) = (Feed::of(&[from("east")]), Store::postgres());
    let reader = replicate(feed.path(), copy.url());
    reader.catch_up();
    feed.append(&[from("west")]);
    let complaint = "dbo.item comes from two databases, east and west";
    reader
        .with(&["--once"])
        .run()
        .shows_wrong_usage(&[complaint, "debezium.read_databases=prefix"]);

    replicate(feed.path(), copy.url()).set("debezium.read_databases=prefix").catch_up();
    let both = copy.rows("SELECT east.name, west.name FROM east_dbo.item east, west_dbo.item west");
    assert_eq!(both, rows(&["east|west"]));
}

#[test]
fn the_key_option_beats_a_message_key_that_is_not_unique() {
    let by_shop = |value| record(json!({ "shop": 7 }), &[], value);
    let row = |id: u32, name: &str| json!({ "id": id, "shop": 7, "name": name });
    let feed = Feed::of(
        &[
            create(row(1, "a")),
            create(row(2, "b")),
            create(row(3, "c")),
            update(row(1, "d")),
            delete(row(2, "b")),
            Value::Null,
        ]
        .map(by_shop),
    );
    let copy = SqliteFile::new();
    let reader = replicate(feed.path(), copy.url()).with(&["--key", "item=id"]);
    reader.catch_up().says("--key id is used in place of its messages' key, shop");
    assert_eq!(copy.rows("SELECT id, name FROM item ORDER BY id"), rows(&["1|d", "3|c"]));
    // PostgreSQL logged only the message's key, and Debezium made up the rest.
    feed.append(&[by_shop(delete(row(0, "")))]);
    reader.refuses(&["does not give id", "REPLICA IDENTITY FULL"]);
}

#[test]
fn a_routers_field_is_in_the_key_only_where_tables_are_merged() {
    let routed = |database: &str, mut value: Value| {
        if !value.is_null() {
            value["source"]["db"] = database.into();
        }
        let table = format!("main.{database}.item");
        record(json!({ "id": 1, "__dbz__physicalTableIdentifier": table }), &[], value)
    };
    let row = |database: &str| routed(database, create(json!({ "id": 1, "name": database })));
    for key in [&[][..], &["--key", "item=id"]] {
        let (feed, copy) = (Feed::of(&[row("east")]), SqliteFile::new());
        replicate(feed.path(), copy.url()).with(key).catch_up();
        assert_eq!(copy.rows("SELECT * FROM item"), rows(&["1|east"]));
    }
    let feed = Feed::of(&[row("east"), row("west"), row("north"), routed("east", Value::Null)]);
    let copy = SqliteFile::new();
    replicate(feed.path(), copy.url()).set("debezium.read_databases=merge").catch_up();
    assert_eq!(copy.rows("SELECT name FROM item ORDER BY 1"), rows(&["north", "west"]));
}
