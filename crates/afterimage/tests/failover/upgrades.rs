//! `pg_upgrade` from 17 to 18, which carries the slot into a cluster with another identity.

use afterimage_testbed::{Database, PostgresServer};
use tempfile::TempDir;

use crate::support::{Afterimage, SqliteFile, rows};
use crate::{ENTRIES, IDS};

const SLOTS: &str = "SELECT count(*) FROM pg_replication_slots";

/// `pg_upgrade` refuses a slot that has anything left to read.
fn upgrade(server: &mut PostgresServer) -> Database {
    let advance = "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())
                   FROM pg_replication_slots";
    server.reach("postgres").execute(advance);
    server.upgrade();
    server.reach("postgres")
}

#[test]
fn a_pipeline_goes_on_or_is_removed() {
    let (mut server, folder) = (PostgresServer::start_upgradable(), TempDir::new().unwrap());
    let source = server.reach("postgres");
    source.execute(&format!("{ENTRIES}; CREATE PUBLICATION feed FOR TABLE entry"));
    let [own, given, unwanted] = [(); 3].map(|()| SqliteFile::new());
    let replicate = |target: &SqliteFile| Afterimage::replicate(source.url(), target.url());
    let healed =
        [(replicate(&own), &own), (replicate(&given).set("postgres.publication=feed"), &given)];
    let (removed, file) = (replicate(&unwanted), folder.path().join("out.xml"));
    let messages = Afterimage::replicate(source.url(), &file);
    let all = [&healed[0].0, &healed[1].0, &removed, &messages];
    all.iter().for_each(|pipeline| _ = pipeline.catch_up());
    // Whoever upgrades passes the slots over this.
    source.execute("INSERT INTO entry VALUES (2)");
    let source = upgrade(&mut server);
    assert_eq!(source.value(SLOTS), "4");
    source.execute("INSERT INTO entry VALUES (3)");

    for (pipeline, copy) in &healed {
        pipeline.verb("check").run().succeeds();
        pipeline.catch_up().says("moved to a new cluster");
        assert_eq!(copy.rows(IDS), rows(&["1", "2", "3"]));
    }
    messages.refuses(&["gap", "moved to a new cluster"]);
    messages.with(&["--accept-gap"]).catch_up();
    assert!(std::fs::read_to_string(&file).unwrap().contains(r#"{"id":"3"}"#));

    source.execute("INSERT INTO entry VALUES (4)");
    for (pipeline, copy) in &healed {
        pipeline.set("on_doubt=stop").catch_up();
        assert_eq!(copy.rows(IDS), rows(&["1", "2", "3", "4"]));
    }
    messages.catch_up();
    all.iter().for_each(|pipeline| _ = pipeline.removal().run().succeeds());
    assert_eq!(source.value(SLOTS), "0");
}

#[test]
fn another_server_with_the_same_names_is_no_successor() {
    let servers = [PostgresServer::start_upgradable(), PostgresServer::start_newest(&[])];
    let copies = [SqliteFile::new(), SqliteFile::new()];
    let replicate = |server: usize, copy: usize| {
        Afterimage::command(&["replicate", &servers[server].url(), &copies[copy].url()])
    };
    for (at, server) in servers.iter().enumerate() {
        server.reach("postgres").execute(ENTRIES);
        replicate(at, at).catch_up();
    }
    replicate(1, 0).refuses(&["has another source"]);
    replicate(1, 0).removal().run().fails_with(&["has another source"]);
}
