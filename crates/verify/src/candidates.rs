//! Rows that may differ. They wait in a temporary database, which sorts them in bounded memory.

use afterimage_model::{Cell, Error, Result, Row};
use rusqlite::Connection;

use crate::sides::{HashedRow, Side};

const PAGE_ROWS: usize = 20_000;
const PAGE_BYTES: usize = 8 * 1024 * 1024;

/// The rows that one side has under one identity: usually one or none.
#[derive(Clone, Default)]
pub(crate) struct RowGroup {
    pub count: u64,
    /// The sum of their hashes.
    sum: u64,
    /// Any one of them.
    pub row: Row,
}

impl RowGroup {
    pub fn add(&mut self, hash: u64, row: Row) {
        *self = Self { count: self.count + 1, sum: self.sum.wrapping_add(hash), row };
    }
}

impl PartialEq for RowGroup {
    fn eq(&self, other: &Self) -> bool {
        (self.count, self.sum) == (other.count, other.sum)
    }
}

#[derive(Default)]
pub(crate) struct Candidate {
    pub identity: Vec<u8>,
    pub source: RowGroup,
    pub target: RowGroup,
    pub is_repaired: bool,
}

impl Candidate {
    /// One of its rows, from the source if that has any.
    pub fn sample(&self) -> (Side, &Row) {
        match self.source.count {
            0 => (Side::Target, &self.target.row),
            _ => (Side::Source, &self.source.row),
        }
    }

    fn pass(&self) -> Option<Pass> {
        let pass = if self.source.count < self.target.count { Pass::Extra } else { Pass::Rest };
        (self.source != self.target).then_some(pass)
    }

    fn bytes(&self) -> usize {
        self.identity.len() + self.source.row.heap_bytes() + self.target.row.heap_bytes()
    }
}

/// The candidates are gone through twice: first the target's extra rows, and then the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Extra,
    Rest,
}

pub(crate) struct Candidates(Connection);

impl Candidates {
    pub fn new() -> Result<Self> {
        // A database with no name is a file that no other process can find.
        let file = Connection::open("").map_err(scratch_error)?;
        let schema = "PRAGMA journal_mode = OFF; BEGIN;
            CREATE TABLE hashed (identity BLOB, is_source INT, hash INT, cells TEXT)";
        file.execute_batch(schema).map_err(scratch_error)?;
        Ok(Self(file))
    }

    pub fn add(&self, side: Side, HashedRow { identity, hash, row }: &HashedRow) -> Result<()> {
        let cells: Vec<_> = row.cells().map(Cell::value).collect();
        let cells = serde_json::to_string(&cells).map_err(scratch_error)?;
        let insert = self.0.prepare_cached("INSERT INTO hashed VALUES (?, ?, ?, ?)");
        let values = (identity, side == Side::Source, hash.cast_signed(), cells);
        insert.and_then(|mut it| it.execute(values)).map(drop).map_err(scratch_error)
    }

    /// Visits those that differ, in the order of their identities.
    pub fn each_page(
        &self,
        pass: Pass,
        mut visit: impl FnMut(Vec<Candidate>) -> Result<()>,
    ) -> Result<()> {
        let mut query = self.0.prepare("SELECT * FROM hashed ORDER BY 1").map_err(scratch_error)?;
        let mut rows = query.query([]).map_err(scratch_error)?;
        let (mut page, mut bytes, mut current) = (Vec::new(), 0, Candidate::default());
        loop {
            let next = rows.next().map_err(scratch_error)?.map(TryFrom::try_from).transpose();
            let next: Option<(Vec<u8>, bool, i64, String)> = next.map_err(scratch_error)?;
            if next.as_ref().is_none_or(|(identity, ..)| *identity != current.identity) {
                let whole = std::mem::take(&mut current);
                if whole.pass() == Some(pass) {
                    bytes += whole.bytes();
                    page.push(whole);
                }
            }
            if page.len() >= PAGE_ROWS || bytes >= PAGE_BYTES || next.is_none() {
                bytes = 0;
                visit(std::mem::take(&mut page))?;
            }
            let Some((identity, is_source, hash, cells)) = next else { return Ok(()) };
            let cells: Vec<Option<String>> = serde_json::from_str(&cells).map_err(scratch_error)?;
            let row = cells.iter().map(|it| it.as_deref().map_or(Cell::Null, Cell::Value));
            let group = if is_source { &mut current.source } else { &mut current.target };
            group.add(hash.cast_unsigned(), row.collect());
            current.identity = identity;
        }
    }
}

fn scratch_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(format!("cannot keep the differing rows in a temporary file: {error}"))
        .fix("set TMPDIR to a folder with room for them")
        .with_cause(error)
}
