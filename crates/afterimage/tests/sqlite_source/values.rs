//! Values and types, at SQLite and at targets whose columns have one type.

use afterimage_testbed::Database;
use serde_json::json;

use crate::pair::{Pair, changes};
use crate::support::{Afterimage, rows};

#[test]
fn every_storage_class_arrives_in_every_kind_of_column() {
    let fill = |first: u32| {
        format!(
            "INSERT INTO t SELECT {first} + row_number() OVER (), v, v, v, v, v, v FROM (
                 SELECT column1 AS v FROM (VALUES (NULL), (1), (1.0), ('1'), ('1.0'), (x'31'), (x''),
                 (''), (0.1 + 0.2), (-0.0), (9e999), (9223372036854775807), ('X''31'''), ('''a''')));"
        )
    };
    let pair = Pair::loaded(&format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, i INTEGER, r REAL, n NUMERIC, t TEXT, b BLOB, u);
         CREATE TABLE keyed (id INT PRIMARY KEY); INSERT INTO keyed VALUES (1), ('one'), (x'01');
         CREATE TABLE strict (id INT PRIMARY KEY, a ANY) STRICT; INSERT INTO strict VALUES (1, '1');
         CREATE TABLE twins (a); INSERT INTO twins VALUES (1), (1.0), ('1'), (1); {}",
        fill(0)
    ));
    pair.assert_equal();
    pair.execute(&fill(100));
    pair.execute(
        "DELETE FROM twins WHERE typeof(a) = 'real'; UPDATE keyed SET id = 2.5 WHERE id = 1",
    );
    pair.catch_up_to_equal();
}

#[test]
fn postgres_gets_the_declared_types_where_the_rows_bear_them_out() {
    let pair = Pair::new(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, r REAL, d DECIMAL(10,2), f BOOLEAN, s VARCHAR(2),
                         b BLOB, at DATETIME, stray INTEGER);
         INSERT INTO t VALUES (1, 0.1 + 0.2, 1e-7, 1, 'long', x'00ff', '2024-02-29 12:00', 'n/a');",
    );
    let target = Database::create();
    let pipeline = Afterimage::replicate(pair.source.url(), target.url());
    pipeline.catch_up();
    pair.execute("INSERT INTO t VALUES (2, 9e999, 9223372036854775807, 0, '5', x'', 17, 5)");
    pipeline.catch_up();
    assert_eq!(
        target.rows("SELECT * FROM t ORDER BY id"),
        rows(&[
            "1|0.30000000000000004|0.0000001|t|long|\\x00ff|2024-02-29 12:00|n/a",
            "2|Infinity|9223372036854775807|f|5|\\x|17|5"
        ])
    );
    let types = "SELECT string_agg(atttypid::regtype::text, ',' ORDER BY attnum) FROM pg_attribute
                 WHERE attrelid = 't'::regclass AND attnum > 0";
    assert_eq!(target.value(types), "bigint,double precision,numeric,boolean,text,bytea,text,text");

    pair.execute("UPDATE t SET r = 'unknown' WHERE id = 2");
    pipeline.set("on_doubt=stop").refuses(&["t (id=2)", "column r", "holds text", "--reload t"]);
    pipeline.catch_up().says("reloading t because");
    assert_eq!(
        target.rows("SELECT r FROM t ORDER BY id"),
        rows(&["0.30000000000000004", "unknown"])
    );
}

#[test]
fn a_mixed_column_keeps_its_values_apart_in_a_message() {
    let pair =
        Pair::new("CREATE TABLE t (v); INSERT INTO t VALUES (5), (5.0), ('5'), ('five'), (x'05')");
    let printed = changes(&pair.printer().catch_up().stdout);
    let values: Vec<_> = printed.iter().map(|change| &change[2]["v"]).collect();
    assert_eq!(json!(values), json!(["5", "5.0", "'5'", "five", "X'05'"]));
}

#[test]
fn text_that_is_not_utf8_is_refused() {
    let pair = Pair::loaded(crate::pair::ENTRIES);
    pair.execute("UPDATE entry SET note = CAST(x'ff' AS TEXT) WHERE id = 2");
    pair.pipeline.refuses(&["entry (id=2)", "column note", "not UTF-8"]);
    pair.execute("UPDATE entry SET note = CAST(note AS BLOB) WHERE id = 2");
    pair.pipeline.with(&["--reload", "entry"]).catch_up();
    pair.assert_equal();
}

#[test]
fn null_in_a_key_is_refused() {
    let pair = Pair::loaded("CREATE TABLE t (code TEXT PRIMARY KEY)");
    pair.execute("INSERT INTO t VALUES (NULL), (NULL)");
    pair.pipeline.refuses(&["NULL in code", "--reload t"]);
}

#[test]
fn the_schema_command_describes_the_tables_and_changes_nothing() {
    let pair = Pair::new("CREATE TABLE t (a TEXT, b REAL NOT NULL)");
    let schema =
        Afterimage::command(&["schema", &pair.source.url(), "--as", "sql", "--key", "t=a"]);
    let printed = schema.run().succeeds().stdout;
    for line in ["\"b\" double precision NOT NULL", "PRIMARY KEY (\"a\")"] {
        assert!(printed.contains(line), "{printed}");
    }
    assert_eq!(pair.source.rows("SELECT name FROM sqlite_schema"), rows(&["t"]));
}
