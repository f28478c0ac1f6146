//! A folder of rolling files as the target. DuckDB judges its Parquet and CSV.

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod crashes;
mod fixtures;
mod messages;
mod refusals;
mod rolling;
mod types;
