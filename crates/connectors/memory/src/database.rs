//! Tables of rows, and the log of their transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use afterimage_model::{
    Cell, Change, Error, Event, LoadStage, Occupancy, Operation, Result, Row, Table, TableName,
    TableSelection,
};

#[derive(Default)]
pub struct Database {
    pub tables: Tables,
    /// The events of each commit. A position in the log is a count of commits.
    pub log: Vec<Vec<Event>>,
    /// The log before this position is purged, as far as a source is concerned.
    pub purged: usize,
}

impl Database {
    /// Applies all of the events or none.
    pub fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        let mut tables = self.tables.clone();
        events.iter().try_for_each(|event| tables.apply(event))?;
        self.tables = tables;
        self.log.push(events);
        Ok(())
    }
}

#[derive(Clone, Default)]
pub struct Tables(BTreeMap<TableName, Stored>);

#[derive(Clone)]
struct Stored {
    definition: Arc<Table>,
    rows: BTreeMap<Key, Row>,
    /// While it is being loaded, the rows that are to be deleted unless they are sent.
    unconfirmed: Option<BTreeSet<Key>>,
}

type Key = Vec<Option<String>>;

impl Tables {
    pub fn definitions(&self, selection: &TableSelection) -> Vec<Arc<Table>> {
        let selected = self.0.iter().filter(|(name, _)| selection.includes(name));
        selected.map(|(_, stored)| stored.definition.clone()).collect()
    }

    pub fn definition(&self, name: &TableName) -> Result<Arc<Table>> {
        let stored = self.0.get(name).ok_or_else(|| Error::new(format!("{name} does not exist")));
        Ok(stored?.definition.clone())
    }

    /// A table's rows, in the order of their keys as text.
    pub fn rows(&self, name: &TableName) -> impl Iterator<Item = &Row> + use<'_> {
        self.0.get(name).into_iter().flat_map(|stored| stored.rows.values())
    }

    pub fn apply(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Begin(_) | Event::End => Ok(()),
            Event::Load(table, stage) => {
                self.create(table).enter(stage);
                Ok(())
            }
            Event::Create(table, occupancy) => {
                if !self.create(table).rows.is_empty() && *occupancy == Occupancy::MustBeEmpty {
                    return Err(Error::rejected(format!("{} already has rows", table.name)));
                }
                Ok(())
            }
            Event::Alter(alteration) => {
                Err(Error::rejected(format!("{} cannot be altered in memory", alteration.new.name)))
            }
            Event::Cascade(cascade) => Err(Error::rejected(format!(
                "{} has no foreign keys in memory",
                cascade.table.name
            ))),
            Event::Drop(table) => {
                self.0.remove(&table.name);
                Ok(())
            }
            Event::Change(change) => self.create(&change.table).change(change),
        }
    }

    fn create(&mut self, table: &Arc<Table>) -> &mut Stored {
        let new = || Stored { definition: table.clone(), rows: BTreeMap::new(), unconfirmed: None };
        self.0.entry(table.name.clone()).or_insert_with(new)
    }
}

impl Stored {
    fn enter(&mut self, stage: &LoadStage) {
        let unconfirmed = self.unconfirmed.take().unwrap_or_default();
        match stage {
            LoadStage::Fill => self.unconfirmed = Some(BTreeSet::new()),
            LoadStage::Reconcile => self.unconfirmed = Some(self.rows.keys().cloned().collect()),
            LoadStage::ReconcileSlice(slice) => {
                let column = self.definition.position_of(&slice.column);
                let is_in = |row: &Row| {
                    column.is_some_and(|at| {
                        slice.contains(self.definition.columns[at].ty, row.get(at))
                    })
                };
                let rows = self.rows.iter().filter(|(_, row)| is_in(row));
                self.unconfirmed = Some(rows.map(|(key, _)| key.clone()).collect());
            }
            LoadStage::Done => self.rows.retain(|key, _| !unconfirmed.contains(key)),
        }
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let (table, operation) = (&change.table, change.operation);
        let rejected = |why: &str| Err(Error::rejected(why).at(change.describe()));
        if operation == Operation::Clear {
            self.rows.clear();
            return Ok(());
        }
        if table.key.is_empty() {
            return rejected("a table in memory needs a key");
        }
        let is_loading = self.unconfirmed.is_some();
        let old = match (operation, self.rows.remove(&key(table, |at| change.old_cell(at)))) {
            (Operation::Delete, _) if is_loading => return Ok(()),
            (Operation::Update, None) if is_loading && !change.whole_row => return Ok(()),
            (_, old) if is_loading => old.unwrap_or_default(),
            (Operation::Insert, Some(_)) => return rejected("the row is there already"),
            (Operation::Update | Operation::Delete, None) => return rejected("the row is missing"),
            (Operation::Delete, Some(_)) => return Ok(()),
            (_, old) => old.unwrap_or_default(),
        };
        // A feed's definition has only the columns that it has seen, so they are matched by name.
        if let Some(new) =
            table.columns.iter().find(|it| self.definition.column(&it.name).is_none())
        {
            return rejected(&format!("the table has no column {}", new.name));
        }
        let cells = self.definition.columns.iter().enumerate().map(|(at, column)| {
            let sent = table.position_of(&column.name).map(|field| change.after.get(field));
            sent.unwrap_or(Cell::Absent).or(old.get(at))
        });
        let row: Row = cells.collect();
        let key = key(&self.definition, |at| row.get(at));
        self.unconfirmed.iter_mut().for_each(|keys| _ = keys.remove(&key));
        match self.rows.insert(key, row) {
            Some(_) if !is_loading => rejected("another row has its new key"),
            _ => Ok(()),
        }
    }
}

fn key<'a>(table: &Table, cell: impl Fn(usize) -> Cell<'a>) -> Key {
    table.key.iter().map(|&column| cell(column).value().map(String::from)).collect()
}
