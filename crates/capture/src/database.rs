//! What the engine asks of a database.

use std::sync::Arc;

use afterimage_model::place::LogPlace;
use afterimage_model::{Error, Result, Table, TableName};

use crate::{Capture, Discovered, RangeReader, SourceTable, Survey, Worker};

type Position<D> = <<D as Database>::Table as SourceTable>::Position;

/// One run's access to a database. [`run`](crate::run) calls the methods in the order in which
/// they are listed. After any error the value is dropped.
///
/// Under `--load only` nothing may be created at the source, and the methods that concern the log
/// (`resume`, `follow_renames`, `prepare`, `join_point`, `window`, `survey`, `open_log` and `follow`) are not called.
pub trait Database {
    type Table: SourceTable;
    /// An open snapshot, such as a connection inside its transaction.
    type View: RangeReader<Self::Table>;
    /// The log reader, between calls of [`Database::follow`].
    type Log;

    /// Checks that the server can be followed, and whether its log continues from
    /// [`Capture::position`].
    fn resume(&mut self, capture: &Capture<Self::Table>) -> Result<Continuity<Position<Self>>>;

    /// [Renames](Capture::rename) what the catalog shows to have been renamed. It is for a database
    /// whose log tells tables and columns by something other than their names.
    fn follow_renames(&mut self, _capture: &mut Capture<Self::Table>) -> Result<()> {
        Ok(())
    }

    /// Lists the tables that `--tables` selects, in the order in which to load them.
    ///
    /// The plan leaves a followed table that is not listed to the log reader, which must send its
    /// remaining changes and then drop it.
    fn discover(&mut self, capture: &Capture<Self::Table>) -> Result<Vec<Discovered<Self::Table>>>;

    /// The error for a pattern of `--tables` that matches nothing. `check` knows it by its cause,
    /// which must be [`UnmatchedPattern`](afterimage_model::UnmatchedPattern).
    fn no_such_table(&self, pattern: &str) -> Error;

    /// Describes these discovered tables, in this order, for the next snapshot. It is called for
    /// every plan, even with no names, and is the last chance to refuse before the target commits.
    fn describe(
        &mut self,
        names: &[TableName],
        capture: &Capture<Self::Table>,
    ) -> Result<Vec<Self::Table>>;

    /// The table as the target is to know it.
    fn definition(&mut self, table: &Self::Table) -> Result<Arc<Table>>;

    /// Makes the source log the changes of every table in [`Capture::tables`], now that the target
    /// has accepted them. If there is no [`Capture::position`], the log starts afresh.
    fn prepare(&mut self, _capture: &mut Capture<Self::Table>) -> Result<()> {
        Ok(())
    }

    /// Whether a snapshot of these tables could be taken now that shows every transaction before
    /// [`Capture::position`]. If not, the log is followed for a while and this is asked again.
    fn can_snapshot(&mut self, _names: &[TableName], _: &Capture<Self::Table>) -> Result<bool> {
        Ok(true)
    }

    /// Takes a snapshot of the tables that were last described. It returns `None` if a stop came
    /// first, or if their definitions have changed and the plan must be made again.
    fn snapshot(
        &mut self,
        capture: &mut Capture<Self::Table>,
    ) -> Result<Option<Snapshot<Self::View, Position<Self>>>>;

    /// The join point of a table in the snapshot that was taken at `position`.
    fn join_point(
        &self,
        table: &Self::Table,
        view: &Self::View,
        position: &Position<Self>,
    ) -> Result<<Self::Table as SourceTable>::JoinPoint>;

    /// Where the snapshot that was taken at `position` lies, for a target that asks.
    fn place_of(
        &mut self,
        _: &mut Self::View,
        _position: &Position<Self>,
    ) -> Result<Option<LogPlace>> {
        Ok(None)
    }

    /// Surveys the tables that are to be loaded from the snapshot. If their definitions can have
    /// changed since they were described, this brings them up to date with it.
    fn open_tables(
        &mut self,
        view: &mut Self::View,
        tables: &mut [Self::Table],
        capture: &Capture<Self::Table>,
    ) -> Result<Vec<Survey>>;

    /// Up to `count` more readers of exactly the same snapshot. With none, `view` reads it all.
    fn workers(&mut self, _: &mut Self::View, _count: usize) -> Result<Vec<Worker<Self::Table>>> {
        Ok(Vec::new())
    }

    /// Takes a short snapshot of tables that are being followed, or returns `None` to be asked
    /// later. It must show every transaction before [`Capture::position`], and none after its own
    /// position, which the log reader must be sure to reach.
    fn window(
        &mut self,
        names: &[TableName],
        capture: &Capture<Self::Table>,
    ) -> Result<Option<Snapshot<Self::View, Position<Self>>>>;

    /// Surveys a table in a window. It returns `None` if the table has been altered in a way that
    /// the log reader may not have sent by the time that it reaches the window's position.
    fn survey(&mut self, view: &mut Self::View, table: &Self::Table) -> Result<Option<Survey>>;

    /// Ends a snapshot, unless a read from it has failed or broken off.
    fn release(&mut self, _view: Self::View) -> Result<()> {
        Ok(())
    }

    /// Starts to read the log. A run does that once.
    fn open_log(
        &mut self,
        position: Position<Self>,
        capture: &mut Capture<Self::Table>,
    ) -> Result<Self::Log>;

    /// Gives [`Capture::send`] each change that its table [needs](crate::TableState::needs), and
    /// marks the positions between transactions with [`Capture::mark_at`]. It marks where it is
    /// before it returns.
    fn follow(
        &mut self,
        log: Self::Log,
        capture: &mut Capture<Self::Table>,
    ) -> Result<Followed<Self::Log>>;
}

/// Whether the log holds every change since the checkpoint.
pub enum Continuity<P> {
    /// It does, and is to be read from this position.
    From(P),
    /// There is no position to go on from, or no table needs one. The log is to be read from the
    /// next snapshot.
    Afresh,
    /// It does not. If the user accepts that, it is read from `rest`, or else from a new snapshot.
    Gap { error: Error, rest: Option<P> },
}

pub struct Snapshot<V, P> {
    pub view: V,
    /// The view shows exactly the transactions before this position. `None` under `--load only`.
    pub position: Option<P>,
}

/// Why the log reader has returned.
pub enum Followed<L> {
    /// A stop was requested, or `--once` has delivered all that it must.
    Ended,
    /// Tables may have appeared, or be doubted. The reader is to go on when they have been planned and loaded.
    Paused(L),
    /// [`Capture::is_load_due`]. The reader is to go on when the loads have had their turn.
    Yielded(L),
}
