//! The row store, before a target in memory that notes what it is sent.

mod bench;
mod changes;
mod crashes;
mod definitions;
mod recovery;
