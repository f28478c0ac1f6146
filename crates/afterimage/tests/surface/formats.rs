//! The bytes of each format and of each kind of schema, for a table of all types.

use std::fs::{self, File};
use std::io::Write;

use afterimage_testbed::{Database, MysqlDatabase, unique};

use crate::facts::read_fixture;
use crate::masks::assert_same_bytes;
use crate::sample::{
    CHANGES, TABLE, assert_kafka_records_are_as_released, sample_database, side_by_side,
};
use crate::sandbox::{Sandbox, plain_url};

/// A format with its settings, and the name of its fixtures.
type Variant = (&'static str, &'static str);

const DEBEZIUM: &[Variant] = &[
    ("debezium", "--format debezium"),
    ("debezium-schemas", "--set debezium.schemas=true"),
    ("debezium-transactions", "--set debezium.transactions=true"),
];
const UNISYS: &[Variant] = &[
    ("unisys", "--format unisys"),
    (
        "unisys-dmsii",
        "--format unisys --set unisys.images=dmsii --set unisys.numbers=quoted \
         --set unisys.transmission=transaction",
    ),
    (
        "unisys-records",
        "--format unisys --set unisys.transmission=record --set unisys.numbers=bare \
         --set unisys.provider_id=mainframe \
         --set unisys.raw_columns=a_bytea --set unisys.hex_columns=a_bytea",
    ),
    (
        "unisys-split",
        "--format unisys --set unisys.message_bytes=4000 --set unisys.bdt_batch_size=4",
    ),
];
const CONNX: &[Variant] = &[("connx", "--format connx")];
const SQDATA: &[Variant] = &[
    ("sqdata-json", "--format sqdata-json --set sqdata.truncate=emit"),
    (
        "sqdata-json-tags",
        "--format sqdata-json --set sqdata.truncate=emit --set sqdata.cdcop=A,B,C \
         --set sqdata.timestamp=db2 --set sqdata.precision=3 --set sqdata.key=none \
         --set sqdata.metadata=change_op,change_object,timestamp,stck,seq,uow,alias,userid \
         --set sqdata.metadata=program,txn_name,region,psb,user_data",
    ),
    ("sqdata-avro", "--format sqdata-avro --set sqdata.truncate=emit"),
];

/// Each variant must write the released bytes, and read those back into a table that equals the
/// source. Both are judged after the load, and again after the changes.
fn assert_writes_and_reads_as_released(variants: &[Variant]) {
    let source = sample_database();
    let parts = variants.iter().map(|it| (it, unique("test"), Sandbox::new(), Database::create()));
    let pipelines = Vec::from_iter(parts);
    let rows = |database: &Database| database.rows("SELECT * FROM sample ORDER BY id");
    for (stage, sql) in [("load", ""), ("changes", CHANGES)] {
        source.execute(sql);
        side_by_side(&pipelines, |((variant, options), name, sandbox, copy)| {
            let fixture = format!("formats/{variant}.{stage}");
            let earlier = fs::read(sandbox.path("written")).unwrap_or_default();
            let url = plain_url(&source);
            sandbox.stdout(&format!("replicate {url} written --once --name {name} {options}"));
            assert_same_bytes(
                &fixture,
                &fs::read(sandbox.path("written")).unwrap()[earlier.len()..],
            );

            let feed = File::options().create(true).append(true).open(sandbox.path("released"));
            feed.unwrap().write_all(&read_fixture(&fixture)).unwrap();
            sandbox.write("sample.sql", TABLE);
            sandbox.stdout(&format!(
                "replicate released {} --schema sample.sql {options}",
                plain_url(copy)
            ));
            assert_eq!(rows(copy), rows(&source), "{fixture} was read back wrong");
        });
    }
}

#[test]
fn debezium_keeps_its_bytes() {
    assert_writes_and_reads_as_released(DEBEZIUM);
}

#[test]
fn unisys_keeps_its_bytes() {
    assert_writes_and_reads_as_released(UNISYS);
}

#[test]
fn connx_keeps_its_bytes() {
    assert_writes_and_reads_as_released(CONNX);
}

#[test]
fn sqdata_keeps_its_bytes() {
    assert_writes_and_reads_as_released(SQDATA);
}

/// The `registry` suite has `sqdata-avro`.
#[test]
fn kafka_records_keep_their_keys_and_framing() {
    assert_kafka_records_are_as_released([
        ("debezium", "--format debezium"),
        ("unisys", "--format unisys"),
        ("connx", "--format connx"),
        ("sqdata-json", "--format sqdata-json"),
    ]);
}

/// Holds the three kinds of schema, and the messages whose bytes depend most on the types.
fn assert_types_are_as_released(kind: &str, url: &str, sandbox: &Sandbox) {
    for schema in ["xsd", "sql", "avro"] {
        let printed = sandbox.stdout(&format!("schema {url} --as {schema}"));
        assert_same_bytes(&format!("types/{kind}.{schema}"), printed.as_bytes());
    }
    let load = format!("replicate {url} - --load only --set debezium.schemas=true");
    assert_same_bytes(&format!("types/{kind}.debezium"), sandbox.stdout(&load).as_bytes());
}

#[test]
fn postgres_types_keep_their_schemas() {
    let (source, sandbox) = (sample_database(), Sandbox::new());
    assert_types_are_as_released("postgres", &plain_url(&source), &sandbox);
}

#[test]
fn mysql_types_keep_their_schemas() {
    let source = MysqlDatabase::create();
    source.execute(
        "CREATE TABLE sample (
             id int PRIMARY KEY, a_tiny tinyint, a_small smallint unsigned, a_medium mediumint,
             a_big bigint unsigned, a_bit bit(13), a_year year, a_decimal decimal(18, 4),
             a_float float, a_double double, a_date date, a_time time(4), a_datetime datetime(3),
             a_stamp timestamp(6) NULL, a_char char(4), a_varchar varchar(9), a_text text,
             a_binary binary(2), a_blob blob, a_enum enum('calm', 'cross'), a_set set('a', 'b')
         ) CHARSET utf8mb4;
         SET time_zone = '+00:00';
         INSERT INTO sample VALUES (
             1, -128, 65535, -5, 18446744073709551615, 8191, 2024, -1.5, 1.5, 0.1, '2024-02-29',
             '-08:30:01.0001', '2024-02-29 08:30:01.12', '2024-02-29 08:30:01.000006', 'a', 'é山🚲',
             'a\\nb', X'01', X'00FF', 'cross', 'a,b'
         )",
    );
    assert_types_are_as_released("mysql", &source.url(), &Sandbox::new());
}

#[test]
fn sqlite_types_keep_their_schemas() {
    let sandbox = Sandbox::new();
    sandbox.sqlite(
        "shop.db",
        "CREATE TABLE sample (
             id INTEGER PRIMARY KEY, a_real REAL, a_text TEXT, a_varchar VARCHAR(5), a_blob BLOB,
             a_decimal DECIMAL(9, 2), a_bool BOOLEAN, a_date DATE, a_stamp DATETIME, a_untyped
         );
         INSERT INTO sample VALUES
             (1, 0.1, 'é山🚲', 'a', x'00ff', 1.5, 1, '2024-02-29', '2024-02-29 08:30:01', 7)",
    );
    assert_types_are_as_released("sqlite", "sqlite:shop.db", &sandbox);
}
