//! Leaders that move, stop and crash.

use std::thread::{self, sleep};
use std::time::Duration;

use afterimage_testbed::{Compression, Delivery, KafkaCluster, Message, SqliteBank, Topic};
use rustix::process::Signal;

use crate::fixtures::{check_says, item, items, landed, reader_of};
use crate::support::Afterimage;

const TRANSFERS_A_FAULT: i64 = 100;

#[test]
fn the_bank_passes_through_a_topic_while_its_leaders_and_coordinators_change() {
    let (mut cluster, bank) = (KafkaCluster::start(3), SqliteBank::open());
    let topic = cluster.topic("bank");
    topic.create_on(&[1, 2, 3]);
    let writer = Afterimage::replicate(bank.url(), topic.url());
    let reader = Afterimage::replicate(topic.url(), bank.copy_url());
    let mut running = [writer.start(), reader.start()];
    let mut made = 0;
    let mut during = |fault: &mut dyn FnMut()| {
        let (bank, numbers) = (&bank, made + 1..=made + TRANSFERS_A_FAULT);
        made += TRANSFERS_A_FAULT;
        thread::scope(|scope| {
            scope.spawn(move || {
                for number in numbers {
                    bank.transfer(number..=number);
                    sleep(Duration::from_millis(20));
                }
            });
            sleep(Duration::from_millis(200));
            fault();
        });
        let [writer, reader] = &mut running;
        writer.until("the copy has every transfer", || {
            assert!(reader.is_alive(), "the reader has ended");
            bank.last_copied() == made
        });
    };
    during(&mut || {});

    let checkpoint = cluster.topic(&format!("afterimage_checkpoint_{}", writer.name));
    assert_eq!(checkpoint.replicas().len(), 3);
    assert_eq!(checkpoint.config("min.insync.replicas"), "2");
    let coordinator = cluster.topic("__transaction_state");
    let lead = |leaders: [usize; 3]| {
        for (topic, leader) in [&topic, &checkpoint, &coordinator].into_iter().zip(leaders) {
            topic.move_leader(leader);
        }
    };
    during(&mut || [[2, 3, 1], [1, 1, 1]].into_iter().for_each(lead));
    during(&mut || cluster.stop(1));
    // The coordinator alone, and then the leader of both topics.
    for (restarted, leaders, crashed) in [(1, [1, 1, 2], 2), (2, [3, 3, 1], 3)] {
        cluster.start_again(restarted);
        lead(leaders);
        during(&mut || cluster.crash(crashed));
    }
    running.into_iter().for_each(|process| drop(process.stop()));
    bank.assert_delivered(&topic);
}

#[test]
fn a_log_that_an_unclean_election_cut_short_is_a_gap() {
    let mut cluster = KafkaCluster::start(2);
    let topics = ["shorter", "regrown", "running", "markers"].map(|name| cluster.topic(name));
    let [shorter, regrown, under_reader, markers] = &topics;
    let abort = |topic: &Topic| {
        topic.produce_with(0, &[Message::new(item(3))], Delivery::Aborted, Compression::None);
    };
    for topic in &topics {
        topic.create_on(&[1, 2]);
        topic.produce(0, &items(1..=2));
    }
    cluster.stop(2);
    for topic in [shorter, regrown, under_reader] {
        topic.produce(0, &items(3..=4));
    }
    abort(markers);
    let readers = topics.each_ref().map(reader_of);
    readers.iter().for_each(|(reader, _)| drop(reader.catch_up()));
    let mut running = readers[2].0.start();
    under_reader.produce(0, &[item(5)]);
    running.until("the last item", || landed(&readers[2].1).len() == 5);
    running.signal(Signal::STOP);

    cluster.stop(1);
    cluster.start_again(2);
    topics.iter().for_each(Topic::elect_unclean_leader);
    for topic in [regrown, under_reader, markers] {
        topic.produce(0, &items(11..=16));
    }
    running.signal(Signal::CONT);
    running.wait().fails_with(&["gap", "offset 4 no longer holds"]);
    let reasons =
        ["ends at offset 2", "offset 3 no longer", "offset 4 no longer", "offset 2 holds"];
    for ((reader, copy), why) in readers.iter().zip(reasons) {
        check_says(reader, 1, &["gap", why]);
        reader.refuses(&["gap", why]);
        assert!(!landed(copy).contains(&16));
    }
}
