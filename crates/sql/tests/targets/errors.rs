//! Each error has its kind, the server's code, and SQL that works as it stands.

use afterimage_model::ErrorKind::{Denied, Fatal, Gap, Rejected, Transient};
use afterimage_model::{Error, ErrorKind, Event, Remedy, Type};
use afterimage_settings::Settings;
use afterimage_testbed::unique;
use rusqlite::Connection;

use crate::bench::{Bench, commit};
use crate::events::{INT, Source, TEXT};

on_every_database![
    a_row_that_a_constraint_refuses_is_rejected,
    a_row_that_the_rules_refuse_is_rejected_with_no_code,
    a_table_that_is_gone_is_a_gap,
    a_statement_that_cannot_run_is_fatal,
];

fn item() -> Source {
    Source::new("item", &[("*id", INT), ("n", INT)])
}

fn error_of(bench: &Bench, events: &[Event]) -> Error {
    bench.try_apply(&[], events).unwrap_err()
}

/// Chooses among the codes of SQLite, PostgreSQL and MySQL.
fn code<'a>(bench: &Bench, [sqlite, postgres, mysql]: [&'a str; 3]) -> &'a str {
    match bench {
        Bench::Sqlite(_) => sqlite,
        Bench::Postgres(_) => postgres,
        Bench::Mysql(_) => mysql,
    }
}

#[track_caller]
fn assert_is(error: &Error, kind: ErrorKind, code: &str) {
    assert_eq!((error.kind(), error.code()), (kind, Some(code)), "{error}");
}

#[track_caller]
fn run_remedy(bench: &Bench, error: &Error) {
    let Some(Remedy::Sql { statements, .. }) = error.remedy() else { panic!("no SQL in {error}") };
    statements.iter().for_each(|sql| bench.execute(sql));
}

fn settings() -> Settings {
    Settings::new(&crate::bench::known_settings())
}

fn a_row_that_a_constraint_refuses_is_rejected(bench: &Bench) {
    bench.execute("CREATE TABLE item (id integer PRIMARY KEY, n integer NOT NULL UNIQUE)");
    let null = error_of(bench, &[item().insert("1|~")]);
    assert_is(&null, Rejected, code(bench, ["1299", "23502", "1048"]));
    let duplicate = error_of(bench, &[item().insert("1|5"), item().insert("2|5")]);
    assert_is(&duplicate, Rejected, code(bench, ["2067", "23505", "1062"]));
}

fn a_row_that_the_rules_refuse_is_rejected_with_no_code(bench: &Bench) {
    bench.apply(&[item().insert("1|1")]);
    let fraction = Source::new("item", &[("*id", INT), ("n", Type::Decimal(None))]);
    for event in [fraction.insert("2|1.5"), item().update("9", "_|1"), item().delete("_|1")] {
        let error = error_of(bench, &[event]);
        assert_eq!((error.kind(), error.code()), (Rejected, None), "{error}");
    }
}

fn a_table_that_is_gone_is_a_gap(bench: &Bench) {
    bench.apply(&[item().insert("1|1")]);
    bench.execute("DROP TABLE item");
    assert_eq!(error_of(bench, &[item().insert("2|2")]).kind(), Gap);
}

fn a_statement_that_cannot_run_is_fatal(bench: &Bench) {
    let (mut target, t) = (bench.claimed(&[]), item());
    commit(&mut *target, &[t.insert("1|1")]).unwrap();
    bench.execute("ALTER TABLE item DROP COLUMN n");
    let error = target.apply(&[t.update("1", "_|2")]).unwrap_err();
    assert_is(&error, Fatal, code(bench, ["1", "42703", "1054"]));
}

#[test]
fn postgres_names_the_column_that_must_allow_null() {
    let bench = Bench::postgres();
    bench.execute(
        r#"CREATE TABLE "Plain" (id int PRIMARY KEY, "a b" text NOT NULL);
           CREATE TABLE parted (id int PRIMARY KEY, "a b" text NOT NULL) PARTITION BY RANGE (id);
           CREATE TABLE part PARTITION OF parted DEFAULT"#,
    );
    for table in ["Plain", "parted"] {
        let row = [Source::new(table, &[("*id", INT), ("a b", TEXT)]).insert("1|~")];
        run_remedy(&bench, &error_of(&bench, &row));
        bench.apply(&row);
        assert_eq!(bench.table(&format!(r#""{table}""#)), ["1|~"]);
    }
}

#[test]
fn postgres_denies_a_login_and_a_write_and_names_the_role() {
    let (bench, role) = (Bench::postgres(), unique("role"));
    bench.execute(&format!(
        "CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role};
         CREATE TABLE item (id int PRIMARY KEY, n int REFERENCES item)"
    ));
    let wrong = format!("{}?password=wrong", bench.server().url());
    let login = afterimage_postgres::target(&wrong, "default", &settings()).err().unwrap();
    assert_is(&login, Denied, "28P01");

    let url = format!("{}?options=-crole%3D{role}", bench.server().url());
    let write = || {
        let mut target = afterimage_postgres::target(&url, "default", &settings()).unwrap();
        target.claim().unwrap();
        commit(&mut *target, &[item().insert("1|2")])
    };
    assert_is(&write().unwrap_err(), Denied, "42501");
    bench.execute(&format!("GRANT ALL ON item TO {role}"));
    let orphan = write().unwrap_err();
    assert_is(&orphan, Rejected, "23503");
    run_remedy(&bench, &orphan);
    write().unwrap();
    assert_eq!(bench.table("item"), ["1|2"]);
}

#[test]
fn a_postgres_lock_timeout_is_transient() {
    let bench = Bench::postgres();
    bench.apply(&[item().insert("1|1")]);
    bench.execute(
        "CREATE FUNCTION busy() RETURNS trigger LANGUAGE plpgsql AS
           $$ BEGIN RAISE lock_not_available; END $$;
         CREATE TRIGGER busy BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION busy();
         ALTER TABLE item ENABLE ALWAYS TRIGGER busy",
    );
    assert_is(&error_of(&bench, &[item().insert("2|2")]), Transient, "55P03");
}

#[test]
fn mysql_denies_a_login_a_database_and_a_write() {
    let (bench, user) = (Bench::mysql(), unique("user"));
    let Bench::Mysql(database) = &bench else { unreachable!() };
    let connect = |password: &str| {
        let (port, name) = (database.port(), database.name());
        let url = format!("mysql://{user}:{password}@127.0.0.1:{port}/{name}");
        afterimage_mysql::target(&url, "default", &settings())
    };
    bench.execute(&format!("CREATE USER {user} IDENTIFIED BY 'right'"));
    assert_is(&connect("wrong").err().unwrap(), Denied, "1045");
    assert_is(&connect("right").err().unwrap(), Denied, "1044");
    bench.execute(&format!("GRANT SELECT ON {}.* TO {user}", database.name()));
    assert_is(&connect("right").unwrap().claim().unwrap_err(), Denied, "1142");
}

#[test]
fn mysql_names_the_database_to_create() {
    let bench = Bench::mysql();
    let Bench::Mysql(database) = &bench else { unreachable!() };
    let url = database.url().replace(database.name(), &format!("{}_new", database.name()));
    let error = afterimage_mysql::target(&url, "default", &settings()).err().unwrap();
    assert_is(&error, Fatal, "1049");
    run_remedy(&bench, &error);
    afterimage_mysql::target(&url, "default", &settings()).unwrap();
    bench.execute(&format!("DROP DATABASE {}_new", database.name()));
}

#[test]
fn a_mysql_lock_timeout_is_transient() {
    let bench = Bench::mysql();
    bench.execute(
        "CREATE TABLE item (id int PRIMARY KEY, n int);
         CREATE TRIGGER busy BEFORE INSERT ON item FOR EACH ROW
           SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205",
    );
    assert_is(&error_of(&bench, &[item().insert("1|1")]), Transient, "1205");
}

#[test]
fn a_sqlite_lock_timeout_is_transient() {
    let bench = Bench::sqlite();
    let mut target = bench.claimed(&[]);
    let other = Connection::open(bench.file()).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_is(&target.apply(&[item().insert("1|1")]).unwrap_err(), Transient, "5");
}

/// SQLite only reads a file whose header asks for a later version to write it. Unlike the file's
/// mode, that binds the superuser too.
#[test]
fn sqlite_denies_a_write_to_a_file_that_is_read_only() {
    const WRITE_VERSION: usize = 18;
    let bench = Bench::sqlite();
    bench.execute("CREATE TABLE item (id int)");
    let mut bytes = std::fs::read(bench.file()).unwrap();
    bytes[WRITE_VERSION] = 3;
    std::fs::write(bench.file(), bytes).unwrap();
    assert_is(&bench.connect("default", &[]).claim().unwrap_err(), Denied, "8");
}
