//! Feeds as producers really send them: over several partitions, repeated, and with partial rows.

#[path = "../support/mod.rs"]
mod support;

mod completion;
mod files;
mod fixtures;
mod lateness;
mod order;
mod producer;
mod recovery;
mod repeats;
mod seeded;
