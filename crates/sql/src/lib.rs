//! The rules that every database target applies changes by.
//!
//! [`SqlTarget`] holds them once. A connector supplies a [`Dialect`], which knows how its database
//! spells things, and a [`Database`], which runs statements and reads the catalog.

mod alteration;
mod applier;
mod batch;
mod binding;
mod cascade;
mod catalog;
mod checkpoint;
mod condition;
mod database;
mod definition;
mod deletion;
mod dialect;
mod dispatch;
mod draft;
mod drops;
mod entries;
mod eviction;
pub mod inspection;
mod key_clash;
mod loads;
mod lookup;
mod mailbox;
mod marks;
mod modes;
mod names;
mod neighbours;
mod owners;
mod parked;
mod plan;
mod provenance;
mod read_back;
mod redefinition;
mod reload;
mod rename;
mod rules;
mod runner;
pub mod schema;
mod settings;
mod statement;
mod tables;
mod target;
mod tenants;
mod undo;
mod values;

pub use batch::{Batch, StatementRun, counts_are_as_expected};
pub use catalog::{Effects, Referrer, StoredColumn, StoredTable, UniqueIndex, Writable};
pub use checkpoint::CHECKPOINT_TABLE;
pub use database::{BatchOutcome, Database, lost_ddl_race};
pub use dialect::Dialect;
pub use draft::{Draft, Term, Verb};
pub use lookup::{Lookup, Match};
pub use mailbox::SqlMailbox;
pub use marks::MARK;
pub use names::{OWN_TABLES, is_own_table};
pub use redefinition::{NewType, Redefinition};
pub use settings::SETTINGS;
pub use statement::{BulkForm, Parameter, Statement};
pub use target::SqlTarget;
