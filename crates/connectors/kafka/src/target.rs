//! Commits messages and the checkpoint in one Kafka transaction.
//!
//! The producer's epoch is the pipeline's: starting a producer fences the one before it and
//! settles its last transaction, and only then is the checkpoint read. So a commit that fails is
//! never tried again, since it may have happened; the next connection finds out.

use std::collections::HashMap;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{
    Checkpoint, Group, Lease, Partitions, ShareClaim, SharedTarget, TargetInfo, Updates,
};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Occupancy, Result, TableName, Topic};

use uuid::Uuid;

use crate::address::{is_pattern, prefix_of};
use crate::cluster::Cluster;
use crate::creation::{self, Mode};
use crate::error::lacks_acl;
use crate::owners::TopicOwners;
use crate::producer::TransactionalProducer;
use crate::routes::{Routes, ScriptTopics, known_topics, least_size_limit, topics_of};
use crate::sequence::Sequence;
use crate::{compacted, durability, group, open_transactions, properties, writers};

pub struct KafkaTarget {
    cluster: Cluster,
    routes: Routes,
    owners: TopicOwners,
    sequence: Sequence,
    script_topics: ScriptTopics,
    producer: Option<TransactionalProducer>,
    /// Deletes the records of the writers that the claim fenced. It goes with the first commit.
    fenced_writers: Updates,
    is_new: bool,
    /// Whether each of a new pipeline's topics had records before it sent any.
    had_records: HashMap<String, bool>,
    is_once: bool,
}

impl KafkaTarget {
    pub fn connect(at: &Endpoint) -> Result<Self> {
        Ok(Self {
            cluster: Cluster::connect(at, &properties::TARGET)?,
            routes: Routes::default(),
            owners: TopicOwners::default(),
            sequence: Sequence::default(),
            script_topics: at.topics.to_vec(),
            producer: None,
            fenced_writers: Updates::new(),
            is_new: false,
            had_records: HashMap::new(),
            is_once: at.options.once,
        })
    }

    /// Creates the topics that are missing, and fences any earlier producer with this transactional id.
    fn start_producer(&mut self, id: &str) -> Result<()> {
        compacted::ensure(&self.cluster, &self.cluster.properties.checkpoint_topic)?;
        durability::warn_of_own_topic(&self.cluster, &self.cluster.properties.checkpoint_topic)?;
        let topic = &self.cluster.address.topic;
        if !is_pattern(topic) {
            creation::ensure(&self.cluster, topic, Mode::Create)?;
        }
        let mut size_limit = least_size_limit(&self.cluster, topic)?;
        for (_, topic) in &self.script_topics {
            if is_pattern(&topic.name) || self.cluster.has_topic(&topic.name)? {
                size_limit = size_limit.min(least_size_limit(&self.cluster, &topic.name)?);
            }
        }
        let producer =
            TransactionalProducer::fence_and_start(&self.cluster.properties, id, size_limit)?;
        self.producer.insert(producer).fetch_metadata(&self.cluster.properties.checkpoint_topic)?;
        tracing::info!("consumers need isolation.level=read_committed to see each change once");
        Ok(())
    }

    /// Fences the earlier writers, and returns the checkpoint as they left it. `own` is as for
    /// [`writers::take_over`].
    fn take_over(&mut self, own: Option<(&str, &Partitions)>) -> Result<Checkpoint> {
        let (cluster, uncommitted) = (&self.cluster, self.cluster.with_uncommitted()?);
        let checkpoint;
        (checkpoint, self.fenced_writers) = writers::take_over(cluster, &uncommitted, own)?;
        self.is_new = checkpoint.pipeline_id()?.is_none();
        self.owners = TopicOwners::resume(&checkpoint, &cluster.properties)?;
        self.sequence = Sequence::resume(&checkpoint)?;
        if !self.is_new {
            let topics = known_topics(cluster, &self.script_topics, &self.owners);
            let patience = cluster.properties.timeout;
            if !self.is_once {
                open_transactions::wait(cluster, &uncommitted, &topics)?;
            } else if let Some(error) =
                open_transactions::find_lasting(cluster, &uncommitted, &topics, patience)?
            {
                // It is far more likely another producer's, which must not fail a scheduled run.
                tracing::warn!("{}; --once goes on", error.message());
            }
        }
        Ok(checkpoint)
    }

    /// Only a pipeline that parks needs any right to that topic.
    fn has_parked_topic(&self) -> Result<bool> {
        match self.cluster.has_topic(&self.cluster.properties.parked_topic()) {
            Err(error)
                if lacks_acl(&error)
                    && !compacted::read_checkpoint(&self.cluster)?.has_parked()? =>
            {
                Ok(false)
            }
            outcome => outcome,
        }
    }
}

fn claimed(producer: &mut Option<TransactionalProducer>) -> Result<&mut TransactionalProducer> {
    producer
        .as_mut()
        .ok_or_else(|| Error::new("the Kafka target was written before it was claimed"))
}

fn send_entry(
    producer: &mut TransactionalProducer,
    topic: &str,
    key: &str,
    value: Option<&str>,
) -> Result<()> {
    let body = value.unwrap_or_default().as_bytes();
    producer.send(topic, Some(0), Message { key: Some(key.as_bytes()), ..body.into() }, None)
}

impl ParkingLot for KafkaTarget {
    fn prepare(&mut self) -> Result<()> {
        let topic = &self.cluster.properties.parked_topic();
        compacted::ensure(&self.cluster, topic)?;
        durability::warn_of_own_topic(&self.cluster, topic)?;
        claimed(&mut self.producer)?.fetch_metadata(topic)
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        let topic = &self.cluster.properties.parked_topic();
        send_entry(claimed(&mut self.producer)?, topic, &key.to_string(), text)
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        if !self.has_parked_topic()? {
            return Ok(());
        }
        let topic = &self.cluster.properties.parked_topic();
        let foreign = |topic: &str| {
            Error::new(format!("{topic} holds other things than parked transactions"))
                .fix("choose another kafka.checkpoint_topic, which it is named after")
        };
        compacted::read(&self.cluster, topic, foreign, |key, text| visit(key.parse()?, text))
    }
}

impl MessageSink for KafkaTarget {
    fn route(&mut self, table: &TableName) -> Result<Route> {
        self.route_to(table, &topics_of(&self.cluster, &self.script_topics, table)[0])
    }

    fn route_to(&mut self, table: &TableName, topic: &Topic) -> Result<Route> {
        self.owners.claim(&topic.name, table)?;
        if let Some(route) = self.routes.find(topic, table) {
            return Ok(route);
        }
        let route = self.routes.add(&self.cluster, topic, table)?;
        let name = &self.routes.topic(route).name;
        claimed(&mut self.producer)?.fetch_metadata(name)?;
        if self.is_new && !self.had_records.contains_key(name) {
            self.had_records.insert(name.clone(), self.cluster.has_records(name)?);
        }
        Ok(route)
    }

    fn topic_of(&self, route: Route) -> Option<&str> {
        Some(&self.routes.topic(route).name)
    }

    fn topic_prefix(&self) -> Option<&str> {
        prefix_of(&self.cluster.address.topic)
    }

    fn send(&mut self, route: Route, message: Message) -> Result<()> {
        let topic = self.routes.topic(route);
        let partition = topic.partition.or(message.key.is_none().then_some(0));
        let sequence = self.routes.is_spread().then(|| self.sequence.advance());
        claimed(&mut self.producer)?.send(&topic.name, partition, message, sequence)
    }
}

impl SharedTarget for KafkaTarget {
    fn lease_share(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim_share(&mut self, partitions: &Partitions) -> Result<ShareClaim> {
        let id = format!("{}.{}", self.cluster.properties.transactional_id, Uuid::new_v4());
        match self.start_producer(&id) {
            Err(error) if lacks_acl(&error) => {
                return Ok(ShareClaim::Refused(error.message().into()));
            }
            outcome => outcome?,
        };
        self.commit(Updates::from([writers::WRITERS.set(&id, partitions)]))?;
        self.take_over(Some((&id, partitions))).map(ShareClaim::Granted)
    }
}

impl MessageTarget for KafkaTarget {
    fn describe(&self) -> TargetInfo {
        // Under another transactional id, a second copy would not fence the first.
        let (topic, id) = (&self.cluster.address.topic, &self.cluster.properties.transactional_id);
        let identity = format!("topic {topic} with transactional.id {id}");
        TargetInfo { address: self.cluster.address.to_string(), identity, ..TargetInfo::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        compacted::read_checkpoint(&self.cluster)
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        Some(self)
    }

    /// When neither endpoint can hold a lock, a consumer group on the checkpoint's topic elects the
    /// active process. That topic has one partition, so only one member is assigned it.
    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        let properties = &self.cluster.properties;
        compacted::ensure(&self.cluster, &properties.checkpoint_topic)?;
        group::join(properties, "writer", &properties.checkpoint_topic).map(Some)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        let topic = &self.cluster.address.topic;
        let was_missing = !is_pattern(topic) && !self.cluster.has_topic(topic)?;
        self.start_producer(&self.cluster.properties.transactional_id.clone())?;
        let checkpoint = self.take_over(None)?;
        if was_missing && !self.is_new {
            tracing::warn!(
                "{} was deleted with all that was sent to it; --reload sends the rows again, \
                 once any rows.store is deleted",
                self.cluster.address.topic
            );
        }
        Ok(checkpoint)
    }

    fn commit(&mut self, mut updates: Updates) -> Result<()> {
        updates.append(&mut self.fenced_writers);
        updates.append(&mut self.owners.take_updates());
        updates.extend(self.sequence.take_update());
        let (producer, topic) =
            (claimed(&mut self.producer)?, &self.cluster.properties.checkpoint_topic);
        for (key, value) in &updates {
            send_entry(producer, topic, key, value.as_deref())?;
        }
        producer.commit()
    }

    fn adopt_tables(&mut self, carried: &dyn Fn() -> Result<Vec<TableName>>) -> Result<()> {
        if is_pattern(&self.cluster.address.topic) && self.owners.is_blank() {
            carried()?.iter().try_for_each(|table| self.admit_table(table, Occupancy::Any))?;
        }
        Ok(())
    }

    fn admit_table(&mut self, table: &TableName, occupancy: Occupancy) -> Result<()> {
        self.owners.admit(&topics_of(&self.cluster, &self.script_topics, table), table, occupancy)
    }

    fn release_table(&mut self, table: &TableName) {
        self.owners.release(table);
    }

    fn compacted_topic(&mut self, table: &TableName) -> Result<Option<String>> {
        for topic in topics_of(&self.cluster, &self.script_topics, table) {
            let route = self.route_to(table, &topic)?;
            let name = &self.routes.topic(route).name;
            if self.cluster.is_compacted(name)? {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn has_earlier_messages(&mut self, table: &TableName) -> Result<bool> {
        if !self.is_new {
            return Ok(false);
        }
        for topic in topics_of(&self.cluster, &self.script_topics, table) {
            let route = self.route_to(table, &topic)?;
            if self.had_records.get(&self.routes.topic(route).name) == Some(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        let properties = &self.cluster.properties;
        let (topic, parked) = (&properties.checkpoint_topic, &properties.parked_topic());
        if self.cluster.has_topic(topic)? {
            // A killed process may have left a transaction open, holding up consumers.
            TransactionalProducer::fence_and_start(
                properties,
                &properties.transactional_id,
                usize::MAX,
            )?;
            writers::take_over(&self.cluster, &self.cluster.with_uncommitted()?, None)?;
            if self.has_parked_topic()? {
                self.cluster.delete_topic(parked)?;
            }
            self.cluster.delete_topic(topic)?;
        }
        Ok(())
    }
}
