//! Kafka as it is run in production: several brokers, an authorizer, a policy, OAuth and Kerberos.
//! These tests start their own brokers.

#[path = "../support/mod.rs"]
mod support;

#[path = "../kafka/fixtures.rs"]
#[allow(dead_code, reason = "the other Kafka tests use the rest")]
mod fixtures;

mod acls;
mod leaders;
mod logins;
mod policy;
mod replicas;
mod secured;
