//! CSV files as a source and as a target, through the binary.

#[path = "../support/mod.rs"]
mod support;

mod loading;
mod writing;

use support::Afterimage;

/// With no `--format`, so that the target's name decides.
fn replicate(source: &str, target: &str) -> Afterimage {
    Afterimage::command(&["replicate", source, target]).named(&afterimage_testbed::unique("test"))
}
