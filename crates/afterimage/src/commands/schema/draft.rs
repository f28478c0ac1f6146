//! A target that keeps no rows, and drafts the definitions of the tables that it is sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::{Checkpoint, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::{Event, Result, Table, TableName};
use tracing::{info, warn};

use super::column::ColumnDraft;
use super::key::KeyEvidence;

/// For the rows in which keys are looked for.
const SAMPLE_BYTES: usize = 32 * 1024 * 1024;

#[derive(Clone)]
pub struct Draft(Arc<Mutex<Tables>>);

struct Tables {
    by_name: BTreeMap<TableName, TableDraft>,
    sample_room: usize,
}

struct TableDraft {
    /// The feed's latest version, and where each of its columns is in `columns`.
    version: (Arc<Table>, Vec<usize>),
    columns: Vec<ColumnDraft>,
    positions: HashMap<String, usize>,
    /// The latest that the feed, `--key` or `--schema` gave.
    key: Vec<usize>,
    evidence: KeyEvidence,
}

impl Default for Draft {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Tables { by_name: BTreeMap::new(), sample_room: SAMPLE_BYTES })))
    }
}

impl Draft {
    pub fn finish(&self) -> Vec<Arc<Table>> {
        let tables = std::mem::take(&mut self.tables().by_name).into_values();
        tables.filter(|it| !it.columns.is_empty()).map(|it| Arc::new(it.finish())).collect()
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tables {
    /// A table that is dropped stays in the draft, which must serve for all of the feed.
    fn take(&mut self, event: &Event) {
        let Some(table) = event.table() else { return };
        let draft =
            self.by_name.entry(table.name.clone()).or_insert_with(|| TableDraft::new(table));
        if !Arc::ptr_eq(&draft.version.0, table) {
            draft.redefine(table);
        }
        let Event::Change(change) = event else { return };
        let positions = &draft.version.1;
        for row in [&change.before, &change.after] {
            for (cell, &position) in row.cells().zip(positions) {
                cell.value().inspect(|text| draft.columns[position].add(text));
            }
        }
        if draft.key.is_empty() {
            draft.evidence.add(change, positions, &mut self.sample_room);
        }
    }
}

impl TableDraft {
    fn new(table: &Arc<Table>) -> Self {
        let (columns, positions, key, evidence) = Default::default();
        let version = (table.clone(), Vec::new());
        let mut draft = Self { version, columns, positions, key, evidence };
        draft.redefine(table);
        draft
    }

    fn redefine(&mut self, table: &Arc<Table>) {
        let mut positions = Vec::new();
        for column in &table.columns {
            let position = *self.positions.entry(column.name.clone()).or_insert(self.columns.len());
            match self.columns.get_mut(position) {
                Some(known) => known.redefine(column),
                None => self.columns.push(ColumnDraft::new(column)),
            }
            positions.push(position);
        }
        if !table.key.is_empty() {
            self.key = table.key.iter().map(|&field| positions[field]).collect();
        }
        self.version = (table.clone(), positions);
    }

    fn finish(self) -> Table {
        let key = if self.key.is_empty() { self.inferred_key() } else { self.key };
        let mut columns = Vec::from_iter(self.columns.into_iter().map(ColumnDraft::finish));
        key.iter().for_each(|&position| columns[position].nullable = false);
        Table { columns, key, ..Table::clone(&self.version.0) }
    }

    fn inferred_key(&self) -> Vec<usize> {
        let name = &self.version.0.name;
        if let Some(key) = self.evidence.key() {
            let names = Vec::from_iter(key.iter().map(|&at| self.columns[at].name())).join(",");
            info!(
                "{name}: its updates and deletes find rows by {names}, which is taken as the key"
            );
            return key.to_vec();
        }
        match self.evidence.candidate(self.columns.len()) {
            Some((position, rows)) => {
                let column = self.columns[position].name();
                warn!(
                    "{name} is drafted with no key; {column} is unique in its first {rows} rows, \
                     and --key {name}={column} makes it the key"
                );
            }
            None => warn!("{name} is drafted with no key; --key {name}=COLUMN names one"),
        }
        Vec::new()
    }
}

impl Target for Draft {
    fn describe(&self) -> TargetInfo {
        let address = "a draft".to_owned();
        TargetInfo { address, has_no_checkpoint: true, reconciles: true, ..TargetInfo::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(Checkpoint::default())
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.read_checkpoint()
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        let mut tables = self.tables();
        events.iter().for_each(|event| tables.take(event));
        Ok(())
    }

    fn commit(&mut self, _: Updates) -> Result<Vec<Mismatch>> {
        Ok(Vec::new())
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A message that cannot be read is only counted.
impl ParkingLot for Draft {
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn put(&mut self, _: PieceKey, _: Option<&str>) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &mut Visitor) -> Result<()> {
        Ok(())
    }
}
