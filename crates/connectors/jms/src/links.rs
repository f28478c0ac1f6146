//! JMS's producers, consumers and browsers, as AMQP links.

use afterimage_model::Result;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::types::messaging::{
    DistributionMode, Source, Target, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::primitives::Symbol;
use fe2o3_amqp::{Receiver, Sender};
use serde_amqp::Value;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;
use uuid::Uuid;

use crate::address::Destination;
use crate::connection::Connection;
use crate::error::is_not_found;
use crate::greeting::CLASSIC_TOPIC_PREFIX;

/// `apache.org:selector-filter:string`
const SELECTOR_FILTER: u64 = 0x0000_468C_0000_0004;

impl Connection {
    pub fn producer(&mut self, destination: &Destination) -> Result<Sender> {
        let target = Target::builder()
            .address(self.address_of(destination))
            .capabilities(vec![Symbol::from(destination.kind())]);
        let link = Sender::builder().name(Uuid::new_v4().to_string()).target(target.build());
        self.executor.wait(link.attach(&mut self.session))
    }

    /// On a topic, this is the durable subscription called `name`. It starts with no credit.
    pub fn consumer(&mut self, destination: &Destination, name: &str) -> Result<Receiver> {
        let mut source = self.source(destination);
        if destination.is_topic {
            source.durable = TerminusDurability::UnsettledState;
            source.expiry_policy = TerminusExpiryPolicy::Never;
            source.distribution_mode = Some(DistributionMode::Copy);
        }
        self.attach(source, name)
    }

    /// The durable subscription called `name`, if the broker has it. A link with no source asks for
    /// one without making it.
    pub fn existing_subscription(&mut self, name: &str) -> Result<Option<Receiver>> {
        match self.attach_to(None, name) {
            Err(error) if is_not_found(&error) => Ok(None),
            attached => attached.map(Some),
        }
    }

    /// Its consumer, and the name that the broker gave it.
    pub fn temporary_queue(&mut self) -> Result<(Receiver, String)> {
        let source =
            Source::builder().dynamic(true).capabilities(vec![Symbol::from("temporary-queue")]);
        let consumer = self.attach(source.build(), &Uuid::new_v4().to_string())?;
        let name = consumer.source().as_ref().and_then(|source| source.address.clone());
        Ok((consumer, name.unwrap_or_default()))
    }

    pub fn selective_consumer(
        &mut self,
        queue: &Destination,
        selector: String,
    ) -> Result<Receiver> {
        let filter = Described {
            descriptor: Descriptor::Code(SELECTOR_FILTER),
            value: Value::String(selector),
        };
        let mut source = self.source(queue);
        source.filter =
            Source::builder().add_to_filter("jms-selector", Some(filter)).build().filter;
        self.attach(source, &Uuid::new_v4().to_string())
    }

    pub fn browser(&mut self, queue: &Destination) -> Result<Receiver> {
        let mut source = self.source(queue);
        source.distribution_mode = Some(DistributionMode::Copy);
        self.attach(source, &Uuid::new_v4().to_string())
    }

    fn source(&self, destination: &Destination) -> Source {
        let source = Source::builder().address(self.address_of(destination));
        source.capabilities(vec![Symbol::from(destination.kind())]).build()
    }

    fn attach(&mut self, source: Source, name: &str) -> Result<Receiver> {
        self.attach_to(Some(source), name)
    }

    fn attach_to(&mut self, source: Option<Source>, name: &str) -> Result<Receiver> {
        let link = Receiver::builder().name(name).source(Source::default());
        let mut link = link.target(Target::default());
        link.source = source;
        let link = link.credit_mode(CreditMode::Manual).auto_accept(false);
        self.executor.wait(link.attach(&mut self.session))
    }

    fn address_of(&self, destination: &Destination) -> String {
        // Classic takes a name with no prefix for a queue, and Artemis a prefix for part of the name.
        let prefix =
            if destination.is_topic && self.is_classic { CLASSIC_TOPIC_PREFIX } else { "" };
        format!("{prefix}{}", destination.name)
    }
}
