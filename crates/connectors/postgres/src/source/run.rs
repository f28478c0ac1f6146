//! One run, from the checkpoint to the stream.
//!
//! A slot is made with a snapshot that holds exactly the transactions that the slot will not send.
//! Each table records the LSN of the snapshot it was loaded from, and the stream skips that
//! table's changes before it. So a load joins the stream with no gap and no overlap, and one that
//! is cut short keeps its finished tables and takes a new snapshot for the rest.

use afterimage_engine::{Load, Outlet, Start, bulk};
use afterimage_model::{Event, Occupancy, Result};
use tracing::warn;

use super::catalog::{self, SourceTable};
use super::load::Loader;
use super::publication::{Entries, Publication};
use super::relations::Relations;
use super::slot::{self, Slot};
use super::state::{POSITION_KEY, Phase, Position, TableState, TableStates, Update};
use super::stream::Stream;
use super::transactions::Transactions;
use super::{PostgresSource, continuity, plan, preflight};
use crate::types::Types;
use crate::wire::Connection;

pub(super) struct Run<'a, 'o> {
    source: &'a mut PostgresSource,
    start: &'a Start,
    outlet: &'a mut Outlet<'o>,
    tables: Vec<SourceTable>,
    states: TableStates,
    types: Types,
    skips_load: bool,
}

impl<'a, 'o> Run<'a, 'o> {
    pub fn new(
        source: &'a mut PostgresSource,
        start: &'a Start,
        outlet: &'a mut Outlet<'o>,
    ) -> Result<Self> {
        let options = &start.options;
        if options.load != Load::Only {
            preflight::check_server(&mut source.sql)?;
        }
        let mut selected = catalog::select(&mut source.sql, &options.tables)?;
        let states = TableState::read_all(&start.checkpoint)?;
        if start.is_reconnection {
            // Nobody is at hand to mend what a table made since the start may lack.
            selected.retain(|(_, name)| states.contains_key(name));
        } else if start.is_new || !options.tables.is_everything() {
            let names = selected.iter().map(|(_, name)| name);
            catalog::check_selection(&options.tables, names.chain(states.keys()))?;
        }
        let tables = source.describe_all(selected)?;
        let skips_load = options.load == Load::Skip && start.checkpoint.get(POSITION_KEY).is_none();
        Ok(Self { states, skips_load, ..Self::of(source, start, outlet, tables) })
    }

    /// For tables that are new to the pipeline.
    pub fn of(
        source: &'a mut PostgresSource,
        start: &'a Start,
        outlet: &'a mut Outlet<'o>,
        tables: Vec<SourceTable>,
    ) -> Self {
        let states = tables.iter().map(|table| (table.name.clone(), table.state(Phase::Waiting)));
        let (states, types) = (states.collect(), Types::default());
        Self { source, start, outlet, tables, states, types, skips_load: false }
    }

    pub fn load_only(mut self) -> Result<()> {
        let updates = self.plan()?;
        if !self.start.is_reconnection && !self.states.values().any(TableState::needs_load) {
            warn!("every table has been loaded before; --reload copies them again");
        }
        self.announce(updates)?;
        let mut snapshot = self.source.connect_for_sql()?;
        snapshot.execute("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SELECT")?;
        self.load(&mut snapshot, Phase::Copied)
    }

    pub fn load_and_follow(mut self) -> Result<()> {
        let mut replication = self.source.connect_for_replication()?;
        let PostgresSource { sql, name, identity_policy, .. } = &mut *self.source;
        let resume = continuity::check(sql, &mut replication, name, self.start)?;
        identity_policy.enforce(sql, &self.tables, self.start.target.needs_whole_rows)?;
        let mut updates = self.plan()?;
        updates.push(resume.map_or((POSITION_KEY.to_owned(), None), Position::update));
        self.announce(updates)?;
        let PostgresSource { sql, name, .. } = &mut *self.source;
        let entries = Publication(name).publish(sql, &self.tables, &self.start.owner)?;
        self.record(&entries)?;

        let Some(position) = self.snapshot_and_load(&mut replication, resume)? else {
            return Ok(());
        };
        let transactions = Transactions::new(Relations::new(self.states, self.types), position);
        Stream::open(replication, self.source, self.start, self.outlet, transactions)?.follow()
    }

    /// Publishes and loads the tables, for a stream that waits at `position`.
    pub fn join(mut self, position: Position) -> Result<TableStates> {
        self.announce(self.states.values().map(TableState::update).collect())?;
        let entries = Publication(&self.source.name).add(&mut self.source.sql, &self.tables)?;
        self.record(&entries)?;
        self.snapshot_and_load(&mut self.source.connect_for_replication()?, Some(position))?;
        Ok(self.states)
    }

    fn plan(&mut self) -> Result<Vec<Update>> {
        let PostgresSource { sql, name, .. } = &mut *self.source;
        let (existing, entries) = (catalog::list(sql)?, Publication(name).entries(sql)?);
        plan::plan(&mut self.states, &self.tables, &existing, &entries, &self.start.options)
    }

    /// Has the target take the new tables and commit, before anything is made at the source.
    fn announce(&mut self, updates: Vec<Update>) -> Result<()> {
        for table in &self.tables {
            let state = &self.states[&table.name];
            let occupancy = match state.phase {
                Phase::Waiting if !self.skips_load => Occupancy::MustBeEmpty,
                Phase::Waiting | Phase::Loading => Occupancy::Any,
                Phase::Copied | Phase::Following { .. } => continue,
            };
            if !table.omitted.is_empty() {
                let columns = table.omitted.join(", ");
                warn!("{}: leaving out {columns}, as the log omits generated columns", table.name);
            }
            let definition = table.definition(state, &mut self.source.sql, &mut self.types)?;
            self.outlet.push(Event::Create(definition, occupancy));
        }
        self.outlet.mark(updates);
        self.outlet.wait_until_committed()
    }

    fn record(&mut self, entries: &Entries) -> Result<()> {
        for state in self.states.values_mut().filter(|state| state.publication_entry == 0) {
            state.publication_entry = entries.get(&state.oid).copied().unwrap_or_default();
            self.outlet.mark([state.update()]);
        }
        self.outlet.wait_until_committed()
    }

    /// Returns where the stream starts, or `None` after a stop.
    fn snapshot_and_load(
        &mut self,
        replication: &mut Connection,
        resume: Option<Position>,
    ) -> Result<Option<Position>> {
        let timeline = slot::end_of_log(replication)?.timeline;
        let resume = resume.map(|position| Position { timeline, ..position });
        if resume.is_some() && !self.states.values().any(TableState::needs_load) {
            return Ok(resume);
        }
        // The pipeline's own slot gives the first snapshot, and a passing one any later snapshot.
        let passing = slot::passing_name();
        let slot = Slot(if resume.is_some() { &passing } else { &self.source.name });
        let temporary = resume.is_some() || self.start.target.has_no_checkpoint;
        let Some(snapshot) = slot.create(replication, temporary, self.outlet)? else {
            return Ok(None);
        };
        let position = resume.unwrap_or(Position { lsn: snapshot, timeline });

        let mut updates = vec![position.update()];
        for state in self.states.values_mut() {
            let restarts = match state.phase {
                Phase::Waiting => self.skips_load,
                // After a restore, its old snapshot may lie in the future of the new slot.
                Phase::Following { .. } => resume.is_none(),
                Phase::Loading | Phase::Copied => false,
            };
            if restarts {
                state.phase = Phase::Following { snapshot };
                updates.push(state.update());
            }
        }
        self.outlet.mark(updates);
        self.outlet.wait_until_committed()?;
        self.load(replication, Phase::Following { snapshot })?;
        if self.outlet.stopping() {
            return Ok(None);
        }
        replication.execute("COMMIT")?;
        if resume.is_some() {
            replication.execute(&format!("DROP_REPLICATION_SLOT {passing}"))?;
        }
        Ok(Some(position))
    }

    fn load(&mut self, snapshot: &mut Connection, done: Phase) -> Result<()> {
        let count = self.states.values().filter(|state| state.needs_load()).count();
        bulk::announce(count);
        let mut loader = Loader::new(snapshot, &mut self.source.sql, &mut self.types, self.outlet);
        for table in &self.tables {
            if let Some(state) = self.states.get_mut(&table.name)
                && state.needs_load()
                && !loader.outlet.stopping()
            {
                loader.load(table, state, done)?;
            }
        }
        self.outlet.report().set_load(None);
        self.outlet.wait_until_committed()
    }
}
