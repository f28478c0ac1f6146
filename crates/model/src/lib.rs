//! What travels through a pipeline: tables, rows, changes and errors. No I/O.
//!
//! Targets store the serialised forms of these types, so a release must read what earlier ones wrote.

mod alteration;
mod cascade;
mod change;
mod change_log;
mod cleaning;
mod condition;
pub mod declaration;
mod envelope;
mod error;
pub mod extract;
pub mod message;
mod pattern;
pub mod place;
mod row;
mod slice;
mod spelling;
mod storage;
mod table;
mod types;

pub use alteration::Alteration;
pub use cascade::{Cascade, ForeignKey, ReferentialAction, TextMatch};
pub use change::{Change, Event, LoadStage, Occupancy, Operation, Origin, Transaction};
pub use change_log::{ChangeLog, time_cell};
pub use cleaning::{Cleaner, Cleaning};
pub use condition::{Condition, Conditions};
pub use envelope::{
    Address, Envelope, FeedTags, Fingerprint, Lineage, MessageKey, RuleInputs, Topic, Transform,
};
pub use error::{Error, ErrorKind, OutOfStep, ReadOnly, Remedy, Result, UnmatchedPattern};
pub use pattern::{TableSelection, matches_wildcard};
pub use row::{Cell, Row};
pub use slice::{Slice, SlicePart};
pub use spelling::{Misfit, from_hex, in_hex, push_from_hex, push_hex};
pub use storage::{Mode, Stamp, Storage};
pub use table::{Column, ColumnId, NativeType, Table, TableName};
pub use types::{Affinity, Digits, Type};
