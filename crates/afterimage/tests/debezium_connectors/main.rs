//! Real Debezium captures PostgreSQL, MariaDB and MySQL, and our copy must equal the source.

#[path = "../support/mod.rs"]
mod support;

mod mysql;
mod postgres;
mod types;
