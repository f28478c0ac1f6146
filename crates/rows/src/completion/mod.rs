//! `partial_rows=complete`: makes a feed's updates and deletes whole, and only then runs the rules.
//!
//! It works on the writing thread, where the rows that it looks up commit and roll back with the
//! target. They come from the [row store](stored), or else from the [target's table](read_back).

mod definitions;
mod feed_table;
mod read_back;
mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_engine::{
    Checkpoint, KeyOwner, Mismatch, MismatchKind, OnMissingRow, PlainText, TRANSFORM_STATE, Target,
    Updates,
};
use afterimage_model::{Alteration, Event, Result, TableName, Transform};

use self::definitions::Definitions;
use self::read_back::TargetRows;
use self::stored::StoredRows;
use crate::output::{OpenTransaction, Output};
use crate::store::Store;

const OWNER: KeyOwner = KeyOwner { name: "partial_rows=complete", version: 1 };

/// Sets up the rules and the script from the state that they last committed. The flag says that the
/// run has committed before, so that its `--reload` and `--accept-gap` are spent.
pub type StartRules = Arc<dyn Fn(Option<&str>, bool) -> Result<Box<dyn Transform>> + Send + Sync>;

#[derive(Clone)]
pub struct Completion {
    pub rules: Option<StartRules>,
    /// It changes when the rules do, and is empty if there are none.
    pub rules_fingerprint: String,
    pub missing_row: OnMissingRow,
    /// A new pipeline reads the feed from its first message.
    pub starts_at_head: bool,
}

type Mismatches = BTreeMap<(TableName, MismatchKind), u64>;

enum RowSource {
    Store(Box<StoredRows>),
    Target(TargetRows),
}

pub struct Completer {
    rules: Option<Box<dyn Transform>>,
    definitions: Definitions,
    rows: RowSource,
    open: OpenTransaction,
    mismatches: Mismatches,
}

impl Completer {
    pub fn new(
        completion: &Completion,
        store: Option<Store>,
        checkpoint: &Checkpoint,
        is_reconnection: bool,
        is_database: bool,
    ) -> Result<Self> {
        let state = checkpoint.transform_state()?;
        let rules = completion.rules.as_ref().map(|start| start(state.as_deref(), is_reconnection));
        Ok(Self {
            rules: rules.transpose()?,
            definitions: Definitions::resume(checkpoint)?,
            rows: match store {
                Some(store) => {
                    RowSource::Store(StoredRows::new(store, completion, is_database).into())
                }
                None => RowSource::Target(TargetRows::resume(checkpoint)?),
            },
            open: OpenTransaction::default(),
            mismatches: Mismatches::new(),
        })
    }

    pub fn apply(&mut self, events: &[Event], target: &mut dyn Target) -> Result<()> {
        let Self { rules, definitions, rows, open, mismatches } = self;
        let output = &mut Output::new(target, open);
        output.rules = rules.as_mut();
        for event in events {
            match event {
                Event::Begin(transaction) => output.begin(transaction.clone()),
                Event::End => output.end(),
                Event::Change(change) => {
                    let change = definitions.restate(change);
                    match rows {
                        RowSource::Store(rows) => rows.apply(change, output, mismatches)?,
                        RowSource::Target(rows) => rows.apply(change, output)?,
                    }
                }
                Event::Create(table, occupancy) => output
                    .push(Event::Create(definitions.adopt(table).table.clone(), *occupancy))?,
                Event::Alter(alteration) => {
                    let old = definitions.adopt(&alteration.old).table.clone();
                    let new = definitions.adopt(&alteration.new);
                    let (filling, new) = (new.restate(&alteration.filling), new.table.clone());
                    output.push(Event::Alter(Alteration { old, new, filling }.into()))?;
                }
                Event::Drop(table) => {
                    let table = definitions.remove(table);
                    match rows {
                        RowSource::Store(rows) => rows.drop_table(table, output, mismatches)?,
                        RowSource::Target(_) => output.push(Event::Drop(table))?,
                    }
                }
                Event::Load(table, stage) => {
                    let table = definitions.adopt(table).table.clone();
                    match rows {
                        RowSource::Store(rows) => rows.load(&table, stage, output, mismatches)?,
                        RowSource::Target(_) => output.push(Event::Load(table, stage.clone()))?,
                    }
                }
                Event::Cascade(_) => output.push(event.clone())?,
            }
        }
        output.flush()
    }

    /// Commits the store, if there is one, as [`Store::commit`].
    pub fn commit(&mut self, updates: &mut Updates) -> Result<Option<String>> {
        updates.append(&mut self.definitions.unwritten);
        let state = self.rules.as_mut().and_then(|rules| rules.changed_state());
        updates.extend(state.map(|state| TRANSFORM_STATE.set(&PlainText(state))));
        match &mut self.rows {
            RowSource::Store(rows) => rows.commit(),
            RowSource::Target(rows) => {
                updates.append(&mut rows.unwritten);
                Ok(None)
            }
        }
    }

    pub fn has_mismatches(&self) -> bool {
        !self.mismatches.is_empty()
    }

    pub fn take_mismatches(&mut self) -> Vec<Mismatch> {
        let counts = std::mem::take(&mut self.mismatches).into_iter();
        counts.map(|((table, kind), count)| Mismatch { table, kind, count }).collect()
    }
}
