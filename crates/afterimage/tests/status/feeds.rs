//! Brokers, files and trails, at either end.

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Compression, Delivery, Message, Topic};
use serde_json::json;
use tempfile::TempDir;

use crate::Watched;
use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, Store};

fn message(number: u32) -> String {
    whole(number, &[insert(number, "bolt")])
}

#[test]
fn a_topics_lag_is_in_committed_messages_and_each_target_shows_its_writer() {
    let (topic, folder) = (Topic::unique(), TempDir::new().unwrap());
    topic.create(1, &[]);
    topic.produce(0, &[message(1), "no message".to_owned()]);
    let stores = [Store::sqlite(), Store::postgres(), Store::mysql()];
    let file = folder.path().join("out.xml").display().to_string();
    let targets = stores.iter().map(Store::url).chain([file]);
    let pipelines: Vec<_> = targets.map(|target| Watched::new(&topic.url(), &target)).collect();
    for pipeline in &pipelines {
        let mut running = pipeline.replicate.with(&["--on-error", "park"]).start();
        running.until("one is parked", || pipeline.json()["parked"] == 1);
        pipeline.shows(json!({"is_running": true, "is_behind": false}));
        running.stop();
    }

    topic.produce_with(0, &[Message::new(message(2))], Delivery::Aborted, Compression::None);
    pipelines[0].shows(json!({"is_running": false, "is_behind": false, "lag_messages": 0}));
    topic.produce(0, &[message(3), message(4)]);
    let position = format!("{}/0:2", topic.name());
    for pipeline in &pipelines {
        let expected = json!({"is_running": false, "lag_messages": 2, "position": position});
        assert!(pipeline.shows(expected)["lag_seconds"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_kafka_target_is_read_without_fencing_its_writer() {
    let source = Store::sqlite();
    source.execute("CREATE TABLE item (id integer PRIMARY KEY)");
    let pipeline = Watched::new(&source.url(), &Topic::unique().url());
    let mut running = pipeline.replicate.start();
    running.until_following();
    pipeline.shows(json!({"is_running": true, "is_behind": false}));
    source.execute("INSERT INTO item VALUES (1)");
    running.until("the lag is gone", || pipeline.json()["is_behind"] == false);
    assert!(!running.stop().stderr.contains("trying again"));
}

#[test]
fn a_jms_checkpoint_is_read_unless_its_writer_holds_it() {
    for broker in [Broker::Artemis, Broker::Classic] {
        let source = Store::sqlite();
        source.execute("CREATE TABLE item (id integer PRIMARY KEY)");
        let pipeline = Watched::new(&source.url(), &broker.unique_queue().url());
        let mut running = pipeline.replicate.start();
        running.until_following();
        pipeline.shows(json!({"is_running": true, "position": null, "parked": 0}));
        source.execute("INSERT INTO item VALUES (1)");
        assert!(!running.stop().stderr.contains("trying again"));

        source.execute("INSERT INTO item VALUES (2)");
        pipeline.shows(json!({"is_running": false, "is_behind": true}));
        pipeline.replicate.catch_up();
        pipeline.shows(json!({"is_behind": false}));
    }
}

#[test]
fn a_trail_shows_what_is_unread() {
    let (database, copy, folder) = (Store::sqlite(), Store::sqlite(), TempDir::new().unwrap());
    let folder = folder.path().to_str().unwrap();
    let audited = |sql| {
        Afterimage::command(&["sql", &database.url(), "--trail", folder, sql]).run().succeeds()
    };
    audited("CREATE TABLE item (id integer PRIMARY KEY); INSERT INTO item VALUES (1)");
    let pipeline = Watched::new(&format!("trail:{folder}"), &copy.url());
    pipeline.replicate.catch_up();
    pipeline.shows(json!({"is_running": false, "is_behind": false, "retained_bytes": 0}));
    audited("INSERT INTO item VALUES (2)");
    let status = pipeline.shows(json!({"is_behind": true}));
    assert!(status["lag_seconds"].as_f64().unwrap() < 60.0, "{status}");
    assert!(
        (1..status["retained_bytes"].as_u64().unwrap())
            .contains(&status["lag_bytes"].as_u64().unwrap())
    );
}

#[test]
fn a_file_shows_how_much_was_read_and_no_target_is_made() {
    let folder = TempDir::new().unwrap();
    let [input, trail] = ["in.xml", "audit"].map(|name| folder.path().join(name));
    std::fs::write(&input, message(1)).unwrap();
    let pipeline = Watched::new(input.to_str().unwrap(), &format!("trail:{}", trail.display()));
    pipeline.shows(json!({"exists": false}));
    assert!(!trail.exists());
    pipeline.replicate.catch_up();
    let position = format!("{} bytes of messages, from 1 file", message(1).len());
    pipeline.shows(json!({"is_running": false, "position": position, "is_behind": null}));
}

#[test]
fn standard_output_has_no_status_and_needs_no_schema_to_say_so() {
    let folder = TempDir::new().unwrap();
    let schema = format!("schema={}", folder.path().join("absent.sql").display());
    let status = Afterimage::command(&["status", "-", "-", "--set", &schema]);
    assert!(status.run().succeeds().stdout.contains("a stream keeps no checkpoint"));
}
