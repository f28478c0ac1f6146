//! Puts one lane's split batches back together.
//!
//! Nothing of a batch is passed on until its last part is here. So a batch that never ends holds
//! no transaction open at the target, and stalls no other lane. A lane resumes from one position,
//! so while any batch is open, whatever else the lane brings waits too.

use std::collections::BTreeMap;

use afterimage_engine::transport::Location;
use afterimage_model::message::{Message, Part, Role, Stage};
use afterimage_model::{Error, Result};
use tracing::warn;

use crate::provisional::Provisional;
use crate::spool::Spool;

pub(crate) struct Assembler {
    /// By the producer's thread.
    open: BTreeMap<String, OpenBatch>,
    /// Complete, in the order that they ended.
    ready: Option<Spool>,
    provisional: Option<Provisional>,
    /// Whether a beginning has been seen. Until then, stray parts are from before our start.
    joined: bool,
    warned: bool,
    warned_of_stall: bool,
    accept_gap: bool,
}

struct OpenBatch {
    id: String,
    began_at: Location,
    last_number: Option<u64>,
    spool: Spool,
}

impl Assembler {
    pub fn new(joined: bool, accept_gap: bool) -> Self {
        Self {
            open: BTreeMap::new(),
            ready: None,
            provisional: None,
            joined,
            warned: false,
            warned_of_stall: false,
            accept_gap,
        }
    }

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    /// Where an unfinished batch began, if there is one.
    pub fn unfinished(&self) -> Option<&Location> {
        let began_at = self.open.values().next().map(|batch| &batch.began_at);
        began_at.or(self.provisional.as_ref().map(|waiting| &waiting.place))
    }

    /// Takes a message. It returns `true` for one that can be passed on as it is, and keeps or
    /// skips the others.
    pub fn accept(&mut self, part: Part, message: Message, place: &Location) -> Result<bool> {
        let (thread, batch, number, stage) = match part {
            Part::Whole { thread } => return self.accept_whole(&thread, message, place),
            Part::Unmarked(role) => return self.accept_unmarked(role, message, place),
            Part::Split { thread, batch, number, stage } => (thread, batch, number, stage),
        };
        self.confirm_provisional()?;
        let follows = |open: &OpenBatch| {
            open.id == batch
                && open.last_number.zip(number).is_none_or(|(a, b)| b.wrapping_sub(a) == 1)
        };
        if stage == Stage::First {
            self.begin(&thread)?;
        }
        let mut open = match (stage, self.open.remove(&thread)) {
            (Stage::First, _) => {
                let (id, began_at) = (batch, place.clone());
                OpenBatch { id, began_at, last_number: None, spool: Spool::new() }
            }
            (_, Some(open)) if follows(&open) => open,
            (_, None) if !self.joined => {
                if !std::mem::replace(&mut self.warned, true) {
                    warn!("{place}: starting inside batch {batch}; skipping to the next beginning");
                }
                return Ok(false);
            }
            _ => {
                self.gap(format!("a part of batch {batch} is missing before this message"))?;
                return Ok(false);
            }
        };
        open.spool.push(message, place)?;
        open.last_number = number;
        match stage {
            Stage::Last => self.add_to_ready(open.spool)?,
            Stage::First | Stage::Middle => _ = self.open.insert(thread, open),
        }
        Ok(false)
    }

    fn accept_whole(&mut self, thread: &str, message: Message, place: &Location) -> Result<bool> {
        self.begin(thread)?;
        if self.open.is_empty() && self.ready.is_none() {
            return Ok(true);
        }
        self.ready.get_or_insert_with(Spool::new).push(message, place)?;
        Ok(false)
    }

    fn accept_unmarked(&mut self, role: Role, message: Message, place: &Location) -> Result<bool> {
        match &role {
            Role::Empty => return Ok(false),
            Role::Superseding(row) => {
                if self.provisional.take_if(|waiting| waiting.row == *row).is_none() {
                    return Err(parted("the delete of its old key is not just before it"));
                }
            }
            Role::Ordinary | Role::Last | Role::Provisional { .. } => self.confirm_provisional()?,
        }
        if let Role::Provisional { row, needs_successor } = role {
            self.provisional = Some(Provisional::new(row, needs_successor, message, place));
            return Ok(false);
        }
        if self.open.is_empty() && self.ready.is_none() {
            return Ok(true);
        }
        self.keep(message, place)?;
        if role == Role::Last
            && let Some((_, batch)) = self.open.pop_first()
        {
            self.add_to_ready(batch.spool)?;
        }
        Ok(false)
    }

    fn confirm_provisional(&mut self) -> Result<()> {
        match self.provisional.take() {
            Some(it) if it.needs_successor => {
                Err(parted(&format!("no create follows its delete at {}", it.place)))
            }
            Some(it) => self.keep(it.message(), &it.place),
            None => Ok(()),
        }
    }

    fn keep(&mut self, message: Message, place: &Location) -> Result<()> {
        match self.open.values_mut().next() {
            Some(batch) => batch.spool.push(message, place),
            None => self.ready.get_or_insert_with(Spool::new).push(message, place),
        }
    }

    /// All share one spool, so that memory does not grow with their number.
    fn add_to_ready(&mut self, mut batch: Spool) -> Result<()> {
        match &mut self.ready {
            Some(ready) => batch.replay(|message, place| ready.push(message, place))?,
            None => self.ready = Some(batch),
        }
        Ok(())
    }

    /// Called when the lane has no more for now, or with `has_ended` for good. A batch that still
    /// holds complete ones back may have lost its producer.
    pub fn check_stall(&mut self, has_ended: bool) -> Result<()> {
        if self.open.is_empty() {
            // No successor has come, so a provisional message counts if it can.
            let must_wait = self.provisional.as_ref().is_some_and(|it| it.needs_successor);
            return if must_wait { Ok(()) } else { self.confirm_provisional() };
        }
        let (Some(open), Some(_)) = (self.open.values().next(), &self.ready) else { return Ok(()) };
        let what = format!(
            "batch {}, begun at {}, has no end and holds back later ones",
            open.id, open.began_at
        );
        if has_ended || self.accept_gap {
            self.gap(what)?;
            self.open.clear();
        } else if !std::mem::replace(&mut self.warned_of_stall, true) {
            warn!("{what}; if its producer has failed, drop it with --accept-gap");
        }
        Ok(())
    }

    fn begin(&mut self, thread: &str) -> Result<()> {
        if let Some(OpenBatch { id, began_at, .. }) = self.open.remove(thread) {
            self.gap(format!("the end of batch {id}, begun at {began_at}, is missing"))?;
        }
        self.joined = true;
        Ok(())
    }

    /// The complete batches, once none is open.
    pub fn take_ready(&mut self) -> Option<Spool> {
        self.ready.take_if(|_| self.open.is_empty() && self.provisional.is_none())
    }

    /// Consent covers one gap: the next would be news to the user.
    fn gap(&mut self, what: String) -> Result<()> {
        if !std::mem::take(&mut self.accept_gap) {
            return Err(Error::new(format!("there is a gap: {what}"))
                .fix("have the producer send that batch again, or drop it with --accept-gap"));
        }
        warn!("{what}; dropping that batch, as --accept-gap allows");
        (self.joined, self.warned) = (false, true);
        Ok(())
    }
}

fn parted(how: &str) -> Error {
    Error::new(format!("a row changed its key and lacks values, and {how}")).fix(
        "write the feed to one partition, or from whole rows (REPLICA IDENTITY FULL in PostgreSQL)",
    )
}
