//! A source that is restored from a copy of its files, and then logs more than it had.

use std::fs;
use std::path::Path;
use std::process::Command;

use afterimage_testbed::{MysqlServer, PostgresServer, wait_until};

use crate::support::{Afterimage, SqliteFile, Store, rows};
use crate::{ENTRIES, IDS, both_refuse};

fn back_up(data: &Path) {
    let copied = Command::new("cp").arg("-a").arg(data).arg(data.with_extension("copy")).status();
    assert!(copied.unwrap().success());
}

fn restore(data: &Path) {
    fs::remove_dir_all(data).unwrap();
    fs::rename(data.with_extension("copy"), data).unwrap();
}

fn insert_each(source: &Store, ids: std::ops::RangeInclusive<u32>) {
    ids.for_each(|id| source.execute(&format!("INSERT INTO entry VALUES ({id}, 'x')")));
}

fn assert_gap(pipeline: &Afterimage, copy: &SqliteFile) {
    both_refuse(pipeline, &["gap", "restored"]);
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(copy.rows(IDS), rows(&["1", "4", "5", "6"]));
    pipeline.catch_up();
}

#[test]
fn mysql_gives_out_the_same_gtids_again() {
    let (mut server, copy) =
        (MysqlServer::start(&["--innodb-flush-log-at-trx-commit=1"]), SqliteFile::new());
    let source = Store::Mysql(server.database("shop"));
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    server.while_paused(back_up);
    insert_each(&source, 2..=3);
    pipeline.catch_up();

    server.crash();
    restore(&server.data_dir());
    server.start_again();
    insert_each(&source, 4..=6);
    assert_gap(&pipeline, &copy);
}

#[test]
fn mysql_has_also_purged_the_file_that_would_show_it() {
    let (mut server, copy) = (MysqlServer::start(&[]), SqliteFile::new());
    let source = Store::Mysql(server.database("shop"));
    source.execute(ENTRIES);
    server.stop();
    back_up(&server.data_dir());
    server.start_again();
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    insert_each(&source, 2..=3);
    pipeline.catch_up();

    server.stop();
    restore(&server.data_dir());
    server.start_again();
    source.execute("FLUSH LOGS");
    wait_until("the older files are purged", || {
        let files = source.rows("SHOW BINARY LOGS");
        source.execute(&format!(
            "PURGE BINARY LOGS TO '{}'",
            files[files.len() - 1][0].as_ref().unwrap()
        ));
        files.len() == 1
    });
    insert_each(&source, 4..=6);
    assert_gap(&pipeline, &copy);
}

#[test]
fn postgres_gives_out_the_same_lsns_again() {
    let (mut server, copy) = (PostgresServer::start(&[]), SqliteFile::new());
    let source = Store::Postgres(Box::new(server.reach("postgres")));
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    server.stop();
    back_up(&server.data_dir());
    server.start_again();
    insert_each(&source, 2..=3);
    pipeline.catch_up();
    // A crash also puts the slot back, and is no gap.
    server.crash();
    server.start_again();
    pipeline.catch_up();

    server.stop();
    restore(&server.data_dir());
    server.start_again();
    insert_each(&source, 4..=6);
    source.execute("SELECT pg_switch_wal()");
    assert_gap(&pipeline, &copy);
}
