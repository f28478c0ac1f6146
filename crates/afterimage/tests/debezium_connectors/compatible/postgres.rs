//! PostgreSQL, in each handling mode and with each transform.

use afterimage_testbed::debezium_connectors::Connector;
use afterimage_testbed::{Database, PostgresServer};

use super::comparison::{Case, Findings, Scenario, compare};
use crate::postgres::{LARGE, LARGE_ROWS, USER_TYPES};
use crate::types::{MARKER, Types};

const TYPES: &str = concat!(include_str!("../postgres.txt"), include_str!("postgres.txt"));
const MORE_TYPES: &str = "CREATE TYPE pair AS (a int, b text); CREATE DOMAIN word AS varchar(9);
    CREATE DOMAIN feeling AS mood;";
/// Debezium stops at a NOT NULL column for which it has only null, and garbles an infinite default.
const ONLY_NULLABLE: [&str; 7] =
    ["decimal", "name", "bit(3)[]", "pg_catalog.date", "timestamp(0)", "timestamp(6)", "amount[]"];

const MODES: [Case; 9] = [
    Case { encoding: "bare", properties: "", settings: "" },
    Case {
        encoding: "schemas",
        properties: "skipped.operations=none provide.transaction.metadata=true",
        settings: "debezium.skipped_operations=none debezium.transactions=true",
    },
    Case {
        encoding: "avro",
        properties: "schema.name.adjustment.mode=avro provide.transaction.metadata=true",
        settings: "debezium.transactions=true",
    },
    Case { encoding: "schemas", properties: STRINGS.0, settings: STRINGS.1 },
    Case { encoding: "avro", properties: STRINGS.0, settings: STRINGS.1 },
    Case {
        encoding: "schemas",
        properties: "decimal.handling.mode=double time.precision.mode=isostring \
                     binary.handling.mode=base64-url-safe tombstones.on.delete=false",
        settings: "debezium.decimals=double debezium.times=isostring debezium.bytes=base64-url-safe \
                   debezium.tombstones=false",
    },
    Case {
        encoding: "schemas",
        properties: "time.precision.mode=microseconds binary.handling.mode=base64 \
                     include.unknown.datatypes=true unavailable.value.placeholder=kept",
        settings: "debezium.times=microseconds debezium.bytes=base64 debezium.unknown_types=bytes \
                   debezium.placeholder=kept",
    },
    Case {
        encoding: "schemas",
        properties: "time.precision.mode=nanoseconds skipped.operations=d",
        settings: "debezium.times=nanoseconds debezium.skipped_operations=d",
    },
    Case {
        encoding: "schemas",
        properties: "time.precision.mode=adaptive_time_microseconds skipped.operations=u,t",
        settings: "debezium.times=adaptive_time_microseconds debezium.skipped_operations=u,t",
    },
];
const STRINGS: (&str, &str) = (
    "decimal.handling.mode=string time.precision.mode=connect binary.handling.mode=hex \
     hstore.handling.mode=map interval.handling.mode=string",
    "debezium.decimals=string debezium.times=connect debezium.bytes=hex debezium.hstores=map \
     debezium.intervals=string",
);

const CHANGES: [&str; 8] = [
    "INSERT INTO keyless VALUES (2, NULL); DELETE FROM sample WHERE id = 11; DELETE FROM required; DELETE FROM defaults",
    "INSERT INTO expressions DEFAULT VALUES; DELETE FROM expressions WHERE id = 1",
    r#"UPDATE "odd name" SET value = 9; UPDATE "odd name" SET num = 7 WHERE num = 3;
       UPDATE keyless SET b = 'z'; DELETE FROM keyless; DELETE FROM "odd name" WHERE num < 3"#,
    "UPDATE typed_key SET value = 1; DELETE FROM typed_key WHERE yes",
    "UPDATE by_index SET value = 2; UPDATE by_index SET code = 'b'; DELETE FROM by_index",
    "UPDATE whole SET value = NULL; UPDATE whole SET id = 3 WHERE id = 2; DELETE FROM whole WHERE id = 1;
     UPDATE whole SET defaulted = NULL; TRUNCATE whole, keyless",
    "UPDATE large SET n = 1; UPDATE large SET id = id + 10.5 WHERE id = 1; DELETE FROM large WHERE id = 3",
    "ALTER TABLE by_index ADD added int NOT NULL DEFAULT 5; INSERT INTO by_index VALUES ('c', 3, 6)",
];

fn compare_on(source: &Database, cases: &[Case], spread: &[&str], changes: &[&str]) -> Findings {
    let connector = |_| Connector::postgres(source).with("message.prefix.exclude.list=.*");
    let change = || {
        // Every reader sees this commit, which is then the one before the first change.
        source.execute("SELECT pg_logical_emit_message(true, 'test', '')");
        changes.iter().for_each(|sql| source.execute(sql));
        source.execute("INSERT INTO zz_marker VALUES (2)");
    };
    let schema = ("public", "{schema}");
    compare(
        &Scenario { url: source.url(), schema, connector: &connector, change: &change, spread },
        cases,
    )
}

#[test]
fn every_type_and_key_is_as_debezium_writes_it_in_every_mode() {
    let (server, types) = (PostgresServer::start(&[]), Types::new(TYPES));
    let source = server.database();
    source.execute(&[USER_TYPES, MORE_TYPES, &types.create(None), &types.insert(0)].concat());
    source.execute(&types.with_constraints(&ONLY_NULLABLE));
    source.execute(&[include_str!("postgres.sql"), LARGE, LARGE_ROWS, MARKER].concat());
    let inserts = types.insert(10);
    let findings = compare_on(
        &source,
        &MODES,
        &["odd_name", "typed_key"],
        &[&[&*inserts], &CHANGES[..]].concat(),
    );

    // In each of these Debezium's value is wrong, and ours is the source's.
    let exceptions = ["sample: name", "whole.defaulted", "large.b"];
    findings.assert_only(&exceptions, |field| types.describe(field));
    assert!(findings.records > MODES.len() * 1050, "{}", findings.records);
    for (column, loss) in [
        ("decimal", "sends null for a decimal that is NaN"),
        ("interval day to second", "counts an interval's months and days as hours"),
        ("int4[]", "sends null for each row of an array of arrays"),
        ("pair", "leaves out a column of this type"),
        ("mood[]", "sends null for an array of these elements"),
        ("pg_catalog.date", "sends a far date"),
        ("bit varying", "drops the leading zeros"),
    ] {
        let warning = format!("column {}: Debezium {loss}", types.name_of(column));
        assert!(findings.warnings[0].contains(&warning), "{warning} in {}", findings.warnings[0]);
    }
    assert!(findings.warnings[0].contains("public.whole: Debezium skips a truncate"));
    assert!(findings.warnings[3].contains("Debezium cuts a time to milliseconds"));
}

const EVENTS: &str = r#"INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES
    ('order', '1', 'Placed', '{"id": 1, "total": 12.50, "big": 5000000000, "note": null, "paid": true}'),
    ('order', '2😀', 'Placed', '{"lines": [{"sku": "a", "count": 1}, {"sku": "b", "count": 2}], "to": {"zip": "1"}}'),
    ('order', '3', 'Placed', '{"tags": ["a", null], "none": [], "sizes": [[1], [2, 3]]}'),
    ('customer', '4', 'Mixed', '{"values": [1, "a"]}'),
    ('customer', '5', 'Bare', '[1]'),
    ('customer', '6', 'Empty', NULL);"#;

macro_rules! flattening {
    ($encoding:literal, $properties:literal, $settings:literal) => {
        Case {
            encoding: $encoding,
            properties: concat!(
                "transforms=t transforms.t.type=io.debezium.transforms.ExtractNewRecordState \
                 skipped.operations=none ",
                $properties
            ),
            settings: concat!("debezium.flatten=true debezium.skipped_operations=none ", $settings),
        }
    };
}

macro_rules! routing {
    ($encoding:literal, $properties:literal, $settings:literal) => {
        Case {
            encoding: $encoding,
            properties: concat!(
                "transforms=t transforms.t.type=io.debezium.transforms.outbox.EventRouter \
                 transforms.t.route.topic.replacement=PREFIX.event.${routedByValue} \
                 transforms.t.predicate=p predicates=p predicates.p.pattern=.*outbox \
                 predicates.p.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches ",
                $properties
            ),
            settings: concat!("debezium.outbox=outbox debezium.outbox_topic=PREFIX.event.* ", $settings),
        }
    };
}

const TRANSFORMS: [Case; 12] = [
    flattening!("bare", "", ""),
    flattening!("avro", "", ""),
    flattening!(
        "schemas",
        "transforms.t.delete.tombstone.handling.mode=rewrite provide.transaction.metadata=true \
         transforms.t.add.fields=op,table,source.ts_ms,lsn,db:home,transaction.id,snapshot \
         transforms.t.add.headers=db,op,source.table",
        "debezium.flatten_deletes=rewrite debezium.transactions=true debezium.flatten_headers=db,op,source.table \
         debezium.flatten_fields=op,table,source.ts_ms,lsn,db:home,transaction.id,snapshot"
    ),
    flattening!(
        "bare",
        "transforms.t.delete.tombstone.handling.mode=drop",
        "debezium.flatten_deletes=drop"
    ),
    flattening!(
        "schemas",
        "transforms.t.delete.tombstone.handling.mode=rewrite-with-tombstone transforms.t.add.fields=op \
         transforms.t.add.fields.prefix=cdc_ transforms.t.add.headers=op transforms.t.add.headers.prefix=cdc_",
        "debezium.flatten_deletes=rewrite-with-tombstone debezium.flatten_fields=op \
         debezium.flatten_headers=op debezium.flatten_prefix=cdc_"
    ),
    flattening!(
        "bare",
        "transforms.t.delete.tombstone.handling.mode=delete-to-tombstone tombstones.on.delete=false",
        "debezium.flatten_deletes=delete-to-tombstone debezium.tombstones=false"
    ),
    routing!("bare", "", ""),
    routing!("avro", "", ""),
    routing!(
        "schemas",
        "transforms.t.table.fields.additional.placement=type:header:eventType,aggregateid:header",
        "debezium.outbox_headers=type:eventType,aggregateid"
    ),
    routing!(
        "schemas",
        "transforms.t.table.expand.json.payload=true",
        "debezium.outbox_payload=expanded"
    ),
    routing!(
        "bare",
        "transforms.t.table.expand.json.payload=true transforms.t.route.by.field=type \
         transforms.t.table.field.event.key=id",
        "debezium.outbox_payload=expanded debezium.outbox_columns=route=type,key=id"
    ),
    routing!("bare", "testbed.strings=true", "debezium.keys=string debezium.outbox_payload=raw"),
];

#[test]
fn flattened_rows_and_an_outbox_are_as_debeziums_transforms_make_them() {
    let server = PostgresServer::start(&[]);
    let source = server.database();
    source.execute(&format!(
        "CREATE TABLE item (id serial PRIMARY KEY, name text NOT NULL, price numeric(5,2));
         CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype text NOT NULL,
                              aggregateid text NOT NULL, type text NOT NULL, payload jsonb);
         INSERT INTO item (name, price) VALUES ('bolt', 1.5), ('nut', NULL), ('gear', 3); {EVENTS} {MARKER}"
    ));
    let changes = [
        "UPDATE item SET price = 2; UPDATE item SET id = 7 WHERE id = 1; DELETE FROM item WHERE id = 2",
        EVENTS,
        "UPDATE outbox SET type = 'Edited'; DELETE FROM outbox; TRUNCATE item",
    ];
    let findings = compare_on(&source, &TRANSFORMS, &[], &changes);
    findings.assert_only(&[], str::to_owned);
    assert!(findings.records > TRANSFORMS.len() * 20, "{}", findings.records);
    assert!(findings.warnings[0].contains("has no flattened form for a truncate"));
    assert!(findings.warnings[6].contains("skips an update of an outbox"));
}
