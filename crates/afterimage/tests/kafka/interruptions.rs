//! A broker that is cut off, or falls silent in the middle of a commit.

use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::{Database, Topic, unique};
use serde_json::Value;

use crate::fixtures::{items, published, topic_with, without_group};
use crate::proxy::Proxy;
use crate::support::Afterimage;

#[test]
fn a_counter_only_rises_while_the_connection_is_cut_again_and_again() {
    let (proxy, source, topic) = (Proxy::take(), Database::create(), Topic::unique());
    source.execute(
        "CREATE TABLE counter (id int PRIMARY KEY, n int); INSERT INTO counter VALUES (1, 0)",
    );
    let pipeline = Afterimage::command(&["replicate", &source.url(), &proxy.url(&topic)])
        .named(&unique("test"));
    let mut running = pipeline.start();
    running.until_following();
    for round in 0..10 {
        source.execute(
            "SET synchronous_commit = off;
             CREATE OR REPLACE PROCEDURE count_up() LANGUAGE plpgsql AS $$ BEGIN
                 FOR i IN 1..1000 LOOP UPDATE counter SET n = n + 1; COMMIT; END LOOP;
             END $$",
        );
        source.execute("CALL count_up()");
        sleep(Duration::from_millis(round * 15));
        running.until("there is a connection to cut", || proxy.cut());
    }
    running.stop();
    pipeline.catch_up();
    let value = |text: &str| serde_json::from_str::<Value>(text).unwrap()["after"]["n"].as_u64();
    let seen: Vec<_> = topic.read_committed().iter().filter_map(|it| value(it.text())).collect();
    assert_eq!(seen, Vec::from_iter(0..=10_000));
}

#[test]
fn a_commit_held_past_the_timeout_while_a_second_copy_starts_repeats_nothing() {
    let (proxy, source, target) = (Proxy::take(), topic_with(&items(1..=50)), Topic::unique());
    let first = without_group(&Afterimage::replicate(source.url(), proxy.url(&target)));
    let second = Afterimage::replicate(source.url(), target.url()).named(&first.name);
    second.catch_up();
    let mut running = first.set("kafka.transaction.timeout.ms=2000").start();
    running.until_it_says("resuming");
    proxy.pause_at_next_commit();
    source.produce(0, &items(51..=100));
    running.until("a commit is held", || proxy.is_paused());
    sleep(Duration::from_millis(2500));

    second.catch_up();
    proxy.resume();
    source.produce(0, &items(101..=150));
    assert_eq!(running.wait().code, Some(1), "the first copy must find that it was fenced");
    second.catch_up();
    assert_eq!(published(&target), Vec::from_iter(1..=150));
}
