//! The records of messages, which name their members.
//!
//! A message's image is a [`Datum`]. With a copybook, `binding` matches its members with the plan's
//! items and `flatten` makes rows of them. Without one, `shape` learns the tables from the members
//! themselves. Either way `rows` compares the two images and types the result.
//! `outline` and `outgoing` go the other way.

mod ancestor_keys;
mod binding;
mod datum;
mod described;
mod flatten;
mod inferred;
mod learner;
mod outgoing;
mod outline;
mod rows;
mod scope;
mod shape;
mod shaped_rows;

use afterimage_model::Operation;
use jiff::Timestamp;

pub use datum::{Datum, Member};
pub use described::DescribedRecords;
pub use inferred::{InferredRecords, Statement};
pub use outgoing::{Images, images};
pub use outline::Outline;

/// The name under which we write the keys of a segment's ancestors.
pub const PARENT_KEYS: &str = "parent_keys";

/// What one message says of one record.
pub struct RecordChange<'a> {
    pub operation: Operation,
    pub before: Option<Datum<'a>>,
    pub after: Option<Datum<'a>>,
    pub parent_keys: Option<Datum<'a>>,
    /// The time for any new version of a table.
    pub time: Timestamp,
    /// Whether the target may have other occurrences than the message implies.
    pub replaces_arrays: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Before,
    After,
}

/// Whether a member holds the keys of a segment's ancestors. The vendor's own name is not public.
pub fn is_parent_keys(member: &str) -> bool {
    const NAMES: [&str; 5] =
        ["parentkeys", "parentkey", "ancestorkeys", "ancestors", "concatenatedkey"];
    is_one_of(member, &NAMES)
}

/// Whether `member` is one of these names, apart from its letter case and the marks between its words.
pub fn is_one_of(member: &str, names: &[&str]) -> bool {
    let letters = member.chars().filter(|it| !matches!(it, '_' | '-' | ' '));
    names.iter().any(|name| letters.clone().map(|it| it.to_ascii_lowercase()).eq(name.chars()))
}
