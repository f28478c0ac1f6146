//! Moves transactions from a source to a target, exactly once.
//!
//! The argument is short. A target commits data and checkpoint together, so the checkpoint says
//! exactly what the target holds. A source starts from that checkpoint, and discards its log only
//! up to one that is known to be committed. So after any failure, even a commit whose outcome is
//! unknown, it is enough to drop both connections and start again as if from nothing.

mod checkpoint;
mod comparison;
pub mod connector;
mod control;
pub mod echo;
mod election;
mod extracted;
pub mod inspection;
mod lanes;
mod lease;
mod options;
mod outlet;
mod ownership;
pub mod parking;
mod pipeline;
mod queue;
pub mod reload;
mod report;
mod retry;
pub mod schema;
mod scratch;
mod server_url;
mod sharing;
mod sink;
mod source;
pub mod spool;
mod starting_point;
mod stop;
mod table_filter;
mod target;
mod ticker;
mod transform;
pub mod transport;
mod writer;

pub use checkpoint::{
    Checkpoint, DECODER_STATE, EntryValue, Key, KeyFamily, KeyOwner, PlainText, TRANSFORM_STATE,
    Update, Updates, to_json,
};
pub use comparison::{Repairer, RowVisitor, TableReader, TargetTable, ValueFilter, Watermark};
pub use control::{Configuration, Control};
pub use extracted::{EXTRACTED, Extracted, Shaping};
pub use lease::{HeldLease, Lease, LeaseKeeper, LockSession};
pub use options::{
    Bound, Load, ON_MISSING_ROW, OnMissingRow, Options, PARTIAL_ROWS, PartialRows, RELOAD,
    SETTINGS, TABLES, timeout,
};
pub use outlet::Outlet;
pub use pipeline::{Endpoints, Pipeline};
pub use report::{Counts, LoadProgress, LoadTotals, Phase, Report};
pub use retry::before_start;
pub use scratch::{is_out_of_room, scratch_error};
pub use server_url::ServerUrl;
pub use sharing::{
    Group, Membership, PartitionedSource, Partitions, SOLO, Share, ShareClaim, SharedTarget, Solo,
};
pub use source::{FILES_IDENTITY, Owner, Source, SourceInfo, Start};
pub use starting_point::{began_at_head, check_from};
pub use stop::Stop;
pub use table_filter::TableFilter;
pub use target::{Commit, CommitJob, CommitPolicy, Mismatch, MismatchKind, Target, TargetInfo};
pub use ticker::Ticker;
