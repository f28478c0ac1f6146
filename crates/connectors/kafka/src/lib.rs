//! Kafka as a transport.

mod address;
mod assignment;
mod checkpoints;
mod cluster;
mod compacted;
mod contact;
mod failure;
mod group;
mod inbox;
pub mod inspection;
mod outbox;
mod partition;
mod producer;
mod properties;
mod routes;
mod writers;

pub use inbox::KafkaInbox;
pub use outbox::KafkaOutbox;
pub use properties::SETTINGS;
