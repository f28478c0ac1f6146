//! SQData's formats, from PostgreSQL through files and Kafka.

#[path = "../support/mod.rs"]
mod support;

mod avro;
mod fixtures;
mod json;
mod python;
mod reading;
