//! Debezium JSON between real servers, and as Flink and Kafka Connect read it.

#[path = "../support/mod.rs"]
mod support;

mod fixtures;
mod outside_readers;
mod partial_rows;
mod reading;
mod round_trips;
mod topics;
