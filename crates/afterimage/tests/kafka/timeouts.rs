//! A Kafka transaction that stays open for too long.

use afterimage_testbed::Topic;

use crate::fixtures::{published, topic_with};
use crate::support::Afterimage;
use crate::support::unisys::{insert, whole};

/// A pipeline with one transaction of 200 messages, and the same slowed to take 100 seconds.
fn relays_to(target: &Topic) -> (Afterimage, Afterimage) {
    let units: Vec<_> = (1..=200).map(|id| insert(id, "new")).collect();
    let relay = Afterimage::replicate(topic_with(&[whole(1, &units)]).url(), target.url())
        .set("unisys.transmission=record");
    let slow = relay
        .set("kafka.transaction.timeout.ms=4000")
        .set("kafka.queue.buffering.max.messages=1")
        .set("kafka.linger.ms=500");
    (relay, slow)
}

#[test]
fn a_transaction_that_outlasts_the_timeout_is_final_and_loses_nothing() {
    let target = Topic::unique();
    let (relay, slow) = relays_to(&target);
    slow.run().fails_with(&["kafka.transaction.timeout.ms"]);
    assert_eq!(published(&target), [0; 0]);
    relay.catch_up();
    assert_eq!(published(&target), Vec::from_iter(1..=200));
}

#[test]
fn a_transaction_that_the_broker_timed_out_is_not_blamed_on_another_copy() {
    // With pauses this long between messages, the broker gives up before we do.
    let pausing = relays_to(&Topic::unique()).1.set("kafka.linger.ms=3900");
    let outcome = pausing.set("kafka.message.timeout.ms=0").run();
    outcome.fails_with(&["kafka.transaction.timeout.ms"]);
}

#[test]
fn a_timeout_over_the_brokers_maximum_names_both_settings() {
    let relay = Afterimage::replicate(topic_with(&[]).url(), Topic::unique().url());
    let phrases = ["kafka.transaction.timeout.ms", "transaction.max.timeout.ms"];
    relay.set("kafka.transaction.timeout.ms=3600000").refuses(&phrases);
}
