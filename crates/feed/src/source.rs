//! A transport and a decoder, as a source.

use afterimage_engine::transport::{Arrival, MessageSource};
use afterimage_engine::{
    Bound, Checkpoint, Key, Load, Options, Outlet, PartitionedSource, Shaping, Solo, Source,
    SourceInfo, Start, Updates, check_from,
};
use afterimage_model::{Error, Result, TableSelection};

use crate::OWNER;
use crate::decoding::Decoders;
use crate::forwarding::Forwarding;
use crate::range::TransactionRange;
use crate::reader::FeedReader;
use crate::reload::settle_disorders;
use crate::takeover::{ExtractedTables, awaits_feed};

const IS_FEED: Key<bool> = Key::new(OWNER, "feed");

/// Whether the pipeline reads a feed. A checkpoint of an earlier release may not say.
pub fn is_of_feed(checkpoint: &Checkpoint) -> Result<bool> {
    Ok(checkpoint.read(&IS_FEED)?.is_some())
}

pub struct FeedSource {
    pub transport: Box<dyn MessageSource>,
    pub decoders: Decoders,
    /// To compare with those of an extract whose pipeline it takes over.
    pub shaping: Shaping,
}

impl Source for FeedSource {
    fn describe(&self) -> SourceInfo {
        self.transport.describe()
    }

    fn check(&self, options: &Options) -> Result<()> {
        (self.decoders)()?;
        if options.load == Load::Only {
            return Err(Error::usage("a feed cannot be asked for a load").fix(
                "leave out --load; --once stops at the feed's end, and --reload reads it again",
            ));
        }
        if options.reload.is_some() && options.until.as_ref().is_some_and(|it| *it != Bound::Latest)
        {
            return Err(Error::usage(
                "--reload with --until would leave the table behind the checkpoint",
            )
            .fix("use --once; for the tables as they once were, use another target"));
        }
        Ok(())
    }

    fn is_successor(&mut self, checkpoint: &Checkpoint) -> Result<bool> {
        awaits_feed(checkpoint)
    }

    fn as_partitioned(&mut self) -> Option<&mut dyn PartitionedSource> {
        self.transport.as_partitioned()
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        let mut start = start.clone();
        let (takes_over, extracted) =
            (awaits_feed(&start.checkpoint)?, ExtractedTables::read(&start.checkpoint)?);
        start.is_new |= takes_over;
        extracted.check_reload(&start.options)?;
        if takes_over && !start.options.accept_gap {
            extracted.check_shaping(&self.shaping)?;
        }
        let mut updates = Updates::new();
        updates.extend((!is_of_feed(&start.checkpoint)?).then(|| IS_FEED.set(&true)));
        let other_from = check_from(&start, &mut updates)?.cloned();
        let to_repair = settle_disorders(&start, &mut updates)?;
        if !to_repair.is_empty() {
            to_repair.iter().for_each(|table| outlet.report().record_healing_reload(table));
            start.options.reload = Some(TableSelection::exactly(to_repair));
        }
        match start.options.reload {
            Some(_) => self.transport.open_again(&start, other_from.as_ref())?,
            None => self.transport.open(&start)?,
        }
        if self.transport.keeps_messages() {
            outlet.note_messages_are_kept();
        }
        let mut must_commit_start = start.is_new && start.options.from == Bound::Latest;
        if start.is_new {
            let positions = self.transport.starting_positions();
            // A topic that has yet to appear is owed from its first message.
            must_commit_start |= positions.is_empty() && self.transport.as_partitioned().is_some();
            updates.extend(positions);
        }
        let forwarding = Forwarding::new(&start, TransactionRange::new(&start)?, updates)?;
        let mut reader = FeedReader::new(&self.decoders, &start, forwarding)?;
        follow(&mut *self.transport, &mut reader, must_commit_start, outlet)
    }

    fn remove(&mut self, _: &Checkpoint) -> Result<Vec<String>> {
        self.transport.remove()
    }
}

fn follow(
    transport: &mut dyn MessageSource,
    reader: &mut FeedReader,
    mut must_commit_start: bool,
    outlet: &mut Outlet,
) -> Result<()> {
    while !reader.forwarding().range.is_closed() {
        if !transport.is_rereading() && reader.is_settled() {
            reader.end_reload(outlet)?;
        }
        if outlet.stopping() {
            return transport.acknowledge(outlet, true);
        }
        transport.acknowledge(outlet, false)?;
        outlet.wait_for_room()?;
        let arrival = transport.receive()?;
        if must_commit_start && !matches!(arrival, Arrival::Progress { .. }) {
            // The next run could begin at a later place, so this one is committed before any message
            // can fail.
            outlet.mark(std::mem::take(&mut reader.forwarding().updates));
            outlet.wait_until_committed()?;
            must_commit_start = false;
        }
        match arrival {
            Arrival::Message(delivery) => {
                if reader.take(delivery, outlet)? {
                    transport.note_content();
                }
            }
            Arrival::Progress { partition, position } => {
                reader.advance(&partition, Some(position), outlet)?
            }
            Arrival::Idle { caught_up } => {
                if caught_up {
                    reader.catch_up(false, outlet)?;
                }
                outlet.idle();
            }
            Arrival::Repartitioned => {
                reader.read_alone(Solo::UntilCaughtUp, "its topic has gained partitions", outlet)?
            }
            Arrival::End => {
                reader.catch_up(true, outlet)?;
                break;
            }
        }
    }
    reader.end_reload(outlet)?;
    transport.acknowledge(outlet, true)?;
    reader.finish()
}
