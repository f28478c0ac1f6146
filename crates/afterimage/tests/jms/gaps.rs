//! What a broker has lost while the pipeline was stopped.

use afterimage_testbed::jms::Broker;

use crate::fixtures::{FeedFile, assert_check_and_run_refuse, items, numbers_in, run_until};
use crate::support::Afterimage;

on_both_brokers!(
    a_removed_subscription_is_a_gap,
    a_deleted_queue_is_a_gap_if_it_held_a_marker,
    messages_that_went_to_another_target_are_a_gap,
    a_purged_pipeline_queue_is_filled_again,
    check_finds_a_missing_checkpoint_and_a_second_one,
);

fn a_removed_subscription_is_a_gap(broker: Broker) {
    let (topic, copy) = (broker.unique_topic(), FeedFile::new());
    let pipeline = Afterimage::replicate(topic.url(), copy.path());
    pipeline.catch_up();
    topic.send_text(&items(1..2));
    pipeline.verb("check").run().succeeds();
    run_until(&pipeline, || copy.numbers() == [1]);

    topic.unsubscribe(
        &format!("afterimage.reader.{}.{}", topic.name(), pipeline.name),
        "afterimage",
    );
    topic.send_text(&items(2..3));
    // Neither makes the subscription again.
    for _ in 0..2 {
        assert_check_and_run_refuse(&pipeline, &["subscription", "is gone", "--accept-gap"]);
    }
    let consenting = pipeline.with(&["--accept-gap"]);
    consenting.verb("check").run().succeeds();
    consenting.catch_up();
    topic.send_text(&items(3..4));
    run_until(&pipeline, || copy.numbers() == [1, 3]);
}

fn a_deleted_queue_is_a_gap_if_it_held_a_marker(broker: Broker) {
    let (queue, copy) = (broker.unique_queue(), FeedFile::new());
    let pipeline = Afterimage::replicate(queue.url(), copy.path()).set("jms.queue_marker=true");
    queue.send_text(&items(1..3));
    for count in [2, 4] {
        let mut running = pipeline.start();
        running.until("the messages have come", || copy.numbers().len() == count);
        running.kill();
        queue.send_text(&items(count as u32 + 1..count as u32 + 3));
    }
    run_until(&pipeline, || copy.numbers() == [1, 2, 3, 4, 5, 6]);
    pipeline.catch_up();
    pipeline.verb("check").run().succeeds();

    queue.send_text(&items(7..8));
    queue.delete();
    queue.send_text(&items(8..9));
    assert_check_and_run_refuse(&pipeline, &["marker is gone", queue.name(), "--accept-gap"]);
    run_until(&pipeline.with(&["--accept-gap"]), || copy.numbers() == [1, 2, 3, 4, 5, 6, 8]);
    pipeline.catch_up();

    pipeline.removal().run().succeeds();
    assert_eq!(queue.receive_all(), []);
    assert_eq!(broker.queue(&format!("afterimage.source.{}", pipeline.name)).receive_all(), []);
}

fn messages_that_went_to_another_target_are_a_gap(broker: Broker) {
    let other_file = FeedFile::new();
    for other_target in [other_file.path(), "-".into()] {
        let (queue, copy) = (broker.unique_queue(), FeedFile::new());
        let pipeline = Afterimage::replicate(queue.url(), copy.path());
        let other = Afterimage::replicate(queue.url(), other_target).named(&pipeline.name);
        pipeline.catch_up();
        other.catch_up();
        pipeline.verb("check").run().succeeds();

        queue.send_text(&items(1..2));
        other.catch_up();
        queue.send_text(&items(2..3));
        assert_check_and_run_refuse(&pipeline, &["another run of this name", "--accept-gap"]);
        run_until(&pipeline.with(&["--accept-gap"]), || copy.numbers() == [2]);
    }
}

fn a_purged_pipeline_queue_is_filled_again(broker: Broker) {
    let (feed, queue) = (FeedFile::holding(&items(1..2)), broker.unique_queue());
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    pipeline.catch_up();
    let side_queue = broker.queue(&format!("afterimage.pipeline.{}", pipeline.name));
    side_queue.delete();
    std::fs::write(feed.path(), items(1..3).join("\n")).unwrap();
    pipeline.catch_up().says("resuming");

    let texts: String = queue.receive_all().into_iter().map(|message| message.text).collect();
    assert_eq!(numbers_in(&texts), [1, 2]);
    assert!(side_queue.receive_all().iter().any(|message| message.text.contains("pipeline")));
}

fn check_finds_a_missing_checkpoint_and_a_second_one(broker: Broker) {
    let (feed, queue) = (FeedFile::holding(&items(1..2)), broker.unique_queue());
    let pipeline = Afterimage::replicate(feed.path(), queue.url());
    pipeline.catch_up();
    let check = pipeline.verb("check");
    check.run().succeeds();
    let side_queue = broker.queue(&format!("afterimage.checkpoint.{}", pipeline.name));
    let [checkpoint] = side_queue.receive_all().try_into().unwrap();
    assert!(check.run().fails_with(&["1 problem"]).stdout.contains("held by another, or gone"));
    side_queue.send_text(&[checkpoint.text.clone(), checkpoint.text]);
    assert!(check.run().fails_with(&["1 problem"]).stdout.contains("two checkpoints"));
}
