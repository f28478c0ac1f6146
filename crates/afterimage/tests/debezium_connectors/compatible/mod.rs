//! Real Debezium and compatible mode capture one database, and must send the same records.

mod comparison;
mod mysql;
mod postgres;
mod takeover;
