//! Flink's `debezium-json` format and Kafka Connect's `JsonConverter` read what we write.

use afterimage_testbed::debezium_readers::{connect, flink};

use crate::fixtures::{Feed, database, replicate};
use crate::support::unisys::{insert, unit, update, whole};

const TEXT: &str = "a\r\nb\tc\u{7}<&>\"]]>\\🚲\u{fffe} ";
const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// A load, an update and a delete, with a NULL in a column that has a default.
fn from_postgres(settings: &[&str]) -> String {
    let source = database(&format!(
        "CREATE TABLE item (id bigint PRIMARY KEY, price numeric(30, 2), ratio numeric,
                            day date, at timestamp, photo bytea, name text DEFAULT 'x');
         INSERT INTO item VALUES (9007199254740993, -98765432109876543211.05, 0.125,
                                  '2024-02-29', '1969-12-31 23:59:59.999999', '\\x00ff', '{TEXT}');"
    ));
    let feed = Feed::new();
    let writer = replicate(source.url(), feed.path()).with(settings);
    writer.catch_up();
    source.execute("UPDATE item SET name = NULL, price = 1.28; DELETE FROM item");
    writer.catch_up();
    feed.text()
}

#[test]
fn flink_reads_self_describing_values() {
    let row_type = "ROW<id BIGINT, price DECIMAL(30, 2), ratio DECIMAL(4, 3), `day` DATE, \
                    `at` TIMESTAMP(6), photo BYTES, name STRING>";
    let middle = "0.125|19782|1969-12-31T23:59:59.999999|00ff";
    let key = "9007199254740993|NULL|NULL|NULL|NULL|NULL|NULL";
    let expected = [
        format!("+I 9007199254740993|-98765432109876543211.05|{middle}|{TEXT}"),
        format!("-U {key}"),
        format!("+U 9007199254740993|1.28|{middle}|NULL"),
        format!("-D {key}"),
    ];
    assert_eq!(flink(&from_postgres(&[]), row_type, false), expected);
}

#[test]
fn connect_reads_logical_types_and_transactions() {
    let settings = ["--set", "debezium.schemas=true", "--set", "debezium.transactions=true"];
    let middle = "0.125|19782|-1|00ff";
    let key = "9007199254740993|NULL|NULL|NULL|NULL|NULL|NULL";
    let expected = [
        format!("r NULL > 9007199254740993|-98765432109876543211.05|{middle}|{TEXT}"),
        "BEGIN NULL".to_owned(),
        format!("u {key} > 9007199254740993|1.28|{middle}|NULL"),
        format!("d {key} > NULL"),
        "END 2".to_owned(),
    ];
    assert_eq!(connect(&from_postgres(&settings)), expected);
}

#[test]
fn connect_does_not_take_a_special_value_for_zero() {
    let source = database(
        "CREATE TABLE odd (id int PRIMARY KEY, d float8, n numeric(5, 2), day date);
         INSERT INTO odd VALUES (1, '-Infinity', 'NaN', 'infinity');",
    );
    let feed = Feed::new();
    replicate(source.url(), feed.path()).set("debezium.schemas=true").catch_up();
    assert_eq!(connect(&feed.text()), ["r NULL > 1|-Infinity|NaN|infinity"]);
}

#[test]
fn both_read_a_unisys_feed_with_partial_images() {
    let count = unit("Update", r#"{"ID":"1"}"#, r#"{"STOCK":"4"}"#);
    let delete = unit("Delete", r#"{"ID":"1"}"#, "");
    let unisys = Feed::of(&[whole(1, &[insert(1, "bolt"), count, update(1, "nut"), delete])]);
    let converted = |has_schemas| {
        let conversion = replicate(unisys.path(), "-");
        conversion.set(&format!("debezium.schemas={has_schemas}")).catch_up().stdout
    };
    let changelog = [
        "+I 1|bolt|NULL",
        "-U 1|NULL|NULL",
        &format!("+U 1|{UNAVAILABLE}|4"),
        "-U 1|NULL|NULL",
        &format!("+U 1|nut|{UNAVAILABLE}"),
        "-D 1|NULL|NULL",
    ];
    for has_schemas in [false, true] {
        let row_type = "ROW<ID INT, NAME STRING, STOCK STRING>";
        assert_eq!(flink(&converted(has_schemas), row_type, has_schemas), changelog);
    }
    let records = [
        "c NULL > 1|bolt",
        &format!("u 1|NULL|NULL > 1|{UNAVAILABLE}|4"),
        &format!("u 1|NULL|NULL > 1|nut|{UNAVAILABLE}"),
        "d 1|NULL|NULL > NULL",
    ];
    assert_eq!(connect(&converted(true)), records);
}
