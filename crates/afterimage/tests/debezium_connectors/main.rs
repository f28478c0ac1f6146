//! Real Debezium captures PostgreSQL, MariaDB and MySQL, and our copy must equal the source.
//! In compatible mode, our own records must equal Debezium's.

#[path = "../support/mod.rs"]
mod support;

mod compatible;
mod mysql;
mod postgres;
mod types;
