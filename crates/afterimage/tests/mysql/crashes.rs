//! Each transaction arrives whole and once, whatever is killed.

use afterimage_testbed::{MysqlServer, Topic};

use crate::fixtures::{ENTRIES, Pair, Shop, Store, is_balanced};
use crate::support::Afterimage;

fn count(store: &Store, table: &str) -> u32 {
    let rows = store.try_rows(&format!("SELECT count(*) FROM {table}"));
    rows.map_or(0, |rows| rows[0][0].as_ref().unwrap().parse().unwrap())
}

/// `stages` lead from `source` to `target`. All are killed in the load, and then in the stream.
fn assert_survives_kills(source: &Store, stages: &[Afterimage], target: &Store) {
    Shop::stock(source).trade(|| {
        let mut loading = stages[0].start();
        loading.until_loading();
        loading.kill();
        stages.iter().for_each(|stage| drop(stage.catch_up()));
        for _ in 0..4 {
            let mut running: Vec<_> = stages.iter().map(Afterimage::start).collect();
            let enough = count(source, "receipt") + 20;
            running[0].until("more sales arrive", || count(target, "receipt") > enough);
            running.into_iter().for_each(|stage| drop(stage.kill()));
            assert!(is_balanced(target));
        }
    });
    stages.iter().for_each(|stage| drop(stage.catch_up()));
    target.assert_equals(source);
}

fn assert_direct_copy_survives_kills(source: Store, target: Store) {
    assert_survives_kills(&source, &[Afterimage::replicate(source.url(), target.url())], &target);
}

#[test]
fn to_postgres() {
    assert_direct_copy_survives_kills(Store::mysql(), Store::postgres());
}

#[test]
fn from_postgres() {
    assert_direct_copy_survives_kills(Store::postgres(), Store::mysql());
}

#[test]
fn to_another_database_of_the_same_server() {
    assert_direct_copy_survives_kills(Store::mysql(), Store::mysql());
}

#[test]
fn through_kafka_to_sqlite() {
    let (source, topic, target) = (Store::mysql(), Topic::unique(), Store::sqlite());
    let reader = Afterimage::replicate(topic.url(), target.url());
    let stages = [
        Afterimage::replicate(source.url(), topic.url()),
        reader.with(&["--key", "item=id", "--key", "sale=id"]),
    ];
    assert_survives_kills(&source, &stages, &target);
}

#[test]
fn the_stream_goes_on_after_the_server_crashes() {
    // A server that is killed can lose the end of a log that it does not sync.
    let mut server = MysqlServer::start(&["--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1"]);
    let pair = Pair::on(&server, "CREATE TABLE journal (n int)");
    let mut running = pair.follow();
    pair.source.execute("INSERT INTO journal VALUES (1); INSERT INTO journal VALUES (2)");
    server.crash();
    server.start_again();
    pair.source.execute("INSERT INTO journal VALUES (3)");
    pair.await_delivery(&mut running);
    running.stop().says("trying again");
}

#[test]
fn a_second_copy_waits_and_takes_over() {
    let pair = Pair::between(Store::mysql(), Store::mysql(), ENTRIES);
    let first = pair.follow();
    let mut second = pair.pipeline.start();
    second.until_standby();
    first.kill();
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.await_delivery(&mut second);
}
