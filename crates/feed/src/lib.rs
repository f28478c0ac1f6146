//! Joins a message format and a transport into a source or a target, so that N formats on M
//! transports cost N + M.

mod assembler;
mod dry_run;
mod events;
mod provisional;
mod selection;
mod source;
mod spool;
mod target;
mod window;

pub use dry_run::FeedDryRun;
pub use events::Decoders;
pub use source::FeedSource;
pub use target::FeedTarget;
