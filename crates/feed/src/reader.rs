//! Takes each message through assembly and decoding, and says where the target may commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use afterimage_engine::transport::{Delivery, Location};
use afterimage_engine::{Outlet, SOLO, Solo, Start, Update, Updates};
use afterimage_model::message::{Part, Role};
use afterimage_model::{Error, Result};

use crate::assembler::{Assembler, Disposition, Incoming};
use crate::decoding::{Decoders, Decoding, Outcome, stop_at};
use crate::forwarding::Forwarding;
use crate::held::Provenance;

/// Of the batches that are unfinished at the end.
const MOST_WARNINGS: usize = 20;

/// Moves a partition's position only when none of its messages is held back.
pub(crate) struct FeedReader<'a> {
    start: &'a Start,
    assembler: Assembler<'a>,
    decoding: Decoding<'a>,
    /// By partition, the positions that the checkpoint has yet to be told of.
    positions: BTreeMap<Arc<str>, Updates>,
    first_with_messages: Option<Arc<str>>,
    /// The places of `--skip` that have not come.
    unskipped: BTreeSet<&'a str>,
    /// Only a first run checks the patterns of `--tables`: a later one may see no change to a table.
    checks_patterns: bool,
}

impl<'a> FeedReader<'a> {
    pub fn new(decoders: &'a Decoders, start: &'a Start, forwarding: Forwarding) -> Result<Self> {
        Ok(Self {
            start,
            assembler: Assembler::new(start)?,
            decoding: Decoding::new(decoders, start, forwarding)?,
            positions: BTreeMap::new(),
            first_with_messages: None,
            unskipped: start.options.skipped_places.iter().map(String::as_str).collect(),
            checks_patterns: start.is_new,
        })
    }

    pub fn forwarding(&mut self) -> &mut Forwarding {
        &mut self.decoding.forwarding
    }

    /// Returns whether the message was more than a heartbeat.
    pub fn take(&mut self, delivery: Delivery, outlet: &mut Outlet) -> Result<bool> {
        let Delivery {
            partition,
            message,
            location,
            position,
            rank,
            is_reread,
            follows_compaction,
        } = delivery;
        if follows_compaction {
            self.forwarding().compacted.insert(partition.clone());
        }
        let first = self.first_with_messages.get_or_insert_with(|| partition.clone());
        if self.decoding.forwarding.range.is_in_use() && *first != partition {
            return Err(Error::usage("a transaction id marks a place in one partition only")
                .fix("give --from and --until as times"));
        }
        let is_skipped = self.is_skipped(&location);
        let part = match self.decoding.part(message) {
            Err(error) if is_skipped && error.is_fatal() => Part::Unmarked(Role::Ordinary),
            part => part.map_err(|error| stop_at(error, &location))?,
        };
        let is_numbered =
            matches!(part, Part::Whole { id: Some(_), .. } | Part::Split { id: Some(_), .. });
        if is_numbered && self.start.partitions.is_some() {
            let why = "its producer's batches have one order across the partitions";
            return self.read_alone(Solo::Always, why, outlet).map(|()| true);
        } else if is_numbered && rank.is_some() {
            self.forwarding().require_solo(Solo::Always);
        }
        let mut has_content = part != Part::Unmarked(Role::Empty);
        let provenance = &Provenance { partition, location, rank, is_reread };
        let incoming = Incoming { message, provenance, is_skipped };
        let disposition =
            self.assembler.accept(part, incoming, &mut self.decoding.forwarding.repeats);
        if disposition.map_err(|error| stop_at(error, &provenance.location))?
            == Disposition::Forward
        {
            match self.decoding.forward_message(message, provenance, outlet)? {
                Outcome::NeedsAllPartitions => return self.clear_alone(outlet).map(|()| true),
                outcome => has_content = outcome != Outcome::Empty,
            }
        }
        self.advance(&provenance.partition, position, outlet).map(|()| has_content)
    }

    fn is_skipped(&mut self, location: &Location) -> bool {
        let is_skipped =
            !self.unskipped.is_empty() && self.unskipped.remove(&*location.to_string());
        if is_skipped {
            tracing::warn!(
                "{location}: dropping this message with all of its batch, as --skip asks"
            );
        }
        is_skipped
    }

    /// Stops sharing the partitions, and starts again before the current message.
    pub fn read_alone(&mut self, solo: Solo, why: &str, outlet: &mut Outlet) -> Result<()> {
        let how_long = if solo == Solo::Always { "from now on" } else { "until it has caught up" };
        tracing::info!("one process reads all of the feed {how_long}, since {why}");
        outlet.mark([SOLO.set(&solo)]);
        outlet.restart();
        Ok(())
    }

    fn clear_alone(&mut self, outlet: &mut Outlet) -> Result<()> {
        self.read_alone(Solo::UntilCaughtUp, "a table is cleared", outlet)
    }

    /// Called when every partition has been read to its current end.
    pub fn catch_up(&mut self, has_ended: bool, outlet: &mut Outlet) -> Result<()> {
        self.assembler.check_stall(has_ended, &mut self.decoding.forwarding.repeats)?;
        if self.assembler.has_waiting_batches() || !self.positions.is_empty() {
            self.mark(outlet)?;
        }
        // A live feed may yet bring the table, so there this is only a warning, given once.
        if !has_ended && let Err(error) = self.check_patterns() {
            tracing::warn!("{error}");
            self.checks_patterns = false;
        }
        for place in std::mem::take(&mut self.unskipped) {
            if self.start.is_reconnection {
                break;
            }
            tracing::warn!("--skip: no message that was read lies at {place:?}");
        }
        let forwarding = &mut self.decoding.forwarding;
        if forwarding.solo == Some(Solo::UntilCaughtUp)
            && !forwarding.has_disorder
            && forwarding.reload.is_none()
        {
            forwarding.solo = None;
            forwarding.updates.extend([SOLO.delete()]);
            self.mark(outlet)?;
            if !has_ended && !self.start.options.once {
                outlet.restart();
            }
        }
        self.decoding.forwarding.range.check_found()
    }

    fn check_patterns(&self) -> Result<()> {
        if self.checks_patterns {
            self.decoding.forwarding.tables.check_all_matched()
        } else {
            Ok(())
        }
    }

    /// Notes the partition's new position, and lets the target commit unless a batch is open.
    pub fn advance(
        &mut self,
        partition: &Arc<str>,
        position: Option<Update>,
        outlet: &mut Outlet,
    ) -> Result<()> {
        self.positions.entry(partition.clone()).or_default().extend(position);
        self.mark(outlet)
    }

    /// Called when a reload has read all that it must.
    pub fn end_reload(&mut self, outlet: &mut Outlet) -> Result<()> {
        let Some(reload) = self.forwarding().reload.take() else { return Ok(()) };
        reload.finish()?;
        self.mark(outlet)
    }

    /// Whether all that has been read is forwarded, but for batches that have yet to end.
    pub fn is_settled(&self) -> bool {
        !self.assembler.has_waiting_batches()
    }

    fn mark(&mut self, outlet: &mut Outlet) -> Result<()> {
        if let Some(batches) = self.assembler.take_ready()
            && self.decoding.forward_batches(batches, outlet)? == Outcome::NeedsAllPartitions
        {
            return self.clear_alone(outlet);
        }
        let Self { assembler, positions, .. } = self;
        let Forwarding { range, updates, repeats, reload, .. } = &mut self.decoding.forwarding;
        if !positions.is_empty() && positions.keys().all(|name| assembler.holds_back(name)) {
            return Ok(());
        }
        let free: Vec<_> =
            positions.extract_if(.., |name, _| !assembler.holds_back(name)).collect();
        if range.may_advance(updates) {
            for (name, position) in free {
                updates.extend(position);
                assembler.record(&name, updates);
            }
            if !assembler.has_waiting_batches() {
                repeats.flush(updates, outlet.report());
            }
        }
        if !range.is_searching() && reload.is_none() {
            outlet.mark(std::mem::take(updates));
            if self.decoding.forwarding.has_disorder {
                outlet.restart();
            }
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        if let Some(id) = self.decoding.forwarding.range.unreached() {
            tracing::warn!("--until: the input ended before the transaction {id:?}");
        }
        let is_cut_by_request = self.start.options.once || self.start.options.until.is_some();
        for began_at in self.assembler.unfinished().take(MOST_WARNINGS) {
            let message =
                "the input ends inside the batch that begins here, so none of it is applied";
            if !is_cut_by_request {
                return Err(Error::new(message)
                    .at(began_at)
                    .fix("run again when the rest has come"));
            }
            tracing::warn!("{began_at}: {message}");
        }
        self.check_patterns()
    }
}
