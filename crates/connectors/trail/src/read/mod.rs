//! Follows notifications to their actions.

mod actions;
mod progress;
mod readers;
mod source;
mod window;

pub(crate) use actions::{Actions, Files};
pub(crate) use source::TrailSource;
