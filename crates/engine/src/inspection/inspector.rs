//! Reads a pipeline's state from both endpoints, without taking a lease.

use afterimage_model::Result;

use crate::ownership::Connections;
use crate::parking::Records;
use crate::{Checkpoint, Source, Target};

pub struct Inspector<'a> {
    ends: Connections,
    name: &'a str,
}

impl<'a> Inspector<'a> {
    pub fn new(source: Box<dyn Source>, target: Box<dyn Target>, name: &'a str) -> Self {
        Self { ends: Connections { source, target }, name }
    }

    /// Fails if it belongs to a pipeline with other ends.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let checkpoint = self.ends.target.read_checkpoint()?;
        self.ends.check_checkpoint(self.name, &checkpoint)?;
        Ok(checkpoint)
    }

    /// Fails unless the name is free, or this pipeline's, at both ends.
    pub fn check_name(&mut self) -> Result<()> {
        self.ends.check_name(self.name)
    }

    /// How many things are parked.
    pub fn parked(&mut self) -> Result<u64> {
        if self.ends.target.parking_lot().is_none() {
            return Ok(0);
        }
        Ok(Records::of(&mut *self.ends.target, self.name)?.numbers().len() as u64)
    }
}
