//! JMS as a source and a target, on both brokers, judged by their own Java clients.

#[path = "../support/mod.rs"]
mod support;

#[macro_use]
mod both_brokers;
mod connecting;
mod crashes;
mod fixtures;
mod gaps;
mod receiving;
mod redelivery;
mod sending;
