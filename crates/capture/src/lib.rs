//! Change data capture from a database: an initial load of each table, joined to the database's
//! log with no change lost and none repeated.
//!
//! # The join
//!
//! A log holds only recent changes, so a copy has to start from a snapshot. The source keeps
//! committing while the snapshot is read, and the difficulty is to apply exactly those logged
//! changes that the snapshot does not already show.
//!
//! A database solves half of that by giving us a snapshot together with a way to tell which of the
//! log's transactions it shows. A table's [`TableState`] records that as its [`JoinPoint`], and the
//! log reader asks [`TableState::needs`] about each change. A change to a table that has not joined
//! yet is discarded, since its snapshot is still to be taken, and will show it. A change from
//! before the table's join point is discarded too, since the load delivers its effect. Every other
//! change goes to [`Capture::send`].
//!
//! The pipeline has one position in the log, which starts at its first snapshot and only moves
//! forward. Later snapshots therefore never lie behind it, and each table can have a join point of
//! its own. That makes a first load, a new table and `--reload` the same operation: take a
//! snapshot, join the tables that need it, and go on reading the log from where it was.
//!
//! A table is read in ranges of its key. While no other table is followed, they all come from the
//! snapshot that it joined at. Otherwise, and after a crash, they come from short snapshots between
//! the log's transactions; see the `load` module. The target is transactionally consistent across
//! tables once every load has ended and the log reader has passed the latest join point.
//!
//! # Changes that the log leaves out
//!
//! A migration can change rows with no trace in the log. A connector need not prove that one did:
//! it reports a [`Doubt`], and the table is reloaded in the same way.
//!
//! # Crashes
//!
//! Table states and the position are entries of the checkpoint, which the target commits together
//! with the rows. A table with a key is [`Phase::Following`] from its first range, and each range is
//! committed with the key that it ends at, from which the load goes on after a crash. A table with
//! no key is [`Phase::Loading`] until its last row, and after a crash is read again.
//!
//! # A run
//!
//! [`run`] checks that the log still continues from the checkpoint, and then repeats these steps
//! each time that the log reader finds a change to the set of tables, or has a doubt to heal:
//!
//! 1. **Discover** the selected tables.
//! 2. **Plan**: the planner compares them with the table states and the user's options, and decides
//!    what becomes of each. It does no I/O.
//! 3. **Commit the plan** at the target, which may refuse a table, for instance one that already
//!    has rows. Only then may the database create anything at the source.
//! 4. **Join** the tables that need it at one snapshot, and begin their loads.
//! 5. **Follow** the log, in turns with the loads that have not ended.
//!
//! A connector implements [`Database`] for the parts that differ: discovery, snapshots, scans and
//! the log.

mod alteration;
mod capture;
mod columns;
mod database;
mod doubt;
mod entry;
mod execution;
mod gap;
mod heal;
mod key;
mod load;
mod outbox;
mod plan;
mod reader;
mod run;
mod selection;
mod state;
mod stored_names;

pub use capture::Capture;
pub use columns::ColumnIds;
pub use database::{Continuity, Database, Followed, Snapshot};
pub use doubt::Doubt;
pub use gap::log_gap;
pub use key::{RowKey, key_of, user_key};
pub use load::{KeyComparison, RowSink};
pub use plan::{Condition, Discovered, check_plan};
pub use reader::{KeySet, RangeReader, Survey, Worker};
pub use run::run;
pub use selection::Refusals;
pub use state::{JoinPoint, Phase, SourceTable, TableState, TableStates};
