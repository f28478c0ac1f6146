//! The most that a copybook or a DBD may ask for. docs/limits.md states each.

/// Of a file, with every member that it copies and every replacement.
pub const SOURCE_BYTES: usize = 16 << 20;
/// `COPY` statements within members that were themselves copied.
pub const COPY_DEPTH: usize = 16;
/// `COPY` statements that are carried out.
pub const COPIES: usize = 10_000;
/// The words that one `REPLACING` or `REPLACE` looks for.
pub const REPLACED_WORDS: usize = 500;
/// Records, groups and fields in a copybook.
pub const ITEMS: usize = 100_000;
/// Arrays within arrays, as in IBM's compiler.
pub const DIMENSIONS: usize = 7;
pub const OCCURRENCES: usize = 1_000_000;
/// `OCCURS DEPENDING ON` clauses in a copybook.
pub const VARIABLE_ARRAYS: usize = 1_000;
pub const RECORD_BYTES: usize = 16 << 20;
/// Of a number, counting each `P`.
pub const DIGITS: usize = 38;
/// In a DBD, as in IMS.
pub const SEGMENTS: usize = 255;
/// Of a DBD's hierarchy, as in IMS.
pub const SEGMENT_LEVELS: usize = 15;
