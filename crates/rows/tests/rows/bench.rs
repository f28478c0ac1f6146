//! A target that keeps its events, a store in a temporary folder, and short ways to write events.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use afterimage_engine::{Checkpoint, Commit, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::{
    Cell, Change, Column, Error, Event, LoadStage, Occupancy, Operation, Result, Row, Table,
    TableName, Transaction, Type,
};
use afterimage_rows::{Config, RowStoreTarget};
use tempfile::TempDir;

#[derive(Default)]
pub struct Topic {
    pub events: Vec<Event>,
    pub checkpoint: Checkpoint,
    pub is_compacted: bool,
    pub fails_commits: bool,
}

struct Producer {
    topic: Arc<Mutex<Topic>>,
    uncommitted: Vec<Event>,
}

impl Target for Producer {
    fn describe(&self) -> TargetInfo {
        TargetInfo { address: "topic".to_owned(), ..TargetInfo::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.topic.lock().unwrap().checkpoint.clone())
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.read_checkpoint()
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        self.uncommitted.extend_from_slice(events);
        Ok(())
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        let Commit::Begun(job) = self.begin_commit(updates)? else { unreachable!() };
        job().map(|()| Vec::new())
    }

    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        let (topic, events) = (self.topic.clone(), std::mem::take(&mut self.uncommitted));
        Ok(Commit::Begun(Box::new(move || {
            let mut topic = topic.lock().unwrap();
            if topic.fails_commits {
                return Err(Error::transient("the connection is lost"));
            }
            topic.events.extend(events);
            topic.checkpoint.update(updates);
            Ok(())
        })))
    }

    fn obstacle_to_clearing(&mut self, _: &TableName) -> Result<Option<String>> {
        Ok(self.topic.lock().unwrap().is_compacted.then(|| "it is compacted".to_owned()))
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.topic.lock().unwrap().checkpoint = Checkpoint::default();
        Ok(())
    }
}

pub struct Bench {
    pub config: Config,
    topic: Arc<Mutex<Topic>>,
    _folder: TempDir,
}

impl Bench {
    pub fn new() -> Self {
        let _folder = TempDir::new().unwrap();
        let path = Some(_folder.path().join("rows"));
        let config = Config { path, pipeline: "test".to_owned(), ..Config::default() };
        Self { config, topic: Arc::default(), _folder }
    }

    /// After a first load of these rows.
    pub fn loaded(table: &Arc<Table>, rows: &[&str]) -> Self {
        let bench = Self::new();
        let create = vec![Event::Create(table.clone(), Occupancy::MustBeEmpty)];
        bench.send([create, bulk(table, Operation::Insert, rows)]);
        bench
    }

    pub fn path(&self) -> PathBuf {
        self.config.path.clone().unwrap()
    }

    pub fn topic(&self) -> MutexGuard<'_, Topic> {
        self.topic.lock().unwrap()
    }

    pub fn connect(&self) -> RowStoreTarget {
        let producer = Producer { topic: self.topic.clone(), uncommitted: Vec::new() };
        RowStoreTarget::new(Box::new(producer), self.config.clone())
    }

    /// Starts a run, as the engine does. Its first commit must have the updates.
    pub fn start_as(&self, run: &str) -> Result<(RowStoreTarget, Updates)> {
        let mut target = self.connect();
        assert_ne!(target.lease()?, Lease::Busy);
        let mut checkpoint = target.claim()?;
        let id = &self.config.pipeline;
        let identity = format!(r#"{{"format":1,"id":"{id}","source":"","target":""}}"#);
        let first = [("pipeline", identity), ("run", run.to_owned())];
        let first = Updates::from(first.map(|(key, value)| (key.to_owned(), Some(value))));
        checkpoint.update(first.clone());
        target.resume(&checkpoint)?;
        Ok((target, first))
    }

    pub fn start(&self) -> Result<(RowStoreTarget, Updates)> {
        self.start_as(&rand::random::<u64>().to_string())
    }

    /// Commits each part in a run of its own, and returns what the target got.
    pub fn send<const N: usize>(&self, parts: [Vec<Event>; N]) -> String {
        let before = self.topic().events.len();
        for events in parts {
            let (mut target, first) = self.start().unwrap();
            target.apply(&events).unwrap();
            target.commit(first).unwrap();
        }
        Vec::from_iter(self.topic().events[before..].iter().map(show)).join(" ")
    }

    pub fn reload(&self, table: &Arc<Table>, rows: &[&str]) -> String {
        let merges = bulk(table, Operation::Merge, rows);
        self.send([reconcile(table), merges, stage(table, LoadStage::Done)])
    }
}

pub fn table(columns: &[&str], key: &[usize]) -> Arc<Table> {
    let columns = columns.iter().map(|name| Column::new(*name, Type::Text(None))).collect();
    let (name, defined_at) = (TableName::new("", "item"), Default::default());
    Arc::new(Table::new(name, columns, key.to_vec(), defined_at))
}

/// Cells with `|` between them. `-` is an absent one, and `NULL` a null.
pub fn row(cells: &str) -> Row {
    let cell = |text| match text {
        "-" => Cell::Absent,
        "NULL" => Cell::Null,
        text => Cell::Value(text),
    };
    cells.split_terminator('|').map(cell).collect()
}

pub fn text(row: &Row) -> String {
    let cells = row.cells().map(|cell| match cell {
        Cell::Absent => "-",
        Cell::Null => "NULL",
        Cell::Value(text) => text,
    });
    Vec::from_iter(cells).join("|")
}

/// `>new` is an insert, `old>` a delete, `old>new` an update and `>` a clear.
pub fn change(table: &Arc<Table>, images: &str) -> Change {
    let (before, after) = images.split_once('>').unwrap();
    let operation = match (before, after) {
        ("", "") => Operation::Clear,
        ("", _) => Operation::Insert,
        (_, "") => Operation::Delete,
        _ => Operation::Update,
    };
    let whole_row = !after.is_empty() && !after.contains('-');
    Change::new(table.clone(), operation, row(before), row(after), whole_row)
}

pub fn transaction(bulk: bool, changes: impl IntoIterator<Item = Change>) -> Vec<Event> {
    let begin = Event::Begin(Transaction { bulk, ..Transaction::default() });
    [begin].into_iter().chain(changes.into_iter().map(Event::Change)).chain([Event::End]).collect()
}

pub fn stream(table: &Arc<Table>, changes: &[&str]) -> Vec<Event> {
    transaction(false, changes.iter().map(|images| change(table, images)))
}

pub fn bulk(table: &Arc<Table>, operation: Operation, rows: &[&str]) -> Vec<Event> {
    let loaded = |cells: &&str| Change { operation, ..Change::insert(table.clone(), row(cells)) };
    transaction(true, rows.iter().map(loaded))
}

pub fn stage(table: &Arc<Table>, stage: LoadStage) -> Vec<Event> {
    vec![Event::Load(table.clone(), stage)]
}

pub fn reconcile(table: &Arc<Table>) -> Vec<Event> {
    stage(table, LoadStage::Reconcile)
}

/// A change as [`change`] takes it, with `merge` before a merge and `?` after a partial row.
fn show(event: &Event) -> String {
    match event {
        Event::Begin(transaction) => if transaction.bulk { "bulk(" } else { "(" }.to_owned(),
        Event::End => ")".to_owned(),
        Event::Change(change) => {
            let topic = change.address().and_then(|it| it.topic.as_ref());
            let topic = topic.map_or(String::new(), |topic| format!("{}:", topic.name));
            let verb = if change.operation == Operation::Merge { "merge" } else { "" };
            let doubt = if change.whole_row || change.after.is_empty() { "" } else { "?" };
            format!("{topic}{verb}{}>{}{doubt}", text(&change.before), text(&change.after))
        }
        Event::Create(..) => "create".to_owned(),
        Event::Alter(_) => "alter".to_owned(),
        Event::Cascade(_) => "cascade".to_owned(),
        Event::Drop(_) => "drop".to_owned(),
        Event::Load(..) => panic!("the bounds of a load were passed on"),
    }
}
