//! A pipeline must not break the writes of a PostgreSQL source's own application.

use afterimage_testbed::{Database, PostgresServer, wait_until};

use crate::support::{Afterimage, SqliteFile, rows};
use crate::{ENTRIES, IDS, both_refuse, repair};

const VIRTUAL: &str = "twice int GENERATED ALWAYS AS (id * 2) VIRTUAL";

#[test]
fn a_virtual_column_is_not_published_with_whole_rows() {
    let (server, copy) = (PostgresServer::start_newest(&[]), SqliteFile::new());
    let source = server.database();
    source
        .execute(&format!("CREATE TABLE entry (id int, {VIRTUAL}); INSERT INTO entry VALUES (1)"));
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    for keyless in [&pipeline, &pipeline.set("postgres.replica_identity=full")] {
        both_refuse(keyless, &["virtual column twice", "give it a primary key"]);
    }
    source.execute("ALTER TABLE entry ADD PRIMARY KEY (id), REPLICA IDENTITY FULL");
    both_refuse(&pipeline, &["virtual column twice", "REPLICA IDENTITY DEFAULT"]);
    source.execute("UPDATE entry SET id = 2");

    repair(&pipeline, |sql| source.execute(sql));
    pipeline.catch_up();
    source.execute("UPDATE entry SET id = 3");
    let mut running = pipeline.start();
    running.until("the update arrives", || copy.rows(IDS) == rows(&["3"]));
    source.execute("ALTER TABLE entry REPLICA IDENTITY FULL");
    running.until_it_says("would make your own UPDATEs on public.entry fail");
}

#[test]
fn the_pipeline_is_a_synchronous_standby_only_if_it_is_named() {
    let (server, copy) = (PostgresServer::start(&[]), SqliteFile::new());
    let source = server.reach("postgres");
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let mut running = pipeline.start();
    running.until_following();
    server.set("synchronous_standby_names", "'*'");
    running.wait().fails_with(&["synchronous_standby_names is '*'"]);
    for setting in ["'*'", "'ANY 1 (east, \"*\")'"] {
        server.set("synchronous_standby_names", setting);
        both_refuse(&pipeline, &["would count as a synchronous standby"]);
    }

    server.set("synchronous_standby_names", "'FIRST 1 (Afterimage, *)'");
    let mut running = pipeline.start();
    let is_synchronous = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'";
    running.until("it is the standby", || !source.rows(is_synchronous).is_empty());
    source.execute("INSERT INTO entry VALUES (2)");
    assert_eq!(copy.rows(IDS), rows(&["1", "2"]));
}

#[test]
fn check_gives_the_way_to_replace_a_published_key() {
    let (source, copy) = (Database::create(), SqliteFile::new());
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    let report = pipeline.verb("check").run().succeeds().stdout;
    assert!(report.contains("key must set REPLICA IDENTITY FULL first"), "{report}");
    pipeline.catch_up();

    let migration = "ALTER TABLE entry DROP CONSTRAINT entry_pkey; UPDATE entry SET id = id + 10;
                     ALTER TABLE entry ADD PRIMARY KEY (id, note)";
    assert!(source.client().batch_execute(migration).is_err());
    source.execute(&format!(
        "ALTER TABLE entry REPLICA IDENTITY FULL; {migration}; ALTER TABLE entry REPLICA IDENTITY DEFAULT"
    ));
    pipeline.catch_up();
    assert_eq!(copy.rows(IDS), rows(&["11"]));
}

#[test]
fn a_stalled_target_does_not_hold_up_the_sources_shutdown() {
    let (mut server, target) = (PostgresServer::start(&[]), Database::create());
    let source = server.reach("postgres");
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), target.url());
    pipeline.catch_up();
    let mut blocker = target.client();
    blocker.batch_execute("BEGIN; LOCK TABLE entry").unwrap();
    let mut running = pipeline.start();
    running.until_following();
    // It is more than the pipeline's queue holds.
    source
        .execute("INSERT INTO entry SELECT g, repeat('x', 1000000) FROM generate_series(2, 150) g");
    let is_stalled = "SELECT FROM pg_stat_activity WHERE lower(wait_event) = 'walsenderwritedata'";
    wait_until("the stream has stalled", || !source.rows(is_stalled).is_empty());
    server.stop();

    server.start_again();
    drop(blocker);
    running.until("the rows arrive", || target.value("SELECT count(*) FROM entry") == "150");
}
