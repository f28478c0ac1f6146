//! One run, from the checkpoint to the stream.
//!
//! Each table records the place in the log of the snapshot that it was loaded from, and the stream
//! skips that table's changes and alterations up to there. So a load joins the stream with no gap
//! and no overlap, whenever it is made: at the start, after a crash, or when a table appears.
//!
//! The catalogue is read only under a snapshot. From then on a table's definition follows the
//! statements in the log, so a pipeline that is behind never sees a later one.

use afterimage_engine::{Load, Outlet, Start};
use afterimage_model::{Event, Occupancy, Result, TableName, TableSelection};
use tracing::{info, warn};

use super::catalog::{self, Scope};
use super::continuity::{self, Continuity};
use super::position::{POSITION_KEY, Position};
use super::snapshot::Snapshot;
use super::state::{Phase, TableState, TableStates, Update};
use super::stream::{Pause, Stream};
use super::{MysqlSource, load, plan, preflight};

pub(super) struct Run<'a, 'o> {
    pub source: &'a mut MysqlSource,
    pub start: &'a Start,
    pub outlet: &'a mut Outlet<'o>,
    pub scope: &'a Scope,
    pub states: TableStates,
    /// What must go with the next mark.
    pub updates: Vec<Update>,
    /// `--reload`, until it is spent. It is no consent to clear a table that appears later.
    reload: Option<TableSelection>,
}

pub(super) fn run(source: &mut MysqlSource, start: &Start, outlet: &mut Outlet) -> Result<()> {
    let (options, scope) = (&start.options, &source.scope(&start.options.tables));
    let mut states = TableState::read_all(&start.checkpoint)?;
    if options.load != Load::Only {
        preflight::check_server(&mut source.sql, scope)?;
    }
    let existing = catalog::list(&mut source.sql, scope)?;
    if !start.is_reconnection {
        scope.check_patterns(existing.iter().chain(states.keys()))?;
    }
    let updates = plan::plan(&mut states, &existing, options, outlet)?;
    let mut run =
        Run { source, start, outlet, scope, states, updates, reload: options.reload.clone() };
    if options.load == Load::Only {
        run.load_only(&existing)
    } else {
        run.load_and_follow(&existing)
    }
}

impl Run<'_, '_> {
    fn load_only(&mut self, existing: &[TableName]) -> Result<()> {
        let wants_load =
            |name: &&TableName| self.states.get(name).is_none_or(TableState::needs_load);
        let names: Vec<_> = existing.iter().filter(wants_load).cloned().collect();
        if names.is_empty() && !self.start.is_reconnection {
            warn!("every table has been loaded before; --reload copies them again");
        }
        let snapshot = Snapshot::take(self.source, &names, false)?;
        self.take_on(&names, snapshot, true)
    }

    fn load_and_follow(&mut self, existing: &[TableName]) -> Result<()> {
        let resume = self.resume(existing)?;
        let Some(position) = self.load_new_tables(resume, true)? else { return Ok(()) };
        self.reload = None;
        if !self.start.is_reconnection {
            let existing = catalog::list(&mut self.source.sql, self.scope)?;
            preflight::warn_of_cascades(&mut self.source.sql, &self.states, &existing)?;
        }
        let scope = self.scope;
        let is_wanted = |name: &TableName| scope.select(name).is_some();
        let mut stream = Stream::open(self.source, position, &is_wanted)?;
        info!("following changes from {}:{}", stream.position.file, stream.position.offset);
        while stream.follow(self)? == Pause::NewTable {
            if self.load_new_tables(Some(stream.position.clone()), false)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// Where the stream resumes, or `None` if it starts at the next snapshot.
    fn resume(&mut self, existing: &[TableName]) -> Result<Option<Position>> {
        let stored = self.start.checkpoint.parse(POSITION_KEY)?;
        let Some(position) = stored.filter(|_| self.states.values().any(TableState::is_followed))
        else {
            return Ok(None);
        };
        match continuity::check(self.source, position)? {
            Continuity::From(position) => return Ok(Some(position)),
            Continuity::Gap(gap) if !self.start.options.accept_gap => return Err(gap),
            Continuity::Gap(gap) => {
                warn!("{}; going on from now, as --accept-gap allows", gap.message())
            }
        }
        for state in self.states.values_mut().filter(|state| state.is_followed()) {
            state.phase = Phase::Copied;
        }
        for (name, state) in self.states.extract_if(.., |name, _| !existing.contains(name)) {
            warn!("{name} is gone from the source; its rows stay at the target");
            self.updates.push(state.deletion());
        }
        Ok(None)
    }

    /// Takes on each table that is not followed yet. Returns where the stream is, unless stopped.
    ///
    /// It looks again after a load, as a table may have been made just before the snapshot.
    fn load_new_tables(
        &mut self,
        mut position: Option<Position>,
        at_start: bool,
    ) -> Result<Option<Position>> {
        let mut may_skip = at_start && self.start.options.load == Load::Skip;
        while !self.outlet.stopping() {
            let mut names = catalog::list(&mut self.source.sql, self.scope)?;
            self.updates.extend(plan::drop_lost(&mut self.states, &names, self.outlet));
            names.retain(|name| !self.states.get(name).is_some_and(TableState::is_followed));
            if names.is_empty() && position.is_some() {
                self.commit()?;
                return Ok(position);
            }
            let snapshot = Snapshot::take(self.source, &names, true)?;
            position = position.or(snapshot.position.clone());
            self.updates.extend(position.as_ref().map(Position::update));
            self.take_on(&names, snapshot, !may_skip)?;
            may_skip = false;
        }
        Ok(None)
    }

    /// The target accepts all the tables before any is loaded.
    fn take_on(
        &mut self,
        names: &[TableName],
        mut snapshot: Snapshot,
        loads_new: bool,
    ) -> Result<()> {
        let joined = |is_loaded| match snapshot.position.clone() {
            Some(snapshot) => Phase::Joining { snapshot, is_loaded },
            None => Phase::Copied,
        };
        let reload = self.reload.take();
        for name in names {
            let mut state = catalog::describe(&mut snapshot.connection, name, &self.source.keys)?;
            state.phase = match self.states.get(name).map(|known| &known.phase) {
                None if reload.as_ref().is_some_and(|reload| reload.includes(name)) => {
                    Phase::Loading
                }
                None | Some(Phase::Waiting) if !loads_new => joined(false),
                None | Some(Phase::Waiting) => Phase::Waiting,
                Some(Phase::Copied) => joined(true),
                Some(_) => Phase::Loading,
            };
            if !state.omitted.is_empty() {
                warn!("{name}: leaving out the virtual columns {}", state.omitted.join(", "));
            }
            let is_first = matches!(state.phase, Phase::Waiting);
            let occupancy = if is_first { Occupancy::MustBeEmpty } else { Occupancy::Any };
            self.outlet.push(Event::Create(state.definition(), occupancy));
            self.updates.push(state.update());
            self.states.insert(name.clone(), state);
        }
        self.commit()?;
        let done = joined(true);
        load::load(self, &mut snapshot.connection, &done)?;
        self.commit()
    }

    pub fn commit(&mut self) -> Result<()> {
        self.outlet.mark(self.updates.drain(..));
        self.outlet.wait_until_committed()
    }
}
