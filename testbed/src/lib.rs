//! Real servers and independent clients for integration tests.
//!
//! Nothing here depends on a product crate, so the product is never its own judge: PostgreSQL and
//! MySQL print their own values, Kafka is read through its Java client, and XML through xmllint.
//! Helpers panic on failure, and a missing server fails a test rather than skipping it.

pub mod chaos;
pub mod debezium_connectors;
pub mod debezium_consumer;
pub mod debezium_readers;
pub mod duckdb;
pub mod failover;
mod harness;
pub mod host;
pub mod jms;
mod kafka;
pub mod migrations;
mod mysql;
mod postgres;
pub mod proxy;
pub mod registry;
mod sqlite_bank;
mod unique;
pub mod upgrade;
mod wait;
pub mod xmllint;

pub use crate::kafka::{
    Compression, Delivery, KafkaCluster, KafkaServer, Message, Record, SecureKafka,
    SecuredKafkaServer, Topic, kafka_brokers, kafka_cluster_id, kafka_topics,
};
pub use crate::mysql::{MysqlDatabase, MysqlServer, MysqlSession, ReplicatedMysql};
pub use crate::postgres::{Database, Pooler, PostgresServer, ReplicatedPostgres};
pub use crate::sqlite_bank::SqliteBank;
pub use crate::unique::{free_port, unique};
pub use crate::wait::wait_until;
/// The connection that [`Database::client`] returns.
pub use ::postgres::Client;

/// Turns a failure into a panic that shows every cause and points at the calling test.
#[track_caller]
fn or_panic<T>(result: anyhow::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
