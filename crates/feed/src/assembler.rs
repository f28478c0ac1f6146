//! Puts one partition's split batches back together.
//!
//! A producer may split a batch of changes over several messages, and its threads may interleave
//! theirs. Nothing of a batch is forwarded until its last part is here. So a batch that never ends
//! holds no transaction open at the target, and stalls no other partition. A partition resumes from
//! a single position, so while any batch is open, the partition's later messages wait too.

use std::collections::BTreeMap;

use afterimage_engine::transport::Location;
use afterimage_model::message::{Message, Part, Role, Stage};
use afterimage_model::{Error, Result};
use tracing::warn;

use crate::held::{MessageSpool, Provisional};

#[derive(Default)]
pub(crate) struct Assembler {
    /// By the producer's thread.
    open: BTreeMap<String, OpenBatch>,
    /// The complete batches, in the order that they ended.
    ready: Option<MessageSpool>,
    provisional: Option<Provisional>,
    /// Until a batch has been seen to begin, a stray part is no gap: reading started inside its batch.
    has_seen_begin: bool,
    warned_of_stray_part: bool,
    warned_of_stall: bool,
    accept_gap: bool,
}

struct OpenBatch {
    id: String,
    began_at: Location,
    last_number: Option<u64>,
    spool: MessageSpool,
}

/// What the assembler did with a message.
#[derive(PartialEq)]
pub(crate) enum Disposition {
    /// Nothing: it stands alone, and the caller forwards it.
    Forward,
    /// It holds the message back, or has dropped it.
    Taken,
}

impl Assembler {
    pub fn new(has_seen_begin: bool, accept_gap: bool) -> Self {
        Self { has_seen_begin, accept_gap, ..Self::default() }
    }

    pub fn has_seen_begin(&self) -> bool {
        self.has_seen_begin
    }

    /// Where an unfinished batch began, if there is one.
    pub fn unfinished(&self) -> Option<&Location> {
        let began_at = self.open.values().next().map(|batch| &batch.began_at);
        began_at.or(self.provisional.as_ref().map(|waiting| &waiting.location))
    }

    pub fn accept(
        &mut self,
        part: Part,
        message: Message,
        location: &Location,
    ) -> Result<Disposition> {
        let (thread, batch, number, stage) = match part {
            Part::Whole { thread, .. } => return self.accept_whole(&thread, message, location),
            Part::Unmarked(role) => return self.accept_unmarked(role, message, location),
            Part::Split { thread, batch, number, stage, .. } => (thread, batch, number, stage),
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
                let (id, began_at) = (batch, location.clone());
                OpenBatch { id, began_at, last_number: None, spool: MessageSpool::default() }
            }
            (_, Some(open)) if follows(&open) => open,
            (_, None) if !self.has_seen_begin => {
                if !std::mem::replace(&mut self.warned_of_stray_part, true) {
                    warn!(
                        "{location}: starting inside batch {batch}; skipping to the next beginning"
                    );
                }
                return Ok(Disposition::Taken);
            }
            _ => {
                self.gap(format!("a part of batch {batch} is missing before this message"))?;
                return Ok(Disposition::Taken);
            }
        };
        open.spool.push(message, location)?;
        open.last_number = number;
        match stage {
            Stage::Last => self.add_to_ready(open.spool)?,
            Stage::First | Stage::Middle => _ = self.open.insert(thread, open),
        }
        Ok(Disposition::Taken)
    }

    fn accept_whole(
        &mut self,
        thread: &str,
        message: Message,
        location: &Location,
    ) -> Result<Disposition> {
        self.begin(thread)?;
        if self.open.is_empty() && self.ready.is_none() {
            return Ok(Disposition::Forward);
        }
        self.ready.get_or_insert_default().push(message, location)?;
        Ok(Disposition::Taken)
    }

    fn accept_unmarked(
        &mut self,
        role: Role,
        message: Message,
        location: &Location,
    ) -> Result<Disposition> {
        match &role {
            Role::Empty => return Ok(Disposition::Taken),
            Role::Superseding(row) => {
                if self.provisional.take_if(|waiting| waiting.row == *row).is_none() {
                    return Err(broken_key_change(
                        "the delete of its old key is not just before it",
                    ));
                }
            }
            Role::Ordinary | Role::Last | Role::Provisional { .. } => self.confirm_provisional()?,
        }
        if let Role::Provisional { row, needs_successor } = role {
            self.provisional = Some(Provisional::new(row, needs_successor, message, location));
            return Ok(Disposition::Taken);
        }
        if self.open.is_empty() && self.ready.is_none() {
            return Ok(Disposition::Forward);
        }
        self.keep(message, location)?;
        if role == Role::Last
            && let Some((_, batch)) = self.open.pop_first()
        {
            self.add_to_ready(batch.spool)?;
        }
        Ok(Disposition::Taken)
    }

    fn confirm_provisional(&mut self) -> Result<()> {
        match self.provisional.take() {
            Some(it) if it.needs_successor => {
                Err(broken_key_change(&format!("no create follows its delete at {}", it.location)))
            }
            Some(it) => self.keep(it.message(), &it.location),
            None => Ok(()),
        }
    }

    fn keep(&mut self, message: Message, location: &Location) -> Result<()> {
        match self.open.values_mut().next() {
            Some(batch) => batch.spool.push(message, location),
            None => self.ready.get_or_insert_default().push(message, location),
        }
    }

    /// Complete batches share one spool, so that memory does not grow with their number.
    fn add_to_ready(&mut self, mut batch: MessageSpool) -> Result<()> {
        match &mut self.ready {
            Some(ready) => batch.replay(|message, location| ready.push(message, location))?,
            None => self.ready = Some(batch),
        }
        Ok(())
    }

    /// Called when the partition is caught up, or with `has_ended` at the end of the input. An open
    /// batch that still holds complete ones back may have lost its producer.
    pub fn check_stall(&mut self, has_ended: bool) -> Result<()> {
        if self.open.is_empty() {
            // No successor has come, so a provisional message stands unless it needs one.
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
        self.has_seen_begin = true;
        Ok(())
    }

    /// The complete batches, once none is open.
    pub fn take_ready(&mut self) -> Option<MessageSpool> {
        self.ready.take_if(|_| self.open.is_empty() && self.provisional.is_none())
    }

    /// `--accept-gap` covers only one gap, since the user cannot have known of the next.
    fn gap(&mut self, what: String) -> Result<()> {
        if !std::mem::take(&mut self.accept_gap) {
            return Err(Error::gap(format!("there is a gap: {what}"))
                .fix("have the producer send that batch again, or drop it with --accept-gap"));
        }
        warn!("{what}; dropping that batch, as --accept-gap allows");
        (self.has_seen_begin, self.warned_of_stray_part) = (false, true);
        Ok(())
    }
}

fn broken_key_change(how: &str) -> Error {
    Error::new(format!("a row changed its key and lacks values, and {how}")).fix(
        "write the feed to one partition, or from whole rows (a full replica identity at its source)",
    )
}
