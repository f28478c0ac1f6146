//! Brings the target up to one snapshot of the source.

use afterimage_engine::bulk;
use afterimage_model::{Event, Result};
use jiff::Timestamp;
use tracing::info;

use super::batch::Batch;
use super::load::{Loader, Rows};
use super::log::Entry;
use super::run::{Catalogue, Run};
use super::state::{Phase, Position, Update, cannot_follow, gap};
use super::tally::{Tallies, Tally};
use super::{lost_position, schema_version};
use crate::connection::explain;

impl Run<'_, '_> {
    /// Says whether it was done. If not, the schema has changed since `catalogue` was read.
    pub fn catch_up(&mut self, catalogue: &Catalogue) -> Result<bool> {
        let (source, log) = (self.source, self.source.log());
        let snapshot = log.connection.unchecked_transaction().map_err(explain)?;
        if schema_version(log.connection)? != catalogue.version {
            return Ok(false);
        }
        let from = self.position.as_ref().map(|position| position.entry);
        let head = log.head()?.ok_or_else(|| super::whole_gap("the source's log was emptied"))?;
        let from = from.unwrap_or(head.0);
        self.check_held(from)?;
        let (tallies, loads) = (self.add_up(catalogue)?, self.find_rows(catalogue)?);
        let snapshot = self.release_unless_needed(snapshot, &loads)?;

        let batch =
            Batch::new(self.outlet, &mut self.states, &mut self.definitions, self.typing, head);
        let mut updates = batch.send(&log, from.seq, head.0.seq)?;
        if from != head.0 {
            // The pages were read after the snapshot, so the file may have been restored since.
            self.check_held(head.0)?;
        }
        self.compare(catalogue, tallies, &mut updates)?;
        for name in self.dropped(catalogue).cloned().collect::<Vec<_>>() {
            info!("{name} was dropped or renamed");
            self.definitions.remove(&name);
            let Some(state) = self.states.remove(&name) else { continue };
            self.outlet.push(Event::Drop(state.definition()));
            updates.push(state.deletion());
        }
        let address = source.address();
        let position = Position { entry: head.0, address, schema_version: catalogue.version };
        if !updates.is_empty() || self.position.as_ref() != Some(&position) {
            self.outlet.mark(updates.into_iter().chain([position.update()]));
        }
        self.position = Some(position);
        self.doubted.clear();
        self.load(catalogue, loads)?;
        drop(snapshot);
        Ok(true)
    }

    /// `--load only`. Says whether it was done, as [`Run::catch_up`] does.
    pub fn copy(&mut self, catalogue: &Catalogue) -> Result<bool> {
        let connection = &self.source.connection;
        let snapshot = connection.unchecked_transaction().map_err(explain)?;
        if schema_version(connection)? != catalogue.version {
            return Ok(false);
        }
        let loads = self.find_rows(catalogue)?;
        if loads.is_empty() {
            tracing::warn!("every table has been loaded before; --reload copies them again");
        }
        let _snapshot = self.release_unless_needed(snapshot, &loads)?;
        self.load(catalogue, loads).map(|()| true)
    }

    fn release_unless_needed<'c>(
        &self,
        snapshot: rusqlite::Transaction<'c>,
        loads: &[(String, Rows)],
    ) -> Result<Option<rusqlite::Transaction<'c>>> {
        if loads.iter().any(|(_, rows)| rows.needs_snapshot()) {
            return Ok(Some(snapshot));
        }
        snapshot.commit().map(|()| None).map_err(explain)
    }

    pub fn check_held(&self, entry: Entry) -> Result<()> {
        if self.source.log().holds(entry)? { Ok(()) } else { Err(lost_position(entry)) }
    }

    fn add_up(&self, catalogue: &Catalogue) -> Result<Tallies> {
        let mut tallies = Tallies::new();
        for shape in &catalogue.shapes {
            let is_wanted = self.states.get(&shape.name).is_some_and(|state| match state.phase {
                Phase::Following(_) => self.doubted.contains(&shape.name),
                phase => phase == Phase::Joining,
            });
            if is_wanted {
                tallies
                    .insert(shape.name.clone(), Tally::of_table(&self.source.connection, shape)?);
            }
        }
        Ok(tallies)
    }

    /// Compares what the tables held at the snapshot with what the log has brought the target to.
    fn compare(
        &mut self,
        catalogue: &Catalogue,
        tallies: Tallies,
        updates: &mut Vec<Update>,
    ) -> Result<()> {
        for (name, tally) in tallies {
            let state = &self.states[&name];
            if state.fields.len() != tally.sums.len() {
                return Err(cannot_follow(&name, "a column was dropped and added again"));
            }
            if state.phase != Phase::Joining && state.tally != tally {
                self.accept(gap(&name, "has changed in a way that its triggers did not see"))?;
            }
            let Some(state) = self.states.get_mut(&name) else { continue };
            (state.tally, state.phase) = (tally, catalogue.phase_when_loaded(&name));
            updates.push(state.update());
        }
        Ok(())
    }

    fn find_rows(&self, catalogue: &Catalogue) -> Result<Vec<(String, Rows)>> {
        let (connection, mut loads) = (&self.source.connection, Vec::new());
        for shape in &catalogue.shapes {
            if self.states.get(&shape.name).is_some_and(|state| state.needs_load()) {
                let rows = match self.source.is_in_wal_mode()? {
                    true => Rows::in_place(connection, shape)?,
                    false => Rows::spooled(connection, shape, loads.len())?,
                };
                loads.push((shape.name.clone(), rows));
            }
        }
        Ok(loads)
    }

    fn load(&mut self, catalogue: &Catalogue, loads: Vec<(String, Rows)>) -> Result<()> {
        bulk::announce(loads.len());
        let (connection, taken_at) = (&self.source.connection, Timestamp::now());
        let mut loader = Loader { connection, outlet: self.outlet, taken_at };
        for (name, rows) in loads {
            if let Some(state) = self.states.get_mut(&name)
                && !loader.outlet.stopping()
            {
                let table = self.definitions.entry(name.clone()).or_insert(state.definition());
                loader.load(&rows, state, table, catalogue.phase_when_loaded(&name))?;
            }
        }
        Ok(())
    }
}
