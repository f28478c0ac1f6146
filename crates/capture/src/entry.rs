//! A table's entry in the checkpoint.
//!
//! Its `phase` is always one that is safe to act on without the fields that were added beside it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::load::Progress;
use crate::{Doubt, Phase, SourceTable, TableState};

pub(crate) struct Entry<T: SourceTable> {
    pub state: TableState<T>,
    pub load: Option<Progress>,
    pub doubt: Option<Doubt>,
}

#[derive(Serialize, Deserialize)]
struct PhaseFields<P> {
    phase: P,
    /// [`Phase::Joining`] is stored as `copied`, which is a gap, with this flag.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_joining: bool,
    /// A table that is followed while it is loaded or doubted is stored as `loading`, with its phase here.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    joined: Option<P>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    load: Option<Progress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
}

impl<T: SourceTable> Serialize for Entry<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a, T, P> {
            #[serde(flatten)]
            table: &'a T,
            #[serde(flatten)]
            phase: PhaseFields<P>,
        }
        let (phase, joined) = match self.state.phase.clone() {
            Phase::Joining => (Phase::Copied, None),
            phase @ Phase::Following(_) if self.load.is_some() || self.doubt.is_some() => {
                (Phase::Loading, Some(phase))
            }
            phase => (phase, None),
        };
        let phase = PhaseFields {
            phase: T::StoredPhase::from(phase),
            is_joining: matches!(self.state.phase, Phase::Joining),
            joined: joined.map(T::StoredPhase::from),
            load: self.load.clone(),
            doubt: self.doubt.clone(),
        };
        Fields { table: &self.state.table, phase }.serialize(serializer)
    }
}

/// This reads the object twice, because `#[serde(flatten)]` cannot read maps with numeric keys.
impl<'de, T: SourceTable> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entry = serde_json::Value::deserialize(deserializer)?;
        let table = T::deserialize(&entry).map_err(D::Error::custom)?;
        let PhaseFields { phase, is_joining, joined, load, doubt } =
            PhaseFields::<T::StoredPhase>::deserialize(&entry).map_err(D::Error::custom)?;
        let phase = if is_joining { Phase::Joining } else { joined.unwrap_or(phase).into() };
        Ok(Self { state: TableState { phase, table }, load, doubt })
    }
}
