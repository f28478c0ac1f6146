//! SIGHUP, sent to have the configuration read again.

use afterimage_testbed::Topic;
use rustix::process::Signal;

use crate::fixtures::{Configured, labels, shop, until_labels};
use crate::support::{Afterimage, Running, Store};

/// Rewrites the file, sends the signal, and waits until the log says more that has `phrase`.
#[track_caller]
fn reconfigure(configured: &Configured, running: &Running, settings: &str, phrase: &str) {
    let before = running.stderr().len();
    configured.write(settings);
    running.signal(Signal::HUP);
    afterimage_testbed::wait_until(phrase, || running.stderr()[before..].contains(phrase));
}

fn tables_come_and_go(source: Store) {
    let (source, copy) = (shop(source), Store::sqlite());
    let configured = Configured::new(&source.url(), &copy.url(), "tables = 'part'");
    let mut running = configured.replicate.start();
    running.until_following();
    let mut standby = configured.replicate.start();
    standby.until_standby();

    reconfigure(&configured, &running, "tables = 'part'\nload = 'auto'", "is unchanged");
    reconfigure(&configured, &running, "tables = ['part', 'sale']", "sale is new");
    until_labels(&mut running, &copy, "sale", &["first"]);
    reconfigure(&configured, &running, "tables = 'sale'", "part is no longer carried");
    source.execute("INSERT INTO part VALUES (3, 'pin'); INSERT INTO sale VALUES (2, 'second')");
    until_labels(&mut running, &copy, "sale", &["first", "second"]);
    assert!(!standby.stderr().contains("resuming"));

    // The standby takes over with the tables that it was last given.
    reconfigure(&configured, &standby, "tables = 'sale'", "taking on the changed tables");
    running.stop();
    source.execute("INSERT INTO sale VALUES (3, 'third')");
    until_labels(&mut standby, &copy, "sale", &["first", "second", "third"]);
    assert_eq!(labels(&copy, "part"), ["bolt", "nut"]);
    assert!(!standby.stop().stderr.contains("part"));
}

#[test]
fn tables_come_and_go_from_postgres() {
    tables_come_and_go(Store::postgres());
}

#[test]
fn tables_come_and_go_from_mysql() {
    tables_come_and_go(Store::mysql());
}

#[test]
fn tables_come_and_go_from_sqlite() {
    tables_come_and_go(Store::sqlite());
}

#[test]
fn any_other_change_is_refused_and_the_pipeline_goes_on_as_it_was() {
    let (source, copy) = (shop(Store::postgres()), Store::postgres());
    copy.execute(
        "CREATE TABLE sale (id int PRIMARY KEY, label text); INSERT INTO sale VALUES (9, 'x')",
    );
    let configured = Configured::new(&source.url(), &copy.url(), "tables = 'part'");
    let mut running = configured.replicate.start();
    running.until_following();
    let mut expected = vec!["bolt", "nut"];
    for (settings, reason) in [
        ("load.workers = 2\nhash.key = 'hunter2'", "hash.key, load.workers cannot change"),
        ("tables = 'part'\n[[rules]]\ntable = 'part'\ndrop = ['label']", "the rules or the script"),
        ("tables = [", "line 4"),
        ("tabels = 'part'", "no setting named tabels"),
        ("tables = 'sael'", "sael"),
        ("tables = 'sale'", "sale already has rows"),
    ] {
        reconfigure(&configured, &running, settings, "keeps its old configuration");
        let log = running.stderr();
        let refusal = log.rsplit("keeps its old configuration").next().unwrap();
        assert!(refusal.contains(reason), "{log}");
        expected.push("more");
        source.execute(&format!("INSERT INTO part VALUES ({}, 'more')", expected.len()));
        until_labels(&mut running, &copy, "part", &expected);
    }
    assert_eq!(labels(&copy, "sale"), ["x"]);
    assert!(!running.stop().stderr.contains("hunter2"));
}

#[test]
fn a_reader_of_a_topic_leaves_a_table_out_and_cannot_take_it_back() {
    let (source, copy, topic) = (shop(Store::sqlite()), Store::sqlite(), Topic::unique());
    let writer = Afterimage::replicate(source.url(), topic.url()).with(&["--format", "debezium"]);
    writer.catch_up();
    let configured = Configured::new(&topic.url(), &copy.url(), "");
    let mut running = configured.replicate.start();
    until_labels(&mut running, &copy, "part", &["bolt", "nut"]);
    until_labels(&mut running, &copy, "sale", &["first"]);

    reconfigure(&configured, &running, "tables = 'sale'", "resuming the pipeline");
    source.execute("INSERT INTO part VALUES (3, 'pin'); INSERT INTO sale VALUES (2, 'second')");
    writer.catch_up();
    until_labels(&mut running, &copy, "sale", &["first", "second"]);

    reconfigure(&configured, &running, "", "keeps its old configuration");
    source.execute("INSERT INTO part VALUES (4, 'peg'); INSERT INTO sale VALUES (3, 'third')");
    writer.catch_up();
    until_labels(&mut running, &copy, "sale", &["first", "second", "third"]);
    assert_eq!(labels(&copy, "part"), ["bolt", "nut"]);
}

#[test]
fn standard_output_cannot_start_again_with_other_tables() {
    let source = shop(Store::sqlite());
    let configured = Configured::new(&source.url(), "-", "");
    let mut running = configured.replicate.start();
    running.until_following();
    reconfigure(&configured, &running, "tables = 'part'", "tables cannot change while a stream");
    assert_eq!(running.stop().stdout.matches("bolt").count(), 1);
}

#[test]
fn a_file_can_give_both_load_and_its_workers() {
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let configured = Configured::new(&source.url(), &copy.url(), "load = 'only'\nload.workers = 2");
    configured.replicate.run().shows_wrong_usage(&["line 5", "\"load.workers\" ="]);
    configured.write("load = 'only'\n\"load.workers\" = 2");
    configured.replicate.run().succeeds();
    assert_eq!(labels(&copy, "part"), ["bolt", "nut"]);
}
