//! Reads as much SQL as it takes to follow the statements in a log. No I/O.
//!
//! This reader is written by hand because a general parser would have to know every statement of
//! MySQL and MariaDB just to skip the harmless ones. The server has already accepted each
//! statement, so nothing is validated, and only the clauses that affect a copy are read.

mod alter;
mod column;
mod constraint;
mod data_type;
mod lexer;
mod partition;
mod statement;
mod tokens;

pub use alter::Clause;
pub use column::{ColumnSpec, Fill, Generated};
pub use constraint::Reference;
pub use data_type::kind_of;
pub use lexer::{SqlMode, spellings, unquoted};
pub use partition::{Bound, Constant, Partition, PartitionChange, Partitioning};
pub use statement::{Control, Statement, TableExtras};
