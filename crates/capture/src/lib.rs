//! Change data capture from a database: an initial load of each table, joined to the database's
//! log with no change lost and none repeated.
//!
//! # The join
//!
//! A log holds only recent changes, so a copy has to start from a snapshot. The source keeps
//! committing while the snapshot is read, and the difficulty is to apply exactly those logged
//! changes that the snapshot does not already show.
//!
//! A database solves half of that by giving us a snapshot together with its position in the log:
//! the snapshot shows every transaction that committed before that position, and no other. When a
//! table has been read to its end, its [`TableState`] records the position as the table's
//! [`JoinPoint`]. The log reader then asks [`TableState::needs`] about each change. A change to a
//! table that is not loaded yet is discarded, since the snapshot that will load the table is
//! still to be taken, and will show it. A change from before the table's join point is discarded
//! too, since the load has delivered its effect. Every other change is sent.
//!
//! The pipeline has one position in the log, which starts at its first snapshot and only moves
//! forward. Later snapshots therefore never lie behind it, and each table can have a join point of
//! its own. That makes a first load, the rest of an interrupted load, a new table and `--reload`
//! the same operation: take a snapshot, load the tables that need it, and go on reading the log
//! from where it was. The target is transactionally consistent across tables once the log reader
//! has passed the latest join point.
//!
//! # Crashes
//!
//! Table states and the position are entries of the checkpoint, which the target commits together
//! with the rows. A table's state becomes [`Phase::Loading`] no later than its first row, and
//! [`Phase::Following`] no earlier than its last. After a crash, a table that is `Loading` is
//! cleared and read again from a new snapshot, and the tables that had finished keep their join
//! points.
//!
//! # A run
//!
//! [`run`] checks that the log still continues from the checkpoint, and then repeats these steps
//! each time that the log reader finds a change to the set of tables:
//!
//! 1. **Discover** the selected tables.
//! 2. **Plan**: the planner compares them with the table states and the user's options, and decides
//!    what becomes of each. It does no I/O.
//! 3. **Commit the plan** at the target, which may refuse a table, for instance one that already
//!    has rows. Only then may the database create anything at the source.
//! 4. **Load** the tables that need it, from one snapshot.
//! 5. **Follow** the log.
//!
//! A connector implements [`Database`] for the parts that differ: discovery, snapshots, scans and
//! the log.

mod capture;
mod columns;
mod database;
mod gap;
mod key;
mod load;
mod plan;
mod run;
mod state;

pub use capture::Capture;
pub use columns::ColumnIds;
pub use database::{Continuity, Database, Followed, KeyRange, Snapshot};
pub use gap::{log_gap, table_gap};
pub use key::user_key;
pub use load::RowSink;
pub use plan::{Condition, Discovered, check_plan};
pub use run::run;
pub use state::{JoinPoint, Phase, SourceTable, TableState, TableStates};
