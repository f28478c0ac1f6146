//! What may be on its way from the source to the target.

use std::thread::sleep;
use std::time::{Duration, Instant};

use afterimage_engine::{Checkpoint, TableReader, Target};
use afterimage_model::{Error, Result, TableName};

/// What is taken to be enough for a change to come by way of a feed.
const FEED_DELAY: Duration = Duration::from_secs(1);
const PATIENCE_FOR_RESTART: Duration = Duration::from_secs(30);

pub enum Flight<'a> {
    /// The target has no such pipeline.
    Unconnected,
    /// The target's pipeline has another source, such as a feed that this one sends.
    Indirect,
    Stopped(Checkpoint, &'a dyn Pipeline),
    Followed(Checkpoint, &'a dyn Pipeline),
}

pub trait Pipeline {
    fn is_running(&self) -> Result<bool>;

    /// Whether it has yet to deliver something that is committed, if that is known.
    fn is_behind(&self) -> Result<Option<bool>>;
}

impl Flight<'_> {
    pub(crate) fn is_still(&self) -> bool {
        matches!(self, Self::Unconnected | Self::Stopped(..))
    }

    pub(crate) fn is_followed(&self) -> bool {
        matches!(self, Self::Followed(..))
    }

    pub(crate) fn replicated_tables(
        &self,
        source: &dyn TableReader,
    ) -> Result<Option<Vec<(TableName, bool)>>> {
        let (Self::Stopped(checkpoint, _) | Self::Followed(checkpoint, _)) = self else {
            return Ok(None);
        };
        source.replicated_tables(checkpoint).map(Some)
    }

    /// A repair must not make a change that a stopped pipeline will make again.
    pub(crate) fn allow_repair(&self, target: &mut dyn Target) -> Result<()> {
        let Self::Stopped(checkpoint, pipeline) = self else { return Ok(()) };
        if pipeline.is_behind()? == Some(true) {
            let news = "the pipeline is stopped, with changes that a repair would get ahead of";
            return Err(Error::new(news)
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
        let Self::Followed(_, pipeline) = self else {
            sleep(FEED_DELAY);
            return Ok(());
        };
        let (is_reached, began) = (source.watermark()?, Instant::now());
        let (mut next_look, mut last_seen) = (Duration::from_millis(200), Some(began));
        let mut notice_due = Some(Duration::from_secs(5));
        while !is_reached(&target.read_checkpoint()?)? {
            let waited = began.elapsed();
            // A checkpoint need not move past what the pipeline does not carry.
            if waited > next_look {
                if pipeline.is_behind()? == Some(false) {
                    break;
                }
                last_seen = pipeline.is_running()?.then(Instant::now).or(last_seen);
                next_look = began.elapsed() + waited.min(Duration::from_secs(5));
            }
            if last_seen.is_some_and(|time| time.elapsed() > PATIENCE_FOR_RESTART) {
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
