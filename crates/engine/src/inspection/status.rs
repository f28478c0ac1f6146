//! Where a pipeline stands.

use afterimage_model::{Error, TableName};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::LoadTotals;
use crate::reload::Request;

/// `None` is what cannot be known, or does not apply. As JSON, it is `status --json`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Status {
    /// Whether the target has a checkpoint for the pipeline.
    pub exists: Option<bool>,
    pub is_running: Option<bool>,
    /// How far the target has got, in the source's own terms.
    pub position: Option<String>,
    /// Whether a carried table has a committed change, or a load, that the target lacks.
    pub is_behind: Option<bool>,
    /// The age of the oldest transaction that is committed at the source and not at the target.
    pub lag_seconds: Option<f64>,
    pub lag_bytes: Option<u64>,
    pub lag_messages: Option<u64>,
    /// The log that the source keeps because of this pipeline.
    pub retained_bytes: Option<u64>,
    pub parked: Option<u64>,
    /// Why the source cannot go on from the checkpoint.
    pub gap: Option<String>,
    pub tables: Vec<TableStatus>,
    /// The progress of the load, if one is unfinished.
    pub load: Option<LoadTotals>,
    /// The reloads that were requested, and wait or were refused.
    #[serde(serialize_with = "as_states")]
    pub reloads: Vec<Request>,
    pub idle_slots: Vec<IdleSlot>,
    /// Why something is not known.
    pub notes: Vec<String>,
    /// The target did not answer, so the rest is what the source alone can tell.
    #[serde(serialize_with = "as_message")]
    pub target_error: Option<Error>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableStatus {
    #[serde(flatten)]
    pub name: TableName,
    pub phase: LoadPhase,
    /// How many rows an unfinished load has read, and the source's estimate of them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_read: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_expected: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LoadPhase {
    Waiting,
    Loading,
    /// Loaded by `--load only`, and not followed.
    Copied,
    Following,
}

/// Another pipeline's slot, which nothing is reading.
#[derive(Clone, Debug, Serialize)]
pub struct IdleSlot {
    pub name: String,
    pub database: String,
    pub retained_bytes: Option<u64>,
    /// SQL to run in that database.
    pub removal: String,
}

impl Status {
    /// Records when the oldest undelivered transaction committed, or that there is none.
    pub fn set_backlog(&mut self, oldest: Option<Timestamp>, now: Timestamp) {
        let age = |oldest| now.duration_since(oldest).as_millis().max(0) as f64 / 1000.0;
        (self.is_behind, self.lag_seconds) =
            (Some(oldest.is_some()), Some(oldest.map_or(0.0, age)));
        if oldest.is_none() {
            self.lag_bytes = self.lag_bytes.and(Some(0));
        }
    }

    pub fn is_loading(&self) -> bool {
        self.tables.iter().any(|it| it.phase.is_unfinished())
    }
}

impl LoadPhase {
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Waiting | Self::Loading)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Loading => "loading",
            Self::Copied => "copied",
            Self::Following => "following",
        }
    }
}

fn as_states<S: Serializer>(requests: &[Request], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(requests.iter().map(
        |Request { tables, requested_at, refusal, .. }| {
            let state = if refusal.is_some() { "refused" } else { "waiting" };
            serde_json::json!({
                "tables": tables, "requested_at": format!("{requested_at:.0}"),
                "state": state, "refusal": refusal,
            })
        },
    ))
}

fn as_message<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(Error::message).serialize(serializer)
}
