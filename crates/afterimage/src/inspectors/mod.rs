//! The work of `check` and `status`, and the reading of a whole feed, which change nothing.

mod check;
mod completion;
mod replay;
mod status;
mod warnings;

pub use check::check;
pub use check::report::{Report, Sample};
pub use replay::{FeedReader, Rules};
pub use status::{full_status, status};
