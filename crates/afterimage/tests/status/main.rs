//! `afterimage status`, beside pipelines that are up and down.

#[path = "../support/mod.rs"]
mod support;

mod databases;
mod feeds;
mod postgres;

use afterimage_testbed::unique;
use serde_json::Value;

use crate::support::Afterimage;

/// A pipeline's `replicate` and its `status`.
struct Watched {
    replicate: Afterimage,
    status: Afterimage,
}

impl Watched {
    fn new(source: &str, target: &str) -> Self {
        let name = unique("test");
        let command = |verb| Afterimage::command(&[verb, source, target]).named(&name);
        Self {
            replicate: command("replicate").with(&["--format", "unisys"]),
            status: command("status"),
        }
    }

    #[track_caller]
    fn json(&self) -> Value {
        let outcome = self.status.with(&["--json"]).run().succeeds();
        assert_eq!(outcome.stderr, "");
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    /// Each field of `expected` must be so in the status, which is returned.
    #[track_caller]
    fn shows(&self, expected: Value) -> Value {
        let status = self.json();
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&status[field], value, "{field} in {status}");
        }
        status
    }

    #[track_caller]
    fn text(&self) -> String {
        self.status.run().succeeds().stdout
    }
}
