//! Joins a message format and a transport into a source or a target, so that any format works on
//! any transport and neither knows the other.

mod assembler;
mod decoding;
mod dry_run;
mod forwarding;
mod held;
mod lateness;
mod range;
mod reader;
mod reload;
mod repeats;
mod source;
mod takeover;
mod target;
mod window;

use afterimage_engine::KeyOwner;

pub use decoding::Decoders;
pub use dry_run::FeedDryRun;
pub use source::{FeedSource, is_of_feed};
pub use target::{FeedTarget, encoder_state};

const OWNER: KeyOwner = KeyOwner { name: "the feed", version: 1 };
