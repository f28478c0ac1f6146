//! SQData's formats, from PostgreSQL through files and Kafka.

#[path = "../support/mod.rs"]
mod support;

mod avro;
mod extracts;
mod fixtures;
mod hierarchies;
mod inferred;
mod json;
mod layouts;
mod nested;
mod python;
mod reading;
mod records;
mod replacing;
mod ruled;
mod writing;
