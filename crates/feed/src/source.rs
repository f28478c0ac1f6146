//! A transport and a decoder, as a source.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_engine::transport::{Arrival, Delivery, MessageSource};
use afterimage_engine::{
    Bound, Load, Options, Outlet, PartitionedSource, Source, SourceInfo, Start, Update, Updates,
};
use afterimage_model::{Error, Result};

use crate::assembler::Assembler;
use crate::events::{Decoders, Events};

pub struct FeedSource {
    pub inbox: Box<dyn MessageSource>,
    pub decoders: Decoders,
}

impl Source for FeedSource {
    fn describe(&self) -> SourceInfo {
        self.inbox.describe()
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
        self.inbox.as_partitioned()
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        if !start.is_new && !start.is_reconnection && start.options.from != Bound::Earliest {
            tracing::info!("--from is ignored: the pipeline resumes from its checkpoint");
        }
        let mut reader = Reader::new(&self.decoders, start)?;
        self.inbox.open(start)?;
        let mut start_is_loose = start.is_new && start.options.from == Bound::Latest;
        while !reader.events.window.is_closed() {
            if outlet.stopping() {
                return self.inbox.acknowledge(outlet, true);
            }
            self.inbox.acknowledge(outlet, false)?;
            outlet.wait_for_room()?;
            let arrival = self.inbox.receive()?;
            if start_is_loose && !matches!(arrival, Arrival::Progress { .. }) {
                // `latest` would be a later place in the next run, so it is committed before
                // any message can fail.
                outlet.mark([]);
                outlet.wait_until_committed()?;
                start_is_loose = false;
            }
            match arrival {
                Arrival::Message(delivery) => reader.take(delivery, outlet)?,
                Arrival::Progress { partition, position } => {
                    reader.advance(&partition, Some(position), outlet)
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
        self.inbox.acknowledge(outlet, true)?;
        reader.finish()
    }

    fn remove(&mut self) -> Result<Vec<String>> {
        self.inbox.remove()
    }
}

/// Keeps each lane's position behind whatever of it is still held back.
struct Reader<'a> {
    start: &'a Start,
    lanes: HashMap<Arc<str>, Lane>,
    first_lane_with_messages: Option<Arc<str>>,
    events: Events<'a>,
}

struct Lane {
    assembler: Assembler,
    /// The key that records whether the lane has seen a beginning, and what it last recorded.
    joined_key: String,
    joined: bool,
    positions: Updates,
}

impl<'a> Reader<'a> {
    fn new(decoders: &'a Decoders, start: &'a Start) -> Result<Self> {
        let events = Events::new(decoders, start)?;
        Ok(Self { start, lanes: HashMap::new(), first_lane_with_messages: None, events })
    }

    fn take(&mut self, delivery: Delivery, outlet: &mut Outlet) -> Result<()> {
        let Delivery { partition: name, message, location: place, position: entry } = delivery;
        let first_lane = self.first_lane_with_messages.get_or_insert_with(|| name.clone());
        if self.events.window.is_in_use() && *first_lane != name {
            return Err(Error::usage("a transaction id marks a place in one partition only")
                .fix("give --from and --until as times"));
        }
        let assembler = &mut Lane::get(&mut self.lanes, &name, self.start).assembler;
        let part = self.events.part(message);
        let stands_alone = part.and_then(|part| assembler.accept(part, message, &place));
        if stands_alone.map_err(|error| error.at(&place))? {
            self.events.pass_on_whole(message, &place, outlet)?;
        }
        self.events.pass_on_ready(assembler, outlet)?;
        self.advance(&name, entry, outlet);
        Ok(())
    }

    /// Called when all that there is has been read.
    fn catch_up(&mut self, has_ended: bool, outlet: &mut Outlet) -> Result<()> {
        for name in self.lanes.keys().cloned().collect::<Vec<_>>() {
            let assembler = &mut Lane::get(&mut self.lanes, &name, self.start).assembler;
            assembler.check_stall(has_ended)?;
            if self.events.pass_on_ready(assembler, outlet)? {
                self.advance(&name, None, outlet);
            }
        }
        if !has_ended {
            self.events.selection.warn_of_unmatched();
        }
        self.events.window.check_found()
    }

    fn advance(&mut self, name: &Arc<str>, entry: Option<Update>, outlet: &mut Outlet) {
        let lane = Lane::get(&mut self.lanes, name, self.start);
        let Events { window, updates, .. } = &mut self.events;
        lane.positions.extend(entry);
        if lane.assembler.unfinished().is_some() {
            return;
        }
        if window.may_advance(updates) {
            updates.append(&mut lane.positions);
            if lane.joined != lane.assembler.has_joined() {
                lane.joined = !lane.joined;
                updates.insert(lane.joined_key.clone(), Some(lane.joined.to_string()));
            }
        }
        if !window.is_searching() {
            outlet.mark(std::mem::take(updates));
        }
    }

    fn finish(&self) -> Result<()> {
        if let Some(id) = self.events.window.unreached() {
            tracing::warn!("--until: the input ended before the transaction {id:?}");
        }
        let is_cut_by_request = self.start.options.once || self.start.options.until.is_some();
        for began_at in self.lanes.values().filter_map(|lane| lane.assembler.unfinished()) {
            let news = "the input ends inside the batch that begins here, so none of it is applied";
            if !is_cut_by_request {
                return Err(Error::new(news).at(began_at).fix("run again when the rest has come"));
            }
            tracing::warn!("{began_at}: {news}");
        }
        self.events.selection.check_all_matched()
    }
}

impl Lane {
    fn get<'l>(
        lanes: &'l mut HashMap<Arc<str>, Lane>,
        name: &Arc<str>,
        start: &Start,
    ) -> &'l mut Lane {
        lanes.entry(name.clone()).or_insert_with(|| {
            let joined_key = format!("joined/{name}");
            let joined = start.checkpoint.get(&joined_key) == Some("true");
            let assembler = Assembler::new(joined, start.options.accept_gap);
            Lane { assembler, joined_key, joined, positions: Updates::new() }
        })
    }
}
