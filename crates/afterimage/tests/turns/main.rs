//! Several processes under one name: standbys, and sharers of a topic.

#[path = "../support/mod.rs"]
mod support;

mod pauses;
mod sharing;

use support::Afterimage;

/// So that a lease expires in seconds.
fn with_short_timeouts(pipeline: &Afterimage) -> Afterimage {
    pipeline.set("timeout.seconds=3").set("kafka.session.timeout.ms=2000")
}
