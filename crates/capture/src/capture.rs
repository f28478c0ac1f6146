//! The state of a run, which the engine shares with the database's log reader.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use afterimage_engine::echo::EchoFilter;
use afterimage_engine::inspection::{LoadPhase, TableStatus};
use afterimage_engine::{Load, Outlet, Start, Update};
use afterimage_model::{Change, Error, Event, OutOfStep, Result, Table, TableName, TableSelection};

use crate::doubt::Healing;
use crate::load::{self, Windows};
use crate::plan::Request;
use crate::{KeyComparison, Phase, SourceTable, TableState, TableStates, gap};

pub struct Capture<'a, 'o, T: SourceTable> {
    pub start: &'a Start,
    pub outlet: &'a mut Outlet<'o>,
    pub tables: TableStates<T>,
    /// The log reader gives it each transaction's marks.
    pub echoes: EchoFilter,
    /// The last position marked, or `None` if the log is to be read from the next snapshot.
    pub(crate) position: Option<T::Position>,
    /// Whether the first plan of the user's command is still to be committed. A reconnection has
    /// no such plan.
    pub(crate) is_starting: bool,
    /// Whether a plan has been committed since the connection was made.
    pub(crate) has_planned: bool,
    /// `--load skip`, until the pipeline has its first position.
    pub(crate) skips_load: bool,
    /// The tables that wait for a snapshot to join at, as the target was told of them.
    pub(crate) pending: Vec<Arc<Table>>,
    pub(crate) windows: Windows<T>,
    /// The tables that the last attempts' errors ask to have reloaded, each with its error's message.
    pub(crate) out_of_step: BTreeMap<TableName, String>,
    /// The start of the transaction that is being read, until a change of it is sent.
    unsent_begin: Option<Event>,
    accepts_gaps: bool,
    pub(crate) staged: Vec<Update>,
    last_heartbeat: Instant,
}

impl<'a, 'o, T: SourceTable> Capture<'a, 'o, T> {
    pub(crate) fn new(start: &'a Start, outlet: &'a mut Outlet<'o>) -> Result<Self> {
        let position = start.checkpoint.read(&T::POSITION)?;
        let tables = TableStates::read(&start.checkpoint)?;
        let errors = start.out_of_step.iter().filter(|_| Healing::of(start) == Healing::Allowed);
        let mut out_of_step = BTreeMap::new();
        for error in errors {
            let (named, is_certain) = match error.cause_as() {
                Some(OutOfStep::Certain(table)) => (table, true),
                Some(OutOfStep::Possible(table)) => (table, false),
                None => continue,
            };
            let cause = error.message().trim_start_matches(&format!("{named}: "));
            for table in tables.names().chain([named]).filter(|it| outlet.is_known_as(it, named)) {
                if is_certain || tables.due_doubt(table).is_some() {
                    out_of_step.insert(table.clone(), cause.to_owned());
                }
            }
        }
        Ok(Self {
            start,
            outlet,
            out_of_step,
            tables,
            echoes: EchoFilter::new(&start.checkpoint)?,
            is_starting: !start.is_reconnection,
            has_planned: false,
            skips_load: start.options.load == Load::Skip && position.is_none(),
            position,
            pending: Vec::new(),
            windows: Windows::default(),
            unsent_begin: None,
            accepts_gaps: start.options.accept_gap,
            staged: Vec::new(),
            last_heartbeat: Instant::now(),
        })
    }

    pub fn position(&self) -> Option<&T::Position> {
        self.position.as_ref()
    }

    /// Whether the run reads the log, as all but `--load only` do.
    pub fn follows_log(&self) -> bool {
        self.start.options.load != Load::Only
    }

    /// Whether this is the first plan since the user started the command.
    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Whether the next snapshot is to be scanned for this table.
    pub fn will_load(&self, state: &TableState<T>) -> bool {
        match state.phase {
            Phase::Waiting => !self.skips_load,
            Phase::Loading => true,
            Phase::Copied | Phase::Joining | Phase::Following(_) => false,
        }
    }

    /// Whether a table is followed, and neither `--tables` nor `--reload` is about to end that.
    pub fn keeps_following(&self, name: &TableName) -> bool {
        let request = self.request();
        self.tables.get(name).is_some_and(|state| {
            state.is_followed()
                && request.tables.includes(name)
                && !self.out_of_step.contains_key(name)
                && (!request.reloads(name) || request.rereads(state))
        })
    }

    /// Whether a table is followed, and the target has not just failed to follow a rename of it.
    pub fn keeps_identity(&self, name: &TableName) -> bool {
        self.tables.get(name).is_some_and(TableState::is_followed)
            && !self.out_of_step.contains_key(name)
    }

    /// Whether the target has just failed to find a row of the table, which an unlogged change
    /// would explain.
    pub fn has_missed_a_row(&self, name: &TableName) -> bool {
        let missed = OutOfStep::Possible(name.clone());
        !self.has_planned && self.start.out_of_step.iter().any(|it| it.cause_as() == Some(&missed))
    }

    /// Whether the user has asked for the plan that is being made to reload this table.
    pub fn is_reloaded(&self, name: &TableName) -> bool {
        self.request().reloads(name)
    }

    /// `--reload` applies to the first plan. It is no consent to clear a table that appears later.
    pub(crate) fn reload(&self) -> Option<&'a TableSelection> {
        self.start.options.reload.as_ref().filter(|_| !self.has_planned)
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request {
            reload: self.reload(),
            accepts_gaps: self.accepts_gaps,
            is_starting: self.is_starting,
            out_of_step: Some(&self.out_of_step),
            ..Request::new(&self.start.options, self.position.is_some(), Healing::of(self.start))
        }
    }

    /// Fails with `gap`, unless `--accept-gap` covers it.
    pub fn accept_gap(&self, gap: Error) -> Result<()> {
        gap::accept(gap, self.accepts_gaps).map(|warning| tracing::warn!("{warning}"))
    }

    /// The log reader calls this once it has dealt with all that had happened when the run began.
    /// `--accept-gap` answers a gap that the user has seen, and covers none after that.
    pub fn stop_accepting_gaps(&mut self) {
        self.accepts_gaps = false;
    }

    /// Starts a transaction with this [`Event::Begin`], which is sent only if one of its changes is.
    pub fn begin(&mut self, begin: Event) {
        self.unsent_begin = Some(begin);
    }

    /// Sends a change that its table [needs](TableState::needs), or leaves it to the table's load. A
    /// load gets an echo too, since a reload deletes the rows that it has not met.
    #[inline]
    pub fn send(&mut self, change: Change, is_at_most: &mut KeyComparison<T>) -> Result<()> {
        let change = match self.tables.is_loading(&change.table.name) {
            true => load::admit(change, self, is_at_most)?,
            false if self.echoes.is_echo(&change.table.name) => None,
            false => (!self.tables.is_suspended(&change.table.name)).then_some(change),
        };
        change.into_iter().for_each(|change| self.push(Event::Change(change)));
        Ok(())
    }

    /// Sends an event as a part of the open transaction.
    #[inline]
    pub fn push(&mut self, event: Event) {
        if let Some(begin) = self.unsent_begin.take() {
            self.outlet.push(begin);
        }
        self.outlet.push(event);
    }

    /// Ends the transaction that [`Capture::begin`] started.
    pub fn end(&mut self) {
        if self.unsent_begin.take().is_none() {
            self.outlet.push(Event::End);
        }
    }

    /// Whether any table has yet to be loaded, healed or joined to the log. `--once` waits for that.
    pub fn is_loading(&self) -> bool {
        self.tables.has_loads() || self.tables.has_doubts() || !self.pending.is_empty()
    }

    /// Whether the log reader, which stands between two transactions at `position`, is to mark that
    /// and [yield](crate::Followed::Yielded) to the loads.
    #[inline]
    pub fn is_load_due(&self, position: &T::Position) -> bool {
        self.is_loading() && self.windows.is_due(position)
    }

    /// Says that the table has changed outside its own log, so that what its load has read ahead is read again.
    pub fn discard_read_ahead(&mut self, name: &TableName) {
        self.windows.discard(name);
    }

    /// The position of the snapshot that the table's load has read ahead from, unless the log has
    /// since put a row among those, or changed one.
    pub fn untouched_read_ahead(&self, name: &TableName) -> Option<&T::Position> {
        self.windows.untouched(name)
    }

    /// Whether the log reader, between two transactions, is to mark its position though that may not
    /// have moved, so that the target commits and can send a heartbeat.
    pub fn take_heartbeat(&mut self) -> bool {
        let interval = self.start.target.source_detail.heartbeat;
        let is_due = interval.is_some_and(|it| self.last_heartbeat.elapsed() >= it);
        if is_due {
            self.last_heartbeat = Instant::now();
        }
        is_due
    }

    /// Adds an entry of the connector's own to the next mark.
    pub fn stage(&mut self, update: Update) {
        self.staged.push(update);
    }

    /// Marks a place where the target may commit: it has been sent all the log before `position`.
    pub fn mark_at(&mut self, position: T::Position) {
        self.staged.push(T::POSITION.set(&position));
        self.position = Some(position);
        self.mark();
    }

    /// Marks a place where the target may commit, with the table states that have changed.
    pub(crate) fn mark(&mut self) {
        for name in self.tables.gone_unloaded.drain(..) {
            let (phase, rows_read, rows_expected) = (LoadPhase::Following, None, None);
            self.outlet.report().record_load(TableStatus { name, phase, rows_read, rows_expected });
        }
        self.outlet.mark(self.tables.take_updates().chain(self.staged.drain(..)));
    }

    /// Marks, and waits until the target has committed.
    pub fn commit(&mut self) -> Result<()> {
        self.mark();
        self.outlet.wait_until_committed()
    }
}
