//! Two keys of a source database that an existing table takes for one.

use afterimage_testbed::{Database, PostgresServer};

use crate::both_refuse;
use crate::support::{Afterimage, Store, rows};

fn cases() -> Vec<(Store, &'static str, [&'static str; 2])> {
    let postgres = || {
        let store = Store::postgres();
        store.execute("CREATE EXTENSION citext");
        store
    };
    vec![
        (Store::sqlite(), "k text COLLATE NOCASE PRIMARY KEY, v int", ["elm", "ELM"]),
        (Store::sqlite(), "k text, v int, PRIMARY KEY (k COLLATE NOCASE)", ["elm", "ELM"]),
        (Store::sqlite(), "k text COLLATE RTRIM, v int", ["a", "a "]),
        (postgres(), "k char(4) PRIMARY KEY, v int", ["a", "a "]),
        (postgres(), "k int PRIMARY KEY, v int", ["7", "007"]),
        (postgres(), "k int, v int", ["7", "007"]),
        (postgres(), "k citext PRIMARY KEY, v int", ["elm", "ELM"]),
        (
            Store::mysql(),
            "k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v int",
            ["elm", "ELM"],
        ),
        (
            Store::mysql(),
            "k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v int",
            ["cafe", "café"],
        ),
        (Store::mysql(), "k int PRIMARY KEY, v int", ["7", "007"]),
    ]
}

#[test]
fn a_load_is_refused_with_both_keys() {
    let source = Database::create();
    source.execute("CREATE TABLE t (k text PRIMARY KEY, v int)");
    for (target, columns, [first, second]) in cases() {
        println!("{columns}");
        source
            .execute(&format!("TRUNCATE t; INSERT INTO t VALUES ('{first}', 1), ('{second}', 2)"));
        target.execute(&format!("CREATE TABLE t ({columns})"));
        let pipeline = Afterimage::replicate(source.url(), target.url()).with(&["--load", "only"]);
        both_refuse(&pipeline, &[&format!("(k={first})"), &format!("(k={second})")]);
        assert_eq!(target.rows("SELECT v FROM t"), rows(&[]));
    }
}

#[test]
fn a_later_insert_leaves_the_other_row_alone() {
    let source = Database::create();
    source.execute("CREATE TABLE t (k text PRIMARY KEY, v int)");
    for (target, columns, [first, second]) in cases() {
        println!("{columns}");
        source.execute(&format!("TRUNCATE t; INSERT INTO t VALUES ('{first}', 1)"));
        target.execute(&format!("CREATE TABLE t ({columns})"));
        let pipeline = Afterimage::replicate(source.url(), target.url());
        pipeline.catch_up();
        source.execute(&format!("INSERT INTO t VALUES ('{second}', 2)"));
        pipeline.refuses(&[&format!("(k={second})"), &format!("has as (k={first}")]);
        assert_eq!(target.rows("SELECT v FROM t"), rows(&["1"]));
        pipeline.removal().run().succeeds();
    }
}

/// The shared server may have been built without ICU.
#[test]
fn a_postgres_collation_that_ignores_case_is_one_of_them() {
    let (source, server) = (Database::create(), PostgresServer::start_newest(&[]));
    let target = server.database();
    source.execute("CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES ('elm'), ('ELM')");
    target.execute(
        "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
         CREATE TABLE t (k text COLLATE loose PRIMARY KEY)",
    );
    let pipeline = Afterimage::replicate(source.url(), target.url());
    both_refuse(&pipeline, &["(k=elm)", "(k=ELM)"]);
    source.execute("DELETE FROM t WHERE k = 'ELM'");
    pipeline.catch_up();
    source.execute("INSERT INTO t VALUES ('ELM')");
    pipeline.refuses(&["(k=ELM)", "has as (k=elm"]);
    assert_eq!(target.rows("SELECT k FROM t"), rows(&["elm"]));
}

#[test]
fn a_reload_is_no_way_past_it() {
    let (source, target) = (Database::create(), Database::create());
    source.execute("CREATE TABLE t (k text PRIMARY KEY, v int); INSERT INTO t VALUES ('007', 1)");
    target.execute("CREATE TABLE t (k int PRIMARY KEY, v int)");
    let pipeline = Afterimage::replicate(source.url(), target.url());
    pipeline.catch_up();
    pipeline.with(&["--reload"]).catch_up().says("keys that the target spells otherwise");
    source.execute("INSERT INTO t VALUES ('7', 2)");
    pipeline.with(&["--reload"]).refuses(&["(k=007)", "(k=7)"]);
}

#[test]
fn a_key_that_only_the_target_or_the_user_knows_must_be_unique() {
    let source = Database::create();
    source.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (1, 1), (1, 2)");
    for target in [Store::sqlite(), Store::postgres(), Store::mysql()] {
        let pipeline = Afterimage::replicate(source.url(), target.url()).with(&["--load", "only"]);
        both_refuse(&pipeline.with(&["--key", "t=k"]), &["(k=1)", "unique"]);
        pipeline.removal().run().succeeds();
        target.execute("DROP TABLE IF EXISTS t; CREATE TABLE t (k int PRIMARY KEY, v int)");
        both_refuse(&pipeline, &["(k=1)", "unique"]);
    }
}
