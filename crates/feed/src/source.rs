//! A transport and a decoder, as a source.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use afterimage_engine::transport::{Arrival, Delivery, MessageSource};
use afterimage_engine::{
    Bound, Checkpoint, KeyFamily, Load, Options, Outlet, PartitionedSource, Source, SourceInfo,
    Start, Update, Updates,
};
use afterimage_model::{Error, Result};

use crate::OWNER;
use crate::assembler::{Assembler, Disposition};
use crate::decoding::{Decoders, Decoding};

/// By partition, whether a batch has been seen to begin there.
const HAS_SEEN_BEGIN: KeyFamily<bool> = KeyFamily::new(OWNER, "joined/");

pub struct FeedSource {
    pub transport: Box<dyn MessageSource>,
    pub decoders: Decoders,
}

impl Source for FeedSource {
    fn describe(&self) -> SourceInfo {
        self.transport.describe()
    }

    fn check(&self, options: &Options) -> Result<()> {
        (self.decoders)()?;
        if options.reload.is_some() || options.load == Load::Only {
            return Err(Error::usage("a feed cannot be asked for a load")
                .fix("leave out --reload and --load; to read it all again, use another --name"));
        }
        Ok(())
    }

    fn as_partitioned(&mut self) -> Option<&mut dyn PartitionedSource> {
        self.transport.as_partitioned()
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        if !start.is_new && !start.is_reconnection && start.options.from != Bound::Earliest {
            tracing::info!("--from is ignored: the pipeline resumes from its checkpoint");
        }
        let mut reader = FeedReader::new(&self.decoders, start)?;
        self.transport.open(start)?;
        let mut must_commit_start = start.is_new && start.options.from == Bound::Latest;
        if start.is_new {
            let positions = self.transport.starting_positions();
            // A topic that has yet to appear is owed from its first message.
            must_commit_start |= positions.is_empty() && self.transport.as_partitioned().is_some();
            reader.decoding.updates.extend(positions);
        }
        while !reader.decoding.range.is_closed() {
            if outlet.stopping() {
                return self.transport.acknowledge(outlet, true);
            }
            self.transport.acknowledge(outlet, false)?;
            outlet.wait_for_room()?;
            let arrival = self.transport.receive()?;
            if must_commit_start && !matches!(arrival, Arrival::Progress { .. }) {
                // The next run could begin at a later place, so this one is committed before
                // any message can fail.
                outlet.mark([]);
                outlet.wait_until_committed()?;
                must_commit_start = false;
            }
            match arrival {
                Arrival::Message(delivery) => reader.take(delivery, outlet)?,
                Arrival::Progress { partition, position } => {
                    reader.advance(&partition, Some(position), outlet)?
                }
                Arrival::Idle { caught_up } => {
                    if caught_up {
                        reader.catch_up(false, outlet)?;
                    }
                    outlet.idle();
                }
                Arrival::End => {
                    reader.catch_up(true, outlet)?;
                    break;
                }
            }
        }
        self.transport.acknowledge(outlet, true)?;
        reader.finish()
    }

    fn remove(&mut self, _: &Checkpoint) -> Result<Vec<String>> {
        self.transport.remove()
    }
}

/// Moves a partition's position only when none of its messages is held back.
struct FeedReader<'a> {
    start: &'a Start,
    partitions: HashMap<Arc<str>, Partition>,
    first_with_messages: Option<Arc<str>>,
    decoding: Decoding<'a>,
    /// Only a first run checks the patterns of `--tables`: a later one may see no change to a table.
    checks_patterns: bool,
}

struct Partition {
    assembler: Assembler,
    /// What the checkpoint has been told.
    has_seen_begin: bool,
    /// The position that waits for the open batches to end.
    positions: Updates,
}

impl<'a> FeedReader<'a> {
    fn new(decoders: &'a Decoders, start: &'a Start) -> Result<Self> {
        let decoding = Decoding::new(decoders, start)?;
        Ok(Self {
            start,
            partitions: HashMap::new(),
            first_with_messages: None,
            decoding,
            checks_patterns: start.is_new,
        })
    }

    fn take(&mut self, delivery: Delivery, outlet: &mut Outlet) -> Result<()> {
        let Delivery { partition: name, message, location, position } = delivery;
        let first = self.first_with_messages.get_or_insert_with(|| name.clone());
        if self.decoding.range.is_in_use() && *first != name {
            return Err(Error::usage("a transaction id marks a place in one partition only")
                .fix("give --from and --until as times"));
        }
        let assembler = &mut Partition::get(&mut self.partitions, &name, self.start)?.assembler;
        let part = self.decoding.part(message);
        let disposition = part.and_then(|part| assembler.accept(part, message, &location));
        if disposition.map_err(|error| error.at(&location))? == Disposition::Forward {
            self.decoding.forward_message(message, &location, outlet)?;
        }
        if let Some(batches) = assembler.take_ready() {
            self.decoding.forward_batches(batches, outlet)?;
        }
        self.advance(&name, position, outlet)
    }

    /// Called when every partition has been read to its current end.
    fn catch_up(&mut self, has_ended: bool, outlet: &mut Outlet) -> Result<()> {
        for name in self.partitions.keys().cloned().collect::<Vec<_>>() {
            let assembler = &mut Partition::get(&mut self.partitions, &name, self.start)?.assembler;
            assembler.check_stall(has_ended)?;
            if let Some(batches) = assembler.take_ready() {
                self.decoding.forward_batches(batches, outlet)?;
                self.advance(&name, None, outlet)?;
            }
        }
        // A live feed may yet bring the table, so there this is only a warning, given once.
        if !has_ended && let Err(error) = self.check_patterns() {
            tracing::warn!("{error}");
            self.checks_patterns = false;
        }
        self.decoding.range.check_found()
    }

    fn check_patterns(&self) -> Result<()> {
        if self.checks_patterns { self.decoding.tables.check_all_matched() } else { Ok(()) }
    }

    /// Notes the partition's new position, and lets the target commit unless a batch is open.
    fn advance(
        &mut self,
        name: &Arc<str>,
        position: Option<Update>,
        outlet: &mut Outlet,
    ) -> Result<()> {
        let partition = Partition::get(&mut self.partitions, name, self.start)?;
        let Decoding { range, updates, .. } = &mut self.decoding;
        partition.positions.extend(position);
        if partition.assembler.unfinished().is_some() {
            return Ok(());
        }
        if range.may_advance(updates) {
            updates.append(&mut partition.positions);
            if partition.has_seen_begin != partition.assembler.has_seen_begin() {
                partition.has_seen_begin = !partition.has_seen_begin;
                updates.extend([HAS_SEEN_BEGIN.set(name, &partition.has_seen_begin)]);
            }
        }
        if !range.is_searching() {
            outlet.mark(std::mem::take(updates));
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        if let Some(id) = self.decoding.range.unreached() {
            tracing::warn!("--until: the input ended before the transaction {id:?}");
        }
        let is_cut_by_request = self.start.options.once || self.start.options.until.is_some();
        for began_at in
            self.partitions.values().filter_map(|partition| partition.assembler.unfinished())
        {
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

impl Partition {
    fn get<'l>(
        partitions: &'l mut HashMap<Arc<str>, Partition>,
        name: &Arc<str>,
        start: &Start,
    ) -> Result<&'l mut Partition> {
        Ok(match partitions.entry(name.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let has_seen_begin =
                    start.checkpoint.read_member(&HAS_SEEN_BEGIN, name)? == Some(true);
                let assembler = Assembler::new(has_seen_begin, start.options.accept_gap);
                new.insert(Partition { assembler, has_seen_begin, positions: Updates::new() })
            }
        })
    }
}
