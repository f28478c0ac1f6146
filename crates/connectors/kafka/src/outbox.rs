//! Commits messages and the checkpoint in one Kafka transaction.
//!
//! The producer's epoch is the pipeline's: starting a producer fences the one before it and
//! settles its last transaction, and only then is the checkpoint read. So a commit that fails is
//! never tried again, since it may have happened; the next connection finds out.

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{
    Checkpoint, Group, Lease, Partitions, ShareClaim, SharedTarget, TargetInfo, Updates, to_json,
};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result, TableName, Topic};
use afterimage_settings::Settings;
use uuid::Uuid;

use crate::address::Address;
use crate::cluster::Cluster;
use crate::failure::GRANT;
use crate::producer::Transactional;
use crate::properties::{self, Properties};
use crate::routes::{Routes, least_size_limit};
use crate::{checkpoints, compacted, group, writers};

pub struct KafkaTarget {
    address: Address,
    cluster: Cluster,
    routes: Routes,
    /// A script's topics, each with the table that goes there, or with none for every table.
    chosen: Vec<(Option<String>, Topic)>,
    producer: Option<Transactional>,
    /// What the first commit deletes.
    fenced_writers: Updates,
    is_new: bool,
}

impl KafkaTarget {
    pub fn connect(url: &str, pipeline_name: &str, settings: &Settings) -> Result<Self> {
        let address = Address::parse(url)?;
        let properties = Properties::new(&address, pipeline_name, settings, &properties::TARGET)?;
        let cluster = Cluster::connect(&address, properties)?;
        let (routes, chosen, fenced_writers) = Default::default();
        Ok(Self { address, cluster, routes, chosen, producer: None, fenced_writers, is_new: false })
    }

    /// Sends tables, named without their schemas, to a script's topics in place of the URL's.
    #[must_use]
    pub fn with_topics(self, chosen: Vec<(Option<String>, Topic)>) -> Self {
        Self { chosen, ..self }
    }

    /// Says whether the URL's topic had to be created.
    fn start_producer(&mut self, id: &str) -> Result<bool> {
        compacted::ensure(&self.cluster, &self.cluster.properties.checkpoint_topic)?;
        let topic = &self.address.topic;
        let is_missing = !topic.contains('*') && !self.cluster.has_topic(topic)?;
        if is_missing {
            self.cluster.ensure_topic(topic, &[])?;
        }
        let mut size_limit = least_size_limit(&self.cluster, topic)?;
        for (_, chosen) in &self.chosen {
            if chosen.name.contains('*') || self.cluster.has_topic(&chosen.name)? {
                size_limit = size_limit.min(least_size_limit(&self.cluster, &chosen.name)?);
            }
        }
        let producer = Transactional::fence_and_start(&self.cluster.properties, id, size_limit)?;
        self.producer.insert(producer).learn_of(&self.cluster.properties.checkpoint_topic)?;
        tracing::info!("consumers need isolation.level=read_committed to see each change once");
        Ok(is_missing)
    }

    /// There is at least one.
    fn topics_of(&self, table: &TableName) -> Vec<Topic> {
        let is_it = |name: &String| name.to_lowercase() == table.table.to_lowercase();
        let chosen = self.chosen.iter().filter(|(name, _)| name.as_ref().is_none_or(is_it));
        let mut topics: Vec<_> = chosen.map(|(_, topic)| topic.clone()).collect();
        if topics.is_empty() {
            topics.push(Topic { name: self.address.topic.clone(), partition: None });
        }
        topics
    }
}

fn claimed(producer: &mut Option<Transactional>) -> Result<&mut Transactional> {
    producer
        .as_mut()
        .ok_or_else(|| Error::new("the Kafka target was written before it was claimed"))
}

fn send_entry(
    producer: &mut Transactional,
    topic: &str,
    key: &str,
    value: Option<&str>,
) -> Result<()> {
    let body = value.unwrap_or_default().as_bytes();
    producer.send(topic, Some(0), Message { key: Some(key.as_bytes()), ..body.into() })
}

impl ParkingLot for KafkaTarget {
    fn prepare(&mut self) -> Result<()> {
        let topic = &self.cluster.properties.parked_topic();
        compacted::ensure(&self.cluster, topic)?;
        claimed(&mut self.producer)?.learn_of(topic)
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        let topic = &self.cluster.properties.parked_topic();
        send_entry(claimed(&mut self.producer)?, topic, &key.to_string(), text)
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        let topic = &self.cluster.properties.parked_topic();
        let foreign = || {
            Error::new(format!("{topic} holds other things than parked transactions"))
                .fix("choose another kafka.checkpoint_topic, which it is named after")
        };
        compacted::read(&self.cluster, topic, foreign, |key, text| visit(key.parse()?, text))
    }
}

impl MessageSink for KafkaTarget {
    fn route(&mut self, table: &TableName) -> Result<Route> {
        self.route_to(table, &self.topics_of(table)[0])
    }

    fn route_to(&mut self, table: &TableName, topic: &Topic) -> Result<Route> {
        if let Some(route) = self.routes.find(topic, table) {
            return Ok(route);
        }
        let route = self.routes.add(&self.cluster, topic, table)?;
        claimed(&mut self.producer)?.learn_of(&self.routes.topic(route).name)?;
        Ok(route)
    }

    fn send(&mut self, route: Route, message: Message) -> Result<()> {
        let topic = self.routes.topic(route);
        let partition = topic.partition.or(message.key.is_none().then_some(0));
        claimed(&mut self.producer)?.send(&topic.name, partition, message)
    }
}

impl SharedTarget for KafkaTarget {
    fn lease_share(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim_share(&mut self, lanes: &Partitions) -> Result<ShareClaim> {
        let id = format!("{}.{}", self.cluster.properties.transactional_id, Uuid::new_v4());
        match self.start_producer(&id) {
            Err(error) if error.remedy() == Some(&GRANT.into()) => {
                return Ok(ShareClaim::Refused(error.message().into()));
            }
            outcome => outcome?,
        };
        let key = format!("{}{id}", writers::PREFIX);
        self.commit(Updates::from([(key.clone(), Some(to_json(lanes)))]))?;
        let checkpoint;
        (checkpoint, self.fenced_writers) = writers::take_over(&self.cluster, Some((&key, lanes)))?;
        Ok(ShareClaim::Granted(checkpoint))
    }
}

impl MessageTarget for KafkaTarget {
    fn describe(&self) -> TargetInfo {
        // Under another transactional id, a second copy would not fence the first.
        let (topic, id) = (&self.address.topic, &self.cluster.properties.transactional_id);
        let identity = format!("topic {topic} with transactional.id {id}");
        TargetInfo { address: self.address.to_string(), identity, ..TargetInfo::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        checkpoints::read(&self.cluster)
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        Some(self)
    }

    /// The checkpoint's topic has one partition, so only one member can have it.
    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        let properties = &self.cluster.properties;
        compacted::ensure(&self.cluster, &properties.checkpoint_topic)?;
        group::join(properties, "writer", &properties.checkpoint_topic).map(Some)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        let was_missing = self.start_producer(&self.cluster.properties.transactional_id.clone())?;
        let mut checkpoint = checkpoints::read(&self.cluster)?;
        if checkpoint.entries().any(|(key, _)| key.starts_with(writers::PREFIX)) {
            (checkpoint, self.fenced_writers) = writers::take_over(&self.cluster, None)?;
        }
        self.is_new = checkpoint.pipeline_id()?.is_none();
        if was_missing && !self.is_new {
            tracing::warn!(
                "{} was deleted with all that was sent to it; --reload sends the rows again",
                self.address.topic
            );
        }
        Ok(checkpoint)
    }

    fn commit(&mut self, mut updates: Updates) -> Result<()> {
        updates.append(&mut self.fenced_writers);
        let (producer, topic) =
            (claimed(&mut self.producer)?, &self.cluster.properties.checkpoint_topic);
        for (key, value) in &updates {
            send_entry(producer, topic, key, value.as_deref())?;
        }
        producer.commit()
    }

    fn has_earlier_messages(&mut self, table: &TableName) -> Result<bool> {
        if !self.is_new {
            return Ok(false);
        }
        for topic in self.topics_of(table) {
            let route = self.route_to(table, &topic)?;
            if self.cluster.has_records(&self.routes.topic(route).name)? {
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
            Transactional::fence_and_start(properties, &properties.transactional_id, usize::MAX)?;
            writers::take_over(&self.cluster, None)?;
            if self.cluster.has_topic(parked)? {
                self.cluster.delete_topic(parked)?;
            }
            self.cluster.delete_topic(topic)?;
        }
        Ok(())
    }
}
