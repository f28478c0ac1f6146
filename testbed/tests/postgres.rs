use std::path::Path;
use std::process::{Command, Stdio};

use afterimage_testbed::host::{command, env_file, output_of};
use afterimage_testbed::{Database, PostgresServer, unique, wait_until};

fn postgres_program(name: &str) -> Command {
    command(Path::new(&env_file::get("POSTGRES_BIN").unwrap()).join(name))
}

fn log_in(url: &str) -> Result<(), String> {
    let outcome = output_of(postgres_program("psql").args(["-Xw", "-c", "SELECT", url]));
    outcome.map(drop).map_err(|error| error.to_string())
}

#[test]
fn text_does_not_depend_on_the_database_or_on_earlier_calls() {
    let database = Database::create_with("ENCODING 'LATIN1'");
    for setting in ["DateStyle = German", "TimeZone = 'Asia/Tokyo'", "bytea_output = escape"] {
        database.execute(&format!("ALTER DATABASE {} SET {setting}", database.name()));
        database.execute(&format!("SET {setting}"));
    }
    let query = "SELECT timestamptz '2024-02-29 12:00+02', bytea 'a', chr(233), NULL";
    let expected = [Some("2024-02-29 10:00:00+00"), Some(r"\x61"), Some("é"), None];
    let expected = [expected.map(|cell| cell.map(str::to_owned))];
    assert_eq!(database.rows(query), expected);

    // An open transaction costs the session, so the next one starts from the database's defaults.
    database.execute("BEGIN");
    assert_eq!(database.rows(query), expected);
    assert_eq!(database.value("SHOW server_encoding"), "LATIN1");
}

#[test]
fn dropping_a_database_removes_a_slot_that_is_in_use() {
    let (observer, database) = (Database::create(), Database::create());
    let (name, slot) = (database.name().to_owned(), unique("slot"));
    database.execute("CREATE PUBLICATION everything FOR ALL TABLES");
    database.execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    let mut reader = postgres_program("pg_recvlogical")
        .args(["--start", "--no-loop", "--file=-", "--slot", &slot, "--dbname", &database.url()])
        .args(["-o", "proto_version=1", "-o", "publication_names=everything"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let slots = format!("SELECT count(*) FROM pg_replication_slots WHERE slot_name = '{slot}'");
    wait_until("the slot is active", || observer.value(&format!("{slots} AND active")) == "1");

    drop(database);
    assert_eq!(observer.value(&slots), "0");
    assert!(observer.rows(&format!("SELECT FROM pg_database WHERE datname = '{name}'")).is_empty());
    reader.wait().unwrap();
}

#[test]
fn the_certificate_names_localhost_only() {
    let database = Database::create();
    let mut psql = postgres_program("psql");
    psql.args(["-Xw", "-c", "SELECT"]).env("PGSSLROOTCERT", database.ca_file());
    psql.env("PGSSLMODE", "verify-full").env("PGPORT", database.port().to_string());
    psql.env("PGUSER", database.user()).env("PGPASSWORD", database.password());
    psql.env("PGDATABASE", database.name());

    output_of(psql.env("PGHOST", "localhost")).unwrap();
    let refusal = output_of(psql.env("PGHOST", database.host())).unwrap_err().to_string();
    assert!(refusal.contains("does not match host name"), "{refusal}");
}

#[test]
fn a_wrong_password_is_refused() {
    let database = Database::create();
    assert_eq!(log_in(&database.url()), Ok(()));
    let refusal = log_in(&database.url().replace(database.password(), "wrong")).unwrap_err();
    assert!(refusal.contains("password authentication failed"), "{refusal}");
}

#[test]
fn a_private_server_keeps_its_data_until_it_is_dropped() {
    let mut server = PostgresServer::start(&[("wal_level", "replica")]);
    let database = server.database();
    assert_eq!(database.value("SHOW wal_level"), "replica");
    database.execute("CREATE TABLE kept AS SELECT 7 AS n");

    server.stop();
    assert!(log_in(&server.url()).is_err());
    server.start_again();
    server.crash();
    server.start_again();
    assert!(server.log().contains("automatic recovery in progress"));
    assert_eq!(database.value("SELECT n FROM kept"), "7");

    let (url, data_dir) = (server.url(), server.data_dir());
    drop(server);
    assert!(log_in(&url).is_err() && !data_dir.exists());
}

#[test]
fn new_login_rules_apply_at_once() {
    let server = PostgresServer::start(&[]);
    server.replace_hba("hostssl all all 127.0.0.1/32 scram-sha-256");
    assert_eq!(log_in(&format!("{}?sslmode=require", server.url())), Ok(()));
    let refusal = log_in(&format!("{}?sslmode=disable", server.url())).unwrap_err();
    assert!(refusal.contains("no pg_hba.conf entry"), "{refusal}");
}

#[test]
#[should_panic(expected = "no_such_setting")]
fn a_server_that_cannot_start_says_why() {
    PostgresServer::start(&[("no_such_setting", "on")]);
}
