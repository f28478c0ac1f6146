//! Which rules and settings have found something to act on, so that the others can be reported.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

/// The decoders and the transform of one pipeline share it.
#[derive(Default)]
pub struct Usage {
    matched: Mutex<BTreeSet<Part>>,
    has_news: AtomicBool,
    warnings: Mutex<BTreeSet<String>>,
}

/// A part of a recipe that may match nothing. Rules go by their positions, from 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    TableRule(usize),
    CleanRule(usize),
    /// A cleaning rule, and one of its patterns of columns.
    Pattern(usize, usize),
    CharPadding,
}

impl Usage {
    pub fn matched(&self) -> MutexGuard<'_, BTreeSet<Part>> {
        self.matched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_matched(&self, part: Part) -> bool {
        self.matched().contains(&part)
    }

    pub fn note(&self, parts: impl IntoIterator<Item = Part>) {
        let mut matched = self.matched();
        for part in parts {
            self.has_news.fetch_or(matched.insert(part), Ordering::Relaxed);
        }
    }

    /// Whether something has matched for the first time since the last call.
    pub fn take_news(&self) -> bool {
        self.has_news.load(Ordering::Relaxed) && self.has_news.swap(false, Ordering::Relaxed)
    }

    pub fn warn_once(&self, warning: String) {
        let mut given = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !given.contains(&warning) {
            tracing::warn!("{warning}");
            given.insert(warning);
        }
    }
}
