//! A copy against the feed that made it.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use afterimage_testbed::Topic;
use afterimage_testbed::jms::Broker;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::unisys::{insert, message, unit, update, whole};
use crate::support::{Afterimage, Outcome, Store};

/// Rows of a bulk load.
fn load(batch: u32, units: &[String]) -> String {
    let rows = format!("<BatchUnit><MessageUnits>{}</MessageUnits></BatchUnit>", units.concat());
    message("WholeBatch", batch, 1, &[rows])
}

fn delete(id: u32) -> String {
    unit("Delete", &format!(r#"{{"ID":"{id}"}}"#), "")
}

/// It leaves `1 a`, `2 new`, `4 d` and `50 e`.
fn history() -> [String; 2] {
    let rows = [insert(1, "a"), insert(2, "b"), insert(3, "c"), insert(4, "d"), insert(5, "e")];
    let moved = unit("Update", r#"{"ID":"5"}"#, r#"{"ID":"50"}"#);
    [load(1, &rows), whole(2, &[update(2, "new"), delete(3), moved])]
}

struct Files(TempDir);

impl Files {
    fn holding(messages: &[String]) -> Self {
        let files = Self(TempDir::new().unwrap());
        files.write("feed.xml", &messages.join("\n"));
        files
    }

    fn write(&self, name: &str, content: &str) -> String {
        let path = self.0.path().join(name);
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }

    fn pipeline(&self, copy: &Store) -> Afterimage {
        Afterimage::replicate(self.0.path().join("feed.xml"), copy.url()).set("names.case=lower")
    }
}

fn execute(copy: &Store, sql: &str) {
    let path = if let Store::Postgres(_) = copy { "SET search_path = shop;" } else { "" };
    copy.execute(&format!("{path}{sql}"));
}

/// The differences, each as its kind and key, and the first table's summary.
#[track_caller]
fn verify(pipeline: &Afterimage, code: i32) -> (Vec<String>, Value, Outcome) {
    let outcome = pipeline.verb("verify").with(&["--json"]).run();
    assert_eq!(outcome.code, Some(code), "{}{}", outcome.stdout, outcome.stderr);
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let line = |it: &Value| {
        let key = it["key"].as_object().unwrap().values().map(|it| it.as_str().unwrap());
        format!("{} {}", it["kind"].as_str().unwrap(), Vec::from_iter(key).join(","))
    };
    let mut lines = Vec::from_iter(report["differences"].as_array().unwrap().iter().map(line));
    lines.sort();
    (lines, report["tables"][0].clone(), outcome)
}

#[test]
fn each_difference_from_a_file_is_found_in_every_database() {
    for copy in [Store::sqlite(), Store::postgres(), Store::mysql()] {
        let files = Files::holding(&history());
        let schema = files.write("a.sql", "CREATE TABLE ITEM (ID int, NAME text, N int DEFAULT 7)");
        let pipeline = files.pipeline(&copy).with(&["--schema", &schema]);
        pipeline.catch_up();
        let (_, table, outcome) = verify(&pipeline, 0);
        assert_eq!((&table["source_rows"], &table["incomplete"]), (&4.into(), &Value::Null));
        assert_eq!(outcome.stderr, "");

        execute(
            &copy,
            "DELETE FROM item WHERE id = 1; UPDATE item SET n = 8 WHERE id = 2;
             INSERT INTO item VALUES (3, 'c', 7)",
        );
        let checkpoint = || copy.rows("SELECT * FROM afterimage_checkpoint ORDER BY 1, 2");
        let before = checkpoint();
        assert_eq!(verify(&pipeline, 3).0, ["different 2", "extra 3", "missing 1"]);
        assert_eq!(checkpoint(), before);
    }
}

#[test]
fn the_rules_are_replayed_with_the_feed() {
    let (files, copy) = (Files::holding(&history()), Store::sqlite());
    let rules = files.write("a.toml", "[[rules]]\ntable = 'ITEM'\nignore = ['delete']");
    let pipeline = files.pipeline(&copy).with(&["--config", &rules]);
    pipeline.catch_up();
    assert_eq!(verify(&pipeline, 0).1["target_rows"], 5);
    assert_eq!(verify(&files.pipeline(&copy).named("other"), 3).0, ["extra 3"]);
}

#[test]
fn a_table_that_the_user_made_gives_its_key_and_types() {
    let keyless = |text: String| text.replace("<KeyOfTarget>ID</KeyOfTarget>", "");
    let padded = unit("Insert", "", r#"{"ID":"007","NAME":"again"}"#);
    let files = Files::holding(&[keyless(load(1, &[insert(7, "a"), insert(8, "b"), padded]))]);
    for copy in [Store::sqlite(), Store::postgres(), Store::mysql()] {
        if let Store::Postgres(_) = copy {
            copy.execute("CREATE SCHEMA shop");
        }
        execute(&copy, "CREATE TABLE item (id int PRIMARY KEY, name char(9))");
        let pipeline = files.pipeline(&copy);
        pipeline.catch_up();
        assert_eq!(verify(&pipeline, 0).1["source_rows"], 2);
    }
}

#[test]
fn a_feed_with_no_load_says_what_it_cannot_prove() {
    let (files, copy) = (Files::holding(&[whole(1, &[insert(1, "a")])]), Store::sqlite());
    let pipeline = files.pipeline(&copy);
    pipeline.catch_up();
    verify(&pipeline, 0).2.says("no bulk load");

    copy.execute("INSERT INTO item VALUES ('2', 'older'), ('3', 'older')");
    files.write("feed.xml", &[whole(1, &[insert(1, "a")]), whole(2, &[update(2, "b")])].join("\n"));
    verify(&pipeline, 1).2.says("and this feed has");
    pipeline.catch_up();
    let (differences, table, outcome) = verify(&pipeline, 1);
    assert_eq!((differences.len(), &table["unsettled"]), (0, &2.into()));
    outcome.says("1 of its updates").says("cannot prove the copy of shop.item");
}

#[test]
fn a_topic_whose_head_has_expired_proves_only_what_is_left() {
    let (topic, copy) = (Topic::unique(), Store::sqlite());
    topic.create(1, &[]);
    topic.produce(0, &[&history()[..], &[whole(3, &[insert(6, "f")])]].concat());
    let pipeline = Afterimage::replicate(topic.url(), copy.url());
    pipeline.catch_up();
    verify(&pipeline, 0);

    topic.delete_records_before(0, 1);
    let (_, table, outcome) = verify(&pipeline, 1);
    assert_eq!([&table["source_rows"], &table["unsettled"]], [1, 4]);
    outcome.says("offsets 0 to 0").says("has expired").says("cannot prove");
    copy.execute("UPDATE item SET name = 'x'");
    assert_eq!(verify(&pipeline, 3).0, ["different 6"]);

    topic.produce(0, &[whole(4, &[unit("DeleteAll", "", ""), insert(9, "z")])]);
    verify(&pipeline, 3).2.says("is stopped");
    pipeline.catch_up();
    verify(&pipeline, 0);
}

#[test]
fn changes_on_their_way_from_a_topic_are_no_differences() {
    let (topic, copy, is_done) = (Topic::unique(), Store::postgres(), AtomicBool::new(false));
    topic.create(1, &[]);
    topic.produce(0, &history());
    let pipeline = Afterimage::replicate(topic.url(), copy.url()).set("names.case=lower");
    let mut running = pipeline.start();
    running.until("the feed has come", || {
        copy.try_rows("SELECT 1 FROM item WHERE id = '50'").is_ok_and(|rows| rows.len() == 1)
    });
    execute(&copy, "UPDATE item SET name = 'x' WHERE id = '4'");
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| {
            for batch in (100..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                topic.produce(
                    0,
                    &[whole(batch, &[insert(batch, "n"), update(1, &batch.to_string())])],
                );
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        let outcome = pipeline.verb("verify").run();
        is_done.store(true, Ordering::Relaxed);
        outcome
    });
    assert_eq!(
        (outcome.code, outcome.stdout.trim_end()),
        (Some(3), r#"shop.item (id=4): name is "d" at the source and "x" at the target"#),
        "{}",
        outcome.stderr
    );
    running.stop();
}

#[test]
fn a_message_that_the_pipeline_parked_is_left_out_and_reported() {
    let [first, second] = history();
    let files = Files::holding(&[first, whole(7, &[unit("Insert", "", "{")]), second]);
    let copy = Store::sqlite();
    let strict = Afterimage::replicate(files.0.path().join("feed.xml"), copy.url());
    let pipeline = strict.with(&["--on-error", "park"]);
    pipeline.catch_up();
    verify(&pipeline, 0).2.says("1 of the feed's messages");
    strict.verb("verify").run().fails_with(&["line 2", "bad JSON"]);
}

#[test]
fn a_queue_is_never_read_and_a_feed_repairs_nothing() {
    let (queue, copy) = (Broker::Artemis.unique_queue(), Store::sqlite());
    queue.send_text(&history());
    let pipeline = Afterimage::replicate(queue.url(), copy.url());
    pipeline.verb("verify").run().shows_wrong_usage(&["take its messages"]);
    let draft = Afterimage::command(&["schema", &queue.url(), "--as", "sql"]);
    draft.run().shows_wrong_usage(&["take its messages"]);
    assert_eq!(queue.receive_all().len(), 2);

    let repair = Files::holding(&history()).pipeline(&copy).verb("verify").with(&["--repair"]);
    repair.run().shows_wrong_usage(&["--reload"]);
}
