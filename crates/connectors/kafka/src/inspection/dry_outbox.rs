//! Notes what each topic would be sent, and neither sends it nor makes the topic.

use afterimage_engine::inspection::{DryRunSink, Findings};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result, TableName, Topic};

use super::alter_topic;
use crate::address::Address;
use crate::cluster::Cluster;
use crate::routes::{is_reserved, size_limit, topic_name};

/// More than a record's and a batch's headers take.
const HEADROOM_BYTES: usize = 1024;

pub(super) struct Topics {
    cluster: Cluster,
    address: Address,
    chosen: Vec<(Option<String>, Topic)>,
    /// By the number of their routes.
    used: Vec<Used>,
}

struct Used {
    name: String,
    size_limit: usize,
    is_compacted: bool,
    largest: usize,
    has_keyless: bool,
}

impl Topics {
    pub fn new(cluster: Cluster, address: Address, chosen: Vec<(Option<String>, Topic)>) -> Self {
        Self { cluster, address, chosen, used: Vec::new() }
    }

    fn topic_of(&self, table: &TableName) -> Topic {
        let is_it = |name: &String| name.to_lowercase() == table.table.to_lowercase();
        let chosen = self.chosen.iter().find(|(name, _)| name.as_ref().is_none_or(is_it));
        let usual = || Topic { name: self.address.topic.clone(), partition: None };
        chosen.map_or_else(usual, |(_, topic)| topic.clone())
    }

    fn describe(&self, name: &str) -> Result<Used> {
        let policy = self.cluster.topic_config(name, "cleanup.policy")?;
        Ok(Used {
            name: name.to_owned(),
            size_limit: size_limit(&self.cluster, name)?,
            is_compacted: policy.is_some_and(|policy| policy.contains("compact")),
            largest: 0,
            has_keyless: false,
        })
    }
}

impl MessageSink for Topics {
    fn route(&mut self, table: &TableName) -> Result<Route> {
        self.route_to(table, &self.topic_of(table))
    }

    /// The route takes any size, so that the size that is needed can be learned.
    fn route_to(&mut self, table: &TableName, topic: &Topic) -> Result<Route> {
        let name = topic_name(&topic.name, table);
        if is_reserved(&name) || name == self.cluster.properties.checkpoint_topic {
            return Err(Error::new(format!(
                "{table} would go to {name}, which is not for messages"
            ))
            .fix("give the URL's topic a prefix"));
        }
        let known = self.used.iter().position(|used| used.name == name);
        let number = known.unwrap_or(self.used.len());
        if known.is_none() {
            self.used.push(self.describe(&name)?);
        }
        Ok(Route { number, size_limit: i32::MAX as usize, size_fix: "leave out that table" })
    }

    fn send(&mut self, route: Route, message: Message) -> Result<()> {
        let used = &mut self.used[route.number];
        used.largest = used.largest.max(message.body.len() + message.key.map_or(0, <[u8]>::len));
        used.has_keyless |= message.key.is_none();
        Ok(())
    }
}

impl DryRunSink for Topics {
    fn has_earlier_messages(&mut self, table: &TableName) -> Result<bool> {
        self.cluster.has_records(&topic_name(&self.topic_of(table).name, table))
    }

    fn finish(&mut self, findings: &mut Findings) {
        for Used { name, size_limit, is_compacted, largest, has_keyless } in &self.used {
            if largest > size_limit {
                let message = format!("a message of {largest} bytes is over the limit of {name}");
                let setting = format!("max.message.bytes={}", largest + HEADROOM_BYTES);
                let mut finding = alter_topic(message, &self.address, name, &setting);
                if self.cluster.has_topic(name) == Ok(false) {
                    finding.shell.clear();
                    let start = ["kafka-topics.sh", "--bootstrap-server", &self.address.brokers];
                    let rest = ["--create", "--topic", name, "--config", &setting];
                    finding = finding.shell(&[&start[..], &rest].concat());
                }
                findings.problem(finding);
            }
            if *is_compacted && *has_keyless {
                let message = format!("{name} is compacted, and would refuse messages with no key");
                findings.problem(alter_topic(
                    message,
                    &self.address,
                    name,
                    "cleanup.policy=delete",
                ));
            }
        }
    }
}
