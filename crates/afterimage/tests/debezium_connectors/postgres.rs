//! Debezium's connector for PostgreSQL.

use afterimage_testbed::debezium_connectors::{Connector, Debezium};
use afterimage_testbed::registry::Registry;
use afterimage_testbed::{Database, PostgresServer};

use crate::support::{SqliteFile, assert_same_tables, rows};
use crate::types::{FLATTENING, MARKER, Mode, Reading, Types};

pub const USER_TYPES: &str =
    "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
    CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy'); CREATE DOMAIN amount AS numeric(6,2);";

/// In every mode, the stream has null for an array of enums.
const MODES: [Mode; 6] = [
    Mode {
        properties: "datatype.propagate.source.type=.*[.](VARBIT|NUMERIC)",
        settings: &["debezium.read_decimals=base64"],
        // It sends null for NaN, and counts an interval's months and days as hours.
        losses: &["mood[]", "decimal", "interval day to second", "interval year to month"],
        needs_schema_file: false,
    },
    Mode {
        properties: "decimal.handling.mode=string time.precision.mode=connect \
                     binary.handling.mode=hex hstore.handling.mode=map interval.handling.mode=string",
        settings: &["debezium.read_times=connect", "debezium.read_bytes=hex"],
        // It cuts microseconds off.
        losses: &["mood[]", "time", "timestamp"],
        needs_schema_file: true,
    },
    Mode {
        properties: "decimal.handling.mode=double time.precision.mode=isostring \
                     binary.handling.mode=base64-url-safe interval.handling.mode=string",
        settings: &[],
        // A double has 17 digits and no scale.
        losses: &["mood[]", "numeric", "numeric(20,0)", "numeric[]"],
        needs_schema_file: true,
    },
    Mode {
        properties: "time.precision.mode=structured decimal.handling.mode=string \
                     hstore.handling.mode=map datatype.propagate.source.type=.*[.](VARBIT|NUMERIC)",
        settings: &[],
        losses: &["mood[]"],
        needs_schema_file: false,
    },
    Mode {
        properties: "time.precision.mode=nanoseconds decimal.handling.mode=string \
                     interval.handling.mode=string datatype.propagate.source.type=.*[.](VARBIT|NUMERIC)",
        settings: &["debezium.read_times=nanoseconds"],
        // 64 bits of nanoseconds reach back only to 1677.
        losses: &["mood[]", "timestamp(0)", "timestamp(6)"],
        needs_schema_file: false,
    },
    Mode {
        properties: "time.precision.mode=adaptive_time_microseconds decimal.handling.mode=string \
                     interval.handling.mode=string binary.handling.mode=base64",
        settings: &["debezium.read_times=adaptive_time_microseconds"],
        losses: &["mood[]"],
        needs_schema_file: true,
    },
];

fn with_user_types(database: Database, sql: &str) -> Database {
    database.execute(&format!("{USER_TYPES} {sql}"));
    database
}

#[test]
fn every_type_keeps_its_values_in_every_mode() {
    let (server, registry) = (PostgresServer::start(&[]), Registry::start());
    let types = Types::new(include_str!("postgres.txt"));
    let setup = format!("{} {} {MARKER}", types.create(None), types.insert(0));
    let source = with_user_types(server.database(), &setup);
    let connectors =
        MODES.each_ref().map(|mode| types.configure(Connector::postgres(&source), mode));
    let debezium = Debezium::start(&connectors, &registry);
    source.execute(&(types.insert(10) + &types.insert(20)));
    source.execute("UPDATE sample SET c0 = 7 WHERE id > 20; DELETE FROM sample WHERE id = 24");
    source.execute("INSERT INTO zz_marker VALUES (2)");
    debezium.wait_for_marker(2);
    drop(debezium);

    let mut faults = Vec::new();
    for (mode, connector) in MODES.iter().zip(&connectors) {
        let table = types.create(Some(mode));
        for reading in mode.readings(connector) {
            // The first table has the source's own types, and the second is of our making.
            for setup in [&*table, ""] {
                let copy = with_user_types(Database::create(), setup);
                reading.copy(mode, &format!("{USER_TYPES} {table}"), &copy.url(), &registry);
                let query = types.select(mode, |name, ty| match ty {
                    // Only a declared type tells an hstore from JSON, or one bit from a boolean.
                    "hstore" if setup.is_empty() && !reading.has_schema_file => {
                        format!("CAST(to_jsonb({name}) AS text)")
                    }
                    "bit(1)" => format!("CAST({name} AS int)"),
                    _ => format!("CAST(CAST(CAST({name} AS text) AS {ty}) AS text)"),
                });
                let differences = types.differences(mode, &source.rows(&query), &copy.rows(&query));
                faults.extend(
                    differences.iter().map(|it| format!("{}: {it}", reading.describe(mode))),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Each column is too large to be logged unless it changes.
pub const LARGE: &str =
    "CREATE TABLE large (id numeric(5,1) PRIMARY KEY, n int, t text, b bytea, j jsonb,
        h hstore, ids uuid[], ints int[], longs bigint[], texts text[], blobs bytea[], days date[]);
    ALTER TABLE large ALTER t SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL,
        ALTER j SET STORAGE EXTERNAL, ALTER h SET STORAGE EXTERNAL, ALTER ids SET STORAGE EXTERNAL,
        ALTER ints SET STORAGE EXTERNAL, ALTER longs SET STORAGE EXTERNAL,
        ALTER texts SET STORAGE EXTERNAL, ALTER blobs SET STORAGE EXTERNAL,
        ALTER days SET STORAGE EXTERNAL;";
pub const LARGE_ROWS: &str = "INSERT INTO large
    SELECT id, 0, repeat('x', 3000), CAST(repeat('y', 3000) AS bytea), jsonb_agg(g),
           hstore('a', repeat('z', 3000)), array_agg(gen_random_uuid()), array_agg(g), array_agg(g),
           array_agg(CAST(g AS text)), array_agg(int4send(g)), array_agg(current_date + g)
    FROM generate_series(1, 1000) g, generate_series(1, 3) id GROUP BY id;";

#[test]
fn unchanged_large_values_outlast_updates_and_key_changes_whole_or_flattened() {
    let (server, registry) = (PostgresServer::start(&[]), Registry::start());
    let source = with_user_types(server.database(), &format!("{LARGE} {LARGE_ROWS} {MARKER}"));
    let added =
        "transforms.flat.add.fields=op,table,source.ts_ms,lsn transforms.flat.add.headers=db";
    let rewriting = "transforms.flat.delete.tombstone.handling.mode=rewrite-with-tombstone";
    let connectors = [
        (String::new(), "debezium.transactions=false"),
        (
            "hstore.handling.mode=map unavailable.value.placeholder=kept".into(),
            "debezium.read_placeholder=kept",
        ),
        (format!("{FLATTENING} {added} {rewriting}"), "debezium.read_connector=postgresql"),
    ]
    .map(|(properties, setting)| (Connector::postgres(&source).with(&properties), setting));
    let debezium = Debezium::start(connectors.iter().map(|it| &it.0), &registry);
    source.execute("UPDATE large SET n = 1");
    source.execute("UPDATE large SET id = id + 10.5 WHERE id < 3; DELETE FROM large WHERE id = 3");
    source.execute("INSERT INTO zz_marker VALUES (2)");
    debezium.wait_for_marker(2);

    for (connector, setting) in &connectors {
        for encoding in ["schemas", "avro"] {
            let copy = with_user_types(Database::create(), LARGE);
            let reading = Reading { connector, encoding, has_schema_file: false };
            reading.reader(&copy.url(), &registry).set(setting).catch_up();
            assert_same_tables(&source, &copy, &["large"]);
        }
    }
}

#[test]
fn a_widened_table_is_followed_across_runs_with_and_without_its_envelope() {
    let (server, registry) = (PostgresServer::start(&[]), Registry::start());
    registry.set_compatibility("NONE");
    let source = server.database();
    source.execute(&format!(
        "CREATE TABLE item (id int PRIMARY KEY, price numeric(5,2), sold timestamp(3));
         INSERT INTO item VALUES (1, 1.5, '2024-02-29 01:02:03.5'), (2, 2, NULL); {MARKER}"
    ));
    let connectors = ["", FLATTENING].map(|it| Connector::postgres(&source).with(it));
    let debezium = Debezium::start(&connectors, &registry);
    let mut copies = Vec::new();
    for connector in &connectors {
        for encoding in ["schemas", "avro"] {
            let (reading, copy) =
                (Reading { connector, encoding, has_schema_file: false }, Database::create());
            let reader = reading.reader(&copy.url(), &registry);
            reader.catch_up();
            copies.push((reader, copy));
        }
    }
    source.execute("DELETE FROM item WHERE id = 2");
    source.execute(
        "ALTER TABLE item ALTER id TYPE bigint, ALTER price TYPE numeric(9,4), ALTER sold TYPE timestamp;
         INSERT INTO item VALUES (5000000000, 12345.6789, '2024-02-29 01:02:03.000004');",
    );
    source.execute("COPY item (id) FROM PROGRAM 'seq 10 12'; INSERT INTO zz_marker VALUES (2)");
    debezium.wait_for_marker(2);
    for (reader, copy) in &copies {
        reader.catch_up();
        assert_same_tables(&source, copy, &["item"]);
    }

    let copy = SqliteFile::new();
    let bare = Reading { connector: &connectors[1], encoding: "bare", has_schema_file: false };
    bare.reader(&copy.url(), &registry).catch_up();
    let ids = copy.rows("SELECT id FROM item ORDER BY id");
    assert_eq!(ids, rows(&["1", "10", "11", "12", "5000000000"]));
}
