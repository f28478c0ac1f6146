//! Processes with one name share a topic's partitions.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use afterimage_testbed::{Topic, unique, wait_until};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Afterimage, Running, Store, rows};
use crate::with_short_timeouts;

const PARTITIONS: i32 = 6;

/// A row with no key, so that a repeat shows.
fn entry(number: u32) -> String {
    format!(r#"{{"before":null,"after":{{"n":{number}}},"op":"c","source":{{"table":"entry"}}}}"#)
}

fn topic_of_six() -> Topic {
    let topic = Topic::unique();
    topic.create(PARTITIONS, &[]);
    topic
}

fn sharer(source: &Topic, target: &str) -> Afterimage {
    with_short_timeouts(
        &Afterimage::command(&["replicate", &source.url(), target]).named(&unique("test")),
    )
}

/// Sends the next ten numbers to each partition.
fn send_round(topic: &Topic, sent: &mut u32) {
    for partition in 0..PARTITIONS {
        topic.produce(partition, &Vec::from_iter((*sent..*sent + 10).map(entry)));
        *sent += 10;
    }
}

fn last_share(process: &Running) -> Vec<String> {
    let said = process.stderr();
    let line = said.lines().rev().find_map(|line| line.strip_prefix("this process's share is "));
    line.into_iter().flat_map(|line| line.split(", ")).map(String::from).collect()
}

fn await_even_shares(processes: &[Running]) {
    wait_until("each has two partitions of its own", || {
        let shares = Vec::from_iter(processes.iter().map(last_share));
        shares.iter().all(|it| it.len() == 2) && BTreeSet::from_iter(shares.concat()).len() == 6
    });
}

/// Returns how many entries were sent, once `landed` has as many.
fn shuffle(topic: &Topic, pipeline: &Afterimage, landed: impl Fn() -> usize) -> u32 {
    let (mut random, is_done) = (StdRng::seed_from_u64(6), AtomicBool::new(false));
    let mut processes = Vec::from_iter((0..3).map(|_| pipeline.start()));
    let sent = scope(|scope| {
        let sending = scope.spawn(|| {
            let mut sent = 0;
            while !is_done.load(Relaxed) && sent < 30_000 {
                send_round(topic, &mut sent);
                sleep(Duration::from_millis(150));
            }
            sent
        });
        await_even_shares(&processes);
        for round in 0..6 {
            let victim = processes.swap_remove(random.random_range(0..3));
            if round % 3 == 2 {
                victim.signal(Signal::STOP);
                sleep(Duration::from_secs(4));
                victim.signal(Signal::CONT);
                processes.push(victim);
            } else {
                victim.kill();
                processes.push(pipeline.start());
            }
            sleep(Duration::from_millis(random.random_range(0..3000)));
        }
        await_even_shares(&processes);
        is_done.store(true, Relaxed);
        sending.join().unwrap()
    });
    processes[0].until("all has landed", || landed() >= sent as usize);
    processes.into_iter().for_each(|process| _ = process.stop());
    pipeline.catch_up();
    sent
}

fn three_end_equal_in(copy: Store) {
    let topic = topic_of_six();
    let entries = || copy.try_rows("SELECT n FROM entry").unwrap_or_default();
    let sent = shuffle(&topic, &sharer(&topic, &copy.url()), || entries().len());
    let landed = entries().into_iter().flatten().map(|n| n.unwrap().parse().unwrap());
    let mut landed: Vec<u32> = landed.collect();
    landed.sort();
    assert_eq!(landed, Vec::from_iter(0..sent));
}

#[test]
fn three_processes_killed_and_added_end_equal_in_postgres() {
    three_end_equal_in(Store::postgres());
}

#[test]
fn three_processes_killed_and_added_end_equal_in_mysql() {
    three_end_equal_in(Store::mysql());
}

#[test]
fn three_processes_killed_and_added_keep_each_partitions_order_in_kafka() {
    let (topic, target) = (topic_of_six(), Topic::unique());
    target.create(1, &[]);
    let sent = shuffle(&topic, &sharer(&topic, &target.url()), || target.read_committed().len());
    let number =
        |text: &str| serde_json::from_str::<Value>(text).unwrap()["after"]["n"].to_string();
    let landed = target.read_committed().into_iter().map(|it| number(it.text()));
    let mut landed: Vec<u32> = landed.map(|n| n.trim_matches('"').parse().unwrap()).collect();
    let partition = |n: &u32| n / 10 % PARTITIONS as u32;
    let mut expected = Vec::from_iter(0..sent);
    [&mut landed, &mut expected].into_iter().for_each(|numbers| numbers.sort_by_key(partition));
    assert_eq!(landed, expected);
}

#[test]
fn two_pipelines_of_one_name_each_get_the_whole_topic() {
    let (topic, copies) = (topic_of_six(), [Store::postgres(), Store::mysql()]);
    let first = sharer(&topic, &copies[0].url());
    let second = sharer(&topic, &copies[1].url()).named(&first.name);
    let mut processes = [first.start(), second.start()];
    processes.iter_mut().for_each(|process| process.until_it_says("share is"));
    send_round(&topic, &mut 0);
    for (process, copy) in processes.iter_mut().zip(&copies) {
        process.until("all has landed", || {
            copy.try_rows("SELECT count(*) FROM entry") == Ok(rows(&["60"]))
        });
    }
    [first, second].iter().for_each(|it| _ = it.removal().run().fails_with(&["is running"]));
}

#[test]
fn from_latest_holds_for_every_partition_and_process() {
    let (topic, copy, mut sent) = (topic_of_six(), Store::postgres(), 0);
    send_round(&topic, &mut sent);
    let pipeline = sharer(&topic, &copy.url()).with(&["--from", "latest"]);
    let mut processes = Vec::from_iter((0..3).map(|_| pipeline.start()));
    await_even_shares(&processes);
    send_round(&topic, &mut sent);
    let summary = || copy.try_rows("SELECT count(*), min(n::int) FROM entry");
    processes[0].until("the new entries alone", || summary() == Ok(rows(&["60|60"])));
}

#[test]
fn a_group_that_is_refused_leaves_one_process_to_read_it_all() {
    let (topic, copy) = (topic_of_six(), Store::postgres());
    let pipeline = sharer(&topic, &copy.url()).set("kafka.session.timeout.ms=3600000");
    let mut running = pipeline.set("kafka.max.poll.interval.ms=3600000").start();
    running.until_it_says("will not share");
    send_round(&topic, &mut 0);
    running.until("all has landed", || {
        copy.try_rows("SELECT count(*) FROM entry") == Ok(rows(&["60"]))
    });
}
