//! Reads as much SQL as it takes to follow the statements in a log. No I/O.
//!
//! The server has accepted each statement already, so nothing is validated. A general parser will
//! not do: it would have to know every statement of both products to pass over the harmless ones.

mod alter;
mod column;
mod data_type;
mod lexer;
mod statement;
mod tokens;

pub use alter::Clause;
pub use column::{ColumnSpec, Fill, Generated};
pub use data_type::kind_of;
pub use lexer::SqlMode;
pub use statement::{Control, Statement};
