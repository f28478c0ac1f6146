//! `sqdata-avro`, on Kafka and in files.

use afterimage_testbed::host::paths;
use afterimage_testbed::{Database, Topic};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{STAFF, database, reader, writer};
use crate::python;
use crate::support::{Afterimage, SqliteFile, assert_same_tables, registry, rows};

const AVRO: &str = "sqdata-avro";

fn decoded_by_python(registry: &str, topic: &Topic) -> Vec<Value> {
    python::decode_framed(registry, topic.read_committed().into_iter().flat_map(|it| it.value))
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
    let (topic, url, copy) = (Topic::unique(), registry::open(), Database::create());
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
    let (source, topic, url) = (database(STAFF), Topic::unique(), registry::open());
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
    writer.refuses(&["subject staff-value", "column note changes from text to integer"]);
}

#[test]
fn the_registry_takes_a_login_over_tls_and_the_password_is_never_shown() {
    let (source, topic, place) = (database(STAFF), Topic::unique(), registry::secure());
    let writer = writer(&source, &topic.url(), AVRO);
    writer.run().shows_wrong_usage(&["sqdata.registry"]);
    let writer = writer.set(&format!("sqdata.registry=https://{}:wr0ng@{place}", registry::USER));
    let distrustful = writer.refuses(&["certificate", "sqdata.registry_ca"]);
    let authority = paths::certificates().join("ca.crt");
    let writer = writer.set(&format!("sqdata.registry_ca={}", authority.display()));
    let refused = writer.refuses(&["401", "sqdata.registry_password"]);
    let done = writer.set(&format!("sqdata.registry_password={}", registry::PASSWORD)).catch_up();

    assert_eq!(topic.read_committed().len(), 1);
    let said = [distrustful.stderr, refused.stderr, done.stderr].concat();
    assert!(!said.contains("wr0ng") && !said.contains(registry::PASSWORD), "{said}");
}

#[test]
fn a_container_file_grows_across_runs_and_holds_one_schema() {
    let (source, folder, copy) = (database(STAFF), TempDir::new().unwrap(), SqliteFile::new());
    let file = folder.path().join("staff.avro").display().to_string();
    let (writer, reader) = (writer(&source, &file, AVRO), reader(&file, &copy.url()));
    writer.catch_up();
    reader.catch_up();
    source.execute("INSERT INTO staff SELECT n, NULL, 1 FROM generate_series(2, 3000) n");
    source.execute("DELETE FROM staff WHERE id = 2");
    writer.catch_up();
    reader.catch_up();

    let records = python::decode_container(&file);
    assert_eq!(records.len(), 3001);
    let first = json!({"id": 1, "full_name": "Ada", "pay": "59250.00", "hired": "1978-09-15"});
    assert_eq!(records[0]["after_image"], first);
    let summary = r#"SELECT count(*), count("Full Name"), max(id) FROM staff"#;
    assert_eq!(copy.rows(summary), rows(&["2999|1|3000"]));

    let bytes = std::fs::read(&file).unwrap();
    let cut = folder.path().join("cut.avro").display().to_string();
    std::fs::write(&cut, &bytes[..bytes.len() - 1]).unwrap();
    crate::fixtures::reader(&cut, &SqliteFile::new().url()).refuses(&["cut.avro", "cut short"]);

    source.execute("ALTER TABLE staff ADD note text; INSERT INTO staff (id) VALUES (0)");
    writer.refuses(&["public.staff", "one version of one table"]);
}

#[test]
fn the_schema_command_prints_what_would_be_registered() {
    let source = database(STAFF);
    let printed = Afterimage::command(&["schema", &source.url(), "--as", "avro"]).run().succeeds();
    let schema: Value = printed.stdout.parse().unwrap();
    assert_eq!(schema["namespace"], "public.staff");
    let pay = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    assert_eq!(schema["fields"][5]["type"][1]["fields"][2]["type"], json!(["null", pay]));
}
