//! JMS brokers as a transport, over AMQP 1.0.

mod address;
mod browsing;
mod connection;
mod connector;
mod error;
mod failover;
mod full_policy;
mod greeting;
mod history;
mod links;
mod mailbox;
mod message;
mod overflow;
mod queue_marker;
mod receipts;
mod redelivery_order;
mod runtime;
mod side_queues;
mod source;
mod store_marker;
mod target;
mod transaction;

pub use connector::Jms;
