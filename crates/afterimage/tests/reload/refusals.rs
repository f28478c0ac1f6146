//! Requests that the command refuses, or the pipeline.

use afterimage_testbed::Topic;
use serde_json::{Value, json};

use crate::fixtures::{Configured, labels, shop, status, tamper, until_labels};
use crate::support::{Afterimage, Store};

#[test]
fn the_command_refuses_what_no_pipeline_could_do() {
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let pipeline = Afterimage::replicate(source.url(), copy.url()).with(&["--tables", "part"]);
    pipeline.reload("part").run().fails_with(&["has never run", "--name"]);
    pipeline.catch_up();
    pipeline.reload("part,sale").run().fails_with(&["sale matches none", "--tables"]);
    pipeline.reload(" , ").run().shows_wrong_usage(&["TABLES is missing"]);
    pipeline.verb("reload").run().shows_wrong_usage(&["TABLES is missing"]);
    assert_eq!(status(&pipeline)["reloads"], json!([]));

    let printing = Afterimage::replicate(source.url(), "-");
    printing.reload("part").run().shows_wrong_usage(&["no checkpoint", "--reload"]);
    for feed in [Topic::unique().url(), "trail:audit".into(), "messages.xml".into()] {
        let reader = Afterimage::replicate(feed, copy.url());
        reader.reload("part").run().shows_wrong_usage(&["only a database"]);
    }
}

/// The copy has a view in place of `part`, which no load can write to.
fn spoiled() -> (Store, Store, Afterimage) {
    let (source, copy) = (shop(Store::postgres()), Store::postgres());
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    copy.execute("DROP TABLE part; CREATE VIEW part AS SELECT 1 AS id, 'x' AS label");
    (source, copy, pipeline)
}

#[test]
fn a_pipeline_that_refuses_a_request_says_why_and_streams_on() {
    let (source, copy, pipeline) = spoiled();
    let mut running = pipeline.start();
    running.until_following();
    let mut standby = pipeline.start();
    standby.until_standby();

    let refused =
        pipeline.reload("part").with(&["--json"]).run().fails_with(&["refuses", "ordinary"]);
    let answer: Value = serde_json::from_str(&refused.stdout).unwrap();
    assert_eq!(answer["state"], "refused");
    assert!(answer["refusal"]["message"].as_str().unwrap().contains("ordinary"), "{answer}");

    source.execute("INSERT INTO sale VALUES (2, 'second')");
    until_labels(&mut running, &copy, "sale", &["first", "second"]);
    assert_eq!(status(&pipeline)["reloads"], json!([]));
    assert!(!standby.stop().stderr.contains("resuming"));
    running.stop().says("warning: the reload of part is refused");
    pipeline.catch_up();
}

#[test]
fn a_reload_that_the_target_s_role_may_not_begin_is_refused() {
    let (source, copy) = (shop(Store::sqlite()), Store::postgres());
    let target = format!("{}?options=-crole%3Dpg_database_owner", copy.url());
    let pipeline = Afterimage::replicate(source.url(), target);
    let mut running = pipeline.start();
    running.until_following();
    copy.execute("REVOKE CREATE ON SCHEMA public FROM pg_database_owner, public");

    pipeline.reload("part").run().fails_with(&["refuses", "permission denied"]);
    source.execute("INSERT INTO part VALUES (3, 'pin')");
    until_labels(&mut running, &copy, "part", &["bolt", "nut", "pin"]);
    running.stop();
    pipeline.catch_up();
}

#[test]
fn a_compacted_topic_that_cannot_take_a_reload_goes_on_getting_changes() {
    let (source, topic) = (shop(Store::sqlite()), Topic::unique());
    topic.create(1, &[("cleanup.policy", "compact")]);
    let pipeline = Afterimage::replicate(source.url(), topic.url());
    let pipeline = pipeline.with(&["--format", "debezium"]);
    let mut running = pipeline.start();
    running.until_following();
    pipeline.reload("part").run().fails_with(&["refuses", "compacted"]);
    source.execute("INSERT INTO part VALUES (3, 'pin')");
    running.until("the change arrives", || {
        topic.read_committed().iter().any(|record| record.text().contains("pin"))
    });
    running.stop();
    pipeline.catch_up();
}

#[test]
fn of_several_requests_only_the_one_at_fault_is_refused_and_status_shows_it() {
    let (_source, copy, pipeline) = spoiled();
    tamper(&copy, "sale");
    for table in ["part", "sale"] {
        pipeline.reload(table).run().succeeds();
    }
    pipeline.catch_up().says("the reload of part is refused");
    assert_eq!(labels(&copy, "sale"), ["first"]);
    let reloads = status(&pipeline)["reloads"].clone();
    assert_eq!((&reloads[0]["state"], &reloads[1]), (&json!("refused"), &Value::Null));
    let text = pipeline.verb("status").run().succeeds().stdout;
    assert!(text.contains("part, requested at") && text.contains("was refused: "), "{text}");
    assert!(!pipeline.catch_up().stderr.contains("refused"));

    copy.execute("DROP VIEW part");
    pipeline.reload("part").run().succeeds();
    pipeline.catch_up();
    assert_eq!(labels(&copy, "part"), ["bolt", "nut"]);
    assert_eq!(status(&pipeline)["reloads"], json!([]));
}

#[test]
fn a_request_is_no_consent_to_send_what_a_rule_hid() {
    const MASK: &str = "[[rules]]\ntable = 'part'\nmask = { label = \"LEFT(label, 1)\" }\n";
    const OTHER: &str = "[[rules]]\ntable = 'sale'\nfilter = 'id > 0'\n";
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let configured = Configured::new(&source.url(), &copy.url(), &[MASK, OTHER].concat());
    let pipeline = &configured.replicate;
    pipeline.catch_up();
    tamper(&copy, "part");
    pipeline.reload("*").run().succeeds();

    configured.write(OTHER);
    pipeline.refuses(&["a rule hid columns of part"]);
    configured.write("");
    pipeline.refuses(&["has run with rules"]);
    assert_eq!(labels(&copy, "part"), ["tampered", "n"]);

    configured.write(&[MASK, OTHER].concat());
    pipeline.catch_up();
    assert_eq!(labels(&copy, "part"), ["b", "n"]);
    configured.write(OTHER);
    pipeline.refuses(&["a rule hid columns of part"]);
}

#[test]
fn a_request_is_no_consent_to_replace_the_rows_of_a_new_table() {
    let (source, copy) = (shop(Store::sqlite()), Store::sqlite());
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    pipeline.reload("*").run().succeeds();
    let table = "CREATE TABLE note (id int PRIMARY KEY, label text)";
    source.execute(table);
    copy.execute(&format!("{table}; INSERT INTO note VALUES (1, 'not ours')"));
    pipeline.refuses(&["note already has rows"]);
    assert_eq!(labels(&copy, "note"), ["not ours"]);
}
