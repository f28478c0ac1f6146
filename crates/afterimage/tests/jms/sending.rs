//! JMS as a target.

use afterimage_testbed::jms::Broker;

use crate::fixtures::{FeedFile, items, numbers_in};
use crate::support::Afterimage;
use crate::support::unisys::{insert, whole};

on_both_brokers!(
    java_gets_text_messages_once_until_the_pipeline_is_removed,
    a_missing_checkpoint_is_no_fresh_start_and_two_are_fatal,
    a_second_copy_waits_as_a_standby,
    connx_documents_carry_properties_for_selectors,
);

fn java_gets_text_messages_once_until_the_pipeline_is_removed(broker: Broker) {
    let long_name = format!("item-1 Zoë 😀 {}", "x".repeat(300_000));
    let feed = FeedFile::holding(&[whole(1, &[insert(1, &long_name)])]);
    let queue = broker.unique_queue();
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    pipeline.catch_up();
    pipeline.catch_up().says("resuming");
    let elsewhere = Afterimage::replicate(feed.path(), broker.unique_queue().url());
    elsewhere.named(&pipeline.name).refuses(&["another target"]);
    pipeline.removal().run().succeeds().says("removed the checkpoint");
    pipeline.catch_up().says("starting");

    let messages = queue.receive_all();
    assert_eq!(messages.len(), 2);
    for message in messages {
        assert_eq!(message.root, "DEKafkaMessage");
        assert!(message.text.contains(&long_name));
    }
}

fn connx_documents_carry_properties_for_selectors(broker: Broker) {
    let (feed, queue) = (FeedFile::holding(&items(1..2)), broker.unique_queue());
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    pipeline.with(&["--format", "connx"]).catch_up();
    let message = queue.receive_all().pop().unwrap();
    let seen = [message.root, message.table, message.operation, message.transaction_id];
    assert_eq!(seen, ["CONNXdocument", "SHOP.ITEM", "insert", "t1"]);
}

fn a_missing_checkpoint_is_no_fresh_start_and_two_are_fatal(broker: Broker) {
    let (feed, queue) = (FeedFile::holding(&items(1..2)), broker.unique_queue());
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    pipeline.catch_up();
    let side_queue = broker.queue(&format!("afterimage.checkpoint.{}", pipeline.name));
    let [checkpoint] = side_queue.receive_all().try_into().unwrap();

    let mut waiting = pipeline.start();
    waiting.until_it_says("held by another, or gone");
    side_queue.send_text(&[checkpoint.text.clone(), checkpoint.text]);
    waiting.wait().fails_with(&["two checkpoints"]);
    let texts: String = queue.receive_all().into_iter().map(|message| message.text).collect();
    assert_eq!(numbers_in(&texts), [1]);
}

fn a_second_copy_waits_as_a_standby(broker: Broker) {
    let pipeline = Afterimage::replicate(broker.unique_queue().url(), broker.unique_queue().url());
    let mut first = pipeline.start();
    first.until_it_says("starting ");
    let mut second = pipeline.start();
    second.until_standby();
    first.kill();
    second.until_it_says("ing the pipeline ");
    second.stop();
}
