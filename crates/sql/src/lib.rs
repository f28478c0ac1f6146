//! The rules that every database target applies changes by.
//!
//! [`SqlTarget`] holds them once. A connector supplies a [`Dialect`], which knows how its database
//! spells things, and a [`Database`], which runs statements and reads the catalog.

mod alteration;
mod batch;
mod binding;
mod catalog;
mod checkpoint;
mod database;
mod definition;
mod dialect;
mod draft;
mod drops;
mod entries;
pub mod inspection;
mod mailbox;
mod names;
mod owners;
mod parked;
mod plan;
mod rules;
mod runner;
mod settings;
mod statement;
mod tables;
mod target;
mod values;

pub use batch::{Batch, StatementRun, counts_are_as_expected};
pub use catalog::{Effects, StoredColumn, StoredTable, Writable};
pub use checkpoint::CHECKPOINT_TABLE;
pub use database::{BatchOutcome, Database, lost_ddl_race};
pub use dialect::Dialect;
pub use draft::{Draft, Term, Verb};
pub use mailbox::SqlMailbox;
pub use names::OWN_TABLES;
pub use settings::SETTINGS;
pub use statement::{BulkForm, Parameter, Statement};
pub use target::SqlTarget;
