//! The state of the pipeline that writes to the target, which decides whether changes may be on
//! their way there.

use std::thread::sleep;
use std::time::{Duration, Instant};

use afterimage_engine::{Checkpoint, TableReader, Target};
use afterimage_model::{Error, Result, TableName};

/// How long a change is given to arrive through a feed, whose progress cannot be seen.
const FEED_DELAY: Duration = Duration::from_secs(1);
/// How long a pipeline that has stopped during the comparison is given to start again.
const RESTART_GRACE: Duration = Duration::from_secs(30);

pub enum PipelineState<'a> {
    /// The target has no such pipeline, or none that is reading the feed.
    Absent,
    /// The target's pipeline has another source, such as a feed that this one sends.
    OtherSource,
    Stopped(Checkpoint, &'a dyn PipelineProbe),
    Running(Checkpoint, &'a dyn PipelineProbe),
    /// The source is a feed's replay, and the pipeline is reading that feed.
    FollowingFeed(&'a dyn FeedProbe),
}

/// Keeps a replay in step with its feed, and with the pipeline.
pub trait FeedProbe {
    /// Brings the replay to the feed's present end.
    fn catch_up(&self) -> Result<()>;

    /// Whether the replay has changed since the comparison began.
    fn has_moved(&self) -> bool;

    /// Returns when the target has all that the feed holds now.
    fn wait_for_pipeline(&self) -> Result<()>;
}

/// Asks about the pipeline from outside its process.
pub trait PipelineProbe {
    fn is_running(&self) -> Result<bool>;

    /// Whether it has yet to deliver something that is committed, if that is known.
    fn is_behind(&self) -> Result<Option<bool>>;
}

impl PipelineState<'_> {
    /// Whether nothing is being written to the target.
    pub(crate) fn is_idle(&self) -> bool {
        matches!(self, Self::Absent | Self::Stopped(..))
    }

    /// Whether no change can have been on its way since the comparison began.
    pub(crate) fn has_been_idle(&self) -> Result<bool> {
        let Self::FollowingFeed(feed) = self else { return Ok(self.is_idle()) };
        Ok(!feed.has_moved() && feed.catch_up().map(|()| !feed.has_moved())?)
    }

    /// Called before the source is read again.
    pub(crate) fn refresh_source(&self) -> Result<()> {
        if let Self::FollowingFeed(feed) = self { feed.catch_up() } else { Ok(()) }
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self, Self::Running(..))
    }

    pub(crate) fn replicated_tables(
        &self,
        source: &dyn TableReader,
    ) -> Result<Option<Vec<(TableName, bool)>>> {
        let (Self::Stopped(checkpoint, _) | Self::Running(checkpoint, _)) = self else {
            return Ok(None);
        };
        source.replicated_tables(checkpoint).map(Some)
    }

    /// A repair must not make a change that a stopped pipeline will make again.
    pub(crate) fn check_repair_is_safe(&self, target: &mut dyn Target) -> Result<()> {
        let Self::Stopped(checkpoint, probe) = self else { return Ok(()) };
        if probe.is_behind()? == Some(true) {
            let message = "the pipeline is stopped, with changes that a repair would get ahead of";
            return Err(Error::new(message)
                .fix("start it, or run `afterimage replicate` with --once, and then repair"));
        }
        if target.read_checkpoint()? != *checkpoint {
            return Err(
                Error::new("the pipeline was started during the comparison").fix("repair again")
            );
        }
        Ok(())
    }

    /// Returns when all that the source has committed so far is at the target.
    pub(crate) fn wait(&self, source: &mut dyn TableReader, target: &mut dyn Target) -> Result<()> {
        if let Self::FollowingFeed(feed) = self {
            return feed.wait_for_pipeline();
        }
        let Self::Running(_, probe) = self else {
            sleep(FEED_DELAY);
            return Ok(());
        };
        let (is_reached, began) = (source.watermark()?, Instant::now());
        let (mut next_probe, mut last_seen) = (Duration::from_millis(200), Some(began));
        let mut notice_due = Some(Duration::from_secs(5));
        while !is_reached(&target.read_checkpoint()?)? {
            let waited = began.elapsed();
            // The checkpoint may never reach the watermark if the last changes in the log are to
            // tables that the pipeline does not replicate.
            if waited > next_probe {
                if probe.is_behind()? == Some(false) {
                    break;
                }
                last_seen = probe.is_running()?.then(Instant::now).or(last_seen);
                next_probe = began.elapsed() + waited.min(Duration::from_secs(5));
            }
            if last_seen.is_some_and(|time| time.elapsed() > RESTART_GRACE) {
                return Err(Error::new("the pipeline has stopped, with changes on their way")
                    .fix("start it, and verify again"));
            }
            if notice_due.take_if(|due| waited > *due).is_some() {
                tracing::info!("waiting for the pipeline to catch up");
            }
            sleep((waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(500)));
        }
        Ok(())
    }
}
