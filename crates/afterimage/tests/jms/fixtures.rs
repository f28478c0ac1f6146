//! Numbered feeds, and the numbers found in what came of them.

use std::ops::Range;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::Afterimage;
use crate::support::unisys::{insert, whole};

/// One transaction a message, each inserting a row named `item-N`.
pub fn items(numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| whole(number, &[insert(number, &format!("item-{number}"))])).collect()
}

pub fn numbers_in(text: &str) -> Vec<u32> {
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    text.split("item-").skip(1).filter_map(number).collect()
}

/// A file of messages. Unlike a table with a key, it shows a repeat.
pub struct FeedFile(TempDir);

impl FeedFile {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn holding(messages: &[String]) -> Self {
        let file = Self::new();
        std::fs::write(file.path(), messages.join("\n")).unwrap();
        file
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("feed.xml")
    }

    pub fn numbers(&self) -> Vec<u32> {
        numbers_in(&String::from_utf8_lossy(&std::fs::read(self.path()).unwrap_or_default()))
    }
}

/// `--once` would take a slow broker's silence for the end.
#[track_caller]
pub fn run_until(pipeline: &Afterimage, has_arrived: impl FnMut() -> bool) {
    let mut running = pipeline.start();
    running.until("the messages have come", has_arrived);
    running.stop();
}

#[track_caller]
pub fn assert_check_and_run_refuse(pipeline: &Afterimage, phrases: &[&str]) {
    let report = pipeline.verb("check").run().fails_with(&["1 problem"]).stdout;
    assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report}");
    pipeline.refuses(phrases);
}
