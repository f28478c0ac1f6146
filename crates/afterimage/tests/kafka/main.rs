//! Kafka as a source and as a target, on a real broker, judged by Kafka's own Java client.

#[path = "../support/mod.rs"]
mod support;
