//! Brokers that are full. Classic takes no notice of the policies in the queues' names.

use afterimage_testbed::jms::{Broker, Destination, JmsServer};

use crate::fixtures::{FeedFile, assert_check_and_run_refuse, items, numbers_in, run_until};
use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, SqliteFile};

/// With a limit of 4 MiB.
fn small_brokers() -> JmsServer {
    JmsServer::start_with(&["MEMORY_BYTES=4194304"])
}

/// One transaction of `rows` rows, each of which is a message of 3 kB in Debezium's format.
fn transaction(number: u32, rows: u32) -> String {
    let row = |at| {
        let id = (number - 1) * rows + at;
        insert(id, &format!("item-{id} {}", "x".repeat(3000)))
    };
    whole(number, &Vec::from_iter((1..=rows).map(row)))
}

fn sender(feed: &FeedFile, url: &str) -> Afterimage {
    Afterimage::replicate(feed.path(), url).with(&["--format", "debezium"]).set("timeout.seconds=4")
}

/// Earlier messages wait unread, but too few for their consumption to help.
fn assert_too_large_is_final(destination: &Destination) {
    let copy = FeedFile::new();
    let receiver = Afterimage::replicate(destination.url(), copy.path());
    receiver.catch_up();
    destination.send_text(&items(1..501));
    let feed = FeedFile::holding(&[transaction(1, 4000)]);
    let mut running = sender(&feed, &destination.url()).start();
    running.until_it_says("batches will be smaller");
    running.wait().fails_with(&["over the broker's memory limit", "memoryUsage", "max-size-bytes"]);

    // None of it was committed, and the broker has its room back.
    destination.send_text(&items(501..502));
    run_until(&receiver, || copy.numbers().last() == Some(&501));
    assert_eq!(copy.numbers(), Vec::from_iter(1..502));
}

#[test]
fn a_transaction_over_classics_limit_is_a_final_error() {
    assert_too_large_is_final(&small_brokers().queue(Broker::Classic, "orders"));
}

#[test]
fn a_transaction_over_classics_limit_is_a_final_error_on_a_topic() {
    assert_too_large_is_final(&small_brokers().topic(Broker::Classic, "orders"));
}

#[test]
fn a_transaction_that_artemis_blocks_for_good_is_a_final_error() {
    assert_too_large_is_final(&small_brokers().queue(Broker::Artemis, "BLOCK.orders"));
}

#[test]
fn a_transaction_that_artemis_refuses_for_good_is_a_final_error() {
    assert_too_large_is_final(&small_brokers().queue(Broker::Artemis, "FAIL.orders"));
}

/// Each transaction fits, but not beside the others until a consumer comes.
fn assert_consumers_are_waited_for(broker: Broker, name: &str) {
    let server = small_brokers();
    let (queue, copy) = (server.queue(broker, name), FeedFile::new());
    let transactions = Vec::from_iter((1..=6).map(|number| transaction(number, 600)));
    // Classic keeps the first in memory, since by itself it is under 70% of the limit.
    let feed = FeedFile::holding(&transactions[..1]);
    let sender = sender(&feed, &queue.url());
    sender.set("timeout.seconds=30").catch_up();
    std::fs::write(feed.path(), transactions.join("\n")).unwrap();
    let mut running = sender.start();
    running.until_it_says("consumers must make room");
    let receiver = Afterimage::replicate(queue.url(), copy.path());
    run_until(&receiver, || copy.numbers().len() >= 3600);
    running.wait().succeeds();
    assert_eq!(copy.numbers(), Vec::from_iter(1..=3600));
}

#[test]
fn classic_is_waited_for_while_consumers_can_make_room() {
    assert_consumers_are_waited_for(Broker::Classic, "orders");
}

#[test]
fn an_artemis_that_blocks_is_waited_for() {
    assert_consumers_are_waited_for(Broker::Artemis, "BLOCK.orders");
}

#[test]
fn an_artemis_that_refuses_is_waited_for() {
    assert_consumers_are_waited_for(Broker::Artemis, "FAIL.orders");
}

#[test]
fn an_artemis_that_would_drop_messages_is_refused() {
    let server = small_brokers();
    for (name, setting) in
        [("DROP.orders", "address-full-policy"), ("PAGE_DROP.orders", "page-full-policy")]
    {
        let (feed, queue) = (FeedFile::holding(&items(1..2)), server.queue(Broker::Artemis, name));
        let pipeline = Afterimage::replicate(feed.path(), queue.url());
        assert_check_and_run_refuse(&pipeline, &[setting, name]);
        assert_eq!(queue.receive_all(), []);
    }
}

/// The first range of a load, 1,000 rows, is over the limit.
#[test]
fn a_load_is_sent_in_ranges_that_fit() {
    let (server, source, copy) = (small_brokers(), SqliteFile::new(), FeedFile::new());
    let filled = source.connect().execute_batch(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT);
         WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 1200)
         INSERT INTO item SELECT id, 'item-' || id || ' ' || hex(zeroblob(3000)) FROM n",
    );
    filled.unwrap();
    let queue = server.queue(Broker::Classic, "orders");
    let mut receiver = Afterimage::replicate(queue.url(), copy.path()).start();
    receiver.until_it_says("starting");
    let sender = Afterimage::replicate(source.url(), queue.url()).set("timeout.seconds=4");
    sender.catch_up().says("batches will be smaller");
    receiver.until("all rows have come", || copy.numbers().last() == Some(&1200));
    assert_eq!(copy.numbers(), Vec::from_iter(1..=1200));
}

/// A batch of them is over the limit, unless the machine is too slow to fill one in time.
#[test]
fn small_transactions_are_sent_in_batches_that_fit() {
    let (server, copy) = (small_brokers(), FeedFile::new());
    let queue = server.queue(Broker::Classic, "orders");
    let feed = FeedFile::holding(&Vec::from_iter((1..=100).map(|number| transaction(number, 30))));
    let mut receiver = Afterimage::replicate(queue.url(), copy.path()).start();
    receiver.until_it_says("starting");
    sender(&feed, &queue.url()).catch_up();
    receiver.until("all rows have come", || copy.numbers().last() == Some(&3000));
    assert_eq!(copy.numbers(), Vec::from_iter(1..=3000));
}

fn has_been_full(server: &JmsServer) -> bool {
    let log = std::fs::read_to_string(server.log_file()).unwrap();
    log.contains("Memory Limit") || log.contains("Blocking message production")
}

#[test]
fn no_message_overtakes_one_that_waits_for_classics_memory() {
    let server = JmsServer::start_with(&["FULL_AT=100"]);
    let (queue, feed) = (server.queue(Broker::Classic, "orders"), [transaction(1, 150)]);
    sender(&FeedFile::holding(&feed), &queue.url()).set("timeout.seconds=60").catch_up();
    assert!(has_been_full(&server));
    let texts: String = queue.receive_all().into_iter().map(|message| message.text).collect();
    assert_eq!(numbers_in(&texts), Vec::from_iter(1..=150));
}

/// The broker has filled up while the pipeline was stopped, and takes neither probe nor marker.
fn assert_a_source_is_read_when_full(broker: Broker) {
    let server = JmsServer::start_with(&["MEMORY_BYTES=4194304", "GLOBAL_BYTES=4194304"]);
    let [queue, other] = ["orders", "other"].map(|name| server.queue(broker, name));
    let (feed, copy) = (FeedFile::holding(&[transaction(1, 700)]), FeedFile::new());
    let reader = Afterimage::replicate(queue.url(), copy.path()).set("jms.queue_marker=true");
    reader.catch_up();
    let backlog = FeedFile::holding(&[transaction(1, 600)]);
    sender(&backlog, &queue.url()).set("timeout.seconds=60").catch_up();
    let mut waiting = sender(&feed, &other.url()).set("timeout.seconds=60").start();
    waiting.until("the broker is full", || has_been_full(&server));

    let mut running = reader.set("timeout.seconds=4").start();
    running.until("the backlog has come", || copy.numbers().len() >= 600);
    waiting.wait().succeeds();
    running.stop().says("no room for a new marker");
    assert_eq!(copy.numbers(), Vec::from_iter(1..=600));

    // The old markers have stayed, and still show a loss.
    reader.verb("check").run().succeeds();
    queue.delete();
    assert_check_and_run_refuse(&reader, &["marker is gone"]);
}

#[test]
fn a_full_classic_is_read() {
    assert_a_source_is_read_when_full(Broker::Classic);
}

#[test]
fn a_full_artemis_is_read() {
    assert_a_source_is_read_when_full(Broker::Artemis);
}

/// After a restart the messages are only in the store, and Classic has no memory to load them into.
#[test]
fn a_full_classics_silence_is_neither_a_gap_nor_the_end() {
    let mut server = small_brokers();
    let readers = ["marker_stored", "marker_loaded"].map(|name| {
        let (queue, copy) = (server.queue(Broker::Classic, name), FeedFile::new());
        let reader = Afterimage::replicate(queue.url(), copy.path());
        reader.catch_up();
        queue.send_text(&items(1..4));
        (reader, copy)
    });
    server.stop();
    server.start_again();
    readers[1].0.verb("check").run().succeeds();
    let feed = FeedFile::holding(&[transaction(1, 4000)]);
    let other = server.queue(Broker::Classic, "other");
    let mut filler = sender(&feed, &other.url()).set("timeout.seconds=60").start();
    filler.until("the broker is full", || has_been_full(&server));

    let mut runs =
        readers.map(|(it, copy)| (it.set("timeout.seconds=3").with(&["--once"]).start(), copy));
    runs[0].0.until_it_says("too full to show whether the marker");
    runs[1].0.until_it_says("too full to show whether all");
    drop(filler);
    for (running, copy) in runs {
        running.wait().succeeds();
        assert_eq!(copy.numbers(), [1, 2, 3]);
    }
}
