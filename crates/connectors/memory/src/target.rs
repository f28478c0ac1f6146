//! The database as a target.

use afterimage_engine::{Checkpoint, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::{Event, Result};

use crate::database::Database;
use crate::server::{Call, Server, Session};

pub struct MemoryTarget {
    session: Session<Database>,
    uncommitted: Vec<Event>,
}

impl MemoryTarget {
    pub fn connect(server: &Server<Database>) -> Result<Self> {
        Ok(Self { session: Session::open(server)?, uncommitted: Vec::new() })
    }
}

impl Target for MemoryTarget {
    fn describe(&self) -> TargetInfo {
        self.session.describe()
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        self.session.read_checkpoint()
    }

    fn lease(&mut self) -> Result<Lease> {
        self.session.lease()
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.session.claim()
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        self.uncommitted.extend_from_slice(events);
        self.session.server.call(Call::Write, |_| Ok(()))
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        let events = std::mem::take(&mut self.uncommitted);
        self.session.commit(updates, |database| database.commit(events))?;
        Ok(Vec::new())
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        self.session.delete_checkpoint()
    }
}
