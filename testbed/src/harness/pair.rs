//! The kinds of endpoint, and the pairs of them that a pipeline can join.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Postgres,
    Mysql,
    Sqlite,
    Kafka,
    Jms,
    File,
    Trail,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Postgres,
        Self::Mysql,
        Self::Sqlite,
        Self::Kafka,
        Self::Jms,
        Self::File,
        Self::Trail,
    ];

    pub(crate) fn has_server(self) -> bool {
        matches!(self, Self::Postgres | Self::Mysql | Self::Kafka | Self::Jms)
    }

    pub(crate) fn is_database(self) -> bool {
        matches!(self, Self::Postgres | Self::Mysql | Self::Sqlite)
    }

    pub(crate) fn holds_messages(self) -> bool {
        matches!(self, Self::Kafka | Self::Jms | Self::File)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub source: Kind,
    pub target: Kind,
}

impl Pair {
    pub fn all() -> impl Iterator<Item = Self> {
        Kind::ALL.into_iter().flat_map(|source| Kind::ALL.map(|target| Self { source, target }))
    }

    pub(crate) fn uses(self, kind: Kind) -> bool {
        self.source == kind || self.target == kind
    }

    /// Whether a lease is a lock on a file, which a paused process keeps.
    pub(crate) fn keeps_lease_while_paused(self) -> bool {
        self.uses(Kind::Sqlite) || self.uses(Kind::Trail) || self.target == Kind::File
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{}-to-{}", self.source, self.target))
    }
}
