//! A replay as the target of a pipeline.

use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::{Checkpoint, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::{Alteration, Error, Event, Result};

use super::changes::RowChange;
use super::table::ReplayedTable;
use super::{Replay, State};

impl State {
    fn apply(&mut self, event: &Event) -> Result<()> {
        if let Event::Begin(transaction) = event {
            self.is_in_load = transaction.bulk;
        } else if let Event::Alter(alteration) = event {
            self.rename(alteration);
        }
        let Some(definition) = event.table() else { return Ok(()) };
        let Self { file, copy, tables, policy, .. } = self;
        if !tables.contains_key(&definition.name) {
            tables.insert(definition.name.clone(), ReplayedTable::new(file, definition)?);
        }
        let Some(table) = tables.get_mut(&definition.name) else { return Ok(()) };
        let version = table.version(file, copy, definition)?;
        self.events += 1;
        match event {
            Event::Change(change) => {
                table.was_loaded |= self.is_in_load;
                RowChange { file, table, version: &version, policy: *policy, change }.apply()
            }
            Event::Create(..) | Event::Load(..) => {
                table.was_loaded = true;
                Ok(())
            }
            Event::Drop(_) => {
                table.forget_columns();
                table.clear(file)
            }
            Event::Alter(alteration) => {
                let cells = alteration.added().map(|(at, _)| (at, alteration.filling.get(at)));
                let filled =
                    cells.filter_map(|(at, it)| Some((version.columns[at], Some(it.value()?))));
                file.update(table.number, None, &Vec::from_iter(filled))
            }
            Event::Cascade(_) => Err(Error::new("a feed cannot hold a cascade")),
            Event::Begin(_) | Event::End => Ok(()),
        }
    }

    fn rename(&mut self, alteration: &Alteration) {
        if let Some(mut table) = self.tables.remove(&alteration.old.name) {
            table.rename(alteration);
            self.tables.insert(alteration.new.name.clone(), table);
        }
    }
}

/// It cannot roll back, and need not: a comparison ends at the first error.
impl Target for Replay {
    fn describe(&self) -> TargetInfo {
        TargetInfo {
            address: "a temporary file".to_owned(),
            // So the source leaves nothing behind for it.
            has_no_checkpoint: true,
            is_database: true,
            ..TargetInfo::default()
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.checkpoint())
    }

    fn lease(&mut self) -> Result<Lease> {
        Ok(Lease::Unavailable)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.read_checkpoint()
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        let mut state = self.state();
        events.iter().try_for_each(|event| state.apply(event))
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        self.state().checkpoint.update(updates);
        Ok(Vec::new())
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What is parked stays in the feed, so none of it is kept. The pipeline's report counts it.
impl ParkingLot for Replay {
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn put(&mut self, _: PieceKey, _: Option<&str>) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &mut Visitor) -> Result<()> {
        Ok(())
    }
}
