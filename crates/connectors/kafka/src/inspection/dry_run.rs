//! Notes what each topic would be sent, and neither sends it nor makes the topic.

use afterimage_engine::inspection::{DryRunSink, Findings};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Occupancy, Result, TableName, Topic};
use tracing::{Dispatch, dispatcher};

use super::alter_topic;
use crate::address::prefix_of;
use crate::cluster::Cluster;
use crate::creation::{self, Mode};
use crate::durability;
use crate::owners::TopicOwners;
use crate::routes::{ScriptTopics, message_topic, size_limit, topic_name, topics_of};

/// More than a record's and a batch's headers take.
const HEADROOM_BYTES: usize = 1024;

pub(super) struct DryRunTopics {
    cluster: Cluster,
    script_topics: ScriptTopics,
    owners: TopicOwners,
    /// Where `check` gathers the warnings that a run would log. A feed is sampled on another thread.
    log: Dispatch,
    /// By the number of their routes.
    used: Vec<TopicUse>,
}

struct TopicUse {
    name: String,
    size_limit: usize,
    is_compacted: bool,
    largest: usize,
    has_keyless: bool,
}

impl DryRunTopics {
    pub fn new(cluster: Cluster, script_topics: ScriptTopics, owners: TopicOwners) -> Self {
        let log = dispatcher::get_default(Dispatch::clone);
        Self { cluster, script_topics, owners, log, used: Vec::new() }
    }

    fn first_topic(&self, table: &TableName) -> Topic {
        topics_of(&self.cluster, &self.script_topics, table).swap_remove(0)
    }

    fn describe(&self, name: &str) -> Result<TopicUse> {
        creation::ensure(&self.cluster, name, Mode::Validate)?;
        durability::warn_of_settings(&self.cluster, name)?;
        Ok(TopicUse {
            name: name.to_owned(),
            size_limit: size_limit(&self.cluster, name)?,
            is_compacted: self.cluster.is_compacted(name)?,
            largest: 0,
            has_keyless: false,
        })
    }
}

impl MessageSink for DryRunTopics {
    fn route(&mut self, table: &TableName) -> Result<Route> {
        self.route_to(table, &self.first_topic(table))
    }

    /// The route takes any size, so that the size that is needed can be learned.
    fn route_to(&mut self, table: &TableName, topic: &Topic) -> Result<Route> {
        let _log = dispatcher::set_default(&self.log);
        self.owners.claim(&topic.name, table)?;
        let name = message_topic(&self.cluster, &topic.name, table)?;
        let known = self.used.iter().position(|used| used.name == name);
        let number = known.unwrap_or(self.used.len());
        if known.is_none() {
            self.used.push(self.describe(&name)?);
        }
        Ok(Route { number, size_limit: i32::MAX as usize, size_fix: "leave out that table" })
    }

    fn topic_of(&self, route: Route) -> Option<&str> {
        Some(&self.used[route.number].name)
    }

    fn topic_prefix(&self) -> Option<&str> {
        prefix_of(&self.cluster.address.topic)
    }

    fn send(&mut self, route: Route, message: Message) -> Result<()> {
        let used = &mut self.used[route.number];
        used.largest = used.largest.max(message.body.len() + message.key.map_or(0, <[u8]>::len));
        used.has_keyless |= message.key.is_none();
        Ok(())
    }
}

impl DryRunSink for DryRunTopics {
    fn admit_table(&mut self, table: &TableName, occupancy: Occupancy) -> Result<()> {
        let topics = topics_of(&self.cluster, &self.script_topics, table);
        self.owners.admit(&topics, table, occupancy)?;
        // A table with no rows to sample needs its topic all the same.
        topics.iter().try_for_each(|topic| self.route_to(table, topic).map(drop))
    }

    fn has_earlier_messages(&mut self, table: &TableName) -> Result<bool> {
        self.cluster.has_records(&topic_name(&self.first_topic(table).name, table))
    }

    fn finish(&mut self, findings: &mut Findings) {
        let address = &self.cluster.address;
        for TopicUse { name, size_limit, is_compacted, largest, has_keyless } in &self.used {
            if largest > size_limit {
                let message = format!("a message of {largest} bytes is over the limit of {name}");
                let setting = format!("max.message.bytes={}", largest + HEADROOM_BYTES);
                let mut finding = alter_topic(message, address, name, &setting);
                if self.cluster.has_topic(name) == Ok(false) {
                    finding.shell.clear();
                    let start = ["kafka-topics.sh", "--bootstrap-server", &address.brokers];
                    let rest = ["--create", "--topic", name, "--config", &setting];
                    finding = finding.shell(&[&start[..], &rest].concat());
                }
                findings.problem(finding);
            }
            if *is_compacted && *has_keyless {
                let message = format!("{name} is compacted, and would refuse messages with no key");
                findings.problem(alter_topic(message, address, name, "cleanup.policy=delete"));
            }
        }
    }
}
