//! Rows that may differ. They wait in a temporary database, which sorts them in bounded memory.

use afterimage_model::{Cell, Error, Result, Row};
use rusqlite::Connection;

use crate::sides::{Side, Sighting};

const PAGE_ROWS: usize = 20_000;
const PAGE_BYTES: usize = 8 * 1024 * 1024;

/// All that one side has under one identity.
#[derive(Clone, Default)]
pub(crate) struct Holding {
    pub count: u64,
    sum: u64,
    /// Any one of them.
    pub row: Row,
}

impl Holding {
    pub fn add(&mut self, hash: u64, row: Row) {
        *self = Self { count: self.count + 1, sum: self.sum.wrapping_add(hash), row };
    }
}

impl PartialEq for Holding {
    fn eq(&self, other: &Self) -> bool {
        (self.count, self.sum) == (other.count, other.sum)
    }
}

#[derive(Default)]
pub(crate) struct Suspect {
    pub identity: Vec<u8>,
    pub source: Holding,
    pub target: Holding,
    pub is_repaired: bool,
}

impl Suspect {
    /// One of its rows, from the source if that has any.
    pub fn sample(&self) -> (Side, &Row) {
        match self.source.count {
            0 => (Side::Target, &self.target.row),
            _ => (Side::Source, &self.source.row),
        }
    }

    fn sweep(&self) -> Option<Sweep> {
        let sweep = if self.source.count < self.target.count { Sweep::Extra } else { Sweep::Rest };
        (self.source != self.target).then_some(sweep)
    }

    fn bytes(&self) -> usize {
        self.identity.len() + self.source.row.heap_bytes() + self.target.row.heap_bytes()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sweep {
    Extra,
    Rest,
}

pub(crate) struct Suspects(Connection);

impl Suspects {
    pub fn new() -> Result<Self> {
        // A database with no name is a file that no other process can find.
        let file = Connection::open("").map_err(failed)?;
        let schema = "PRAGMA journal_mode = OFF; BEGIN;
            CREATE TABLE sighting (identity BLOB, is_source INT, hash INT, cells TEXT)";
        file.execute_batch(schema).map_err(failed)?;
        Ok(Self(file))
    }

    pub fn add(&self, side: Side, Sighting { identity, hash, row }: &Sighting) -> Result<()> {
        let cells: Vec<_> = row.cells().map(Cell::value).collect();
        let cells = serde_json::to_string(&cells).map_err(failed)?;
        let insert = self.0.prepare_cached("INSERT INTO sighting VALUES (?, ?, ?, ?)");
        let values = (identity, side == Side::Source, hash.cast_signed(), cells);
        insert.and_then(|mut it| it.execute(values)).map(drop).map_err(failed)
    }

    /// Visits those that differ, in the order of their identities.
    pub fn each_page(
        &self,
        sweep: Sweep,
        mut visit: impl FnMut(Vec<Suspect>) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.0.prepare("SELECT * FROM sighting ORDER BY 1").map_err(failed)?;
        let mut sightings = query.query([]).map_err(failed)?;
        let (mut page, mut bytes, mut current) = (Vec::new(), 0, Suspect::default());
        loop {
            let next = sightings.next().map_err(failed)?.map(TryFrom::try_from).transpose();
            let next: Option<(Vec<u8>, bool, i64, String)> = next.map_err(failed)?;
            if next.as_ref().is_none_or(|(identity, ..)| *identity != current.identity) {
                let whole = std::mem::take(&mut current);
                if whole.sweep() == Some(sweep) {
                    bytes += whole.bytes();
                    page.push(whole);
                }
            }
            if page.len() >= PAGE_ROWS || bytes >= PAGE_BYTES || next.is_none() {
                bytes = 0;
                visit(std::mem::take(&mut page))?;
            }
            let Some((identity, is_source, hash, cells)) = next else { return Ok(()) };
            let cells: Vec<Option<String>> = serde_json::from_str(&cells).map_err(failed)?;
            let row = cells.iter().map(|it| it.as_deref().map_or(Cell::Null, Cell::Value));
            let holding = if is_source { &mut current.source } else { &mut current.target };
            holding.add(hash.cast_unsigned(), row.collect());
            current.identity = identity;
        }
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot keep the differing rows in a temporary file: {error}"))
        .fix("set TMPDIR to a folder with room for them")
}
