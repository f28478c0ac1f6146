//! A value is the same in whatever type the target keeps it.

use crate::Pair;
use crate::support::Store;

#[test]
fn every_postgres_type_agrees_with_its_copy() {
    for copy in [Store::postgres(), Store::sqlite()] {
        Pair::loaded(Store::postgres(), copy, include_str!("../postgres/every_type.sql"))
            .assert_agrees();
    }
}

/// Each column is changed in turn, as little as its type allows.
#[test]
fn the_least_change_is_seen_in_each_type_across_engines() {
    let columns = [
        ("flag", "boolean", "true", "0"),
        ("big", "bigint", "9007199254740993", "9007199254740992"),
        ("exact", "numeric", "1.10", "'1.100000000000000000000000000001'"),
        ("single", "real", "0.1", "0.10000001"),
        ("twice", "float8", "1e23", "1.0000000000000003e23"),
        ("padded", "char(4)", "'ab'", "'a b'"),
        ("spaced", "text", "'ab '", "'ab'"),
        ("digits", "text", "'007'", "'7'"),
        ("bytes", "bytea", "'\\x00ff'", "X'00FE'"),
        ("moment", "timestamptz", "'2024-02-29 01:02:03.5+05'", "'2024-02-28 20:02:03.500001'"),
        ("doc", "jsonb", "'[1.10]'", "'[1.11]'"),
    ];
    let definitions = columns.map(|(name, ty, value, _)| format!("{name} {ty} DEFAULT {value}"));
    let sql = format!(
        "CREATE TABLE t (id int PRIMARY KEY, {}); INSERT INTO t SELECT generate_series(10, 20)",
        definitions.join(", ")
    );
    for copy in [Store::mysql(), Store::sqlite()] {
        let pair = Pair::loaded(Store::postgres(), copy, &sql);
        pair.assert_agrees();
        let mut expected = Vec::new();
        for (id, (name, .., other)) in (10..).zip(columns) {
            pair.damage(&format!("UPDATE t SET {name} = {other} WHERE id = {id}"));
            expected.push(format!("t different {id} [{name}] x1"));
        }
        assert_eq!(pair.findings(&["--repair"], 0), expected);
        pair.assert_agrees();
    }
}

#[test]
fn sqlite_keeps_a_number_apart_from_its_text() {
    let sql =
        "CREATE TABLE t (k PRIMARY KEY, v); INSERT INTO t VALUES (1, 5), ('1', '5'), (x'31', 5.0)";
    let pair = Pair::loaded(Store::sqlite(), Store::sqlite(), sql);
    pair.assert_agrees();
    pair.damage("UPDATE t SET v = 5");
    let expected = ["t different '1' [v] x1", "t different X'31' [v] x1"];
    assert_eq!(pair.findings(&["--repair"], 0), expected);
    assert_eq!(pair.copy.rows("SELECT DISTINCT typeof(v) FROM t").len(), 3);
}

#[test]
fn a_nul_is_compared_as_the_pipeline_was_told_to_write_it() {
    let sql = "CREATE TABLE t (k int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a\\0b')";
    let mut pair = Pair::new(Store::mysql(), Store::postgres(), sql);
    pair.pipeline = pair.pipeline.set("text.nul=strip");
    pair.pipeline.catch_up();
    pair.assert_agrees();
}
