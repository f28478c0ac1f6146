//! A database and a topic that live in memory, and fail where a test tells them to.
//!
//! They let `engine`, `capture` and `feed` be tested with no server, at failure points that a real
//! server makes hard to hit: before each call, or after it has taken effect. The database is strict
//! where a real target is forgiving, so a repeated or a lost change is an error at once.
//!
//! This is also the smallest whole connector, and the one to read before writing another.

mod connector;
mod database;
mod server;
mod source;
mod target;
mod topic;
mod view;

pub use connector::Memory;
pub use database::{Database, Tables};
pub use server::{Call, Fault, Server};
pub use source::MemorySource;
pub use target::MemoryTarget;
pub use topic::{Topic, TopicConsumer, TopicProducer};
