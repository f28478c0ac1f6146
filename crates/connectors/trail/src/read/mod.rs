//! Follows notifications to their actions.

mod actions;
mod progress;

mod source;

pub(crate) use actions::{Actions, OpenFiles};
pub(crate) use progress::POSITION;
pub(crate) use source::TrailSource;
