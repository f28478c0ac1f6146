//! Whole topics as a Java consumer sees them, with their headers. Apache Avro reads what is in Avro.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::host::{QUICK_JVM, command, java_program, output_of};
use crate::registry::Registry;
use crate::{kafka_brokers, or_panic};

#[derive(Clone, Debug, PartialEq)]
pub struct Consumed {
    pub partition: i64,
    /// In hex.
    pub key_bytes: Option<String>,
    /// JSON, or else a string. Avro is an object with `schema` and `payload`.
    pub key: Option<Value>,
    pub value: Option<Value>,
    pub headers: Value,
}

/// The committed records of each topic whose name holds one of `words`, by partition and then offset.
#[track_caller]
pub fn consume(words: &[&str], registry: Option<&Registry>) -> BTreeMap<String, Vec<Consumed>> {
    or_panic(run(words, &registry.map(Registry::url).unwrap_or_default()))
}

fn run(words: &[&str], registry: &str) -> Result<BTreeMap<String, Vec<Consumed>>> {
    let mut java = command("java");
    java.current_dir(java_program("debezium-connectors", "Consumer.java", "debezium-consumer")?);
    java.args(QUICK_JVM).args(["-Xlog:disable", "-cp", ".:jars/*", "Consumer"]);
    java.arg(kafka_brokers()).arg(registry).arg(format!(".*({}).*", words.join("|")));
    let mut topics = BTreeMap::<String, Vec<Consumed>>::new();
    for line in output_of(&mut java)?.lines() {
        let record: Value = line.parse()?;
        let text = |name: &str| record[name].as_str();
        let parsed = |name| text(name).map(|it| it.parse().unwrap_or_else(|_| it.into()));
        topics.entry(text("topic").unwrap_or_default().to_owned()).or_default().push(Consumed {
            partition: record["partition"].as_i64().unwrap_or_default(),
            key_bytes: text("key_bytes").map(str::to_owned),
            key: parsed("key"),
            value: parsed("value"),
            headers: record["headers"].clone(),
        });
    }
    topics.values_mut().for_each(|records| records.sort_by_key(|record| record.partition));
    Ok(topics)
}
