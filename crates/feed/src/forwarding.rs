//! Decides which of a feed's events reach the target.

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_engine::{
    KeyFamily, Outlet, SOLO, Solo, Start, TableFilter, Updates, began_at_head, to_json,
};
use afterimage_model::{Change, Event, Operation, Result, TableName, Transaction};

use crate::OWNER;
use crate::held::Provenance;
use crate::lateness::{Lateness, Verdict};
use crate::range::TransactionRange;
use crate::reload::{Disorder, Reload};
use crate::repeats::Repeats;
use crate::takeover::ExtractedTables;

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
    extracted: ExtractedTables,
    lateness: Lateness,
    filled: HashSet<TableName>,
    /// Otherwise the pipeline may have begun inside a load.
    began_at_head: bool,
    /// In an earlier run. Someone may have repaired a parked message's rows by hand, and a reload
    /// would undo that.
    has_parked: bool,
    /// Messages that a reload sends a second time lose their transactions' ids, or a reader of those
    /// would drop them as repeats.
    reloads_into_messages: bool,
    is_new: bool,
    warned_of_lateness: bool,
    clears_dropped_tables: bool,
    transaction: OpenTransaction,
}

#[derive(Default)]
struct OpenTransaction {
    heading: Transaction,
    /// Its `Begin` is held back until a change is forwarded, so that a repeat leaves no trace.
    is_unsent: bool,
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
            extracted: ExtractedTables::read(&start.checkpoint)?,
            lateness: Lateness::default(),
            filled: filled.map(|(_, (schema, table))| TableName { schema, table }).collect(),
            began_at_head: began_at_head(start)?,
            has_parked: start.checkpoint.has_parked()?,
            reloads_into_messages: start.options.reload.is_some() && !start.target.is_database,
            is_new: start.is_new,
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
        let is_repeat = matches!(event, Event::Change(it) if !self.repeats.admits_change(it));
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
        if is_clear {
            self.repeats.forget_loads();
        }
        self.warn_of_compaction(change, provenance);
        self.extracted.warn_of_other_name(name);
        let pair = || (name.schema.clone(), name.table.clone());
        let Some(rank) = provenance.rank else { return Ok(true) };
        if (is_clear || (self.transaction.heading.bulk && self.began_at_head))
            && !self.filled.contains(name)
        {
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
            let is_repairable = self.filled.contains(name)
                && !self.has_parked
                && outlet.report().parked() == 0
                && outlet.can_replay(&change.table)?;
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
            Event::Begin(mut heading) => {
                let has_dropped_changes = provenance.is_reread;
                heading.id.take_if(|_| {
                    self.reloads_into_messages && (provenance.is_reread || self.is_new)
                });
                self.transaction =
                    OpenTransaction { heading, is_unsent: true, has_dropped_changes };
                return;
            }
            Event::End if self.transaction.has_dropped_changes && self.transaction.is_unsent => {
                self.transaction.is_unsent = false;
                return;
            }
            Event::Drop(ref table) if self.clears_dropped_tables => {
                Event::clearing(table).into_iter().for_each(|it| outlet.push(it));
            }
            Event::Change(ref change) => self.clear_for_reload(change, outlet),
            _ => {}
        }
        if std::mem::take(&mut self.transaction.is_unsent) {
            outlet.push(Event::Begin(self.transaction.heading.clone()));
        }
        outlet.push(event);
    }

    /// The clear has a transaction of its own, so that it is not parked with the first change. That
    /// may cut the source's transaction in two, inside the one commit that the whole reload is.
    fn clear_for_reload(&mut self, change: &Change, outlet: &mut Outlet) {
        let name = &change.table.name;
        if !self.reload.as_mut().is_some_and(|reload| reload.must_clear(name))
            || change.operation == Operation::Clear
        {
            return;
        }
        let OpenTransaction { heading, is_unsent, has_dropped_changes } = &mut self.transaction;
        if !heading.bulk {
            tracing::warn!(
                "{name} does not begin with a load in the feed, so this reload leaves it only the rows \
                 that the feed's changes make"
            );
        }
        if !std::mem::replace(is_unsent, true) {
            outlet.push(Event::End);
        }
        *has_dropped_changes = true;
        let committed_at = heading.committed_at;
        outlet.push(Event::Begin(Transaction {
            bulk: true,
            committed_at,
            ..Transaction::default()
        }));
        outlet.push(Event::Change(Change::clear(change.table.clone())));
        outlet.push(Event::End);
    }
}
