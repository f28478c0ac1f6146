//! Kafka as a transport.

mod address;
mod assignment;
mod checkpoints;
mod cluster;
mod compacted;
mod connector;
mod contact;
mod failure;
mod group;
mod inbox;
mod inspection;
mod outbox;
mod partition;
mod producer;
mod properties;
mod routes;
mod writers;

pub use connector::Kafka;
