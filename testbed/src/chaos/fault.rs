//! The kinds of fault, and the pairs that each applies to.

use std::fmt;

use super::Pair;
use crate::proxy::Moment::{self, AfterCommit, BeforeCommit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillAt(Moment),
    ShortPause,
    /// A pause past the lease's timeout. A standby takes over, unless the lease is a lock on a file.
    LongPause,
    Cut,
    CutAt(Moment),
    Stall,
    StallAt(Moment),
    FullDisk,
    /// Some tables are reloaded, so that the next faults meet that.
    Reload,
    ServerRestart,
    ServerCrash,
}

impl Fault {
    pub const ALL: [Self; 15] = [
        Self::Kill,
        Self::KillAt(BeforeCommit),
        Self::KillAt(AfterCommit),
        Self::ShortPause,
        Self::LongPause,
        Self::Cut,
        Self::CutAt(BeforeCommit),
        Self::CutAt(AfterCommit),
        Self::Stall,
        Self::StallAt(BeforeCommit),
        Self::StallAt(AfterCommit),
        Self::FullDisk,
        Self::Reload,
        Self::ServerRestart,
        Self::ServerCrash,
    ];

    /// Whether it can be injected into `pair` alone. An outage affects every user of the server.
    pub(super) fn applies_to(self, pair: Pair) -> bool {
        match self {
            Self::Kill | Self::ShortPause | Self::LongPause => true,
            Self::Cut | Self::Stall => pair.source.has_server() || pair.target.has_server(),
            Self::KillAt(_) | Self::CutAt(_) | Self::StallAt(_) => pair.target.has_server(),
            Self::FullDisk => !pair.target.has_server(),
            Self::Reload => pair.source.is_database() && pair.target.is_database(),
            Self::ServerRestart | Self::ServerCrash => false,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (name, moment) = match *self {
            Self::Kill => ("kill -9", None),
            Self::KillAt(moment) => ("kill -9", Some(moment)),
            Self::ShortPause => ("short pause", None),
            Self::LongPause => ("long pause, with a standby", None),
            Self::Cut => ("cut", None),
            Self::CutAt(moment) => ("cut", Some(moment)),
            Self::Stall => ("stall", None),
            Self::StallAt(moment) => ("stall", Some(moment)),
            Self::FullDisk => ("full disk", None),
            Self::Reload => ("reload", None),
            Self::ServerRestart => ("server restart", None),
            Self::ServerCrash => ("server crash", None),
        };
        let moment = match moment {
            Some(BeforeCommit) => " with a commit on its way",
            Some(AfterCommit) => " before a commit's reply",
            None => "",
        };
        formatter.pad(&format!("{name}{moment}"))
    }
}
