//! Snapshots under writes that never pause, judged by the server's own listing of its log.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use afterimage_model::TableName;
use afterimage_settings::Settings;
use afterimage_testbed::{MysqlDatabase, MysqlServer, wait_until};

use super::{take, take_unread};
use crate::binlog::GtidSet;
use crate::source::MysqlSource;
use crate::source::position::Position;

const WRITERS: usize = 6;
const SNAPSHOTS: usize = 40;
/// Each commit waits for the disk, so some are always between the log and the tables.
const DURABLE: &str = "--sync-binlog=1";

/// A source whose account has only the documented privileges, and `more`.
fn source_of(database: &MysqlDatabase, more: &str) -> MysqlSource {
    database.execute(&format!(
        "SET sql_log_bin = 0; CREATE USER carrier IDENTIFIED BY 'secret';
         GRANT SELECT{more} ON shop.* TO carrier;
         GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO carrier"
    ));
    let url =
        format!("mysql://carrier:secret@127.0.0.1:{}/shop?ssl-mode=disabled", database.port());
    let known = [afterimage_engine::SETTINGS, afterimage_sql::SETTINGS, crate::source::SETTINGS];
    MysqlSource::connect(&url, "test", &Settings::new(&known.concat())).unwrap()
}

/// Does `work` while each writer repeats its transaction, in which `{}` is its number.
fn under_writes<T>(database: &MysqlDatabase, transaction: &str, work: impl FnOnce() -> T) -> T {
    struct Stopping<'a>(&'a AtomicBool);
    impl Drop for Stopping<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = &AtomicBool::new(false);
    thread::scope(|scope| {
        let _stopping = Stopping(is_over);
        for writer in 0..WRITERS {
            let (mut session, sql) =
                (database.session(), transaction.replace("{}", &writer.to_string()));
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    session.execute(&sql);
                }
            });
        }
        work()
    })
}

/// Each transaction adds one to what `count` selects, so a snapshot must show as many as the log
/// has commits before its position. Its GTIDs must be those of the same transactions.
fn assert_exact(server: &MysqlServer, more: &str, [setup, transaction, count]: [&str; 3]) {
    let database = server.database("shop");
    database.execute(setup);
    let source = &mut source_of(&database, more);
    let tables = database.rows("SHOW TABLES").concat().into_iter().flatten();
    let tables = Vec::from_iter(tables.map(|table| TableName::new("shop", table)));
    let start = Position::end_of_log(&mut source.sql).unwrap();
    let snapshots = under_writes(&database, transaction, || {
        wait_until("the writers have begun", || database.value(count) != "0");
        Vec::from_iter((0..SNAPSHOTS).map(|_| {
            let mut snapshot = loop {
                match take(source, &tables, true) {
                    Err(error) if error.message().contains("never pause") => {}
                    taken => break taken.unwrap(),
                }
            };
            let shown: usize = snapshot.view.row(count).unwrap().get(0).unwrap();
            (snapshot.position.unwrap(), shown)
        }))
    });

    let log =
        database.rows(&format!("SHOW BINLOG EVENTS IN '{}' FROM {}", start.file, start.offset));
    let log = Vec::from_iter(log.into_iter().map(|row| Vec::from_iter(row.into_iter().flatten())));
    assert!(snapshots[0].1 < snapshots[SNAPSHOTS - 1].1);
    for (position, shown) in snapshots {
        assert_eq!(position.file, start.file);
        let before = log.iter().take_while(|it| it[4].parse::<u64>().unwrap() <= position.offset);
        assert_eq!(before.clone().filter(|event| event[2] == "Xid").count(), shown);
        let last = before.filter(|event| event[2] == "Gtid").last();
        let gtid = last.and_then(|it| it[5].split([' ', '\'']).find(|word| word.contains('-')));
        let gtids = gtid.and_then(|gtid| GtidSet::parse(&gtid.replace(':', ":1-")));
        assert_eq!(position.gtids, gtids);
    }
}

const KEYED: [&str; 3] = [
    "CREATE TABLE tally (name varchar(9), day date, tag binary(2), n int, PRIMARY KEY (name, day, tag));
     CREATE TABLE entry (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, at float);
     CREATE TABLE journal (n int)",
    "BEGIN;
     INSERT INTO tally VALUES ('Käse {}', '2024-02-29', 'a', 1) ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO entry (at) VALUES (0.1); INSERT INTO journal VALUES (1); COMMIT",
    "SELECT count(*) FROM journal",
];
const UPDATED: [&str; 3] = [
    "CREATE TABLE tally (id int PRIMARY KEY, n int);
     INSERT INTO tally VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (5, 0)",
    "UPDATE tally SET n = n + 1 WHERE id = {}",
    "SELECT sum(n) FROM tally",
];
const KEYLESS: [&str; 3] = [
    "CREATE TABLE journal (n int)",
    "INSERT INTO journal VALUES (1); DO SLEEP(0.002)",
    "SELECT count(*) FROM journal",
];

#[test]
fn mysql_needs_no_lock_where_each_transaction_changes_a_keyed_row() {
    assert_exact(&MysqlServer::start_mysql(&[DURABLE]), "", KEYED);
}

#[test]
fn mysql_needs_no_lock_without_gtids_either() {
    assert_exact(&MysqlServer::start_mysql(&[DURABLE, "--loose-gtid-mode=OFF"]), "", UPDATED);
}

#[test]
fn mysql_is_exact_for_a_busy_table_with_no_key() {
    assert_exact(&MysqlServer::start_mysql(&[DURABLE]), ", LOCK TABLES", KEYLESS);
}

#[test]
fn the_usual_server_is_exact() {
    assert_exact(&MysqlServer::start(&[DURABLE]), "", KEYED);
}

#[test]
fn neither_a_long_query_nor_an_open_write_holds_up_a_snapshot() {
    let server = MysqlServer::start_mysql(&[DURABLE]);
    let database = server.database("shop");
    database.execute("CREATE TABLE journal (n int); INSERT INTO journal VALUES (1)");
    let (source, tables) = (&mut source_of(&database, ""), [TableName::new("shop", "journal")]);
    let (mut reader, mut writer) = (database.session(), database.session());
    writer.execute("BEGIN; INSERT INTO journal VALUES (2); DO GET_LOCK('gate', 0)");
    thread::scope(|scope| {
        scope.spawn(move || reader.execute("SELECT GET_LOCK('gate', 600) FROM journal"));
        let waiting =
            "SELECT count(*) FROM information_schema.processlist WHERE state = 'User lock'";
        wait_until("the query runs", || database.value(waiting) == "1");
        let shown =
            take(source, &tables, true).and_then(|mut it| it.view.rows("SELECT * FROM journal"));
        let unread = under_writes(&database, "INSERT INTO journal VALUES (3)", || {
            (0..SNAPSHOTS).try_for_each(|_| take_unread(source, &tables).map(drop))
        });
        drop(writer);
        assert_eq!((shown.unwrap().len(), unread), (1, Ok(())));
    });
}
