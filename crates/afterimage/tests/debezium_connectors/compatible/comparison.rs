//! Runs a connector and a pipeline side by side, and lists where their records differ.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_testbed::debezium_connectors::{Connector, Debezium};
use afterimage_testbed::debezium_consumer::{Consumed, consume};
use afterimage_testbed::registry::Registry;
use afterimage_testbed::{Topic, kafka_brokers, unique};
use serde_json::Value;

use crate::support::Afterimage;

/// A configuration of Debezium, and the settings that stand for it.
pub struct Case {
    /// `schemas`, `bare` or `avro`.
    pub encoding: &'static str,
    /// `PREFIX` stands for the connector's, here and in `settings`.
    pub properties: &'static str,
    pub settings: &'static str,
}

/// What is compared, and how it changes after the load.
pub struct Scenario<'a> {
    pub url: String,
    /// The topics' middle part, and the pattern that gives it.
    pub schema: (&'a str, &'a str),
    pub connector: &'a dyn Fn(usize) -> Connector,
    /// It must end with a second row in `zz_marker`.
    pub change: &'a dyn Fn(),
    /// The tables whose topics get several partitions.
    pub spread: &'a [&'a str],
}

pub struct Findings {
    /// By `TABLE.FIELD`, with an example of each.
    pub differences: BTreeMap<String, String>,
    /// Those of each case's pipeline.
    pub warnings: Vec<String>,
    pub records: usize,
}

pub fn compare(scenario: &Scenario, cases: &[Case]) -> Findings {
    let registry = Registry::start();
    registry.set_compatibility("NONE");
    let (schema, pattern) = scenario.schema;
    let pair = |(index, case): (usize, &Case)| {
        let connector = (scenario.connector)(index).only(case.encoding);
        let prefix = connector.prefix.clone();
        for table in scenario.spread {
            let ours = format!("{prefix}.{schema}.{table}");
            Topic::named(format!("{}.{ours}", case.encoding)).create(5, &[]);
            Topic::named(ours).create(5, &[]);
        }
        let topics = format!("kafka://{}/{prefix}.{pattern}.*", kafka_brokers());
        let format = match case.encoding {
            "avro" => format!("format=debezium-avro sqdata.registry={}", registry.url()),
            encoding => format!("debezium.schemas={}", encoding == "schemas"),
        };
        let settings =
            format!("debezium.compatible=true on_new_column=warn {format} {}", case.settings);
        let settings = settings.replace("PREFIX", &prefix);
        let pipeline =
            Afterimage::command(&["replicate", &scenario.url, &topics]).named(&unique("test"));
        let pipeline = settings.split_whitespace().fold(pipeline, |it, setting| it.set(setting));
        (connector.with(&case.properties.replace("PREFIX", &prefix)), pipeline)
    };
    let pairs = Vec::from_iter(cases.iter().enumerate().map(pair));
    let run_all = || Vec::from_iter(pairs.iter().map(|(_, pipeline)| pipeline.catch_up().stderr));
    let debezium = Debezium::start(pairs.iter().map(|it| &it.0), &registry);
    let loads = run_all();
    (scenario.change)();
    debezium.wait_for_marker(2);
    drop(debezium);
    let warnings = loads.into_iter().zip(run_all()).map(|(load, stream)| load + &stream).collect();

    let prefixes = Vec::from_iter(pairs.iter().map(|it| &*it.0.prefix));
    let topics = consume(&prefixes, Some(&registry));
    let mut findings = Findings { differences: BTreeMap::new(), warnings, records: 0 };
    for (prefix, case) in prefixes.into_iter().zip(cases) {
        let below = |start: String| {
            let named = topics.iter().map(|(name, it)| Some((name.strip_prefix(&start)?, it)));
            BTreeMap::from_iter(named.flatten().map(|(name, it)| (name, comparable(it))))
        };
        let (theirs, ours) =
            (below(format!("{}.{prefix}.", case.encoding)), below(format!("{prefix}.")));
        let label = format!("{} with {:?}", case.encoding, case.settings);
        assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()), "{label}");
        for ((topic, theirs), ours) in theirs.iter().zip(ours.values()) {
            findings.compare_topic(
                topic.trim_start_matches(schema).trim_matches('.'),
                [theirs, ours],
                &label,
            );
        }
    }
    findings
}

impl Findings {
    fn compare_topic(&mut self, topic: &str, [theirs, ours]: [&[Consumed]; 2], label: &str) {
        let keys = |records: &[Consumed]| {
            Vec::from_iter(records.iter().map(|it| (it.partition, it.key_bytes.clone())))
        };
        let shown = |records: &[Consumed]| {
            String::from_iter(
                records
                    .iter()
                    .map(|it| format!("\n{} {}", it.partition, it.key.clone().unwrap_or_default())),
            )
        };
        assert!(
            keys(theirs) == keys(ours),
            "{label}: the keys of {topic} are {}\nand ours are {}",
            shown(theirs),
            shown(ours)
        );
        for (theirs, ours) in theirs.iter().zip(ours) {
            self.records += 1;
            assert_eq!(theirs.headers, ours.headers, "{label}: {topic}");
            assert_eq!(
                theirs.value.is_some(),
                ours.value.is_some(),
                "{label}: a tombstone in {topic}"
            );
            let values = [theirs, ours].map(|it| it.value.as_ref().unwrap_or(&Value::Null));
            visit_differences(values, "", &mut |field, [theirs, ours]| {
                let example = || format!("{label}: {theirs:.400} and ours {ours:.400}");
                self.differences.entry(format!("{topic}.{field}")).or_insert_with(example);
            });
        }
    }

    /// `describe` names what a field is, so that the list of exceptions can be read.
    #[track_caller]
    pub fn assert_only(&self, expected: &[&str], describe: impl Fn(&str) -> String) {
        let found = BTreeSet::from_iter(self.differences.keys().map(|it| describe(it)));
        let examples = self
            .differences
            .iter()
            .map(|(it, example)| format!("\n{} ({it}): {example}", describe(it)));
        assert!(
            found == expected.iter().map(|it| (*it).to_owned()).collect(),
            "expected differences in {expected:?}, and found {}",
            String::from_iter(examples)
        );
    }
}

/// Calls `visit` with the name of the outermost field, below any envelope, in which they differ.
fn visit_differences(values: [&Value; 2], field: &str, visit: &mut impl FnMut(&str, [String; 2])) {
    const WRAPPERS: [&str; 9] =
        ["", "schema", "payload", "fields", "type", "before", "after", "source", "transaction"];
    let within = |inner: &str| if WRAPPERS.contains(&field) { inner } else { field }.to_owned();
    match values {
        [theirs, ours] if theirs == ours => {}
        [Value::Object(theirs), Value::Object(ours)]
            if theirs.keys().eq(ours.keys()) && WRAPPERS.contains(&field) =>
        {
            for ((name, theirs), ours) in theirs.iter().zip(ours.values()) {
                visit_differences([theirs, ours], name, visit);
            }
        }
        [Value::Array(theirs), Value::Array(ours)] if theirs.len() == ours.len() => {
            for (theirs, ours) in theirs.iter().zip(ours) {
                let is_field = field == "fields";
                let name =
                    theirs["field"].as_str().or(theirs["name"].as_str()).filter(|_| is_field);
                visit_differences([theirs, ours], &within(name.unwrap_or(field)), visit);
            }
        }
        _ => visit(field, values.map(Value::to_string)),
    }
}

/// Blanks what no two runs share: the version, the times of processing, and a snapshot's own place.
/// It leaves out the BEGIN and END of transactions with no event, which we do not send.
fn comparable(records: &[Consumed]) -> Vec<Consumed> {
    let mut kept = Vec::<Consumed>::new();
    for mut record in records.iter().cloned() {
        let headers = record.headers.as_object_mut().unwrap();
        headers.remove("afterimage.sequence");
        blank(&mut record.headers, &["__debezium.context.runId"]);
        let payload = match &mut record.value {
            Some(value) if value.get("schema").is_some() => &mut value["payload"],
            Some(value) => value,
            None => &mut Value::Null,
        };
        if payload.get("event_count").is_some_and(|count| count == 0) {
            kept.pop();
            continue;
        }
        // Debezium lists a transaction's tables in the order of a hash table.
        if let Some(Value::Array(tables)) = payload.get_mut("data_collections") {
            tables.sort_by_key(Value::to_string);
        }
        if payload.get("op").is_some() {
            blank(payload, &["ts_ms", "ts_us", "ts_ns"]);
            blank(&mut payload["source"], &["version"]);
            if payload["op"] == "r" {
                let place = ["ts_ms", "ts_us", "ts_ns", "txId", "lsn", "sequence"];
                blank(&mut payload["source"], &place);
            }
        }
        // From a binary log, these hold whatever Debezium last saw.
        if payload.get("op").is_some_and(|op| op == "t") && payload["source"].get("row").is_some() {
            blank(&mut payload["source"], &["row", "ts_us", "ts_ns"]);
        } else if payload.get("status").is_some_and(|status| status == "BEGIN") {
            blank(payload, &["ts_ms"]);
        }
        if payload.get("__op").is_some_and(|op| op == "r") {
            blank(payload, &["__source_ts_ms", "__lsn"]);
        }
        kept.push(record);
    }
    kept
}

/// A member keeps its kind, so that a null in place of a number still differs.
fn blank(object: &mut Value, members: &[&str]) {
    for name in members {
        match object.get_mut(name) {
            Some(value @ Value::Number(_)) => *value = 0.into(),
            Some(value @ Value::String(_)) => *value = "".into(),
            _ => {}
        }
    }
}
