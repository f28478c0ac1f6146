//! PostgreSQL's enums, domains and composite types.

use afterimage_testbed::PostgresServer;

use crate::migration::{Migration, in_parallel};
use crate::support::{Afterimage, Store};

const TYPES: &str = "
    CREATE TYPE st AS ENUM ('new', 'done'); CREATE TYPE pair AS (x int, s st);
    CREATE DOMAIN state AS st; CREATE DOMAIN flag AS boolean;
    CREATE TABLE t (id int PRIMARY KEY, s st, d state, list st[], p pair, f flag);
    INSERT INTO t VALUES (1, 'new', 'new', '{new,done}', '(1,new)', true);
    CREATE TABLE keyed (s st PRIMARY KEY, n int); INSERT INTO keyed VALUES ('new', 1), ('done', 2);";

#[test]
fn a_change_to_a_type_reaches_the_older_rows() {
    let migrations: [&[&str]; 5] = [
        &["ALTER TYPE st RENAME VALUE 'new' TO 'open'", "UPDATE keyed SET n = 3"],
        &["ALTER TYPE pair ADD ATTRIBUTE y int"],
        &["ALTER TYPE pair DROP ATTRIBUTE x"],
        &[
            "ALTER TYPE st RENAME VALUE 'new' TO 'open'; UPDATE keyed SET n = 3",
            "ALTER TYPE st RENAME VALUE 'open' TO 'new'",
        ],
        &[
            "ALTER TYPE st ADD VALUE 'lost'",
            "INSERT INTO keyed VALUES ('lost', 3); UPDATE t SET list = '{lost}'",
            "ALTER TYPE st RENAME VALUE 'lost' TO 'gone'",
        ],
    ];
    in_parallel(migrations, |steps| drop(Migration::from(Store::postgres, TYPES).follows(steps)));
}

#[test]
fn a_new_label_or_constraint_reloads_nothing() {
    let setup = "CREATE TYPE st AS ENUM ('new'); CREATE DOMAIN code AS int;
                 CREATE TABLE t (id code PRIMARY KEY, s st); INSERT INTO t VALUES (1, 'new')";
    Migration::from(Store::postgres, setup).follows_exactly(&[
        "ALTER TYPE st ADD VALUE 'done'; ALTER DOMAIN code ADD CHECK (VALUE > 0)",
        "ALTER TYPE st RENAME TO state; INSERT INTO t VALUES (2, 'done')",
    ]);
}

#[test]
fn a_dropped_type_stops_nothing() {
    let insert = "INSERT INTO t VALUES (2, 'done', 'done', '{}', NULL, false)";
    let migrations: [&[&str]; 3] = [
        &[insert, "DROP TABLE t, keyed; DROP TYPE st CASCADE; CREATE TABLE u (id int PRIMARY KEY)"],
        &[insert, "DROP DOMAIN flag CASCADE", "UPDATE t SET s = 'new'"],
        &[insert, "ALTER TABLE t ALTER f TYPE boolean; DROP DOMAIN flag", "UPDATE t SET f = true"],
    ];
    in_parallel(migrations, |steps| drop(Migration::from(Store::postgres, TYPES).follows(steps)));
}

#[test]
fn a_not_null_that_older_rows_break_is_not_copied() {
    let server = PostgresServer::start_newest(&[]);
    let constraint = "ALTER TABLE t ADD CONSTRAINT filled NOT NULL a NOT VALID";
    for is_running in [false, true] {
        let (source, copy) = (Store::Postgres(server.database().into()), Store::postgres());
        source.execute("CREATE TABLE first (id int PRIMARY KEY)");
        let pipeline = Afterimage::replicate(source.url(), copy.url());
        let mut running = is_running.then(|| pipeline.start());
        running.iter_mut().for_each(|running| running.until_following());
        source.execute(&format!("{} {constraint}", crate::migration::T));
        match running {
            Some(mut running) => {
                running.until("it is loaded", || copy.contents() == source.contents())
            }
            None => drop(pipeline.catch_up()),
        }
        copy.assert_equals(&source);
    }
}
