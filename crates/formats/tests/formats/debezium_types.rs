//! Each of Debezium's encodings as a cell, with a `schema` part and with `--schema` alone.

use afterimage_model::{Cell, Change, ErrorKind, Result};
use serde_json::{Value, json};

use crate::support::{Pairs, changes, read};

/// An update of the one column `c`, whose value is this JSON.
fn change(
    connector: &str,
    pairs: Pairs,
    sql_type: &str,
    field: Value,
    json: &str,
) -> Result<Change> {
    let source = json!({ "connector": connector, "db": "shop", "table": "t" });
    let mut message = format!(r#"{{"after":{{"c":{json}}},"op":"u","source":{source}}}"#);
    if let Value::Object(mut field) = field {
        field.insert("field".into(), "c".into());
        let after = json!({ "field": "after", "type": "struct", "fields": [field] });
        message = format!(
            r#"{{"schema":{},"payload":{message}}}"#,
            json!({ "type": "struct", "fields": [after] })
        );
    }
    let table =
        if sql_type.is_empty() { String::new() } else { format!("CREATE TABLE t (c {sql_type})") };
    Ok(changes(read(pairs, &table, &[message])?).remove(0))
}

#[track_caller]
fn assert_cell(change: Result<Change>, expected: &str, case: &str) {
    let change = change.unwrap_or_else(|error| panic!("{case}: {error}"));
    assert_eq!(change.after.get(0), Cell::Value(expected), "{case}");
}

/// Each line is a connector, a type, its value in JSON, and the cell.
fn assert_declared(pairs: Pairs, cases: &str) {
    for case in cases.lines().map(str::trim) {
        let [connector, ty, json, cell] = case.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        assert_cell(change(connector, pairs, ty, Value::Null, json), cell, case);
    }
}

#[test]
fn a_schema_file_alone_gives_each_connectors_values() {
    assert_declared(
        &[("debezium.read_decimals", "base64")],
        r#"db2 | TIME | 47655000 | 13:14:15
        db2 | TIMESTAMP | 1000001 | 1970-01-01 00:00:01.000001
        db2 | DECIMAL(5,2) | "/x8=" | -2.25
        sqlserver | time | 47655123456700 | 13:14:15.1234567
        sqlserver | time(3) | 47655123 | 13:14:15.123
        sqlserver | datetime2 | 1000000100 | 1970-01-01 00:00:01.0000001
        sqlserver | smalldatetime | 60000 | 1970-01-01 00:01:00
        sqlserver | datetimeoffset | "2024-02-29T13:14:15.1234567+02:00" | 2024-02-29 11:14:15.1234567+00
        sqlserver | money | "MDk=" | 1.2345
        sqlserver | bit | true | true
        sqlserver | varbinary(max) | "AP8=" | 00FF
        oracle | DATE | 1709212455000 | 2024-02-29 13:14:15
        oracle | NUMBER | {"scale":-2,"value":"DA=="} | 1200
        oracle | NUMBER(9) | 5 | 5
        oracle | TIMESTAMP(9) | 1 | 1970-01-01 00:00:00.000000001
        oracle | INTERVAL DAY TO SECOND | 9.0E10 | 25:00:00
        mysql | bigint unsigned | -1 | 18446744073709551615
        mysql | bigint unsigned | "AP//////////" | 18446744073709551615
        mysql | bit(12) | "Awg=" | 2051
        mysql | time | -1000000 | -00:00:01
        mysql | point | {"x":0,"y":0,"wkb":"AQ==","srid":4326} | E610000001
        postgresql | money | "BNI=" | 12.34
        postgresql | bit(12) | "Awg=" | 100000000011
        postgresql | bit(1) | true | 1
        postgresql | bit varying(20) | "BQ==" | 101
        postgresql | timestamp[] | [1,null] | {"1970-01-01 00:00:00.000001",NULL}
        postgresql | numeric(6,2)[] | ["bg=="] | {1.10}
        postgresql | interval | "P1Y2M-3DT4H5M6.789S" | 1 year 2 mons -3 days +04:05:06.789
        postgresql | hstore | {"a":"\"","b":null} | "a"=>"\"", "b"=>NULL
        postgresql | vector(2) | [1.0,2.5] | [1,2.5]
        postgresql | sparsevec(5) | {"dimensions":5,"vector":[[3,2.0],[1,1.5]]} | {1:1.5,3:2}/5
        postgresql | geometry(Point,4326) | {"wkb":"AQEAAAA=","srid":4326} | 0101000020E6100000
        postgresql | geography | {"wkb":"AQEAACDmEAAA","srid":4326} | 0101000020E6100000"#,
    );
}

#[test]
fn a_setting_names_the_unit_of_times() {
    for (mode, time, timestamp) in [
        ("connect", 47_655_000_i64, 1000),
        ("adaptive_time_microseconds", 47_655_000_000, 1000),
        ("microseconds", 47_655_000_000, 1_000_000),
        ("nanoseconds", 47_655_000_000_000, 1_000_000_000),
    ] {
        let cases = format!(
            "postgresql | time | {time} | 13:14:15
             mysql | time(3) | {time} | 13:14:15
             postgresql | timestamp(3) | {timestamp} | 1970-01-01 00:00:01"
        );
        assert_declared(&[("debezium.read_times", mode)], &cases);
    }
}

#[test]
fn logical_types_give_the_sources_values() {
    let cases = r#"postgresql | data.Bits | "gA==" | 000010000000
        mysql | data.Bits | "gAA=" | 128
        postgresql | time.ZonedTime | "13:14:15.5Z" | 13:14:15.5+00
        postgresql | time.MicroTimestamp | -9223372036854775808 | -infinity
        postgresql | time.Date | 2146033979 | infinity
        oracle | time.Interval | "P0Y0M0DT0H0M-0.5S" | -00:00:00.5
        sqlserver | time.IsoTimestamp | "2024-02-29T01:02:03.1234567Z" | 2024-02-29 01:02:03.1234567
        postgresql | time.StructuredDate | {"year":-43,"month":3,"day":15} | 0044-03-15 BC
        postgresql | time.StructuredZonedTime | {"hour":1,"minute":0,"second":0,"offsetSeconds":19800} | 01:00:00+05:30
        postgresql | data.geometry.Point | {"x":1e300,"y":0.1,"wkb":"AQ==","srid":null} | (1e+300,0.1)
        mysql | data.FloatVector | [0.5,3.0] | [0.5,3]"#;
    for case in cases.lines().map(str::trim) {
        let [connector, name, json, cell] = case.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        let field = json!({ "type": "any", "name": format!("io.debezium.{name}"), "parameters": { "length": "12" } });
        assert_cell(change(connector, &[], "", field, json), cell, case);
    }
}

#[test]
fn every_form_of_the_placeholder_leaves_a_column_alone() {
    let forms = [
        r#""__debezium_unavailable_value""#,
        r#"["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]"#,
        r#"[ "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==" ]"#,
        r#""{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}""#,
        r#"{"__debezium_unavailable_value": "__debezium_unavailable_value"}"#,
        "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
    ];
    for json in forms {
        let change = change("postgresql", &[], "", Value::Null, json).unwrap();
        assert!(change.after.get(0).is_absent() && !change.whole_row, "{json}");
    }
    let own = [("debezium.read_placeholder", "hex:6B6570")];
    assert!(change("postgresql", &own, "", Value::Null, "[107,101,112]").unwrap().after.is_empty());
}

#[test]
fn a_value_in_another_mode_or_of_no_end_is_rejected() {
    let bits = json!({ "type": "bytes", "name": "io.debezium.data.Bits", "parameters": { "length": "2000000000" } });
    let huge_numbers = format!("[{}null]", r#"{"scale":-100000,"value":"AQ=="},"#.repeat(50));
    for (sql_type, field, json, complaint) in [
        ("money", Value::Null, r#""BNI=""#, "debezium.read_decimals"),
        ("numeric[]", Value::Null, r#"["BNI="]"#, "debezium.read_decimals"),
        ("bit(3)", Value::Null, r#""gA==""#, "is not a valid"),
        ("time(3)", Value::Null, "1000000000", "is not a valid time(3)"),
        ("", bits, r#""AQ==""#, "--max-message-bytes"),
        ("", Value::Null, &huge_numbers, "--max-message-bytes"),
    ] {
        let error = change("postgresql", &[("max_message_bytes", "100000")], sql_type, field, json)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected, "{error}");
        assert!(error.to_string().contains(complaint), "{error}");
    }
}

#[test]
fn a_feed_of_too_many_tables_is_refused() {
    let message = |number| format!(r#"{{"op":"t","source":{{"table":"t{number}"}}}}"#);
    let error = read(&[], "", &Vec::from_iter((0..=100_000).map(message))).unwrap_err();
    assert_eq!(error.message(), "the feed has more than 100000 tables");
}
