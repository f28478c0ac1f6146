//! Debezium JSON between real servers, and as Flink and Kafka Connect read it.

#[path = "../support/mod.rs"]
mod support;

mod compatible;
mod deletes;
mod evolution;
mod fixtures;
mod flattened;
mod keys;
mod limits;
mod lookalikes;
mod messages;
mod outside_readers;
mod partial_rows;
mod reading;
mod repeats;
mod round_trips;
mod slots;
mod topics;
mod types;
