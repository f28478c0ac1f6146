//! What a database target needs in order to have its source's whole schema, and to take over from it.

use afterimage_model::{Error, Result, TableName, TableSelection};
use afterimage_schema::{Omission, Schema};

use crate::checkpoint::ENGINE;
use crate::{Checkpoint, Key};

/// When a database target last committed a change that came from a database, in milliseconds. It may
/// be up to [`LAST_WRITE_LAG_MILLISECONDS`] too early, which spares most commits the entry.
pub const LAST_WRITE: Key<i64> = Key::new(ENGINE, "written");
pub const LAST_WRITE_LAG_MILLISECONDS: i64 = 250;

/// A connection that reads a database's catalog. It must not be used again after an error.
pub trait SchemaReader: Send {
    fn read(&mut self, selection: &TableSelection) -> Result<Schema>;
}

/// What a target may ask about the database that feeds it. It connects when it is first asked.
pub trait SourceCatalog: Send {
    /// As it is now, which may be ahead of the changes that have arrived, and after the rules.
    fn schema(&mut self) -> Result<Schema>;

    /// As [`TableReader::replicated_tables`](crate::TableReader::replicated_tables).
    fn replicated_tables(&mut self, checkpoint: &Checkpoint) -> Result<Vec<(TableName, bool)>>;

    /// The names of the pipelines that carry changes the other way than this checkpoint's.
    fn opposed_pipelines(&mut self, checkpoint: &Checkpoint) -> Result<Vec<String>>;
}

pub trait SchemaTarget {
    fn attach(&mut self, source: Box<dyn SourceCatalog>);

    /// Brings the schema up to date with the source's. It is called often, between commits.
    fn follow(&mut self, urgency: Urgency) -> Result<()>;

    /// The statements that would make the source's schema here. It changes nothing.
    fn script(&mut self) -> Result<String>;

    /// Completes the schema, advances the sequences and validates the foreign keys. It needs no claim.
    fn prepare_takeover(&mut self) -> Result<Readiness>;

    /// Notes that the pipeline named by [`reverse_name`] has been prepared.
    fn record_way_back(&mut self) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Only if it has not been done for a while.
    WhenDue,
    /// The run is about to end.
    Now,
}

#[derive(Default)]
pub struct Readiness {
    /// Why the target cannot take over.
    pub obstacles: Vec<Error>,
    pub omissions: Vec<Omission>,
    pub sequences: usize,
    pub foreign_keys: usize,
}

/// The name of the pipeline that `cutover --reverse` prepares for the one of this name.
pub fn reverse_name(pipeline: &str) -> String {
    // A name has at most 48 characters.
    format!("{pipeline:.40}_reverse")
}
