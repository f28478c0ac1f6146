//! A database's whole schema: what its tables have beside their columns and keys. No I/O.
//!
//! A connector reads its catalog into a [`Schema`]. Most things are there twice: as the database
//! spells them, for a target of the same engine, and in common terms for any other.

mod catalog;
pub mod definition;
mod expression;
mod reshape;

pub use catalog::{
    Check, ColumnSchema, Counter, ForeignKey, Generation, Identity, Index, IndexKey, IndexPart,
    IndexPurpose, Omission, Partition, Prerequisite, Schema, TableSchema,
};
pub use expression::{Expression, Function, Operator, Syntax, Term};
