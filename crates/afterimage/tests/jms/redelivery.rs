//! The order of messages that earlier readers took and gave back.

use afterimage_testbed::host::env_file;
use afterimage_testbed::jms::Broker;

use crate::fixtures::{FeedFile, items, numbers_in, run_until};
use crate::support::Afterimage;

on_both_brokers!(
    order_holds_after_readers_that_took_less_and_less,
    order_holds_after_readers_that_took_any_number,
);

fn order_holds_after_readers_that_took_less_and_less(broker: Broker) {
    for setting in ["jms.queue_marker=false", "jms.queue_marker=true"] {
        let (queue, copy) = (broker.unique_queue(), FeedFile::new());
        let pipeline = Afterimage::replicate(queue.url(), copy.path()).set(setting);
        queue.send_text(&items(1..2));
        run_until(&pipeline, || copy.numbers() == [1]);

        queue.send_text(&items(2..151));
        queue.take_and_give_back(&[100, 30, 5]);
        run_until(&pipeline, || copy.numbers().len() >= 150);
        assert_eq!(copy.numbers(), Vec::from_iter(1..151));
    }
}

/// The user has few rights, and standard output cannot be tried again.
fn order_holds_after_readers_that_took_any_number(broker: Broker) {
    let queue = broker.unique_queue();
    let login = format!("://limited:{}@", env_file::get("JMS_PASSWORD").unwrap());
    queue.send_text(&items(1..181));
    queue.take_and_give_back(&[100, 30, 120, 10, 150, 70, 170]);
    let printed = Afterimage::replicate(queue.url().replace("://", &login), "-").catch_up();
    assert_eq!(numbers_in(&printed.stdout), Vec::from_iter(1..181));
    assert!(queue.receive_all().is_empty());
}
