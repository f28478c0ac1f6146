//! The folder as a transport. A lock on it keeps out a second writer for as long as the first lives, so
//! there is no epoch to check.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use afterimage_engine::connector::Endpoint;
use afterimage_engine::parking::{ParkingLot, PieceKey, Visitor};
use afterimage_engine::transport::MessageTarget;
use afterimage_engine::{Checkpoint, Commit, CommitJob, CommitPolicy, Lease, TargetInfo, Updates};
use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Occupancy, Result, TableName};

use super::names::TAG_LENGTH;
use super::settings::{COMPRESSION, ROLL_BYTES, ROLL_SECONDS};
use super::staging::Staging;
use super::store::{State, Store};
use crate::file_error;
use crate::parked::ParkedFile;

/// A commit is never longer, however many tables share it, since a failure has all of it read again.
const MOST_EVENT_BYTES: usize = 2 << 30;
const LONGEST_ROLL_SECONDS: usize = 366 * 86_400;

pub(crate) struct FolderTarget {
    store: Store,
    /// All routes are alike, but for their numbers.
    route: Route,
    roll_age: Duration,
    roll_bytes: usize,
    lock: Option<File>,
    is_claimed: bool,
    state: State,
    staging: Staging,
    parked: ParkedFile,
}

impl FolderTarget {
    pub fn new(at: &Endpoint, route: Route) -> Result<Self> {
        let (store, settings) = (Store::at(at.address.as_ref())?, at.settings);
        let tag = uuid::Uuid::new_v4().simple().to_string()[..TAG_LENGTH].to_owned();
        let (pipeline, checkpoint) = (at.options.name.clone(), Checkpoint::default());
        Ok(Self {
            route,
            roll_age: Duration::from_secs(
                settings.count(&ROLL_SECONDS).min(LONGEST_ROLL_SECONDS) as u64
            ),
            roll_bytes: settings.count(&ROLL_BYTES),
            lock: None,
            is_claimed: false,
            state: State { pipeline, tag, commit: 0, parked_length: 0, checkpoint },
            staging: Staging::new(
                store.clone(),
                at.codec.file_ending()?,
                settings.choice(&COMPRESSION),
            ),
            parked: store.parked(),
            store,
        })
    }

    fn stored(&self) -> Result<Option<State>> {
        self.store.read(&self.state.pipeline)
    }

    /// Returns a job that commits all that has been sent so far, whatever is sent meanwhile.
    fn seal(&mut self, updates: Updates) -> Result<CommitJob> {
        let files = self.staging.seal(&mut self.state)?;
        self.parked.make_durable()?;
        self.state.parked_length = self.parked.length;
        self.state.checkpoint.update(updates);
        let (store, state) = (self.store.clone(), self.state.clone());
        Ok(Box::new(move || store.commit(&state, &files)))
    }
}

impl MessageSink for FolderTarget {
    fn route(&mut self, table: &TableName) -> Result<Route> {
        Ok(Route { number: self.staging.table(table)?, ..self.route })
    }

    fn send(&mut self, route: Route, Message { body, is_binary, .. }: Message) -> Result<()> {
        if body.is_empty() {
            return Ok(()); // A tombstone means nothing outside a compacted topic.
        }
        self.staging.append(
            route.number,
            [body, if is_binary { b"" } else { b"\n" }],
            self.roll_bytes,
        )
    }

    fn end_file(&mut self, route: Route) -> Result<()> {
        self.staging.end_file(route.number)
    }

    fn file_bytes(&self) -> usize {
        self.roll_bytes
    }
}

impl ParkingLot for FolderTarget {
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()> {
        self.parked.put(key, text)
    }

    fn read(&mut self, visit: &mut Visitor) -> Result<()> {
        self.parked.read(self.stored()?.map_or(0, |state| state.parked_length), visit)
    }
}

impl MessageTarget for FolderTarget {
    fn describe(&self) -> TargetInfo {
        let commit_policy = CommitPolicy {
            max_bytes: MOST_EVENT_BYTES,
            max_age: self.roll_age,
            commits_when_idle: false,
            chunk_bytes: CommitPolicy::default().chunk_bytes.min(self.roll_bytes),
        };
        TargetInfo {
            address: self.store.root.display().to_string(),
            commit_policy,
            ..TargetInfo::default()
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(self.stored()?.map(|state| state.checkpoint).unwrap_or_default())
    }

    fn lease(&mut self) -> Result<Lease> {
        let root = &self.store.root;
        let opened = fs::create_dir_all(root).and_then(|()| File::open(root));
        let folder = opened.map_err(|error| file_error("write", root, error))?;
        match folder.try_lock() {
            Ok(()) => self.lock = Some(folder),
            Err(TryLockError::WouldBlock) => return Ok(Lease::Busy),
            Err(TryLockError::Error(error)) => return Err(file_error("lock", root, error)),
        }
        Ok(Lease::Held)
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        self.store.check_is_free(&self.state.pipeline)?;
        self.store.prepare()?;
        if let Some(stored) = self.stored()? {
            self.state = stored;
        }
        self.store.recover(self.state.commit)?;
        self.staging.resume(&self.state);
        (self.parked.length, self.is_claimed) = (self.state.parked_length, true);
        Ok(self.state.checkpoint.clone())
    }

    fn admit_table(&mut self, table: &TableName, _occupancy: Occupancy) -> Result<()> {
        self.route(table).map(drop)
    }

    fn is_commit_due(&self) -> bool {
        self.staging.largest >= self.roll_bytes as u64
    }

    fn commit(&mut self, updates: Updates) -> Result<()> {
        self.seal(updates)?()
    }

    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        self.seal(updates).map(Commit::Begun)
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        Some(self)
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        if let Some(stored) = self.stored()? {
            self.store.prepare()?;
            self.store.recover(stored.commit)?;
        }
        self.store.remove()
    }
}

/// It frees the room that an abandoned commit took. The next writer would too, so a failure does not matter.
impl Drop for FolderTarget {
    fn drop(&mut self) {
        let _ = match self.stored() {
            Ok(Some(stored)) if self.is_claimed => self.store.recover(stored.commit),
            Ok(None) if self.is_claimed => self.store.remove(),
            _ => Ok(()),
        };
    }
}
