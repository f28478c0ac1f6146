//! Decides which of a feed's events reach the target.

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_engine::{KeyFamily, Outlet, SOLO, Solo, Start, TableFilter, Updates, to_json};
use afterimage_model::{Change, Event, Operation, Result, Table, TableName, Transaction};

use crate::OWNER;
use crate::held::Provenance;
use crate::lateness::{Lateness, Verdict};
use crate::range::TransactionRange;
use crate::reload::{Disorder, Reload};
use crate::repeats::Repeats;

/// The tables that a partitioned feed has loaded or cleared. The value's JSON is the id too.
const FILLED: KeyFamily<(String, String)> = KeyFamily::new(OWNER, "filled/");

pub(crate) struct Forwarding {
    pub tables: TableFilter,
    pub range: TransactionRange,
    pub repeats: Repeats,
    pub reload: Option<Reload>,
    /// What the next mark adds to the checkpoint.
    pub updates: Updates,
    pub solo: Option<Solo>,
    /// A change was left out. The pipeline starts again once that is marked, to repair its table.
    pub has_disorder: bool,
    /// The partitions from which compaction may have taken unread messages.
    pub compacted: HashSet<Arc<str>>,
    warned_of_compaction: HashSet<TableName>,
    lateness: Lateness,
    filled: HashSet<TableName>,
    warned_of_lateness: bool,
    clears_dropped_tables: bool,
    transaction: OpenTransaction,
}

#[derive(Default)]
struct OpenTransaction {
    /// It is held back until a change is forwarded, so that a repeat leaves no trace.
    unsent_begin: Option<Transaction>,
    is_bulk: bool,
    has_dropped_changes: bool,
}

impl Forwarding {
    pub fn new(start: &Start, range: TransactionRange, mut updates: Updates) -> Result<Self> {
        let filled = start.checkpoint.read_all(&FILLED)?.into_iter();
        Ok(Self {
            tables: TableFilter::new(start, &mut updates)?,
            range,
            repeats: Repeats::resume(start)?,
            reload: start.options.reload.clone().map(Reload::new),
            updates,
            solo: start.checkpoint.read(&SOLO)?,
            has_disorder: false,
            compacted: HashSet::new(),
            warned_of_compaction: HashSet::new(),
            lateness: Lateness::default(),
            filled: filled.map(|(_, (schema, table))| TableName { schema, table }).collect(),
            warned_of_lateness: false,
            clears_dropped_tables: start.target.needs_clear_before_drop(),
            transaction: OpenTransaction::default(),
        })
    }

    /// Has one process read every partition, from the next mark on.
    pub fn require_solo(&mut self, solo: Solo) {
        if self.solo < Some(solo) {
            self.updates.extend([SOLO.set(self.solo.insert(solo))]);
        }
    }

    /// Forwards the events of one message.
    pub fn forward(
        &mut self,
        events: impl Iterator<Item = Event>,
        provenance: &Provenance,
        outlet: &mut Outlet,
    ) -> Result<()> {
        self.lateness.enter(provenance);
        outlet.note_location(&provenance.location);
        for event in events {
            if !self.range.admits(&event) || !self.is_selected(&event, provenance) {
                continue;
            }
            if let Event::Change(change) = &event
                && !self.admits(change, provenance, outlet)?
            {
                self.transaction.has_dropped_changes = true;
                continue;
            }
            self.push(event, provenance, outlet);
        }
        Ok(())
    }

    fn is_selected(&mut self, event: &Event, provenance: &Provenance) -> bool {
        let Some(table) = event.table() else { return true };
        // A change is remembered whatever its table, since a later run may select that.
        let is_repeat = matches!(event, Event::Change(change)
            if change.envelope.fingerprint.is_some_and(|it| !self.repeats.admits_change(it)));
        let is_done = provenance.is_reread
            && !self.reload.as_ref().is_some_and(|it| it.includes(&table.name));
        self.transaction.has_dropped_changes |= is_repeat || is_done;
        !is_repeat && !is_done && self.tables.includes(&table.name, &mut self.updates)
    }

    /// Whether a change is in its order among the topic's partitions.
    fn admits(
        &mut self,
        change: &Change,
        provenance: &Provenance,
        outlet: &mut Outlet,
    ) -> Result<bool> {
        let (name, is_clear) = (&change.table.name, change.operation == Operation::Clear);
        if is_clear && !self.transaction.is_bulk {
            self.repeats.forget_loads();
        }
        self.warn_of_compaction(change, provenance);
        let pair = || (name.schema.clone(), name.table.clone());
        let Some(rank) = provenance.rank else { return Ok(true) };
        if (is_clear || self.transaction.is_bulk) && !self.filled.contains(name) {
            self.filled.insert(name.clone());
            self.updates.extend([FILLED.set(&to_json(&pair()), &pair())]);
        }
        let verdict = match is_clear && rank.is_shared {
            true => Verdict::Overtaken,
            false => self.lateness.judge(change, &provenance.partition, rank),
        };
        if verdict == Verdict::Unknown && !std::mem::replace(&mut self.warned_of_lateness, true) {
            tracing::warn!(
                "{}: this message is older than some that were read from other partitions; unless \
                 each row keeps to one partition, `afterimage verify` should check the copy",
                provenance.location
            );
        }
        if verdict == Verdict::Overtaken {
            let is_repairable = self.filled.contains(name) && outlet.can_replay(&change.table)?;
            let place = provenance.location.to_string();
            self.updates.extend([Disorder { table: pair(), place, is_repairable }.record()]);
            self.require_solo(Solo::UntilCaughtUp);
            self.has_disorder = true;
        }
        Ok(verdict != Verdict::Overtaken)
    }

    /// Compaction keeps only a row's last message, which is enough only if that has the whole row.
    fn warn_of_compaction(&mut self, change: &Change, provenance: &Provenance) {
        let name = &change.table.name;
        if matches!(change.operation, Operation::Update | Operation::Merge)
            && !change.whole_row
            && self.compacted.contains(&provenance.partition)
            && self.warned_of_compaction.insert(name.clone())
        {
            tracing::warn!(
                "{}: this update of {name} leaves out columns, and compaction may have taken the \
                 message that set them; have the producer send whole rows, and load the table again",
                provenance.location
            );
        }
    }

    fn push(&mut self, event: Event, provenance: &Provenance, outlet: &mut Outlet) {
        match event {
            Event::Begin(transaction) => {
                let (is_bulk, has_dropped_changes) = (transaction.bulk, provenance.is_reread);
                self.transaction = OpenTransaction {
                    unsent_begin: Some(transaction),
                    is_bulk,
                    has_dropped_changes,
                };
                return;
            }
            Event::End
                if self.transaction.has_dropped_changes
                    && self.transaction.unsent_begin.is_some() =>
            {
                self.transaction.unsent_begin = None;
                return;
            }
            Event::Drop(ref table) if self.clears_dropped_tables => {
                Event::clearing(table).into_iter().for_each(|it| outlet.push(it));
            }
            _ => {}
        }
        self.transaction
            .unsent_begin
            .take()
            .into_iter()
            .for_each(|it| outlet.push(Event::Begin(it)));
        if let Some(table) = self.table_to_clear(&event) {
            outlet.push(Event::Change(Change::clear(table)));
        }
        outlet.push(event);
    }

    fn table_to_clear(&mut self, event: &Event) -> Option<Arc<Table>> {
        let (Event::Change(change), Some(reload)) = (event, &mut self.reload) else { return None };
        let must_clear = reload.must_clear(&change.table.name);
        (must_clear && change.operation != Operation::Clear).then(|| change.table.clone())
    }
}
