//! A pipeline with a row store, and a consumer of Debezium's messages that shares no code with it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use afterimage_testbed::{Topic, unique};
use serde_json::Value;

use crate::support::{Afterimage, Folder, Rows, Store};

/// PostgreSQL keeps a long note apart, and leaves it out of an update that does not change it.
pub fn items(source: Store, count: usize) -> Store {
    source.execute("CREATE TABLE item (id integer PRIMARY KEY, name text, note text)");
    if let Store::Postgres(_) = source {
        source.execute("ALTER TABLE item ALTER note SET STORAGE EXTERNAL");
    }
    let note = |id| format!("{id} ").repeat(if id <= 20 { 1500 } else { 1 });
    let rows = Vec::from_iter((1..=count).map(|id| format!("({id}, 'first', '{}')", note(id))));
    source.execute(&format!("INSERT INTO item VALUES {}", rows.join(", ")));
    source
}

pub fn compacted_topic() -> Topic {
    let topic = Topic::unique();
    // Nothing is compacted while the test runs, so its consumer sees every message.
    topic.create(2, &[("cleanup.policy", "compact"), ("min.compaction.lag.ms", "86400000")]);
    topic
}

impl Folder {
    pub fn store(&self) -> PathBuf {
        self.path("rows").into()
    }

    pub fn with_store(&self, pipeline: &Afterimage) -> Afterimage {
        pipeline.set(&format!("rows.store={}", self.path("rows")))
    }

    /// The messages in the file `feed`.
    pub fn messages(&self) -> Vec<Value> {
        self.read("feed").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// In Debezium's format.
pub fn replicate(source: &str, target: &str) -> Afterimage {
    Afterimage::command(&["replicate", source, target]).named(&unique("test"))
}

pub fn messages_of(topic: &Topic) -> Vec<Value> {
    let values = topic.read_committed().into_iter().filter_map(|record| record.value);
    values.map(|value| serde_json::from_slice(&value).unwrap()).collect()
}

/// Each message's operation and key, sorted: `d3 u2`.
pub fn outline(messages: &[Value]) -> String {
    let mut parts = Vec::from_iter(messages.iter().map(|message| {
        let id = message["after"]["id"].as_i64().or(message["before"]["id"].as_i64());
        let id = id.map_or(String::new(), |id| id.to_string());
        format!("{}{id}", message["op"].as_str().unwrap())
    }));
    parts.sort();
    parts.join(" ")
}

/// Replays the messages as Flink does, which retracts exactly what `before` holds. A row that
/// comes twice, or a change to one that is not held, fails the test.
#[track_caller]
pub fn assert_replay_equals(messages: &[Value], source: &Store) {
    let mut held = BTreeMap::new();
    for message in messages {
        let (op, before, after) = (&message["op"], &message["before"], &message["after"]);
        if op == "t" {
            held.clear();
        }
        if let Some(id) = before["id"].as_i64() {
            assert!(held.remove(&id) == Some(before), "{op} of {id} has another before image");
        }
        if let Some(id) = after["id"].as_i64() {
            assert!(held.insert(id, after).is_none(), "{op} of {id} repeats a row");
        }
    }
    let text = |value: &Value| value.as_str().map(String::from);
    let row = |(id, row): (i64, &Value)| {
        vec![Some(id.to_string()), text(&row["name"]), text(&row["note"])]
    };
    let replayed: Rows = held.into_iter().map(row).collect();
    let expected = source.rows("SELECT id, name, note FROM item ORDER BY id");
    assert_eq!(replayed.len(), expected.len());
    assert_eq!(replayed.iter().zip(&expected).find(|(ours, theirs)| ours != theirs), None);
}
