//! Promotions and upgrades of real database servers.

#[path = "../support/mod.rs"]
mod support;

mod mysql;
mod postgres;
mod promotions;
mod upgrades;

const ENTRIES: &str = "CREATE TABLE entry (id int PRIMARY KEY); INSERT INTO entry VALUES (1)";
const IDS: &str = "SELECT id FROM entry ORDER BY id";
