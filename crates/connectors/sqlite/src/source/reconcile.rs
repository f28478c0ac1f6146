//! Looks into a change of the schema, and gives every table the triggers that it now needs.

use afterimage_model::{Result, TableSelection};
use tracing::{info, warn};

use super::capture::Watched;
use super::health::Health;
use super::run::{Catalogue, Run};
use super::shape::Shape;
use super::state::{Phase, gap};
use super::{begin_writing, install, schema_version};
use crate::connection::explain;

impl Run<'_, '_> {
    /// Says whether it was done. If not, the schema has changed again since `catalogue` was read.
    pub fn reconcile(&mut self, catalogue: &mut Catalogue) -> Result<bool> {
        // One step shows in the catalogue, but a second can hide the first.
        let steps = self.schema_version.map_or(0, |known| catalogue.version - known);
        if !(0..=1).contains(&steps) {
            self.doubted.extend(self.states.keys().cloned());
        }
        let is_carried = |shape: &&Shape| self.states.contains_key(&shape.name);
        let shapes: Vec<_> = catalogue.shapes.iter().filter(is_carried).collect();
        let is_ready = |shape: &&Shape| {
            catalogue.watched.iter().any(|watched| self.is_current(watched, shape, catalogue))
        };
        let is_complete = shapes.len() == catalogue.watched.len() && shapes.iter().all(is_ready);
        if is_complete && self.position.is_some() {
            self.schema_version = Some(catalogue.version);
            return Ok(true);
        }

        let (source, log) = (self.source, self.source.log());
        let writing = begin_writing(log.connection)?;
        if schema_version(log.connection)? != catalogue.version {
            return Ok(false);
        }
        let mut old: Vec<_> = catalogue.watched.iter().collect();
        if self.position.is_none() {
            old.clear();
            log.capture.remove(log.connection)?;
            log.capture.create(log.connection, &self.start.owner, &source.identity)?;
        }
        let (mut watched, mut begun) = (Vec::new(), 0);
        for shape in shapes {
            let number = self.states[&shape.name].number();
            let goes_on = |it: &&Watched| match number {
                Some(number) => it.number == number,
                None => self.is_current(it, shape, catalogue),
            };
            watched.push(match old.iter().position(goes_on).map(|at| old.swap_remove(at)) {
                Some(old) if self.is_current(old, shape, catalogue) => old.clone(),
                Some(old) => {
                    self.check_order(old, catalogue)?;
                    self.doubted.insert(shape.name.clone());
                    install::renew(&log, shape, old)?
                }
                None => {
                    begun += 1;
                    install::begin(&log, shape)?
                }
            });
        }
        old.iter().try_for_each(|unused| log.capture.unwatch(log.connection, unused))?;
        let version = schema_version(log.connection)?;
        writing.commit().map_err(explain)?;
        (catalogue.watched, catalogue.version) = (watched, version);
        self.schema_version = Some(version);
        if begun > 0 {
            self.announce_triggers(begun);
        }
        Ok(true)
    }

    fn is_current(&self, watched: &Watched, shape: &Shape, catalogue: &Catalogue) -> bool {
        watched.name == shape.name
            && *watched == install::wanted(&self.source.log(), shape, watched.number)
            && catalogue.triggers.health(watched) == Health::Sound
    }

    fn check_order(&self, watched: &Watched, catalogue: &Catalogue) -> Result<()> {
        if let Health::Overtaken { by_a_writer: Some(trigger) } = catalogue.triggers.health(watched)
            && let Some(position) = &self.position
            && self.source.log().has_changes_after(position.entry, watched.number)?
        {
            let why =
                format!("has a new trigger, {trigger}, that may have put its log out of order");
            return self.accept(gap(&watched.name, &why));
        }
        Ok(())
    }

    fn announce_triggers(&self, count: usize) {
        let (log, tables) =
            (self.source.capture.log(), if count == 1 { "table" } else { "tables" });
        let until = match self.start.target.has_no_checkpoint {
            true => "this run ends",
            false => "`afterimage remove`",
        };
        info!("put triggers on {count} {tables}, which log changes in {log} until {until}");
    }

    /// Checks that the log goes on from the checkpoint. After a gap, starts it again if allowed.
    pub fn check_continuity(&mut self) -> Result<()> {
        let Some(position) = &self.position else { return Ok(()) };
        let is_lost = !self.source.log().holds(position.entry)?;
        let gap = if is_lost {
            super::lost_position(position.entry)
        } else if position.address != self.source.address() {
            super::whole_gap(&format!("the source is a copy of {}, or was moved", position.address))
        } else {
            return Ok(());
        };
        let reload = self.start.options.reload.as_ref();
        if reload.is_some_and(TableSelection::is_everything) {
            warn!("{}; loading again", gap.message());
        } else {
            self.accept(gap)?;
        }
        if is_lost {
            (self.position, self.schema_version) = (None, None);
            let followed = self.states.values_mut().filter(|state| state.number().is_some());
            followed.for_each(|state| state.phase = Phase::Joining);
        }
        Ok(())
    }
}
