//! An open transaction on the checkpoint's topic hides every later checkpoint from a reader of
//! committed records. A run that resumed from an earlier one would repeat changes.

use afterimage_testbed::{Compression, Delivery, Message, Topic, unique};

use crate::fixtures::{check_says, checkpoint_topic, items, published, topic_with};
use crate::proxy::Proxy;
use crate::support::Afterimage;

#[test]
fn a_sharing_process_killed_during_its_claim_causes_no_repeat() {
    let (proxy, source, target) = (Proxy::take(), Topic::unique(), Topic::unique());
    source.create(2, &[]);
    let name = unique("test");
    let pipeline_to =
        |url: &str| Afterimage::command(&["replicate", &source.url(), url]).named(&name);
    let send_and_catch_up = |id: u32| {
        let after = format!(r#"{{"ID":"{id}"}}"#);
        let insert = format!(r#"{{"after":{after},"op":"c","source":{{"table":"item"}}}}"#);
        source.produce(0, &[insert]);
        pipeline_to(&target.url()).catch_up();
    };
    send_and_catch_up(1);

    proxy.pause_at_next_commit();
    let mut sharing = pipeline_to(&proxy.url(&target)).start();
    sharing.until("its claim is held", || proxy.is_paused());
    sharing.kill();
    let last = checkpoint_topic(&pipeline_to("")).read_uncommitted().pop().unwrap();
    assert!(last.key.unwrap().starts_with(b"writer/"));

    send_and_catch_up(2);
    send_and_catch_up(3);
    assert_eq!(published(&target), [1, 2, 3]);
}

/// A broker that loses a transaction's markers in a crash leaves it like this.
#[test]
fn a_transaction_that_fencing_does_not_end_is_waited_for() {
    let (source, target) = (topic_with(&items(1..=2)), Topic::unique());
    let pipeline = Afterimage::replicate(source.url(), target.url());
    pipeline.catch_up();
    let entry = Message { key: Some(b"entry".to_vec()), ..Message::new("text") };
    checkpoint_topic(&pipeline).produce_with(0, &[entry], Delivery::Open, Compression::None);

    for id in 3..=4 {
        source.produce(0, &items(id..=id));
        pipeline.set("timeout.seconds=5").catch_up();
    }
    assert_eq!(published(&target), [1, 2, 3, 4]);
}

#[test]
fn another_producers_long_transaction_does_not_fail_a_run_with_once() {
    let (source, target) = (topic_with(&items(1..=2)), Topic::unique());
    let pipeline = Afterimage::replicate(source.url(), target.url());
    pipeline.catch_up();
    target.produce_with(
        0,
        &[Message::keyed("entry", "text")],
        Delivery::Hanging,
        Compression::None,
    );
    source.produce(0, &items(3..=3));
    pipeline.set("timeout.seconds=5").catch_up().says("a transaction is still open");
    target.abort_open_transaction();
    assert_eq!(published(&target), [1, 2, 3]);
}

#[test]
fn a_transaction_that_stays_open_on_either_topic_is_named_with_its_remedy_and_waited_for() {
    for is_on_checkpoint in [true, false] {
        let (source, target) = (topic_with(&items(1..=2)), Topic::unique());
        let pipeline = Afterimage::replicate(source.url(), target.url());
        pipeline.catch_up();
        let topic = if is_on_checkpoint { checkpoint_topic(&pipeline) } else { target.clone() };
        let stray = [Message::keyed("entry", "text")];
        let offset = topic.produce_with(0, &stray, Delivery::Hanging, Compression::None)[0];
        let abort = format!("abort --topic {} --partition 0 --start-offset {offset}", topic.name());
        check_says(&pipeline, 0, &["a transaction is still open", &abort]);

        source.produce(0, &items(3..=3));
        let mut running = pipeline.set("timeout.seconds=2").start();
        running.until_it_says(&abort);
        topic.abort_open_transaction();
        running.until("the item", || published(&target) == [1, 2, 3]);
    }
}
