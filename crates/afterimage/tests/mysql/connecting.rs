//! Logins, TLS, privileges, the server's settings and the ways to start.

use afterimage_testbed::{MysqlDatabase, MysqlServer, unique};

use crate::fixtures::{ENTRIES, Pair, Store};
use crate::support::{Afterimage, SqliteFile, rows};

fn load_from(url: &str) -> Afterimage {
    Afterimage::replicate(url, "-").with(&["--load", "only"])
}

#[test]
fn the_documented_privileges_are_enough_over_tls() {
    let (pair, user) = (Pair::between(Store::mysql(), Store::mysql(), ENTRIES), unique("u"));
    let (source, Store::Mysql(target)) = (pair.mysql(), &pair.target) else { unreachable!() };
    source.execute(&format!(
        "CREATE USER {user} IDENTIFIED BY 'p@ss' REQUIRE SSL;
         GRANT SELECT ON {}.* TO {user};
         GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON {}.* TO {user}",
        source.name(),
        target.name()
    ));
    let url = |database: &MysqlDatabase| {
        let (port, name, authority) = (database.port(), database.name(), database.ca_file());
        format!("mysql://{user}:p%40ss@localhost:{port}/{name}?ssl-ca={}", authority.display())
    };
    let pipeline = Afterimage::replicate(url(source), url(target));
    pipeline.refuses(&["privilege"]);
    source.execute(&format!("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {user}"));
    pipeline.catch_up();
    source.execute("ALTER TABLE entry DROP note; INSERT INTO entry VALUES (3)");
    pipeline.catch_up();
    pair.target.assert_equals(&pair.source);
    pipeline.removal().run().succeeds();
    assert_eq!(target.rows("SHOW TABLES"), rows(&["entry"]));
    source.execute(&format!("DROP USER {user}"));
}

#[test]
fn a_bad_login_or_certificate_is_final_and_shows_no_password() {
    let database = MysqlDatabase::create();
    database.execute(ENTRIES);
    let (url, password) = (database.bare_url(), database.password());
    for (url, why) in [
        (url.replace(password, &format!("{password}x")), "Access denied"),
        (format!("{url}x"), "Unknown database"),
        (format!("{url}?ssl-ca={}", database.ca_file().display()), "TLS"),
        (url.replace("127.0.0.1", "localhost") + "?ssl-mode=verify_identity", "TLS"),
    ] {
        assert!(!load_from(&url).refuses(&[why]).stderr.contains(password));
    }
    assert!(load_from(&url).catch_up().stdout.contains("two"));
    let socket = database.socket().display();
    let by_socket = load_from(&format!("mysql://root@/{}?socket={socket}", database.name()));
    assert!(by_socket.variable("MYSQL_PWD", password).catch_up().stdout.contains("two"));
}

#[test]
fn every_wrong_setting_is_named_with_its_remedy() {
    let server = MysqlServer::start(&[
        "--skip-log-bin",
        "--binlog-format=MIXED",
        "--binlog-row-image=MINIMAL",
        "--binlog-row-metadata=MINIMAL",
    ]);
    let pair = Pair::on(&server, ENTRIES);
    pair.pipeline.refuses(&[
        "log_bin is OFF",
        "binlog_format = 'ROW'",
        "binlog_row_image = 'FULL'",
        "binlog_row_metadata = 'FULL'",
    ]);
    pair.pipeline.with(&["--load", "only"]).catch_up();
    pair.target.assert_equals(&pair.source);
}

#[test]
fn a_skipped_load_starts_from_now() {
    let (source, target) = (MysqlDatabase::create(), SqliteFile::new());
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), target.url()).with(&["--load", "skip"]);
    pipeline.catch_up();
    source.execute("INSERT INTO entry VALUES (3, 'three'); CREATE TABLE bin AS SELECT 7 AS n");
    pipeline.catch_up();
    assert_eq!(target.rows("SELECT * FROM entry, bin"), rows(&["3|three|7"]));
}

#[test]
fn a_database_is_not_copied_onto_itself() {
    let database = MysqlDatabase::create();
    let alias = database.url().replace("127.0.0.1", "localhost");
    Afterimage::replicate(database.url(), alias).run().shows_wrong_usage(&["same"]);
}
