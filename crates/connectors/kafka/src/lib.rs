//! Kafka as a transport.

mod address;
mod assignment;
mod callbacks;
mod cluster;
mod compacted;
mod connector;
mod creation;
mod durability;
mod error;
mod group;
mod inspection;
mod login;
mod mailbox;
mod merge;
mod open_transactions;
mod owners;
mod partition;
mod producer;
mod properties;
mod record;
mod refusal;
mod routes;
mod sequence;
mod source;
mod survey;
mod target;
mod writers;

use afterimage_engine::KeyOwner;
pub use connector::Kafka;

const SOURCE_KEYS: KeyOwner = KeyOwner { name: "the Kafka source", version: 1 };
const TARGET_KEYS: KeyOwner = KeyOwner { name: "the Kafka target", version: 1 };
