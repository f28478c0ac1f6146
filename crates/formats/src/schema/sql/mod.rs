//! `CREATE TABLE` statements, as PostgreSQL, Db2 and MySQL print them. Nothing is executed.
//!
//! `sqlparser` splits the text into tokens, but the statements are read by hand. Its parser refuses
//! a whole file for one clause that it does not know, and dumps are full of those (`FOR BIT DATA`,
//! `CCSID`, `IN tablespace`). Only names, types, defaults and primary keys matter here.

mod data_type;
mod default;
mod lexer;
mod note;
mod read;
mod table;
mod tokens;
mod write;

pub(super) use read::read;
pub use write::write_sql;

/// The first line of our own files, whose names are exact.
const HEADING: &str = "-- Written by afterimage schema";
/// That of a file which we made of one whose names match in any letter case.
const CONVERTED: &str = "-- Converted by afterimage schema";

/// What is wrong, and on which line.
struct SyntaxError {
    line: usize,
    message: String,
}

type Parsed<T> = Result<T, SyntaxError>;
