//! What the Debezium tests share.

use std::ffi::OsStr;

use afterimage_testbed::{Database, unique};
use tempfile::TempDir;

use crate::support::Afterimage;

/// `replicate` in the default format, under a name of its own.
pub fn replicate(source: impl AsRef<OsStr>, target: impl AsRef<OsStr>) -> Afterimage {
    let [source, target] = [source.as_ref(), target.as_ref()].map(|end| end.to_str().unwrap());
    Afterimage::command(&["replicate", source, target]).named(&unique("test"))
}

pub fn database(setup: &str) -> Database {
    let database = Database::create();
    database.execute(setup);
    database
}

/// A file of messages.
pub struct Feed(TempDir);

impl Feed {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn of(messages: &[String]) -> Self {
        let feed = Self::new();
        std::fs::write(feed.path(), messages.join("\n") + "\n").unwrap();
        feed
    }

    pub fn append(&self, messages: &[String]) {
        let text = std::fs::read_to_string(self.path()).unwrap_or_default();
        std::fs::write(self.path(), text + &messages.join("\n") + "\n").unwrap();
    }

    pub fn path(&self) -> String {
        self.0.path().join("feed").to_str().unwrap().to_owned()
    }

    pub fn text(&self) -> String {
        std::fs::read_to_string(self.path()).unwrap()
    }
}
