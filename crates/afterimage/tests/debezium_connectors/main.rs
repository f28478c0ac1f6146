//! Real Debezium captures PostgreSQL and MariaDB, and our copy of its topics must equal the source.

#[path = "../support/mod.rs"]
mod support;

mod mariadb;
mod postgres;
mod types;
