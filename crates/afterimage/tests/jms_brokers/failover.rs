//! Lists of brokers, which share a store or do not.

use afterimage_testbed::SqliteBank;
use afterimage_testbed::jms::{Broker, JmsServer};

use crate::fixtures::{FeedFile, assert_check_and_run_refuse, items, numbers_in, run_until};
use crate::support::Afterimage;

on_both_brokers!(
    the_bank_crosses_a_queue_and_a_topic_while_the_primary_is_killed,
    brokers_with_separate_stores_are_never_swapped,
);

fn list(servers: &[JmsServer; 2], broker: Broker, path: &str) -> String {
    let [one, other] = servers.each_ref().map(|server| server.queue(broker, "").server());
    format!("failover:(amqp://{one},amqp://{other})/{path}")
}

fn holds_transfer(file: &FeedFile, number: i64) -> bool {
    let content = std::fs::read(file.path()).unwrap_or_default();
    String::from_utf8_lossy(&content).contains(&format!("transfer-{number}."))
}

fn the_bank_crosses_a_queue_and_a_topic_while_the_primary_is_killed(broker: Broker) {
    let (mut servers, bank) = (JmsServer::start_with_backup(), SqliteBank::open());
    let routes = ["queue/feed.bank", "topic/bank"].map(|path| {
        let (url, copy) = (list(&servers, broker, path), FeedFile::new());
        let receiver = Afterimage::replicate(&url, copy.path())
            .with(&["--schema", bank.schema_file().to_str().unwrap()])
            .set("jms.queue_marker=true");
        receiver.catch_up();
        let mut sender = Afterimage::replicate(bank.url(), &url).start();
        sender.until_following();
        (sender, receiver.start(), copy)
    });
    let mut routes = Vec::from(routes);
    let mut wait_for = |number| {
        for (sender, receiver, copy) in &mut routes {
            receiver.until("a transfer has come", || {
                assert!(sender.is_alive());
                holds_transfer(copy, number)
            });
        }
    };

    // The second round goes back to the first broker, which has started again on the same store.
    for (round, first) in [(0, 1), (1, 501)] {
        std::thread::scope(|scope| {
            scope.spawn(|| bank.transfer(first..=first + 399));
            wait_for(first + 20);
            servers[round].crash();
        });
        if round == 1 {
            servers[0].start_again();
        }
        bank.transfer(first + 400..=first + 499);
        wait_for(first + 499);
    }
    for (sender, receiver, copy) in routes {
        sender.stop().says("trying again");
        receiver.stop().says("trying again");
        bank.assert_copied_to(&copy.path());
    }
}

fn brokers_with_separate_stores_are_never_swapped(broker: Broker) {
    let mut servers = [(); 2].map(|()| JmsServer::start_with(&[]));
    let [input, output] = ["queue/in", "queue/out"].map(|path| list(&servers, broker, path));
    let (feed, copy) = (FeedFile::holding(&items(1..2)), FeedFile::new());
    // A broker's first AMQP connection is slow, and one that is slow counts as down.
    for server in &servers {
        Afterimage::replicate(feed.path(), server.queue(broker, "warm").url()).catch_up();
    }
    let sender = Afterimage::replicate(feed.path(), &output);
    let receiver = Afterimage::replicate(&input, copy.path());
    for pipeline in [&sender, &receiver] {
        assert_check_and_run_refuse(pipeline, &["both live", "do not share a store"]);
    }

    // Now only one is live at a time, as if it had a backup.
    servers[1].crash();
    servers[0].queue(broker, "in").send_text(&items(1..2));
    run_until(&receiver, || copy.numbers() == [1]);
    let bank = SqliteBank::open();
    let bank_sender = Afterimage::replicate(bank.url(), &output);
    let mut running = bank_sender.start();
    running.until_following();
    sender.catch_up();
    servers[0].crash();
    servers[1].start_again();

    servers[1].queue(broker, "in").send_text(&items(3..4));
    assert_check_and_run_refuse(&receiver, &["lacks the pipeline's marker", "--accept-gap"]);
    bank.transfer(1..=1);
    running.until_it_says("has lost its store or is another broker");
    running.kill();
    assert_check_and_run_refuse(&bank_sender, &["its checkpoint is gone"]);
    let other_output = servers[1].queue(broker, "out");
    assert_eq!(other_output.receive_all(), []);

    // A file keeps no record of its pipelines, so nothing can tell this from a first run.
    sender.catch_up().says("this repeats its messages");
    assert_eq!(numbers_in(&other_output.receive_all()[0].text), [1]);
    run_until(&receiver.with(&["--accept-gap"]), || copy.numbers() == [1, 3]);
}
