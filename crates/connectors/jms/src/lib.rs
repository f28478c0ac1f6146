//! JMS brokers as a transport, over AMQP 1.0.

mod address;
mod connection;
mod connector;
mod error;
mod links;
mod mailbox;
mod message;
mod receipts;
mod side_queues;
mod source;
mod target;
mod transaction;

pub use connector::Jms;
