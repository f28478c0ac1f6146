//! A target with a row store before it.

use std::path::{Path, PathBuf};

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::{Findings, check_file};
use afterimage_engine::parking::ParkingLot;
use afterimage_engine::{
    Checkpoint, Commit, Group, Lease, Mismatch, PARTIAL_ROWS, PartialRows, PlainText, SharedTarget,
    Target, TargetInfo, Updates,
};
use afterimage_model::{Error, ErrorKind, Event, Result, TableName, TableSelection};
use tracing::warn;

use crate::STORE;
use crate::completion::{Completer, Completion};
use crate::recovery::{self, COMMIT, Recovery};
use crate::store::{Content, Lock, Owner, Store};
use crate::tracker::Tracker;

#[derive(Clone, Default)]
pub struct Config {
    /// With none, the wrapper only sees to it that the pipeline has not been using a store.
    pub path: Option<PathBuf>,
    pub pipeline: String,
    /// The run was started with `--accept-gap`, or with a `--reload` of every table.
    pub answers_gap: bool,
    /// The target's readers make their tables from the definitions that it is sent.
    pub carries_definitions: bool,
    /// The run has `partial_rows=complete`, so a format that wants whole rows gets them.
    pub completes_rows: bool,
    /// The same for a feed, whose rows are completed ahead of the rules.
    pub completion: Option<Completion>,
    /// The store is a temporary one, which nobody expects to match the checkpoint.
    pub is_scratch: bool,
}

impl Config {
    /// `None` for a database, which knows its own rows, unless a feed's rules need them too.
    pub fn of(target: &Endpoint, completion: Option<Completion>) -> Result<Option<Self>> {
        let Endpoint { settings, options, capabilities, address, .. } = target;
        let given = Some(settings.text(&STORE)).filter(|path| !path.is_empty());
        let completes_rows = settings.choice::<PartialRows>(&PARTIAL_ROWS) == PartialRows::Complete;
        let has_rules = completion.as_ref().is_some_and(|it| it.rules.is_some());
        if completes_rows && given.is_none() && !capabilities.is_database {
            return Err(Error::usage(
                "partial_rows=complete needs rows.store, as this target cannot be asked for a row",
            )
            .fix("name a file for it, such as --set rows.store=shop.rows"));
        }
        if capabilities.is_database && (completion.is_none() || (given.is_none() && !has_rules)) {
            return match given {
                None => Ok(None),
                Some(_) => Err(Error::usage("rows.store is for a target that takes messages")
                    .fix("leave it out, as a database is asked for its own rows")),
            };
        }
        let path = given.map(std::path::absolute).transpose();
        let path = path.map_err(|error| Error::usage(format!("rows.store: {error}")))?;
        if path.as_ref().is_some_and(|path| {
            path.is_dir() || std::path::absolute(address).is_ok_and(|target| target == *path)
        }) {
            return Err(Error::usage("rows.store names a folder, or the target")
                .fix("name a file of its own, such as rows.store=shop.rows"));
        }
        let reloads_all = options.reload.as_ref().is_some_and(TableSelection::is_everything);
        Ok(Some(Self {
            path,
            pipeline: options.name.clone(),
            answers_gap: options.accept_gap || reloads_all,
            carries_definitions: capabilities.framing.is_none(),
            completes_rows,
            completion,
            is_scratch: false,
        }))
    }

    /// Lists what would stop a run. It changes nothing.
    pub fn check(&self, target: &TargetInfo, checkpoint: &Checkpoint, findings: &mut Findings) {
        let Some(path) = &self.path else {
            if !self.answers_gap {
                findings.keep(recovery::check_unneeded(checkpoint));
            }
            return;
        };
        // A running pipeline may have moved on since its checkpoint was read.
        if check_file(path, findings)
            && let Some(Recovery::Gap(gap)) = findings.keep(self.assess(path, target, checkpoint))
            && !self.answers_gap
            && !Lock::is_held(path)
        {
            findings.problem(gap);
        }
    }

    fn assess(&self, path: &Path, to: &TargetInfo, checkpoint: &Checkpoint) -> Result<Recovery> {
        let (head, owner) = (Store::read_head(path)?, self.owner(to, checkpoint)?);
        recovery::assess(path, head, &owner, checkpoint, self.completion.is_some())
    }

    fn owner(&self, target: &TargetInfo, checkpoint: &Checkpoint) -> Result<Owner> {
        let id = checkpoint.pipeline_id()?.unwrap_or_default();
        Ok(Owner { id, name: self.pipeline.clone(), target: target.address.clone() })
    }
}

pub struct RowStoreTarget {
    target: Box<dyn Target>,
    config: Config,
    /// What the claim read, until the run resumes from it.
    claimed: Checkpoint,
    /// The run goes on without the store that the checkpoint names.
    abandons_store: bool,
    /// At most one of the two, from when the run resumes.
    tracker: Option<Tracker>,
    completer: Option<Completer>,
    // It is dropped last, so that nothing is still open when a standby starts.
    lock: Option<Lock>,
}

impl RowStoreTarget {
    /// It opens nothing until the target is leased or claimed.
    pub fn new(target: Box<dyn Target>, config: Config) -> Self {
        let claimed = Checkpoint::default();
        Self {
            target,
            config,
            claimed,
            abandons_store: false,
            tracker: None,
            completer: None,
            lock: None,
        }
    }

    /// One process has the store at a time, so one that has been replaced cannot write to it.
    fn lock(&mut self) -> Result<Lease> {
        let Some(path) = self.config.path.as_ref().filter(|_| self.lock.is_none()) else {
            return Ok(Lease::Held);
        };
        self.lock = Lock::take(path)?;
        // Another pipeline's lock is not worth waiting for. The holder may be remaking the file.
        if self.lock.is_none()
            && let Ok(Some(head)) = Store::read_head(path)
            && head.owner.name != self.config.pipeline
        {
            let owner = self.config.owner(&self.target.describe(), &self.claimed)?;
            recovery::check_owner(path, &head, &owner)?;
        }
        Ok(Lease::held_if(self.lock.is_some()))
    }

    fn open_store(&self, path: &Path, checkpoint: &Checkpoint, answers_gap: bool) -> Result<Store> {
        let info = self.target.describe();
        match self.config.assess(path, &info, checkpoint)? {
            Recovery::InStep(head) => return Store::open(path, head),
            Recovery::Ahead(head) => {
                let mut store = Store::open(path, head)?;
                return store.undo_last_commit().map(|()| store);
            }
            _ if self.config.is_scratch => {}
            Recovery::Gap(gap) if !answers_gap => return Err(gap),
            Recovery::Gap(gap) => warn!("{}; starting an empty one", gap.message()),
            Recovery::Unused if self.claimed.pipeline_id()?.is_some() && !answers_gap => warn!(
                "the row store {} is new, and lacks the rows sent so far; --reload fills it",
                path.display()
            ),
            Recovery::Unused => {}
        }
        let is_new = self.claimed.pipeline_id()?.is_none();
        let content = self.config.completion.as_ref().map_or(Content::Sent, |it| Content::Feed {
            is_from_start: is_new && it.starts_at_head,
        });
        Store::create(path, self.config.owner(&info, checkpoint)?, content)
    }

    /// The store commits first. No commit begins until the target has confirmed the one before, so
    /// the store is never more than one ahead.
    fn commit_store(&mut self, mut updates: Updates) -> Result<Updates> {
        let id = match (&mut self.tracker, &mut self.completer) {
            (Some(tracker), _) => tracker.commit()?,
            (_, Some(completer)) => completer.commit(&mut updates)?,
            (None, None) => None,
        };
        updates.extend(id.map(|id| COMMIT.set(&PlainText(id))));
        if std::mem::take(&mut self.abandons_store) {
            updates.extend([COMMIT.delete()]);
        }
        Ok(updates)
    }
}

impl Target for RowStoreTarget {
    fn describe(&self) -> TargetInfo {
        let (info, config) = (self.target.describe(), &self.config);
        TargetInfo {
            reconciles: info.reconciles || config.path.is_some(),
            is_log: info.is_log && config.path.is_none(),
            needs_whole_rows: info.needs_whole_rows.filter(|_| !config.completes_rows),
            applies_rules: config.completion.as_ref().is_some_and(|it| it.rules.is_some()),
            ..info
        }
    }

    fn read_checkpoint(&mut self) -> Result<Checkpoint> {
        self.target.read_checkpoint()
    }

    /// Only the claim keeps the store's lock. A standby that kept it while it waited for a consumer
    /// group would shut out the process that the group has chosen.
    fn lease(&mut self) -> Result<Lease> {
        let lease = self.lock()?;
        self.lock.take_if(|_| self.tracker.is_none() && self.completer.is_none());
        match lease {
            Lease::Busy => Ok(Lease::Busy),
            Lease::Held | Lease::Unavailable => self.target.lease(),
        }
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedTarget> {
        self.target
            .as_shared()
            .filter(|_| self.config.path.is_none() && self.config.completion.is_none())
    }

    fn election_group(&mut self) -> Result<Option<Box<dyn Group>>> {
        self.target.election_group()
    }

    fn claim(&mut self) -> Result<Checkpoint> {
        if self.lock()? == Lease::Busy {
            return Err(Error::transient("another process is using the row store")
                .fix("stop it, or give this one its own rows.store"));
        }
        self.claimed = self.target.claim()?;
        Ok(self.claimed.clone())
    }

    fn resume(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        // The options answer what was wrong when the run began, and not what went wrong since.
        let is_reconnection = self.claimed.run_id()? == checkpoint.run_id()?;
        let answers_gap = self.config.answers_gap && !is_reconnection;
        let path = self.config.path.as_ref();
        let store = path.map(|path| self.open_store(path, checkpoint, answers_gap)).transpose()?;
        if store.is_none() {
            match recovery::check_unneeded(checkpoint) {
                Err(gap) if gap.kind() == ErrorKind::Gap && answers_gap => {
                    self.abandons_store = true
                }
                outcome => outcome?,
            }
        }
        match &self.config.completion {
            Some(it) => {
                self.completer = Some(Completer::new(
                    it,
                    store,
                    checkpoint,
                    is_reconnection,
                    self.target.describe().is_database,
                )?)
            }
            None => {
                // The reader of a log takes the types of its columns from the rows since the last clear.
                self.config.carries_definitions |= self.target.describe().is_log;
                self.tracker = store.map(|it| Tracker::new(it, self.config.carries_definitions))
            }
        }
        self.claimed = Checkpoint::default();
        self.target.resume(checkpoint)
    }

    fn adopt_tables(&mut self, carried: &dyn Fn() -> Result<Vec<TableName>>) -> Result<()> {
        self.target.adopt_tables(carried)
    }

    /// Behind a store, a target sees a reload only as changes, and perhaps a new definition.
    fn expect_reload(&mut self) {
        if self.tracker.is_none() || self.config.carries_definitions {
            self.target.expect_reload();
        }
    }

    fn apply(&mut self, events: &[Event]) -> Result<()> {
        match (&mut self.tracker, &mut self.completer) {
            (Some(tracker), _) => tracker.apply(events, &mut *self.target),
            (_, Some(completer)) => completer.apply(events, &mut *self.target),
            (None, None) => self.target.apply(events),
        }
    }

    fn is_commit_due(&self) -> bool {
        self.target.is_commit_due()
    }

    fn commit(&mut self, updates: Updates) -> Result<Vec<Mismatch>> {
        let updates = self.commit_store(updates)?;
        let mut mismatches = self.target.commit(updates)?;
        mismatches.extend(self.completer.iter_mut().flat_map(Completer::take_mismatches));
        Ok(mismatches)
    }

    fn begin_commit(&mut self, updates: Updates) -> Result<Commit> {
        if self.completer.as_ref().is_some_and(Completer::has_mismatches) {
            return self.commit(updates).map(Commit::Done);
        }
        let updates = self.commit_store(updates)?;
        self.target.begin_commit(updates)
    }

    fn flush(&mut self) -> Result<()> {
        self.target.flush()
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.target.check_deferred()
    }

    fn obstacle_to_clearing(&mut self, table: &TableName) -> Result<Option<String>> {
        self.target.obstacle_to_clearing(table)
    }

    fn parking_lot(&mut self) -> Option<&mut dyn ParkingLot> {
        self.target.parking_lot()
    }

    fn delete_checkpoint(&mut self) -> Result<()> {
        let Some(path) = &self.config.path else { return self.target.delete_checkpoint() };
        let owner = self.config.owner(&self.target.describe(), &self.target.read_checkpoint()?)?;
        let head = Store::read_head(path)?;
        head.iter().try_for_each(|head| recovery::check_owner(path, head, &owner))?;
        self.target.delete_checkpoint()?;
        Store::remove(path)
    }
}
