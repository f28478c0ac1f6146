//! The pipelines that a release begins, and the states in which it leaves them.

use std::fmt;

use crate::harness::pair::Kind::{self, File, Jms, Kafka, Mysql, Postgres, Sqlite, Trail};
use crate::harness::pair::Pair;

const DATABASES: [Kind; 3] = [Postgres, Mysql, Sqlite];
/// A trail cannot park.
const PARKING_TARGETS: [Kind; 6] = [Postgres, Mysql, Sqlite, Kafka, Jms, File];

/// How the release leaves a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Situation {
    /// It has loaded the tables and delivered a later transaction. A feed or a trail also has a
    /// table that `--tables` passed over.
    Streaming,
    /// One table is loaded, one is loaded in part, and one is waiting.
    MidLoad,
    /// It was killed while it held a share of a topic's partitions.
    Sharing,
    /// It has copied the tables with `--load only`.
    LoadOnly,
    /// It is streaming through a script that has a variable.
    Script,
    /// It has parked a transaction that the target refused, and a message that it could not read.
    Parked,
    /// It has parked a row of its load.
    ParkedRow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub pair: Pair,
    pub situation: Situation,
}

impl Scenario {
    /// Every pair while streaming, every pair with a database source in mid-load, and the rest of
    /// the [frozen](Self::frozen) scenarios.
    pub fn all() -> Vec<Self> {
        let streaming = Pair::all().map(|pair| Self { pair, situation: Situation::Streaming });
        let loads = Pair::all().filter(|pair| pair.source.is_database());
        let loads = loads.map(|pair| Self { pair, situation: Situation::MidLoad });
        let mut all: Vec<_> = streaming.chain(loads).collect();
        let rest: Vec<_> = Self::frozen().into_iter().filter(|it| !all.contains(it)).collect();
        all.extend(rest);
        all
    }

    /// Those that are kept as fixtures. Each kind of endpoint is a source and a target among them.
    ///
    /// The pairs put nothing that is tied to a server inside a file that has a checksum.
    pub fn frozen() -> Vec<Self> {
        let streaming = [
            (Postgres, Trail),
            (Mysql, Kafka),
            (Sqlite, Jms),
            (Kafka, Postgres),
            (Jms, Mysql),
            (Trail, Sqlite),
            (File, File),
        ];
        let loads = [(Postgres, Mysql), (Mysql, Sqlite), (Sqlite, Postgres)];
        let groups = [
            (Situation::Streaming, streaming.to_vec()),
            (Situation::MidLoad, loads.to_vec()),
            (Situation::Sharing, vec![(Kafka, Postgres)]),
            (Situation::LoadOnly, DATABASES.map(|source| (source, Sqlite)).to_vec()),
            (Situation::Script, vec![(File, Sqlite)]),
            (Situation::Parked, PARKING_TARGETS.map(|target| (File, target)).to_vec()),
            (Situation::ParkedRow, vec![(Postgres, Sqlite)]),
        ];
        let scenarios = groups.into_iter().flat_map(|(situation, pairs)| {
            let scenario =
                move |(source, target)| Self { pair: Pair { source, target }, situation };
            pairs.into_iter().map(scenario)
        });
        scenarios.collect()
    }

    /// Whether its source has a table that `--tables` leaves out.
    pub(super) fn passes_over_a_table(self) -> bool {
        self.situation == Situation::Streaming && !self.pair.source.is_database()
    }
}

/// Its name, such as `mid-load-mysql-to-sqlite`, which is also that of its fixture.
impl fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let situation = match self.situation {
            Situation::Streaming => "streaming",
            Situation::MidLoad => "mid-load",
            Situation::Sharing => "sharing",
            Situation::LoadOnly => "load-only",
            Situation::Script => "script",
            Situation::Parked => "parked",
            Situation::ParkedRow => "parked-row",
        };
        write!(formatter, "{situation}-{}", self.pair)
    }
}
