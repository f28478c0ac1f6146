//! Lets another thread give a running pipeline a new selection of tables.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use afterimage_model::{Error, TableSelection};
use tracing::{info, warn};

use crate::{Endpoints, Options};

/// All that a pipeline runs with.
#[derive(Clone)]
pub struct Configuration {
    pub endpoints: Arc<dyn Endpoints + Send>,
    pub options: Options,
}

/// A proposed configuration is on trial until an attempt has committed with it. If that attempt
/// fails first, nothing has changed at the target, and the pipeline goes back to what it had.
#[derive(Default)]
pub struct Control {
    configurations: Mutex<Configurations>,
    /// Ends the current attempt at a transaction boundary, to make way for the next.
    pub(crate) interruption: Arc<AtomicBool>,
}

#[derive(Default)]
struct Configurations {
    /// `None` for the one that the pipeline was started with.
    adopted: Option<Configuration>,
    on_trial: Option<Configuration>,
    proposed: Option<Configuration>,
}

impl Control {
    fn configurations(&self) -> MutexGuard<'_, Configurations> {
        self.configurations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `next` may differ only in its tables from the configuration that the pipeline was started
    /// with, whose tables were `first`.
    pub fn propose(&self, next: Configuration, first: &TableSelection) {
        let mut all = self.configurations();
        let latest = all.proposed.as_ref().or(all.on_trial.as_ref()).or(all.adopted.as_ref());
        if next.options.tables == *latest.map_or(first, |it| &it.options.tables) {
            return info!("the configuration is unchanged");
        }
        info!("taking on the changed tables");
        all.proposed = Some(next);
        self.interruption.store(true, Ordering::Relaxed);
    }

    /// The configuration for an attempt, if it is not the first one, and whether it is on trial.
    pub(crate) fn begin_attempt(&self) -> (Option<Configuration>, bool) {
        let mut all = self.configurations();
        self.interruption.store(false, Ordering::Relaxed);
        all.on_trial = all.proposed.take().or(all.on_trial.take());
        (all.on_trial.as_ref().or(all.adopted.as_ref()).cloned(), all.on_trial.is_some())
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interruption.load(Ordering::Relaxed)
    }

    /// Ends the trial, if there is one, after an attempt that has committed.
    pub(crate) fn adopt(&self) {
        let mut all = self.configurations();
        all.adopted = all.on_trial.take().or(all.adopted.take());
    }

    /// Ends the trial with the error of an attempt that never committed. Returns whether there was
    /// one, so that another attempt may fare better.
    pub(crate) fn blame(&self, error: &Error) -> bool {
        let was_on_trial = self.configurations().on_trial.take().is_some();
        if was_on_trial {
            Self::refuse(error);
        }
        was_on_trial
    }

    /// Logs why a configuration is not taken on.
    pub fn refuse(error: &Error) {
        warn!("the pipeline keeps its old configuration: {}", error.on_one_line());
    }
}
