//! MariaDB and MySQL, in each handling mode.

use afterimage_testbed::MysqlServer;
use afterimage_testbed::debezium_connectors::Connector;

use super::comparison::{Case, Scenario, compare};
use crate::types::{MARKER, Types};

/// The last line has the type that only MariaDB has.
const TYPES: &str = concat!(include_str!("mysql.txt"), include_str!("../mysql.txt"));
/// MySQL allows these no constant default, or Debezium garbles it.
const WITHOUT_DEFAULT: [&str; 11] = [
    "tinytext",
    "longblob",
    "text",
    "json",
    "blob",
    "binary(2)",
    "varbinary(9)",
    "geometry",
    "point",
    "linestring",
    "binary(4)",
];

const TABLES: &str = "
    CREATE TABLE expressions (
        id int AUTO_INCREMENT PRIMARY KEY, t timestamp NOT NULL DEFAULT current_timestamp ON UPDATE current_timestamp,
        t3 timestamp(3) NULL DEFAULT current_timestamp(3), d datetime DEFAULT now(), d6 datetime(6) NOT NULL DEFAULT now(6),
        sum int DEFAULT (1 + 2), u varchar(40) DEFAULT (uuid()), nothing int DEFAULT NULL, negative int DEFAULT -1,
        zero datetime NOT NULL DEFAULT '0000-00-00 00:00:00', zero_day date NOT NULL, doubled int AS (negative * 2) STORED);
    CREATE TABLE pairs (num int, word varchar(5) DEFAULT 'x', value int, PRIMARY KEY (word, num));
    INSERT INTO pairs VALUES (1, 'a', 1), (2, 'b😀', 2), (3, 'c', 3), (4, 'd', 4);
    CREATE TABLE typed_key (n bigint unsigned, d decimal(7,2), day date, at datetime(3), b binary(2), t tinyint,
                            value int, PRIMARY KEY (n, d, day, at, b, t));
    INSERT INTO typed_key VALUES (1, 1.5, '2024-02-29', '2024-02-29 01:02:03.5', X'00FF', 1, 0),
                                 (2, -2, '1969-12-31', '1969-12-31', X'0102', -1, 0);
    CREATE TABLE by_index (value int, code int NOT NULL, UNIQUE KEY (code)); INSERT INTO by_index VALUES (1, 1);
    CREATE TABLE keyless (value int, code int, UNIQUE KEY (code)); INSERT INTO keyless VALUES (1, 1);
    CREATE TABLE zzz_empty (value int);";

const CHANGES: &str = "
    INSERT INTO expressions (zero_day) VALUES (0);
    UPDATE sample SET c0 = 0 WHERE id = 11; DELETE FROM sample WHERE id = 13;
    BEGIN; UPDATE pairs SET value = value + 1; UPDATE pairs SET num = 9 WHERE num = 1; DELETE FROM pairs WHERE num = 2;
    UPDATE by_index SET value = 2; UPDATE by_index SET code = 2; DELETE FROM keyless; UPDATE typed_key SET value = 1; COMMIT;
    TRUNCATE by_index;
    ALTER TABLE pairs ADD added varchar(9) NOT NULL DEFAULT 'new'; UPDATE pairs SET added = 'set';
    INSERT INTO zz_marker VALUES (2)";

const MODES: [Case; 7] = [
    Case { encoding: "bare", properties: "", settings: "" },
    Case {
        encoding: "schemas",
        properties: "skipped.operations=none provide.transaction.metadata=true",
        settings: "debezium.skipped_operations=none debezium.transactions=true",
    },
    Case { encoding: "avro", properties: "", settings: "" },
    Case {
        encoding: "schemas",
        properties: "decimal.handling.mode=string time.precision.mode=connect binary.handling.mode=hex \
                     bigint.unsigned.handling.mode=precise",
        settings: "debezium.decimals=string debezium.times=connect debezium.bytes=hex \
                   debezium.unsigned_bigints=precise",
    },
    Case {
        encoding: "schemas",
        properties: "decimal.handling.mode=double time.precision.mode=isostring \
                     binary.handling.mode=base64-url-safe",
        settings: "debezium.decimals=double debezium.times=isostring debezium.bytes=base64-url-safe",
    },
    Case {
        encoding: "schemas",
        properties: "time.precision.mode=microseconds converters=b \
                     b.type=io.debezium.connector.binlog.converters.TinyIntOneToBooleanConverter",
        settings: "debezium.times=microseconds debezium.booleans=*",
    },
    Case {
        encoding: "bare",
        properties: "time.precision.mode=nanoseconds transforms=t \
                     transforms.t.type=io.debezium.transforms.ExtractNewRecordState \
                     transforms.t.add.fields=op,file,pos,row",
        settings: "debezium.times=nanoseconds debezium.flatten=true debezium.flatten_fields=op,file,pos,row",
    },
];

#[test]
fn every_type_and_key_of_mariadb_is_as_debezium_writes_it_in_every_mode() {
    compare_every_type(MysqlServer::start);
}

#[test]
fn every_type_and_key_of_mysql_is_as_debezium_writes_it_in_every_mode() {
    compare_every_type(MysqlServer::start_mysql);
}

fn compare_every_type(start: fn(&[&str]) -> MysqlServer) {
    let server =
        start(&["--default-time-zone=+05:30", "--sql-mode=", "--character-set-server=utf8mb4"]);
    let source = server.database("shop");
    let types = Types::new(if source.is_mariadb() {
        TYPES
    } else {
        TYPES.rsplit_once("uuid |").unwrap().0
    });
    source.execute(&(types.create(None) + &types.insert(0)));
    source.execute(&format!("{} {TABLES} {MARKER}", types.with_constraints(&WITHOUT_DEFAULT)));
    let scenario = Scenario {
        url: source.url(),
        schema: ("shop", "{database}"),
        connector: &|index| Connector::mysql(&source, 100 + index),
        change: &|| source.execute(&(types.insert(10) + CHANGES)),
        spread: &["pairs", "typed_key"],
    };
    let findings = compare(&scenario, &MODES);

    // In each of these Debezium's value is wrong, and ours is the source's.
    let mut exceptions = vec!["sample: float(24)", "sample: date null"];
    if !source.is_mariadb() {
        // It takes a default in the server's time zone for one in UTC.
        exceptions.extend([
            "defaults: timestamp null",
            "defaults: timestamp(3) null",
            "defaults: timestamp(6) null",
        ]);
    }
    findings.assert_only(&exceptions, |field| types.describe(field));
    assert!(findings.records > MODES.len() * 30, "{}", findings.records);
    let warning = |ty, loss| format!("column {}: Debezium {loss}", types.name_of(ty));
    assert!(
        findings.warnings[0].contains(&warning("bigint(20) unsigned", "sends a negative number"))
    );
    assert!(findings.warnings[0].contains(&warning("datetime(3)", "sends null or zero")));
    assert!(
        findings.warnings[3].contains(&warning("time(6)", "loses a time that is outside a day"))
    );
}
