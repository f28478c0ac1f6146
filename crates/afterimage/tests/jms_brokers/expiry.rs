//! Brokers that give every message an expiry.

use std::time::Duration;

use afterimage_testbed::jms::{Broker, JmsServer};

use crate::fixtures::{FeedFile, items};
use crate::support::Afterimage;

on_both_brokers!(a_checkpoint_outlasts_the_expiry);

/// Classic's plugin leaves a message with no timestamp alone, even where it has a ceiling.
fn a_checkpoint_outlasts_the_expiry(broker: Broker) {
    let server = JmsServer::start_with(match broker {
        Broker::Artemis => &["DEFAULT_EXPIRY=100"],
        Broker::Classic => &["DEFAULT_EXPIRY=100", "MAX_EXPIRY=100"],
    });
    let feed = FeedFile::holding(&items(1..2));
    let queue = server.queue(broker, "orders");
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    assert!(!pipeline.catch_up().stderr.contains("expire"));
    // A broker discards an expired message when a consumer asks for it.
    std::thread::sleep(Duration::from_millis(200));
    pipeline.catch_up().says("resuming").says("nothing new");
}

#[test]
fn an_expiry_that_artemis_forces_gets_a_warning() {
    let server = JmsServer::start_with(&["MAX_EXPIRY=3600000"]);
    let (feed, queue) = (FeedFile::holding(&items(1..2)), server.queue(Broker::Artemis, "orders"));
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    let report = pipeline.verb("check").run().succeeds().stdout;
    assert!(report.contains("would lose its checkpoint"), "{report}");
    pipeline.catch_up().says("would lose its checkpoint");
}
