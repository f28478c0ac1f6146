//! Every command, with exactly the ACLs that the manual lists for it.

use afterimage_testbed::{Database, Topic, unique};

use crate::fixtures::{check_says, item, items, landed, published, topic_with};
use crate::secured::{secure_url, server, with_password};
use crate::support::{Afterimage, SqliteFile};

const MANUAL: &str = include_str!("../../../../docs/kafka.md");

/// Grants the manual's rows for this end and these purposes.
fn grant(pipeline: &Afterimage, topic: &Topic, end: &str, purposes: &[&str]) {
    let section = MANUAL.split("\n## ").find(|it| it.starts_with("ACLs")).unwrap();
    let cells =
        |line: &'static str| Vec::from_iter(line.split('|').map(|it| it.trim_matches([' ', '`'])));
    let rows = Vec::from_iter(section.lines().map(cells));
    let constant =
        |name: &str| name.replace("Id", "_Id").replace("Configs", "_Configs").to_uppercase();
    for purpose in purposes {
        let is_it = |row: &&Vec<&str>| row.len() > 5 && row[2] == *purpose;
        let wanted = rows.iter().filter(is_it).filter(|row| ["Both", end].contains(&row[1]));
        let wanted = Vec::from_iter(wanted);
        assert!(!wanted.is_empty(), "the manual has no row for {purpose}");
        for row in wanted {
            let name = (row[4].replace("TOPIC", topic.name()))
                .replace("CHECKPOINT", "afterimage_checkpoint_NAME")
                .replace("NAME", &pipeline.name);
            for operation in row[5].split(", ") {
                server().grant(&constant(row[3]), &name, &constant(operation));
            }
        }
    }
}

fn writer(source: &str, purposes: &[&str]) -> (Afterimage, Topic) {
    let target = server().topic(&unique("orders"));
    let pipeline = Afterimage::command(&["replicate", source, &secure_url(&target)]);
    let pipeline = with_password(&pipeline.named(&unique("test")), "target", "PLAIN");
    grant(&pipeline, &target, "Target", purposes);
    (pipeline, target)
}

fn own_topic(pipeline: &Afterimage, suffix: &str) -> Topic {
    server().topic(&format!("afterimage_checkpoint_{}{suffix}", pipeline.name))
}

fn shop() -> Database {
    let source = Database::create();
    source.execute(r#"CREATE TABLE item ("ID" text PRIMARY KEY); INSERT INTO item VALUES ('1')"#);
    source
}

#[test]
fn a_target_is_checked_written_asked_and_removed() {
    let source = shop();
    let (pipeline, target) = writer(&source.url(), &["Every command"]);
    let denial = ["cannot create", "Topic authorization failed", "ACLs"];
    check_says(&pipeline, 1, &denial);
    pipeline.refuses(&denial);

    grant(&pipeline, &target, "Target", &["Missing topics"]);
    check_says(&pipeline, 0, &["not checked: Kafka's ACLs for writing", "no problems"]);
    pipeline.catch_up();
    pipeline.catch_up();
    assert_eq!(published(&target), [1]);
    check_says(&pipeline, 0, &["no problems"]);
    assert!(pipeline.verb("status").run().succeeds().stdout.contains("following"));

    grant(&pipeline, &target, "Target", &["remove"]);
    pipeline.removal().run().succeeds().says("removed the checkpoint");
    assert!(!own_topic(&pipeline, "").exists());
}

#[test]
fn a_source_is_checked_read_asked_and_removed() {
    let (topic, copy) = (server().topic(&unique("orders")), SqliteFile::new());
    topic.create(1, &[]);
    topic.produce(0, &items(1..=2));
    let reader = Afterimage::command(&["replicate", &secure_url(&topic), &copy.url()]);
    let reader = with_password(&reader.named(&unique("test")), "source", "PLAIN");
    check_says(&reader, 1, &["authorization failed", "ACLs"]);
    reader.refuses(&["authorization failed", "ACLs"]);

    grant(&reader, &topic, "Source", &["Every command"]);
    check_says(&reader, 0, &["no problems"]);
    reader.catch_up();
    topic.produce(0, &[item(3)]);
    assert!(reader.verb("status").run().succeeds().stdout.contains("1 message"));
    reader.catch_up();
    assert_eq!(landed(&copy), [1, 2, 3]);
    reader.removal().run().succeeds().says("removed the checkpoint");
}

#[test]
fn a_pipeline_that_has_parked_is_removed_only_with_the_right_to_see_what() {
    let source = topic_with(&["damaged".to_owned(), item(1)]);
    let (pipeline, target) = writer(&source.url(), &["Every command", "Missing topics", "remove"]);
    let parking = pipeline.with(&["--on-error", "park"]);
    check_says(&parking, 1, &[".parked", "ACLs"]);
    parking.refuses(&[".parked", "ACLs"]);

    let administrators = Afterimage::command(&["replicate", &source.url(), &target.url()]);
    administrators
        .named(&pipeline.name)
        .with(&["--on-error", "park", "--once"])
        .run()
        .says("parked");
    pipeline.removal().run().fails_with(&[".parked", "ACLs"]);

    grant(&pipeline, &target, "Target", &["--on-error park"]);
    source.produce(0, &["damaged".to_owned(), item(2)]);
    parking.with(&["--once"]).run();
    assert_eq!(published(&target), [1, 2]);
    pipeline.removal().run().fails_with(&["2 parked"]);
    pipeline.parked("discard").with(&["--all"]).run().succeeds();
    pipeline.removal().run().succeeds();
    assert!(!own_topic(&pipeline, ".parked").exists());
}

#[test]
fn a_reload_is_requested_and_its_topic_removed() {
    let source = shop();
    let purposes = ["Every command", "Missing topics", "remove", "reload"];
    let (pipeline, target) = writer(&source.url(), &purposes);
    let mut running = pipeline.start();
    running.until("the load", || published(&target) == [1]);
    pipeline.reload("item").run().succeeds();
    running.until("the reload", || published(&target) == [1, 1]);
    assert!(!running.stop().stderr.contains("ACLs"));
    pipeline.removal().run().succeeds();
    assert!(!own_topic(&pipeline, ".requests").exists());
}

#[test]
fn partitions_are_shared_with_the_rows_for_that_and_read_alone_without() {
    for may_share in [true, false] {
        let source = server().topic(&unique("orders"));
        source.create(2, &[]);
        let (pipeline, target) = writer(&secure_url(&source), &["Every command", "Missing topics"]);
        let pipeline = with_password(&pipeline, "source", "PLAIN");
        grant(&pipeline, &source, "Source", &["Every command"]);
        if may_share {
            grant(&pipeline, &target, "Target", &["Several processes"]);
        }
        source.produce(0, &[item(1)]);
        let mut running = pipeline.start();
        running.until_it_says(if may_share { "share is" } else { "will not share" });
        source.produce(1, &[item(2)]);
        running.until("the items", || published(&target) == [1, 2]);
        running.stop();
    }
}
