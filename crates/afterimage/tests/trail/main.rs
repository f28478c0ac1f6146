//! The audit trail: written by an audited connection or a pipeline, read by many.

mod audited;
mod damage;
mod definitions;
mod examples;
mod fan_out;
mod fixtures;
mod format;
mod library;
mod purging;
mod reading;
#[path = "../support/mod.rs"]
mod support;
