//! How a command ended, if it did not fail.

pub enum Outcome {
    Done,
    /// `verify` found differences.
    Different,
}
