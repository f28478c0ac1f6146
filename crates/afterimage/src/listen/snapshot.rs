//! A pipeline's figures at one moment, and their JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use afterimage_engine::inspection::TableStatus;
use afterimage_engine::{Counts, LoadProgress, LoadTotals};
use afterimage_model::{Error, TableName};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::console::summary::{figures, table_as_json};

#[derive(Debug)]
pub struct Snapshot {
    pub name: String,
    /// The names of the source's connector and the target's.
    pub kinds: [&'static str; 2],
    pub uptime: Duration,
    pub state: PipelineState,
    pub lag_seconds: Option<f64>,
    pub retained_bytes: Option<u64>,
    pub commits: u64,
    pub transactions: u64,
    pub retries: u64,
    pub parked: u64,
    pub repeats: u64,
    pub tables: BTreeMap<TableName, Counts>,
    pub healing_reloads: BTreeMap<TableName, u64>,
    /// The tables that are being read.
    pub loads: Vec<LoadProgress>,
    pub load_totals: Option<LoadTotals>,
    /// All the tables of an unfinished load.
    pub load_tables: Vec<TableStatus>,
    pub last_error: Option<(Error, Timestamp)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipelineState {
    Starting,
    Standby,
    Loading,
    Running,
    Retrying,
}

impl PipelineState {
    pub const ALL: [Self; 5] =
        [Self::Starting, Self::Standby, Self::Loading, Self::Running, Self::Retrying];

    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Standby => "standby",
            Self::Loading => "loading",
            Self::Running => "running",
            Self::Retrying => "retrying",
        }
    }
}

impl Snapshot {
    pub fn changes(&self) -> u64 {
        self.tables.values().flat_map(|counts| figures(*counts)).map(|(_, count)| count).sum()
    }

    pub fn to_json(&self, with_row_data: bool) -> Value {
        let tables = self.tables.iter().map(|(name, counts)| table_as_json(name, *counts));
        let load = self.loads.first().map(|LoadProgress { table, rows_read, rows_expected }| {
            json!({
                "schema": table.schema, "table": table.table,
                "rows_read": rows_read, "rows_expected": rows_expected,
            })
        });
        let last_error = self.last_error.as_ref().map(|(error, time)| {
            let shown = with_row_data.then_some(error);
            json!({
                "time": format!("{time:.0}"),
                "message": shown.map(Error::message),
                "fix": shown.and_then(Error::remedy).map(ToString::to_string),
            })
        });
        json!({
            "pipeline": self.name, "source": self.kinds[0], "target": self.kinds[1],
            "state": self.state.name(), "uptime_seconds": self.uptime.as_secs(),
            "lag_seconds": self.lag_seconds, "retained_bytes": self.retained_bytes,
            "commits": self.commits, "transactions": self.transactions,
            "retries": self.retries, "parked": self.parked, "repeats": self.repeats,
            "tables": tables.collect::<Vec<_>>(), "load": load,
            "load_totals": self.load_totals, "load_tables": self.load_tables,
            "last_error": last_error,
        })
    }
}
