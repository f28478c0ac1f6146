//! Tables that a target would fill wrongly, or refuse to make.

use afterimage_testbed::MysqlDatabase;

use crate::support::{Afterimage, SqliteFile, Store, rows};

#[test]
fn a_conflict_clause_in_sqlite_drops_no_row_or_value() {
    for (constraint, change) in [
        ("UNIQUE ON CONFLICT IGNORE", "INSERT INTO t VALUES (3, 'a')"),
        ("UNIQUE ON CONFLICT REPLACE", "INSERT INTO t VALUES (3, 'a')"),
        ("unique on conflict replace", "UPDATE t SET v = 'a'"),
        ("NOT NULL ON CONFLICT REPLACE DEFAULT 'z'", "UPDATE t SET v = NULL"),
    ] {
        let (source, target) = (Store::sqlite(), Store::sqlite());
        source.execute("CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
        target.execute(&format!("CREATE TABLE t (id integer PRIMARY KEY, v text {constraint})"));
        let pipeline = Afterimage::replicate(source.url(), target.url());
        pipeline.catch_up();
        source.execute(change);
        pipeline.refuses(&["constraint failed"]);
        assert_eq!(target.rows("SELECT v FROM t ORDER BY id"), rows(&["a", "b"]));
    }
}

#[test]
fn a_strict_tables_any_column_takes_each_value_as_it_is() {
    let (sqlite, postgres) = (Store::sqlite(), Store::postgres());
    sqlite.execute("CREATE TABLE t (id integer PRIMARY KEY, v); INSERT INTO t VALUES (1, '5'), (2, '007'), (3, 5.0)");
    postgres.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, '5'), (2, '007')",
    );
    for (source, expected) in
        [(sqlite, &["'5'", "'007'", "5.0"][..]), (postgres, &["'5'", "'007'"])]
    {
        let copy = SqliteFile::new();
        copy.connect()
            .execute_batch("CREATE TABLE t (id integer PRIMARY KEY, v ANY) STRICT")
            .unwrap();
        let pipeline = Afterimage::replicate(source.url(), copy.url());
        pipeline.catch_up();
        assert_eq!(copy.rows("SELECT quote(v) FROM t ORDER BY id"), rows(expected));
        pipeline.verb("verify").run().succeeds();
    }
}

#[test]
fn a_table_too_wide_for_mysqls_rows_is_made_and_can_grow() {
    let (source, target) = (Store::postgres(), Store::mysql());
    let add = |table: &str, numbers: std::ops::Range<u32>, length: u32| {
        let column = |number| {
            format!("ADD c{number} varchar({length}) DEFAULT '{}'", "😀".repeat(length as usize))
        };
        source.execute(&format!(
            "ALTER TABLE {table} {}",
            Vec::from_iter(numbers.map(column)).join(", ")
        ));
    };
    for (table, count, length) in
        [("short", 45, 50), ("long", 70, 255), ("growing", 39, 50), ("widening", 39, 50)]
    {
        source.execute(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1)"
        ));
        add(table, 0..count, length);
    }
    let pipeline = Afterimage::replicate(source.url(), target.url()).set("on_doubt=stop");
    pipeline.verb("check").run().succeeds();
    pipeline.catch_up();
    let is_varchar = |[table, _, ty]: &[String; 3]| table == "growing" && ty == "varchar(50)";
    assert_eq!(target.columns().unwrap().iter().filter(|it| is_varchar(it)).count(), 39);

    add("growing", 39..60, 50);
    let wider = (0..39).map(|number| format!("ALTER c{number} TYPE varchar(60)"));
    source.execute(&format!("ALTER TABLE widening {}", Vec::from_iter(wider).join(", ")));
    source.execute("INSERT INTO growing VALUES (2); INSERT INTO widening VALUES (2)");
    pipeline.catch_up();
    target.assert_equals(&source);
}

#[test]
fn a_zero_timestamp_is_the_same_as_its_copy() {
    let (source, target, sqlite) =
        (MysqlDatabase::create(), MysqlDatabase::create(), SqliteFile::new());
    source.execute(
        "SET sql_mode = '';
         CREATE TABLE t (id int PRIMARY KEY, a timestamp NULL, b timestamp(3) NULL, c datetime(6), d date);
         INSERT INTO t VALUES (1, 0, 0, 0, 0), (2, now(), now(3), '2024-05-00 01:02:03.5', '2024-00-09')",
    );
    let pipelines = [target.url(), sqlite.url()].map(|to| Afterimage::replicate(source.url(), to));
    for pipeline in &pipelines {
        pipeline.catch_up();
        pipeline.verb("verify").run().succeeds();
    }
    target.execute("UPDATE t SET a = '2000-01-01' WHERE id = 1");
    assert_eq!(pipelines[0].verb("verify").run().code, Some(3));
}
