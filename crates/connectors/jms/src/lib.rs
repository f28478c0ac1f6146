//! JMS brokers as a transport, over AMQP 1.0.

mod address;
mod checkpoints;
mod connection;
mod connector;
mod failure;
mod inbox;
mod inspection;
mod links;
mod message;
mod outbox;
mod receipts;
mod transaction;

pub use connector::Jms;
