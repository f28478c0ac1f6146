//! JMS brokers as a transport, over AMQP 1.0.

mod address;
mod checkpoints;
mod connection;
mod failure;
mod inbox;
pub mod inspection;
mod links;
mod message;
mod outbox;
mod receipts;
mod transaction;

pub use address::SETTINGS;
pub use inbox::JmsInbox;
pub use outbox::JmsOutbox;
