//! Kafka as a source and as a target, on a real broker, judged by Kafka's own Java client.

#[path = "../support/mod.rs"]
mod support;

mod bad_messages;
mod connecting;
mod fixtures;
mod gaps;
mod interruptions;
mod joining;
mod open_transactions;
mod ownership;
mod patterns;
mod proxy;
mod sizes;
mod stopping;
mod timeouts;
mod topics;
