//! A trail as a pipeline's source.

use std::fs::File;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use afterimage_engine::{
    Bound, Checkpoint, Lease, Load, Options, Outlet, Owner, Source, SourceInfo, Start, Updates,
    check_from,
};
use afterimage_model::{Error, Event, Result};
use jiff::Timestamp;

use super::progress::{POSITION, ReadProgress};
use super::{Actions, OpenFiles};
use crate::error::transient_if_full;
use crate::folder::{self, ReaderRecord};
use crate::format::Status;
use crate::{Notification, Trail};

const POLL_PAUSE: Duration = Duration::from_millis(10);
const ACKNOWLEDGEMENT_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct TrailSource {
    trail: Trail,
    pipeline: String,
    lease: Option<File>,
}

impl TrailSource {
    pub fn new(trail: Trail, pipeline: &str) -> Self {
        Self { trail, pipeline: pipeline.to_owned(), lease: None }
    }

    /// Delivers transactions a page at a time, until `end`. That is unknown until `--until` is reached.
    fn follow(
        &self,
        start: &Start,
        progress: &mut ReadProgress,
        outlet: &mut Outlet,
    ) -> Result<()> {
        let Options { once, until, .. } = &start.options;
        let mut end = if *once { self.trail.index.counters()?.last_number } else { u64::MAX };
        let mut until = until.as_ref();
        let (mut files, mut acknowledged) = (OpenFiles::new(&self.trail), (Instant::now(), None));
        while !outlet.stopping() {
            if acknowledged.1.is_none() || acknowledged.0.elapsed() >= ACKNOWLEDGEMENT_PAUSE {
                acknowledged = (Instant::now(), self.acknowledge(start, outlet, acknowledged.1)?);
            }
            let is_due = !matches!(until, Some(Bound::Time(time)) if *time > Timestamp::now());
            let page = self.trail.index.transaction("BEGIN", || {
                if let Some(bound) = until {
                    let position = self.trail.index.position_until(bound)?;
                    if is_due || position < self.trail.index.counters()?.last_number {
                        (end, until) = (end.min(position), None);
                    }
                }
                progress.next_page(end)
            })?;
            if page.is_empty() {
                if end != u64::MAX {
                    break;
                }
                outlet.idle();
                outlet.wait_for_room()?;
                std::thread::sleep(POLL_PAUSE);
            }
            files.refresh();
            for transaction in page.chunk_by(Notification::is_sibling_of) {
                let mut updates = Updates::new();
                let selected = progress.take(transaction, &mut updates);
                if let Some(actions) = Actions::new(&mut files, selected, Status::Committed)?
                    && send(actions, outlet)?.is_break()
                {
                    return Ok(());
                }
                outlet.mark(updates);
            }
        }
        outlet.wait_until_committed()?;
        self.acknowledge(start, outlet, acknowledged.1).map(drop)
    }

    /// Returns the position that the target has committed, and records it in the trail if it has moved.
    fn acknowledge(
        &self,
        start: &Start,
        outlet: &Outlet,
        last: Option<u64>,
    ) -> Result<Option<u64>> {
        let position = outlet.committed(|it| it.read(&POSITION))?.map_or(0, |it| it.number);
        if self.lease.is_some() && last != Some(position) {
            let reader = ReaderRecord { owner: start.owner.clone(), position };
            folder::write_json(&self.trail.folder.reader_path(&self.pipeline), &reader)?;
        }
        Ok(Some(position))
    }

    fn stream(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        start.options.refuse_skips()?;
        let mut starting_point = Updates::new();
        check_from(start, &mut starting_point)?;
        let (mut progress, updates) = self.trail.index.transaction("BEGIN", || {
            // A mistake in `--until` must not leave a pipeline behind.
            start
                .options
                .until
                .as_ref()
                .map(|it| self.trail.index.position_until(it))
                .transpose()?;
            ReadProgress::resume(&self.trail, start)
        })?;
        // The checkpoint comes first: a known reader without one would be taken for a lost target.
        outlet.mark(starting_point.into_iter().chain(updates));
        outlet.wait_until_committed()?;
        self.follow(start, &mut progress, outlet)
    }
}

/// Sends one transaction. It breaks off if the pipeline is stopping.
fn send(mut actions: Actions, outlet: &mut Outlet) -> Result<ControlFlow<()>> {
    let mut has_begun = false;
    while let Some(action) = actions.next()? {
        outlet.wait_for_room()?;
        if outlet.stopping() {
            return Ok(ControlFlow::Break(()));
        }
        // Targets take a create or a drop only between transactions. No mark comes there, so the
        // whole still commits together.
        let is_inside = match action.event {
            Event::Create(..) | Event::Drop(_) => false,
            Event::Alter(_) => has_begun,
            _ => true,
        };
        // A rename is a transaction of its own, and must come first in the target's commit.
        if matches!(&action.event, Event::Alter(it) if it.renamed().next().is_some()) {
            outlet.wait_until_committed()?;
        }
        match (std::mem::replace(&mut has_begun, is_inside), is_inside) {
            (false, true) => outlet.push(Event::Begin(actions.stamp.transaction())),
            (true, false) => outlet.push(Event::End),
            _ => {}
        }
        outlet.push(action.event);
    }
    if has_begun {
        outlet.push(Event::End);
    }
    Ok(ControlFlow::Continue(()))
}

impl Source for TrailSource {
    fn describe(&self) -> SourceInfo {
        let identity = format!("the trail {}", self.trail.id);
        SourceInfo { address: self.trail.folder.address(), identity, replayable: true }
    }

    fn check(&self, options: &Options) -> Result<()> {
        if options.reload.is_some() || options.load != Load::Auto {
            return Err(Error::usage("a trail replays the loads that it recorded, and no others")
                .fix(
                    "leave out --reload and --load; use --from, or --reload what writes the trail",
                ));
        }
        self.trail.select(&options.tables).map(drop)
    }

    fn owner(&mut self) -> Result<Option<Owner>> {
        Ok(self.trail.folder.reader(&self.pipeline)?.map(|reader| reader.owner))
    }

    fn lease(&mut self) -> Result<Lease> {
        if self.trail.is_read_only() {
            tracing::warn!("the trail is read-only, so a purge will not know of this reader");
            return Ok(Lease::Unavailable);
        }
        if self.lease.is_none() {
            let path = self.trail.folder.reader_lock_path(&self.pipeline);
            self.lease = folder::try_lock(&path)?;
        }
        Ok(if self.lease.is_some() { Lease::Held } else { Lease::Busy })
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        // A reader writes too, when it records its position in the trail.
        self.stream(start, outlet).map_err(transient_if_full)
    }

    fn removal_by_hand(&self) -> Option<String> {
        Some(format!("delete {}", self.trail.folder.reader_path(&self.pipeline).display()))
    }

    fn remove(&mut self, _: &Checkpoint) -> Result<Vec<String>> {
        let known = self.trail.folder.reader(&self.pipeline)?;
        folder::remove(&self.trail.folder.reader_path(&self.pipeline))?;
        let thing = format!("the reader {} of {}", self.pipeline, self.trail.folder.address());
        Ok(known.map(|_| thing).into_iter().collect())
    }
}
