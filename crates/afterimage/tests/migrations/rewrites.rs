//! PostgreSQL's rewrites, which change values and log none.

use std::thread;

use crate::migration::{Migration, T, in_parallel};
use crate::support::Store;

const KEYLESS: &str = "CREATE TABLE heap (a int); ALTER TABLE heap REPLICA IDENTITY FULL;
                       INSERT INTO heap VALUES (1), (1), (2);";

#[test]
fn a_slow_rewrite_is_found_whatever_other_sessions_and_later_statements_do() {
    let later =
        ["GRANT SELECT ON t TO PUBLIC", "ALTER TABLE t ADD CHECK (id > 0)", "VACUUM FULL t"];
    in_parallel(later, |later| {
        Migration::from(Store::postgres, T).follows_work(|source| {
            thread::scope(|scope| {
                // It outlasts a poll, which sees it open and a later transaction ended.
                let slow =
                    "ALTER TABLE t ALTER a TYPE bigint USING a * 100 + length(pg_sleep(2)::text)";
                let rewrite = scope.spawn(|| source.execute(slow));
                while !rewrite.is_finished() {
                    source.execute("SELECT txid_current(), pg_sleep(0.2)");
                }
            });
            source.execute(later);
        });
    });
}

#[test]
fn rewritten_values_reach_the_copy() {
    let migrations: [&[&str]; 7] = [
        &[
            "TRUNCATE t; INSERT INTO t VALUES (1, 1); ALTER TABLE t ALTER a TYPE bigint USING a * 100",
        ],
        &["ALTER TABLE t ALTER id TYPE bigint USING id + 10", "DELETE FROM t WHERE id = 11"],
        &["ALTER TABLE t ALTER id TYPE int USING id + 1", "DELETE FROM t"],
        &["ALTER TABLE t ADD token uuid DEFAULT gen_random_uuid()", "INSERT INTO t VALUES (4)"],
        &["ALTER TABLE t ADD n int DEFAULT 7; CLUSTER t USING t_pkey"],
        &[
            "ALTER TABLE heap ADD b int DEFAULT 7",
            "VACUUM FULL heap",
            "DELETE FROM heap WHERE a = 2",
        ],
        &["ALTER TABLE heap ALTER a TYPE int USING a * 100", "DELETE FROM heap WHERE a = 200"],
    ];
    let setup = format!("{T} {KEYLESS}");
    in_parallel(migrations, |steps| drop(Migration::from(Store::postgres, &setup).follows(steps)));
}

#[test]
fn an_update_that_omits_a_large_value_finds_its_rewritten_key() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, a int, body text);
                 ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
                 INSERT INTO t VALUES (1, 1, repeat('x', 9000))";
    let steps = ["ALTER TABLE t ALTER id TYPE int USING id + 5", "UPDATE t SET a = 2"];
    Migration::from(Store::postgres, setup).follows(&steps);
}

#[test]
fn routine_maintenance_reloads_nothing() {
    let setup = format!(
        "{T} {KEYLESS} CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (10); INSERT INTO sale VALUES (1)"
    );
    Migration::from(Store::postgres, &setup).follows_exactly(&[
        "VACUUM ANALYZE",
        "GRANT SELECT ON t, heap, sale, early TO PUBLIC; GRANT UPDATE (a) ON t TO PUBLIC",
        "CREATE INDEX ON t (a); CREATE INDEX ON sale (id); ALTER TABLE t ALTER a SET DEFAULT 1",
        "REINDEX TABLE CONCURRENTLY t",
        "VACUUM FULL t, heap, sale",
        "CREATE TABLE late PARTITION OF sale FOR VALUES FROM (10) TO (20)",
        "INSERT INTO sale VALUES (11); INSERT INTO t VALUES (4)",
    ]);
}

#[test]
fn columns_that_the_log_cannot_tell_apart_end_right() {
    let migrations: [&[&str]; 4] = [
        &["ALTER TABLE t RENAME a TO b; UPDATE t SET b = 7", "ALTER TABLE t DROP b, ADD b int"],
        &[
            "ALTER TABLE t ADD n int; UPDATE t SET n = 1",
            "ALTER TABLE t DROP n, ADD n int DEFAULT 2",
        ],
        &["ALTER TABLE t DROP a, ADD b int; UPDATE t SET b = id"],
        &["ALTER TABLE t DROP a, ADD a text; UPDATE t SET a = 'x' WHERE id = 1"],
    ];
    in_parallel(migrations, |steps| drop(Migration::from(Store::postgres, T).follows(steps)));
}

#[test]
fn a_null_from_while_its_column_allowed_one_is_taken() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL); INSERT INTO t VALUES (1, 1)";
    Migration::from(Store::postgres, setup).follows_exactly(&[
        "ALTER TABLE t ALTER a DROP NOT NULL; INSERT INTO t VALUES (2, NULL)",
        "UPDATE t SET a = 2; ALTER TABLE t ALTER a SET NOT NULL",
    ]);
}
