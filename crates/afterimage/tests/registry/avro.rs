//! `sqdata-avro` on Kafka, judged by Confluent's Python client.

use afterimage_testbed::host::paths;
use afterimage_testbed::registry::Registry;
use afterimage_testbed::{Database, Topic, unique};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{STAFF, database, reader, writer};
use crate::records::{Feed, customers, delete, with_bank};
use crate::support::{Afterimage, Store, assert_same_tables};
use crate::{gateway, python};

const AVRO: &str = "sqdata-avro";

const FRAMED: &str = "
import json, sys
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
decode = AvroDeserializer(SchemaRegistryClient({'url': sys.argv[1]}))
context = SerializationContext('staff', MessageField.VALUE)
print(json.dumps([decode(bytes.fromhex(it), context) for it in sys.argv[2:]], default=str))";

pub fn decoded_by_python(registry: &str, topic: &Topic) -> Vec<Value> {
    let hex = |bytes: Vec<u8>| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let messages = topic.read_committed().into_iter().flat_map(|it| it.value).map(hex);
    python::run(FRAMED, [registry.to_owned()].into_iter().chain(messages))
}

#[test]
fn python_and_our_reader_get_every_type_back() {
    let source = database(
        r#"CREATE TABLE kinds (id int PRIMARY KEY, b bool, big int8, r real, d float8,
             wide numeric(50, 3), free numeric, "Text" text, raw bytea, day date, t time,
             at timestamp, tz timestamptz, u uuid);
           ALTER TABLE kinds REPLICA IDENTITY FULL;
           INSERT INTO kinds VALUES (1, true, -9223372036854775808, 0.5, 5e-324,
             -12345678901234567890123456789012345678901234567.891, 1.500,
             E'a\r\nb\tc\007<&>"]]>\\🚲\uFFFE ', 'ab', '1969-12-31', '23:59:59.5',
             '1969-12-31 23:59:59.999999', '2024-02-29 01:02+05:30',
             'ffffffff-ffff-ffff-ffff-ffffffffffff');
           INSERT INTO kinds (id, wide, "Text") VALUES (2, -0.128, '')"#,
    );
    let (topic, registry, copy) = (Topic::unique(), Registry::start(), Database::create());
    let url = registry.url();
    topic.create(1, &[]);
    let setting = format!("sqdata.registry={url}");
    let writer = writer(&source, &topic.url(), AVRO).set(&setting);
    writer.catch_up();
    source.execute("UPDATE kinds SET b = false WHERE id = 2");
    writer.catch_up();

    let records = decoded_by_python(&url, &topic);
    let expected = json!({
        "id": 1, "b": true, "big": i64::MIN, "r": 0.5, "d": 5e-324,
        "wide": "-12345678901234567890123456789012345678901234567.891", "free": "1.500",
        "text": "a\r\nb\tc\u{7}<&>\"]]>\\🚲\u{fffe} ", "raw": "b'ab'", "day": "1969-12-31",
        "t": "23:59:59.500000", "at": "1969-12-31 23:59:59.999999",
        "tz": "2024-02-28 19:32:00+00:00", "u": "ffffffff-ffff-ffff-ffff-ffffffffffff",
    });
    assert_eq!(records[0]["after_image"], expected);
    assert_eq!([&records[2]["change_op"], &records[2]["alias"]], ["U", " "]);
    assert_eq!(records[2]["before_image"]["b"], Value::Null);
    assert_eq!(records[2]["before_image"]["wide"], "-0.128");

    let reader = reader(&topic.url(), &copy.url());
    reader.with(&["--once"]).run().shows_wrong_usage(&["sqdata.registry"]);
    reader.set(&setting).catch_up();
    assert_same_tables(&source, &copy, &["kinds"]);
}

#[test]
fn added_columns_and_retired_tags_register_and_a_changed_type_stops() {
    let (source, topic, registry) = (database(STAFF), Topic::unique(), Registry::start());
    let url = registry.url();
    topic.create(1, &[]);
    let writer = writer(&source, &topic.url(), AVRO).set(&format!("sqdata.registry={url}"));
    writer.catch_up();
    source.execute(
        "ALTER TABLE staff ADD note text; INSERT INTO staff (id, note) VALUES (2, '7');
         ALTER TABLE staff ADD grade int NOT NULL DEFAULT 4; INSERT INTO staff (id) VALUES (3)",
    );
    let writer = writer.set("sqdata.metadata=change_op,object_name");
    writer.catch_up();

    let records = decoded_by_python(&url, &topic);
    assert_eq!(records[1]["after_image"]["note"], "7");
    assert_eq!(records[2]["after_image"]["grade"], 4);
    assert_eq!([&records[2]["timestamp"], &records[2]["seq"]], [&json!(" "), &json!(0)]);

    source.execute("ALTER TABLE staff ALTER note TYPE int USING note::int");
    let writer = writer.set("sqdata.truncate=emit").with(&["--reload", "staff"]);
    let change = "column note changes from text to integer";
    let report = writer.verb("check").run().fails_with(&["found "]).stdout;
    assert!(report.contains(change), "{report}");
    writer.refuses(&["subject staff-value", change]);

    registry.set_compatibility("NONE");
    writer.verb("check").run().succeeds();
    writer.catch_up();
    let notes = decoded_by_python(&url, &topic).into_iter();
    assert_eq!(notes.filter(|it| it["after_image"]["note"] == 7).count(), 1);
}

#[test]
fn the_registry_takes_a_login_over_tls_and_the_password_is_never_shown() {
    let (source, topic, registry) = (database(STAFF), Topic::unique(), Registry::start());
    let place = gateway::before(&registry);
    let writer = writer(&source, &topic.url(), AVRO);
    writer.run().shows_wrong_usage(&["sqdata.registry"]);
    let writer = writer.set(&format!("sqdata.registry=https://{}:wr0ng@{place}", gateway::USER));
    let distrustful = writer.refuses(&["certificate", "sqdata.registry_ca"]);
    let authority = paths::certificates().join("ca.crt");
    let writer = writer.set(&format!("sqdata.registry_ca={}", authority.display()));
    let refused = writer.refuses(&["401", "sqdata.registry_password"]);
    let done = writer.set(&format!("sqdata.registry_password={}", gateway::PASSWORD)).catch_up();

    assert_eq!(topic.read_committed().len(), 1);
    let said = [distrustful.stderr, refused.stderr, done.stderr].concat();
    assert!(!said.contains("wr0ng") && !said.contains(gateway::PASSWORD), "{said}");
}

#[test]
fn check_registers_nothing_and_finds_a_url_that_lacks_the_path_of_the_api() {
    let (source, topic, registry) = (database(STAFF), Topic::unique(), Registry::start());
    let bare = format!("sqdata.registry=http://127.0.0.1:{}", registry.port());
    let writer = writer(&source, &topic.url(), AVRO).set(&bare);
    let report = writer.verb("check").run().fails_with(&["1 problem"]).stdout;
    assert!(report.contains("/apis/ccompat/v6"), "{report}");
    writer.refuses(&["status 404", "/apis/ccompat/v6"]);

    let writer = writer.set(&format!("sqdata.registry={}", registry.url()));
    assert!(writer.verb("check").run().succeeds().stdout.contains("tried 1 row "));
    assert_eq!(registry.get("subjects"), json!([]));
    writer.catch_up();
    writer.verb("check").run().succeeds();
    assert_eq!(registry.get("subjects/staff-value/versions"), json!([1]));
}

#[test]
fn a_scripts_avro_datastore_registers_its_description() {
    let source = database(include_str!("../../../../examples/scripts/bank.sql"));
    let (folder, topic, registry) = (TempDir::new().unwrap(), Topic::unique(), Registry::start());
    let pay = "CREATE TABLE BANK.PAYMENT (BRANCH INTEGER, NUMBER INTEGER, AMOUNT DECIMAL(9,2))";
    let text = format!(
        "OPTIONS USE AVRO COMPATIBLE NAMES, CONFLUENT REPOSITORY '{}';
         DESCRIPTION DB2SQL pay.ddl AS PAY SUBJECT ledger;
         DATASTORE {} OF AVRO AS OUT;",
        registry.url(),
        topic.url()
    );
    let script = folder.path().join("s.sqd");
    std::fs::write(folder.path().join("pay.ddl"), pay).unwrap();
    std::fs::write(&script, text).unwrap();
    Afterimage::command(&["replicate", &source.url(), "--script", script.to_str().unwrap()])
        .named(&unique("test"))
        .set("postgres.replica_identity=full")
        .catch_up();

    let [record] = decoded_by_python(&registry.url(), &topic).try_into().unwrap();
    assert_eq!([&record["alias"], &record["after_image"]["amount"]], ["PAY", "120.50"]);
    assert_eq!(registry.get("subjects"), json!(["ledger"]));
}

#[test]
fn a_hierarchy_of_nested_segments_crosses_one_topic() {
    let (feed, topic, registry) = (Feed::new(), Topic::unique(), Registry::start());
    topic.create(1, &[]);
    feed.add(&customers());
    feed.add(&[delete("CUST", json!({"id": "A", "name": "Ada"}))]);
    let setting = format!("sqdata.registry={}", registry.url());
    with_bank(&feed, &feed.to(&topic.url())).with(&["--format", AVRO]).set(&setting).catch_up();
    let records = decoded_by_python(&registry.url(), &topic);
    assert_eq!(records[1]["segment_name"], "ACCT");
    assert_eq!(records[1]["parent_keys"], json!({"cust_id": "A  "}));
    assert_eq!(records[1]["after_image"], json!({"id": 1, "card": ["a", "b"]}));

    let (direct, copy) = (Store::postgres(), Store::postgres());
    with_bank(&feed, &feed.to(&direct.url())).catch_up();
    with_bank(&feed, &reader(&topic.url(), &copy.url())).set(&setting).catch_up();
    copy.assert_equals(&direct);
}
