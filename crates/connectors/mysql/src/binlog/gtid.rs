//! Global transaction ids, and sets of them as the servers print them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gtid {
    MySql { origin: Uuid, number: u64 },
    MariaDb { domain: u32, server: u32, number: u64 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct GtidSet {
    /// MySQL's: for each origin, the first and last number of each run, in order.
    pub runs: BTreeMap<Uuid, Vec<(u64, u64)>>,
    /// MariaDB's: the server and number of each domain's last transaction.
    latest: BTreeMap<u32, (u32, u64)>,
}

impl GtidSet {
    /// `None` for a set that has MySQL's tags.
    pub fn parse(text: &str) -> Option<Self> {
        let mut set = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            if let Some((origin, runs)) = item.split_once(':') {
                let runs = runs.split(':').map(|run| {
                    let (first, last) = run.split_once('-').unwrap_or((run, run));
                    first.parse().ok().zip(last.parse().ok())
                });
                set.runs.insert(origin.parse().ok()?, runs.collect::<Option<_>>()?);
            } else {
                let (domain, (server, number)) = item
                    .split_once('-')
                    .and_then(|(domain, rest)| Some((domain, rest.split_once('-')?)))?;
                set.latest
                    .insert(domain.parse().ok()?, (server.parse().ok()?, number.parse().ok()?));
            }
        }
        Some(set)
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.latest.is_empty()
    }

    pub fn add(&mut self, gtid: Gtid) {
        match gtid {
            Gtid::MariaDb { domain, server, number } => {
                _ = self.latest.insert(domain, (server, number))
            }
            Gtid::MySql { origin, number } => {
                let runs = self.runs.entry(origin).or_default();
                runs.insert(runs.partition_point(|run| run.0 <= number), (number, number));
                runs.dedup_by(|later, earlier| {
                    let touches = later.0 <= earlier.1.saturating_add(1);
                    if touches {
                        earlier.1 = earlier.1.max(later.1);
                    }
                    touches
                });
            }
        }
    }

    pub fn contains(&self, gtid: Gtid) -> bool {
        match gtid {
            Gtid::MySql { origin, number } => self.has_run(&origin, (number, number)),
            Gtid::MariaDb { domain, number, .. } => self.has_reached(domain, number),
        }
    }

    pub fn contains_all(&self, other: &Self) -> bool {
        other.runs.iter().all(|(origin, runs)| runs.iter().all(|&run| self.has_run(origin, run)))
            && other.latest.iter().all(|(&domain, &(_, number))| self.has_reached(domain, number))
    }

    fn has_run(&self, origin: &Uuid, (first, last): (u64, u64)) -> bool {
        self.runs
            .get(origin)
            .is_some_and(|runs| runs.iter().any(|run| run.0 <= first && last <= run.1))
    }

    fn has_reached(&self, domain: u32, number: u64) -> bool {
        self.latest.get(&domain).is_some_and(|latest| number <= latest.1)
    }
}

impl Display for Gtid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Gtid::MySql { origin, number } => write!(f, "{origin}:{number}"),
            Gtid::MariaDb { domain, server, number } => write!(f, "{domain}-{server}-{number}"),
        }
    }
}

impl From<GtidSet> for String {
    fn from(set: GtidSet) -> String {
        let runs = set.runs.iter().map(|(origin, runs)| {
            runs.iter()
                .fold(origin.to_string(), |text, (first, last)| format!("{text}:{first}-{last}"))
        });
        let latest = set
            .latest
            .iter()
            .map(|(domain, (server, number))| format!("{domain}-{server}-{number}"));
        runs.chain(latest).collect::<Vec<_>>().join(",")
    }
}

impl TryFrom<String> for GtidSet {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a set of GTIDs")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_join_when_their_hole_is_filled() {
        let origin = Uuid::from_u128(7);
        let mut set = GtidSet::parse(&format!("{origin}:1-3:5")).unwrap();
        let [four, nine] = [4, 9].map(|number| Gtid::MySql { origin, number });
        assert!(!set.contains(four));
        set.add(nine);
        set.add(four);
        assert_eq!(String::from(set), format!("{origin}:1-5:9-9"));
        assert_eq!(GtidSet::parse(&format!("{origin}:1-3:batch:1")), None);
    }
}
