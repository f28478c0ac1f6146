//! JMS on brokers of each test's own, which fail over, fill up or let messages expire.

#[macro_use]
#[path = "../jms/both_brokers.rs"]
mod both_brokers;
#[path = "../jms/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod expiry;
mod failover;
mod limits;
