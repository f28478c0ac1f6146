//! COBOL records, in files and on brokers, read and written.

#[path = "../support/mod.rs"]
mod support;

mod brokers;
mod diagnoses;
mod fixtures;
mod reading;
mod writing;
