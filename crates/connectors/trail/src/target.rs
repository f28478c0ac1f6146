//! A trail as a pipeline's target. Its checkpoint commits with the notifications.

use std::fs::File;
use std::path::{Path, PathBuf};

use afterimage_engine::{Checkpoint, Lease, Mismatch, Target, TargetInfo, Updates};
use afterimage_model::{Error, Event, Occupancy, Result};

use crate::error::transient_if_full;
use crate::folder::{self, Folder, OWN_DATABASE};
use crate::trail::{Trail, check_database};
use crate::write::WriteBatch;

/// The epoch is stored beside the checkpoint's entries, and is not one of them.
const EPOCH_KEY: &str = "trail.epoch";
const CHECKPOINT_TABLE: &str = "CREATE TABLE IF NOT EXISTS afterimage_checkpoint
    (pipeline TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (pipeline, key)) WITHOUT ROWID";
const SET: &str = "REPLACE INTO afterimage_checkpoint VALUES (?1, ?2, ?3)";

pub(crate) struct TrailTarget {
    folder: Folder,
    pipeline: String,
    file_bytes: u64,
    is_reloading: bool,
    epoch: u64,
    batch: Option<WriteBatch>,
    // It is dropped before the lease, so its transaction ends before a standby can start.
    trail: Option<Trail>,
    lease: Option<File>,
}

impl TrailTarget {
    pub fn new(folder: &Path, pipeline: &str, file_bytes: u64) -> Result<Self> {
        let (folder, pipeline) = (Folder::new(folder)?, pipeline.to_owned());
        Ok(Self {
            folder,
            pipeline,
            file_bytes,
            is_reloading: false,
            epoch: 0,
            batch: None,
            trail: None,
            lease: None,
        })
    }

    fn database(&self) -> Result<PathBuf> {
        folder::resolve(&self.folder.0.join(OWN_DATABASE))
    }

    /// The trail, if there is one and it has checkpoints.
    fn existing(&self) -> Result<Option<Trail>> {
        if check_database(&self.folder, &self.database()?)?.is_none() {
            return Ok(None);
        }
        let trail = Trail::open_or_create(self.folder.clone(), &self.database()?)?;
        Ok(trail.index.has_table("afterimage_checkpoint")?.then_some(trail))
    }

    fn checkpoint(&self, trail: &Trail) -> Result<Checkpoint> {
        let sql = "SELECT key, value FROM afterimage_checkpoint WHERE pipeline = ?1 AND key != ?2";
        let entries = trail.index.rows(sql, (&self.pipeline, EPOCH_KEY), |row| row.try_into())?;
        Ok(Checkpoint::from_iter::<Vec<(String, String)>>(entries))
    }

    fn raise_epoch(&mut self) -> Result<Checkpoint> {
        self.folder.create()?;
        let trail = Trail::open_or_create(self.folder.clone(), &self.database()?)?;
        trail.lock()?;
        trail.index.script(CHECKPOINT_TABLE)?;
        self.epoch = stored_epoch(&trail, &self.pipeline)? + 1;
        trail.index.run(SET, (&self.pipeline, EPOCH_KEY, self.epoch))?;
        let checkpoint = self.checkpoint(&trail)?;
        trail.index.script("COMMIT")?;
        self.trail = Some(trail);
        Ok(checkpoint)
    }

    /// Does `work` on the open batch, starting one if need be.
    fn write(&mut self, work: impl FnOnce(&mut WriteBatch, &Trail) -> Result<()>) -> Result<()> {
        let trail = self.trail.as_ref().ok_or_else(Error::fenced)?;
        let mut batch = match self.batch.take() {
            Some(batch) => batch,
            None => {
                trail.lock()?;
                if stored_epoch(trail, &self.pipeline)? != self.epoch {
                    return Err(Error::fenced());
                }
                WriteBatch::new(trail, self.file_bytes)?
            }
        };
        let outcome = work(&mut batch, trail);
        match outcome {
            Ok(()) => self.batch = Some(batch),
            Err(_) => batch.withdraw(trail),
        }
        outcome
    }
}

/// The drop that must come first, if `event` starts a reload under another definition. A reader
/// would otherwise put the new rows in the table that it made for the old.
fn outdated_table(trail: &Trail, event: &Event) -> Result<Option<Event>> {
    let Event::Create(new, Occupancy::Any) = event else { return Ok(None) };
    let old = trail.index.table(&new.name)?.definition;
    Ok(old.filter(|old| !old.is_like(new)).map(Event::Drop))
}

fn stored_epoch(trail: &Trail, pipeline: &str) -> Result<u64> {
    let sql = "SELECT value + 0 FROM afterimage_checkpoint WHERE pipeline = ?1 AND key = ?2";
    Ok(trail.index.value(sql, (pipeline, EPOCH_KEY))?.unwrap_or(0))
}

impl Target for TrailTarget {
    fn describe(&self) -> TargetInfo {
        TargetInfo { address: self.folder.address(), keeps_history: true, ..Default::default() }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        let trail = self.existing().map_err(transient_if_full)?;
        let checkpoint = trail.map_or_else(|| Ok(Checkpoint::default()), |it| self.checkpoint(&it));
        checkpoint.map_err(transient_if_full)
    }

    fn lease(&mut self) -> Result<Lease> {
        if self.lease.is_none() {
            self.lease = folder::try_lock(&self.folder.writer_lock_path(&self.pipeline))?;
        }
        Ok(if self.lease.is_some() { Lease::Held } else { Lease::Busy })
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.raise_epoch().map_err(transient_if_full)
    }

    fn expect_reload(&mut self) {
        self.is_reloading = true;
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        let is_reloading = self.is_reloading;
        self.write(|batch, trail| {
            events.iter().try_for_each(|event| {
                if let Event::Change(change) = event
                    && change.deletes_by_part_of_key()
                {
                    return Err(change.refuse_criteria("a trail"));
                }
                if is_reloading && let Some(drop) = outdated_table(trail, event)? {
                    batch.push(trail, &drop)?;
                }
                batch.push(trail, event)
            })
        })
        .map_err(transient_if_full)
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        let (pipeline, database) = (self.pipeline.clone(), self.database()?);
        self.write(|batch, trail| {
            // SQLite would go on writing to a file that has no name.
            if !database.exists() {
                return Err(Error::new(format!("{} was deleted or moved", database.display()))
                    .fix("put it back, or start afresh after `afterimage remove SOURCE TARGET`"));
            }
            let delete = "DELETE FROM afterimage_checkpoint WHERE pipeline = ?1 AND key = ?2";
            for (key, value) in &updates {
                match value {
                    Some(value) => trail.index.run(SET, (&pipeline, key, value))?,
                    None => trail.index.run(delete, (&pipeline, key))?,
                };
            }
            batch.prepare(trail)
        })
        .map_err(transient_if_full)?;
        let (batch, trail) =
            self.batch.take().zip(self.trail.as_ref()).ok_or_else(Error::fenced)?;
        batch.commit(trail).map(|()| Vec::new()).map_err(transient_if_full)
    }

    /// The epoch stays, so that no epoch is ever used twice.
    fn delete_checkpoint(&mut self) -> Result<()> {
        let sql = "DELETE FROM afterimage_checkpoint WHERE pipeline = ?1 AND key != ?2";
        let Some(trail) = self.existing()? else { return Ok(()) };
        trail.index.run(sql, (&self.pipeline, EPOCH_KEY)).map(drop)
    }
}
