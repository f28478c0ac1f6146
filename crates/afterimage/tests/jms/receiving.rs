//! JMS as a source.

use afterimage_testbed::jms::Broker;

use crate::fixtures::{FeedFile, items};
use crate::support::Afterimage;
use crate::support::unisys::{insert, message, transaction};

on_both_brokers!(
    a_subscription_keeps_what_comes_between_runs,
    a_batch_of_more_parts_than_the_window_arrives_and_is_acknowledged,
    a_bad_message_stays_on_the_queue,
    a_text_message_is_not_decoded_again_by_its_declaration,
);

fn a_subscription_keeps_what_comes_between_runs(broker: Broker) {
    let (topic, copy) = (broker.unique_topic(), FeedFile::new());
    let pipeline = Afterimage::replicate(topic.url(), copy.path());
    pipeline.catch_up();
    topic.send_bytes(&items(1..3));
    Afterimage::replicate(FeedFile::holding(&items(3..5)).path(), topic.url()).catch_up();
    let mut running = pipeline.start();
    running.until("all four have come", || copy.numbers().len() >= 4);
    running.stop();
    assert_eq!(copy.numbers(), [1, 2, 3, 4]);

    pipeline.removal().run().succeeds().says("removed the subscription");
    Afterimage::replicate(FeedFile::holding(&items(5..6)).path(), topic.url()).catch_up();
    let later = FeedFile::new();
    Afterimage::replicate(topic.url(), later.path()).named(&pipeline.name).catch_up();
    assert_eq!(later.numbers(), [0; 0]);
}

fn a_batch_of_more_parts_than_the_window_arrives_and_is_acknowledged(broker: Broker) {
    let (queue, copy) = (broker.unique_queue(), FeedFile::new());
    let part = |number| {
        let kind = match number {
            1 => "BeginBatch",
            600 => "EndBatch",
            _ => "BatchContent",
        };
        message(kind, 1, number, &[transaction("t1", &[insert(number, &format!("item-{number}"))])])
    };
    queue.send_text(&(1..=600).map(part).collect::<Vec<_>>());
    let mut running = Afterimage::replicate(queue.url(), copy.path()).start();
    running.until("the batch has come", || copy.numbers().len() >= 600);
    running.stop();
    assert_eq!(copy.numbers(), Vec::from_iter(1..=600));
    assert_eq!(queue.receive_all(), []);
}

fn a_bad_message_stays_on_the_queue(broker: Broker) {
    let (queue, copy) = (broker.unique_queue(), FeedFile::new());
    queue.send_text(&[items(1..2), vec!["nonsense".to_owned()]].concat());
    let pipeline = Afterimage::replicate(queue.url(), copy.path());
    for _ in 0..2 {
        let outcome = pipeline.run().says(&format!("{}, message 2", queue.url()));
        assert_eq!((outcome.code, copy.numbers()), (Some(1), vec![1]));
    }
    assert_eq!(queue.receive_all().pop().unwrap().text, "nonsense");
}

fn a_text_message_is_not_decoded_again_by_its_declaration(broker: Broker) {
    let queue = broker.unique_queue();
    let body = crate::support::unisys::whole(1, &[insert(1, "Zürich")]);
    queue.send_text(&[format!(r#"<?xml version="1.0" encoding="ISO-8859-1"?>{body}"#)]);
    let outcome = Afterimage::replicate(queue.url(), "-").catch_up().says("off the broker");
    assert!(outcome.stdout.contains("Zürich"), "{}", outcome.stdout);
}
