//! Checks that a pipeline's name is its own at both endpoints, and takes the leases on it.
//!
//! A second *copy* of a pipeline (same name, source and target) waits as a standby. A second
//! *pipeline* under the same name is refused before it locks, fences or changes anything.

use std::time::{Duration, Instant};

use afterimage_model::{Error, Result};

use crate::{Checkpoint, Lease, Owner, Source, Target};

pub(crate) struct Connections {
    pub source: Box<dyn Source>,
    pub target: Box<dyn Target>,
}

impl Connections {
    /// Fails unless the name is free, or this pipeline's, at both ends.
    pub fn check_name(&mut self, name: &str) -> Result<()> {
        let Some(owner) = self.foreign_owner(name)? else { return Ok(()) };
        if owner.target != self.target.describe().address {
            return Err(in_use_for(name, &owner));
        }
        Err(Error::new(format!(
            "the source has a pipeline named {name}, but its checkpoint is gone from {}",
            owner.target
        ))
        .fix("start afresh after `afterimage remove SOURCE TARGET`, or choose another --name"))
    }

    /// As [`Connections::check_name`], but a pipeline whose target was wiped may still be removed.
    pub fn check_name_for_removal(&mut self, name: &str) -> Result<()> {
        match self.foreign_owner(name)? {
            Some(owner) if owner.target != self.target.describe().address => {
                Err(in_use_for(name, &owner))
            }
            _ => Ok(()),
        }
    }

    /// The source's record of the name, unless the target's checkpoint agrees with it.
    fn foreign_owner(&mut self, name: &str) -> Result<Option<Owner>> {
        if self.target.describe().has_no_checkpoint {
            return Ok(None);
        }
        // A new pipeline commits its checkpoint before it makes anything at the source, so
        // reading in the opposite order never sees an owner without its checkpoint.
        let owner = self.source.owner()?;
        let checkpoint = self.target.read_checkpoint()?;
        self.check_checkpoint(name, &checkpoint)?;
        let id = checkpoint.pipeline_id()?;
        Ok(owner.filter(|owner| id.as_ref() != Some(&owner.pipeline_id)))
    }

    pub fn check_checkpoint(&mut self, name: &str, checkpoint: &Checkpoint) -> Result<()> {
        let Some(identity) = checkpoint.identity()? else { return Ok(()) };
        let (source, target) = (self.source.describe(), self.target.describe());
        let is_same = identity.source == source.identity || self.source.is_successor(checkpoint)?;
        let (end, tied_to, now) = if !is_same {
            ("source", identity.source, source.identity)
        } else if identity.target != target.identity {
            ("target", identity.target, target.identity)
        } else {
            return Ok(());
        };
        Err(Error::new(format!(
            "the pipeline named {name} at {} has another {end}: {tied_to}, not {now}",
            target.address
        ))
        .fix("give this pipeline its own --name"))
    }

    /// Tries for both leases, always in the same order.
    pub fn lease(&mut self) -> Result<Lease> {
        if self.target.describe().has_no_checkpoint {
            return Ok(Lease::Unavailable);
        }
        Ok(match self.source.lease()? {
            Lease::Busy => Lease::Busy,
            at_source => match self.target.lease()? {
                Lease::Unavailable => at_source,
                at_target => at_target,
            },
        })
    }
}

/// Tries for two seconds, since a server takes a moment to notice that the holder has gone.
pub(crate) fn wait_for_lease(mut lease: impl FnMut() -> Result<Lease>) -> Result<Lease> {
    let give_up = Instant::now() + Duration::from_secs(2);
    loop {
        match lease()? {
            Lease::Busy if Instant::now() < give_up => std::thread::sleep(Duration::from_millis(5)),
            outcome => return Ok(outcome),
        }
    }
}

pub(crate) fn still_running(name: &str) -> Error {
    Error::new(format!("the pipeline {name} is running")).fix("stop it first")
}

fn in_use_for(name: &str, owner: &Owner) -> Error {
    Error::new(format!("the source has a pipeline named {name} that goes to {}", owner.target))
        .fix("give this pipeline its own --name, or `afterimage remove` the other with its target")
}
