//! Avro on brokers, with Apicurio Registry. Each test starts a registry of its own.

#![allow(dead_code, reason = "it borrows other suites' helpers, and uses a part of each")]

#[path = "../matrix/crossing.rs"]
mod crossing;
#[path = "../surface/facts.rs"]
mod facts;
#[path = "../sqdata/fixtures.rs"]
mod fixtures;
#[path = "../surface/masks.rs"]
mod masks;
#[path = "../sqdata/python.rs"]
mod python;
#[path = "../sqdata/records.rs"]
mod records;
#[path = "../surface/sample.rs"]
mod sample;
#[path = "../surface/sandbox.rs"]
mod sandbox;
#[path = "../support/mod.rs"]
mod support;

mod avro;
mod debezium;
mod gateway;
mod transports;
