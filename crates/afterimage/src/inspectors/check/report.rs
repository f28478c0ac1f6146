//! What `check` has found.

use afterimage_engine::inspection::Findings;
use afterimage_model::TableName;

#[derive(Default)]
pub struct Report {
    pub source: Findings,
    pub target: Findings,
    /// Of the name, the options, the rules and the script.
    pub pipeline: Findings,
    pub sampled: Vec<Sample>,
}

pub struct Sample {
    pub table: TableName,
    pub rows: u64,
    /// Whether those are all that there are.
    pub is_whole: bool,
}

impl Report {
    /// What could not be looked into, and why.
    pub fn unchecked(&self) -> Vec<&'static str> {
        [&self.target.unchecked[..], &self.source.unchecked].concat()
    }
}
