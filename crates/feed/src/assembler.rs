//! Puts split batches back together.
//!
//! A producer may split a batch of changes over several messages, and its threads may interleave
//! theirs. Nothing of a batch is forwarded until its last part is here, so a batch that never ends
//! holds no transaction open at the target. A partition resumes from a single position, so while a
//! batch that has a part in it is open, its later messages wait too, and with them all that follow.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use afterimage_engine::transport::{Location, topic_of};
use afterimage_engine::{KeyFamily, Start, Updates};
use afterimage_model::message::{BatchId, Message, Part, Role, Stage};
use afterimage_model::{Error, Result};
use jiff::Timestamp;
use tracing::warn;

use crate::OWNER;
use crate::held::{MessageSpool, PartStore, Parts, Provenance};
use crate::repeats::{NumberedBatch, Repeats};

/// By partition, whether a batch has been seen to begin there. Until then a stray part is no gap:
/// reading started inside its batch.
const HAS_SEEN_BEGIN: KeyFamily<bool> = KeyFamily::new(OWNER, "joined/");
const MOST_OPEN_BATCHES: usize = 10_000;
/// How long the rest of a batch or of a key change may take to come, before it is doubted.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Assembler<'a> {
    start: &'a Start,
    partitions: HashMap<Arc<str>, Partition>,
    /// By topic and the producer's thread. Producers on different partitions may name theirs alike.
    open: BTreeMap<(String, String), Vec<Held>>,
    open_count: usize,
    /// By topic, a message that waits to see whether the next one supersedes it, as the create of a
    /// row's new key supersedes the delete of its old one.
    provisional: BTreeMap<String, Provisional>,
    store: PartStore,
    /// The complete batches, in the order that they ended, and the partitions that they came from.
    ready: Option<MessageSpool>,
    ready_partitions: BTreeSet<Arc<str>>,
    warned_of_stall: bool,
}

#[derive(Default)]
struct Partition {
    /// How many unfinished batches have a message in it.
    pins: usize,
    has_seen_begin: bool,
    /// What the checkpoint has been told of that.
    recorded: bool,
    warned_of_stray_part: bool,
    /// `--accept-gap` covers only one gap, since the user cannot have known of the next.
    has_had_gap: bool,
}

/// An unfinished batch.
struct Held {
    id: String,
    began_at: Location,
    since: Instant,
    /// Where its latest message lies.
    partition: Arc<str>,
    pinned: BTreeSet<Arc<str>>,
    last_number: Option<u64>,
    numbered: Option<NumberedBatch>,
    is_skipped: bool,
    parts: Parts,
}

struct Provisional {
    row: String,
    needs_successor: bool,
    sent_at: Option<Timestamp>,
    provenance: Provenance,
    held: Held,
}

/// A message that has just been delivered.
#[derive(Clone, Copy)]
pub(crate) struct Incoming<'a> {
    pub message: Message<'a>,
    pub provenance: &'a Provenance,
    /// `--skip` names it, so it is dropped with all of its batch.
    pub is_skipped: bool,
}

/// What the assembler did with a message.
#[derive(PartialEq)]
pub(crate) enum Disposition {
    /// Nothing: it stands alone, and the caller forwards it.
    Forward,
    /// It holds the message back, or has dropped it.
    Taken,
}

impl Held {
    fn new(id: String, provenance: &Provenance) -> Self {
        Self {
            id,
            began_at: provenance.location.clone(),
            since: Instant::now(),
            partition: provenance.partition.clone(),
            pinned: BTreeSet::new(),
            last_number: None,
            numbered: None,
            is_skipped: false,
            parts: Parts::default(),
        }
    }
}

impl<'a> Assembler<'a> {
    pub fn new(start: &'a Start) -> Result<Self> {
        let known =
            start.checkpoint.read_all(&HAS_SEEN_BEGIN)?.into_iter().map(|(name, recorded)| {
                let has_seen_begin = recorded && start.options.reload.is_none();
                (name.into(), Partition { has_seen_begin, recorded, ..Partition::default() })
            });
        Ok(Self {
            start,
            partitions: known.collect(),
            open: BTreeMap::new(),
            open_count: 0,
            provisional: BTreeMap::new(),
            store: PartStore::default(),
            ready: None,
            ready_partitions: BTreeSet::new(),
            warned_of_stall: false,
        })
    }

    fn partition(&mut self, name: &Arc<str>) -> &mut Partition {
        self.partitions.entry(name.clone()).or_default()
    }

    fn is_pinned(&self, name: &str) -> bool {
        self.partitions.get(name).is_some_and(|partition| partition.pins > 0)
    }

    /// Whether the partition's position must stay where it is.
    pub fn holds_back(&self, name: &str) -> bool {
        self.is_pinned(name) || self.ready_partitions.contains(name)
    }

    pub fn has_waiting_batches(&self) -> bool {
        self.ready.is_some()
    }

    /// Called when the partition's position moves.
    pub fn record(&mut self, name: &Arc<str>, updates: &mut Updates) {
        let partition = self.partition(name);
        if partition.recorded != partition.has_seen_begin {
            partition.recorded = partition.has_seen_begin;
            updates.extend([HAS_SEEN_BEGIN.set(name, &partition.recorded)]);
        }
    }

    /// Where each unfinished batch began.
    pub fn unfinished(&self) -> impl Iterator<Item = &Location> {
        let provisional = self.provisional.values().map(|it| &it.held);
        self.open.values().flatten().chain(provisional).map(|held| &held.began_at)
    }

    pub fn accept(
        &mut self,
        part: Part,
        it: Incoming,
        repeats: &mut Repeats,
    ) -> Result<Disposition> {
        match part {
            Part::Whole { thread, id } => {
                self.begin(&thread, it.provenance, repeats)?;
                let batch = id.map(|id| NumberedBatch::new(id, &thread, it.message, it.provenance));
                if batch.is_some_and(|batch| !repeats.admits_batch(&batch)) {
                    return Ok(Disposition::Taken);
                }
                self.pass_on(it)
            }
            Part::Unmarked(role) => self.accept_unmarked(role, it, repeats),
            Part::Split { thread, id, batch, number, stage } => {
                self.confirm_provisional(topic_of(&it.provenance.partition))?;
                let part = SplitPart { thread, id, batch, number, stage };
                self.accept_split(part, it, repeats).map(|()| Disposition::Taken)
            }
        }
    }

    fn accept_split(&mut self, part: SplitPart, it: Incoming, repeats: &mut Repeats) -> Result<()> {
        let (SplitPart { thread, id, batch, number, stage }, provenance) = (part, it.provenance);
        let key = (topic_of(&provenance.partition).to_owned(), thread);
        let same_id = || self.open.get(&key).into_iter().flatten().filter(|open| open.id == batch);
        let number_in_batch = number.or((stage == Stage::First).then_some(1));
        let has_it = |it: &NumberedBatch, message| it.has_part(number_in_batch, message);
        if same_id().filter_map(|open| open.numbered.as_ref()).any(|open| has_it(open, it.message))
        {
            repeats.count_one();
            return Ok(());
        }
        let follows = |open: &Held| {
            open.id == batch
                && open.last_number.zip(number).is_none_or(|(a, b)| b.wrapping_sub(a) == 1)
        };
        let alone = || id.map(|id| NumberedBatch::new(id, &key.1, it.message, provenance));
        let mut open = if stage == Stage::First {
            self.begin(&key.1, provenance, repeats)?;
            Held { numbered: alone(), ..Held::new(batch, provenance) }
        } else if let Some(mut open) = self
            .take_open(&key, |open| open.partition == provenance.partition && follows(open))
            .or_else(|| self.take_open(&key, follows))
        {
            open.numbered.iter_mut().for_each(|numbered| numbered.add(it.message));
            open
        } else if alone().is_some_and(|part| repeats.drops_as_repeat(&part)) {
            return Ok(());
        } else {
            return self.accept_stray(&key, &batch, provenance);
        };
        self.hold(&mut open, it)?;
        open.last_number = number;
        if stage == Stage::Last {
            return self.complete(open, provenance, Some(repeats));
        }
        if self.open_count == MOST_OPEN_BATCHES {
            return Err(Error::gap(format!(
                "more than {MOST_OPEN_BATCHES} batches are open at once"
            ))
            .fix("check that the producer ends its batches"));
        }
        self.put_open(key, open);
        Ok(())
    }

    /// A part that continues no open batch.
    fn accept_stray(&mut self, key: &(String, String), batch: &str, at: &Provenance) -> Result<()> {
        let broken = self.take_open(key, |open| open.partition == at.partition || open.id == batch);
        let partition = self.partition(&at.partition);
        if broken.is_some() || partition.has_seen_begin {
            broken.iter().for_each(|open| self.unpin(open));
            return self.gap(
                &at.partition,
                format!("a part of batch {batch} is missing before this message"),
            );
        }
        if !std::mem::replace(&mut partition.warned_of_stray_part, true) {
            warn!("{}: starting inside batch {batch}; skipping to the next beginning", at.location);
        }
        Ok(())
    }

    fn accept_unmarked(
        &mut self,
        role: Role,
        it: Incoming,
        repeats: &mut Repeats,
    ) -> Result<Disposition> {
        let (provenance, topic) = (it.provenance, topic_of(&it.provenance.partition));
        let waiting = self.provisional.get(topic);
        let replaces = match &role {
            Role::Empty => return Ok(Disposition::Taken),
            Role::Superseding(row) if waiting.is_some_and(|it| it.row == *row) => true,
            Role::Superseding(_) if !it.is_skipped => {
                return Err(broken_key_change("the delete of its old key is not just before it"));
            }
            // The producer has sent the delete again.
            Role::Provisional { row, .. } => {
                waiting.is_some_and(|it| it.row == *row && !it.needs_successor)
            }
            _ => it.is_skipped && waiting.is_some_and(|it| it.needs_successor),
        };
        if !replaces {
            self.confirm_provisional(topic)?;
        } else if let Some(replaced) = self.provisional.remove(topic) {
            self.unpin(&replaced.held);
        }
        match role {
            Role::Provisional { row, needs_successor } if !it.is_skipped => {
                let mut held = Held::new(String::new(), provenance);
                self.hold(&mut held, it)?;
                let sent_at = it.message.metadata.and_then(|it| it.timestamp);
                let provenance = provenance.clone();
                let waiting = Provisional { row, needs_successor, sent_at, provenance, held };
                self.provisional.insert(topic.to_owned(), waiting);
            }
            role => {
                let Some((key, mut open)) = self.take_enclosing(provenance) else {
                    return self.pass_on(it);
                };
                self.hold(&mut open, it)?;
                match role {
                    Role::Last => self.complete(open, provenance, Some(repeats))?,
                    _ => self.put_open(key, open),
                }
            }
        }
        Ok(Disposition::Taken)
    }

    fn confirm_provisional(&mut self, topic: &str) -> Result<()> {
        let Some(waiting) = self.provisional.remove(topic) else { return Ok(()) };
        let Provisional { needs_successor, provenance, held, .. } = waiting;
        if needs_successor {
            return Err(broken_key_change(&format!(
                "no create follows its delete at {}",
                held.began_at
            )));
        }
        let Some((key, mut open)) = self.take_enclosing(&provenance) else {
            return self.complete(held, &provenance, None);
        };
        self.unpin(&held);
        let mut alone = MessageSpool::default();
        held.parts.replay(&mut |message, provenance| alone.push(message, provenance))?;
        alone.replay(&mut |message, provenance| {
            self.hold(&mut open, Incoming { message, provenance, is_skipped: false })
        })?;
        self.put_open(key, open);
        Ok(())
    }

    /// For a message that stands alone.
    fn pass_on(&mut self, it: Incoming) -> Result<Disposition> {
        let partition = &it.provenance.partition;
        if it.is_skipped {
            return Ok(Disposition::Taken);
        } else if self.ready.is_none() && !self.is_pinned(partition) {
            return Ok(Disposition::Forward);
        }
        self.ready_partitions.insert(partition.clone());
        self.ready.get_or_insert_default().push(it.message, it.provenance)?;
        Ok(Disposition::Taken)
    }

    fn hold(&mut self, held: &mut Held, it: Incoming) -> Result<()> {
        held.partition = it.provenance.partition.clone();
        held.is_skipped |= it.is_skipped;
        if held.pinned.insert(held.partition.clone()) {
            self.partition(&held.partition).pins += 1;
        }
        self.store.push(&mut held.parts, it.message, it.provenance)
    }

    fn unpin(&mut self, held: &Held) {
        held.pinned.iter().for_each(|name| self.partition(name).pins -= 1);
    }

    /// A batch takes its place in the order from its `last` message.
    fn complete(
        &mut self,
        held: Held,
        last: &Provenance,
        repeats: Option<&mut Repeats>,
    ) -> Result<()> {
        self.unpin(&held);
        let is_repeat =
            repeats.zip(held.numbered).is_some_and(|(it, batch)| !it.admits_batch(&batch));
        if is_repeat || held.is_skipped {
            return Ok(());
        }
        self.ready_partitions.extend(held.pinned);
        let ready = self.ready.get_or_insert_default();
        held.parts.replay(&mut |message, provenance| {
            ready.push(message, &Provenance { rank: last.rank, ..provenance.clone() })
        })
    }

    fn put_open(&mut self, key: (String, String), open: Held) {
        self.open.entry(key).or_default().push(open);
        self.open_count += 1;
    }

    fn take_open(&mut self, key: &(String, String), is_it: impl Fn(&Held) -> bool) -> Option<Held> {
        let batches = self.open.get_mut(key)?;
        let taken = batches.remove(batches.iter().position(is_it)?);
        if batches.is_empty() {
            self.open.remove(key);
        }
        self.open_count -= 1;
        Some(taken)
    }

    /// The open batch that a message which names none belongs to: its partition's, or else its topic's.
    fn take_enclosing(&mut self, provenance: &Provenance) -> Option<((String, String), Held)> {
        if self.open.is_empty() {
            return None;
        }
        let topic = topic_of(&provenance.partition);
        let later = self.open.range((topic.to_owned(), String::new())..);
        let in_topic = || later.clone().take_while(|(key, _)| key.0 == topic);
        let is_here = |open: &Held| open.pinned.contains(&provenance.partition);
        let here = in_topic().find(|(_, batches)| batches.iter().any(is_here));
        let key = here.or_else(|| in_topic().next())?.0.clone();
        let open = self.take_open(&key, is_here).or_else(|| self.take_open(&key, |_| true))?;
        Some((key, open))
    }

    /// A thread sends one batch at a time, so one that it still has open has lost its end.
    fn begin(&mut self, thread: &str, at: &Provenance, repeats: &mut Repeats) -> Result<()> {
        if !self.open.is_empty() {
            let key = (topic_of(&at.partition).to_owned(), thread.to_owned());
            let is_resent =
                |open: &Held| open.numbered.as_ref().is_some_and(|it| repeats.has_seen(it));
            if let Some(open) =
                self.take_open(&key, |open| open.partition == at.partition || is_resent(open))
            {
                self.unpin(&open);
                let Held { id, began_at, numbered, is_skipped, .. } = open;
                if !is_skipped && !numbered.is_some_and(|it| repeats.drops_as_repeat(&it)) {
                    self.gap(
                        &at.partition,
                        format!("the end of batch {id}, begun at {began_at}, is missing"),
                    )?;
                }
            }
        }
        self.partition(&at.partition).has_seen_begin = true;
        Ok(())
    }

    /// Called when every partition is caught up, or with `has_ended` at the end of the input.
    pub fn check_stall(&mut self, has_ended: bool, repeats: &mut Repeats) -> Result<()> {
        let is_final = has_ended && !self.start.options.once && self.start.options.until.is_none();
        let is_overdue = |it: &Provisional| match it.sent_at {
            Some(time)
                if Timestamp::now().duration_since(time).as_secs() >= PATIENCE.as_secs() as i64 =>
            {
                true
            }
            Some(_) => is_final || it.held.since.elapsed() > PATIENCE,
            None => has_ended || it.held.since.elapsed() > PATIENCE,
        };
        // No successor has come, so a provisional message stands unless it needs one.
        let standing =
            self.provisional.iter().filter(|(_, it)| !it.needs_successor && is_overdue(it));
        for topic in Vec::from_iter(standing.map(|(topic, _)| topic.clone())) {
            self.confirm_provisional(&topic)?;
        }
        self.open_count = 0;
        for (key, batches) in std::mem::take(&mut self.open) {
            for open in batches {
                match self.keeps_waiting_for(&open, has_ended, repeats)? {
                    true => self.put_open(key.clone(), open),
                    false => self.unpin(&open),
                }
            }
        }
        Ok(())
    }

    /// An open batch that holds complete ones back may have lost its producer.
    fn keeps_waiting_for(
        &mut self,
        open: &Held,
        has_ended: bool,
        repeats: &mut Repeats,
    ) -> Result<bool> {
        let Held { id, began_at, numbered, .. } = open;
        let is_overdue = open.since.elapsed() > PATIENCE;
        let is_resent = |batch: &NumberedBatch| !batch.id.is_load && repeats.drops_as_repeat(batch);
        if has_ended && open.is_skipped
            || (has_ended || is_overdue) && numbered.as_ref().is_some_and(is_resent)
        {
            return Ok(false);
        }
        let holds_back = !open.pinned.is_disjoint(&self.ready_partitions);
        let harm = if holds_back { " and holds back later ones" } else { "" };
        let what = format!("batch {id}, begun at {began_at}, has no end{harm}");
        if holds_back && (has_ended || self.may_accept_gap(&open.partition)) {
            return self.gap(&open.partition, what).map(|()| false);
        }
        if (holds_back || is_overdue) && !std::mem::replace(&mut self.warned_of_stall, true) {
            warn!("{what}; if its producer has failed, drop it with --accept-gap");
        }
        Ok(true)
    }

    /// The complete batches, once no unfinished one has a message in their partitions.
    pub fn take_ready(&mut self) -> Option<MessageSpool> {
        if self.ready_partitions.iter().any(|name| self.is_pinned(name)) {
            return None;
        }
        self.ready_partitions.clear();
        self.ready.take()
    }

    fn may_accept_gap(&mut self, partition: &Arc<str>) -> bool {
        self.start.options.accept_gap && !self.partition(partition).has_had_gap
    }

    fn gap(&mut self, name: &Arc<str>, what: String) -> Result<()> {
        if !self.may_accept_gap(name) {
            return Err(Error::gap(format!("there is a gap: {what}"))
                .fix("have the producer send that batch again, or drop it with --accept-gap"));
        }
        warn!("{what}; dropping that batch, as --accept-gap allows");
        let partition = self.partition(name);
        partition.has_had_gap = true;
        (partition.has_seen_begin, partition.warned_of_stray_part) = (false, true);
        Ok(())
    }
}

/// The fields of [`Part::Split`].
struct SplitPart {
    thread: String,
    id: Option<BatchId>,
    batch: String,
    number: Option<u64>,
    stage: Stage,
}

fn broken_key_change(how: &str) -> Error {
    Error::new(format!("a row changed its key and lacks values, and {how}")).fix(
        "write the feed to one partition, or from whole rows (a full replica identity at its source)",
    )
}
