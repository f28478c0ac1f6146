//! `copy.schema=full`: gives the tables that a pipeline makes all that their sources have.
//!
//! No log says reliably when an index or a constraint comes or goes, so these do not travel with the
//! rows. Instead the target reads the source's catalog every few seconds, [plans](plan) the
//! [parts](part) that each table should have, and in a [round](round) makes or removes those that
//! differ. A [ledger](ledger) in the checkpoint lists the parts that it has made, so that it never
//! removes a user's.
//!
//! The catalog is the present, and the rows that are arriving may be older. So the two can clash:
//!
//! - The rows that are here break a new constraint. It is tried again later.
//! - A row breaks a constraint that is here. A round is made at once, since the source may have
//!   dropped it. If the source has it still, it is dropped here for a while. Either way the run
//!   starts again from its checkpoint.
//! - A migration drops or retypes a column that a part depends on. That part is dropped first.
//!
//! The [`Keeper`] does all of this on the writer's connection.

mod creation;
mod dialect;
mod expression;
mod keeper;
mod ledger;
mod migration;
mod naming;
mod opposition;
mod part;
mod partitions;
mod plan;
mod policy;
mod round;
mod script;
mod table_plan;
mod takeover;

pub use dialect::{ChosenType, ColumnPlace, SchemaDialect, Untranslatable};
pub(crate) use keeper::Keeper;
pub use naming::shortened;
pub use part::{Difference, Part, PartKind, UNKNOWN_TYPE, column_part, typed_columns};
pub use policy::SCHEMA;
pub(crate) use policy::{FOREIGN_KEYS, SKIP, TYPE};
pub use script::script;
pub use table_plan::TableWriter;
