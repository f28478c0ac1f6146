//! The last part of a change's way: through an output's steps, and into the target's transaction.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::sync::Arc;

use afterimage_formats::sqdata::header::{Counts, continues};
use afterimage_model::{
    Address, Change, Envelope, Event, Operation, Result, Row, Table, Transaction,
};

use super::child_rows::check_cascade;
use super::outputs::Outputs;
use super::plan::OutputPath;
use crate::mapping::{Image, Mapping, Side, Verdict};

pub(super) type Emit<'a> = &'a mut dyn FnMut(Event);

/// The source transaction, which is begun at the target only if something of it is sent.
#[derive(Default)]
pub(super) struct OpenTransaction {
    pub transaction: Transaction,
    pub has_begun: bool,
    pub position: u64,
    counts: Counts,
    /// How far a load has counted the rows of its other tables, by the positions of their plans.
    loaded: HashMap<usize, u64>,
}

impl OpenTransaction {
    pub fn begin(&mut self, next: Transaction) {
        if !continues(&self.transaction, &next) {
            self.counts.remember(&self.transaction, self.position);
            self.position = self.counts.recall(&next);
            self.loaded.clear();
        }
        (self.transaction, self.has_begun) = (next, false);
    }

    /// A load counts each table's rows apart. Those of a record and its arrays come by turns.
    pub fn turn_to_table(&mut self, from: usize, to: usize) {
        self.loaded.insert(from, self.position);
        self.position = self.loaded.remove(&to).unwrap_or(0);
    }
}

/// Sends changes on to the target, and begins their transaction before the first.
pub(super) struct Emitter<'a> {
    pub source: &'a Table,
    pub is_surveyed: bool,
    /// Whether the change came as one of a load's merges.
    pub is_merge: bool,
    /// That of the source's change.
    pub envelope: Envelope,
    pub open: &'a mut OpenTransaction,
    pub outputs: &'a mut Outputs,
    pub emit: Emit<'a>,
}

impl Emitter<'_> {
    /// For one of the changes that a record was split into, which has criteria of its own.
    pub fn send_row_of_record(
        &mut self,
        change: Change,
        path: &mut OutputPath,
        address: Arc<Address>,
    ) -> Result<()> {
        let Envelope { criteria, is_cascade, .. } = change.envelope;
        let own = Envelope { criteria, is_cascade, ..self.envelope.clone() };
        let of_record = std::mem::replace(&mut self.envelope, own);
        self.send(change, path, Some(address))?;
        self.envelope = of_record;
        Ok(())
    }

    pub fn send(
        &mut self,
        mut change: Change,
        path: &mut OutputPath,
        address: Option<Arc<Address>>,
    ) -> Result<()> {
        let is_clear = change.operation == Operation::Clear;
        match &path.inserts {
            Some(_) if is_clear => return Ok(()),
            None if is_clear && self.open.transaction.bulk && path.keeps_history => {
                warn_of_history(self.source, path);
                return Ok(());
            }
            Some(table) => {
                change.after = Image::new(&change, table, Side::New).to_row();
                (change.operation, change.before) = (Operation::Insert, Row::default());
            }
            None => {}
        }
        if path.is_shared && is_clear {
            path.is_fed = false;
            if self.outputs.clear(&path.table.name, &self.source.name)? == Verdict::Discard {
                return Ok(());
            }
        } else if path.is_shared && !std::mem::replace(&mut path.is_fed, true) {
            self.outputs.record_feeding(path, &self.source.name);
        }
        if apply_steps(&path.steps, &mut change, self.open)? == Verdict::Discard {
            return Ok(());
        }
        if self.is_merge && path.takes_merges() {
            change.operation = Operation::Merge;
        }
        if !Arc::ptr_eq(&change.table, &path.table) {
            change.table = path.table.clone();
        }
        // A partial row becomes whole if the columns that it lacked were dropped. That can be told
        // only for a surveyed source, since a feed's table may have columns that it has not shown.
        if self.is_surveyed && !change.whole_row {
            let mut columns = 0..path.table.columns.len();
            change.whole_row = columns.all(|column| !change.after.get(column).is_absent());
        }
        let Envelope { mut criteria, is_cascade, tags, written_at, source, .. } =
            self.envelope.clone();
        if criteria > 0 && !path.table.key.is_empty() {
            criteria += path.table.storage.tenant.len() as u16;
        }
        let (position, blank) = (self.open.position, Envelope::default());
        change.envelope =
            Envelope { position, address, criteria, is_cascade, tags, written_at, source, ..blank };
        if is_cascade && change.operation == Operation::Delete {
            check_cascade(&change)?;
        }
        if !std::mem::replace(&mut self.open.has_begun, true) {
            (self.emit)(Event::Begin(self.open.transaction.clone()));
        }
        (self.emit)(Event::Change(change));
        Ok(())
    }
}

pub(super) fn warn_of_history(source: &Table, path: &OutputPath) {
    let repeats = if path.takes_merges() { "" } else { ", and adds each of the source's again" };
    tracing::warn!(
        "{} keeps a history, so the reload of {} deletes none of its rows{repeats}",
        path.table.name,
        source.name
    );
}

pub(super) fn apply_steps(
    steps: &[Mapping],
    change: &mut Change,
    open: &OpenTransaction,
) -> Result<Verdict> {
    for step in steps {
        let verdict = step.apply(change, &open.transaction);
        if verdict.map_err(|it| step.file.row_error(it, RowName(change, &step.input)))?
            == Verdict::Discard
        {
            return Ok(Verdict::Discard);
        }
    }
    Ok(Verdict::Keep)
}

/// A change with the table that its rows now follow, for an error.
pub(super) struct RowName<'a>(pub &'a Change, pub &'a Arc<Table>);

impl Display for RowName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Change { table: self.1.clone(), ..self.0.clone() }.describe())
    }
}
