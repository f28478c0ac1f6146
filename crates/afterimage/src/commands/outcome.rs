//! How a command ended, if it did not fail.

pub enum Outcome {
    Done,
    /// `verify` found differences, or `cutover` a target that is not ready.
    Different,
}
