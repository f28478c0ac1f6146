//! New types and keys, and tables that are replaced by others.

use afterimage_testbed::MysqlServer;

use crate::migration::{KINDS, Migration, T, in_parallel};
use crate::support::{Afterimage, Store, rows};

const WIDE: &str = "
    CREATE TYPE st AS ENUM ('new', 'done');
    CREATE TABLE t (id int PRIMARY KEY, at timestamp, doc json, s st, n int NOT NULL);
    INSERT INTO t VALUES (1, '2024-02-29 12:00', '{\"b\": 1,  \"a\": 2}', 'new', 7);";

#[test]
fn postgres_changes_types_and_keys() {
    let changes = [
        "ALTER at TYPE timestamptz USING at AT TIME ZONE 'Europe/Oslo'",
        "ALTER doc TYPE jsonb",
        "ALTER s TYPE varchar(9); DROP TYPE st",
        "ALTER n TYPE text USING 'n' || n; ALTER TABLE t ALTER n TYPE int USING length(n)",
        "DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n, id)",
        "DROP id, ADD id serial PRIMARY KEY",
    ];
    in_parallel(changes, |change| {
        let steps = [&format!("ALTER TABLE t {change}"), "INSERT INTO t (id, n) VALUES (2, 8)"];
        for followed in Migration::from(Store::postgres, WIDE).follows(&steps) {
            let [source, target] = [&followed.pair.source, &followed.pair.target].map(|store| {
                let mut columns = store.columns().unwrap();
                columns.retain(|[_, name, _]| name != "s");
                columns.sort();
                (
                    columns,
                    store.rows("SELECT indnatts FROM pg_index WHERE indrelid = 't'::regclass"),
                )
            });
            assert_eq!(target, source, "after {change}");
        }
    });
}

#[test]
fn mysql_changes_types_and_keys_and_fills_columns() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, day date, n int, s enum('new', 'done'));
                 INSERT INTO t VALUES (1, '2024-02-29', 7, 'new'), (2, NULL, 7, NULL);
                 CREATE TABLE heap (a int); INSERT INTO heap VALUES (1), (1);";
    let changes = [
        "t MODIFY day datetime",
        "t MODIFY n bigint unsigned; UPDATE t SET n = 18446744073709551615",
        "t CHANGE s state varchar(9)",
        "t DROP PRIMARY KEY, ADD PRIMARY KEY (id, n); INSERT INTO t (id, n) VALUES (1, 8)",
        "t ADD created_at datetime NOT NULL DEFAULT current_timestamp",
        "t ADD token char(36) DEFAULT (concat(id, 'x')), ADD twice int AS (n * 2) STORED",
        "t DROP n, ADD n varchar(3) DEFAULT 'x'",
        "heap ADD id int AUTO_INCREMENT PRIMARY KEY; DELETE FROM heap WHERE id = 1",
    ];
    in_parallel(changes.into_iter().zip(KINDS.into_iter().cycle()), |(change, target)| {
        let steps = [&format!("ALTER TABLE {change}"), "INSERT INTO t (id, n) VALUES (3, 9)"];
        Migration::from(Store::mysql, setup).into(target).follows(&steps);
    });
}

#[test]
fn sqlite_rebuilds_a_table() {
    let rebuilds = [
        ("id int PRIMARY KEY, a int CHECK (a > 0)", "id, a"),
        ("id int PRIMARY KEY, a text NOT NULL, b int", "id, 'n' || id, a"),
        ("id int, a int, PRIMARY KEY (a, id)", "id * 2, 1"),
    ];
    in_parallel(rebuilds.into_iter().zip(KINDS), |((columns, values), target)| {
        let rebuild = format!(
            "BEGIN; CREATE TABLE new__t ({columns}); INSERT INTO new__t SELECT {values} FROM t WHERE id > 1;
             DROP TABLE t; ALTER TABLE new__t RENAME TO t; COMMIT"
        );
        let steps =
            ["INSERT INTO t VALUES (4, 4)", &rebuild, "INSERT INTO t (id, a) VALUES (9, 9)"];
        Migration::from(Store::sqlite, T).into(target).follows(&steps);
    });
}

#[test]
fn a_filled_copy_takes_the_place_of_a_table_which_keeps_its_index() {
    let fill = "CREATE TABLE copy (id int PRIMARY KEY, a int, b int); INSERT INTO copy SELECT id, a, 7 FROM t";
    let by_two = "BEGIN; ALTER TABLE t RENAME TO old; ALTER TABLE copy RENAME TO t; COMMIT";
    let swaps = [by_two, "RENAME TABLE t TO old, copy TO t", by_two];
    in_parallel(KINDS.into_iter().zip(swaps), |(source, swap)| {
        let steps = [fill, swap, "UPDATE t SET b = 8 WHERE id = 1; DROP TABLE old"];
        let migration = Migration::from(source, T)
            .into(Store::sqlite)
            .then_at_target("CREATE INDEX mine ON t (a)");
        for followed in migration.follows(&steps) {
            followed.pair.target.execute("DROP INDEX mine");
        }
    });
}

#[test]
fn a_table_that_the_user_made_gets_the_statement_to_run() {
    let made = "CREATE TABLE t (id int PRIMARY KEY, a int)";
    let changes = [
        ("ALTER a TYPE text USING 'n' || a", r#"ALTER COLUMN "a" TYPE text"#),
        ("DROP CONSTRAINT t_pkey, ADD n int DEFAULT 1, ADD PRIMARY KEY (id, n)", "ADD PRIMARY KEY"),
    ];
    in_parallel(changes, |(change, statement)| {
        let migration = Migration::from(Store::postgres, T).into_tables(made);
        for pair in migration.stops(&[&format!("ALTER TABLE t {change}")], &[statement]) {
            assert_eq!(pair.target.rows("SELECT a FROM t WHERE id = 2"), rows(&["2"]));
            let said = pair.pipeline.refuses(&[statement]).stderr;
            let (printed, _) = said.split_once("fix: ").unwrap().1.rsplit_once(';').unwrap();
            // The key's new column is empty until the table has been reloaded.
            pair.target.execute(&format!("DELETE FROM t; {printed}"));
            pair.assert_catches_up();
        }
    });
}

#[test]
fn a_table_that_the_user_made_outlasts_a_drop_and_its_successor() {
    let made = "CREATE TABLE t (id int PRIMARY KEY, a int)";
    let pair = Migration::from(Store::sqlite, T).into_tables(made).loaded();
    pair.source.execute("DROP TABLE t; CREATE TABLE other (id int PRIMARY KEY)");
    pair.pipeline.catch_up().says("the target keeps it");
    pair.source
        .execute("INSERT INTO other VALUES (1); CREATE TABLE next (id int PRIMARY KEY, a int)");
    pair.pipeline.catch_up();
    pair.source.execute("INSERT INTO next VALUES (9, 9); ALTER TABLE next RENAME TO t");
    pair.assert_catches_up();
}

#[test]
fn a_generated_key_that_the_catalog_hides_is_carried() {
    let server = MysqlServer::start_mysql(&[
        "--sql-generate-invisible-primary-key=ON",
        "--show-gipk-in-create-table-and-information-schema=OFF",
    ]);
    let (source, copy) = (Store::Mysql(server.database("shop")), Store::sqlite());
    source.execute("CREATE TABLE heap (a int); INSERT INTO heap VALUES (1), (1)");
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let all = "SELECT my_row_id, a FROM heap ORDER BY 1";
    pipeline.catch_up();
    source.execute("INSERT INTO heap VALUES (2); DELETE FROM heap WHERE a = 1 LIMIT 1");
    let mut running = pipeline.start();
    running.until_following();
    source.execute("UPDATE heap SET a = a + 1");
    running.until("the copy is equal", || copy.rows(all) == rows(&["2|2", "3|3"]));
}
