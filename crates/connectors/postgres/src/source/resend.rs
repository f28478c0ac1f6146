//! Sends again the rows of tables that were rewritten, which the log does not show.

use std::sync::Arc;

use afterimage_capture::{KeySet, RangeReader, RowSink};
use afterimage_engine::Outlet;
use afterimage_model::{Result, TableName};
use jiff::Timestamp;

use super::lsn::Lsn;
use super::slot::{self, Slot};
use super::snapshot::SnapshotSession;
use super::state::Capture;
use super::{PostgresSource, catalog};

/// A snapshot of stale tables. Their rows are sent when the stream stands exactly where it was
/// taken, so they overwrite the same rows at the target, and no change is skipped.
pub(super) struct Resend {
    pub snapshot: Lsn,
    reader: SnapshotSession,
    tables: Vec<TableName>,
}

impl Resend {
    /// Returns `None` if a stop came first.
    pub fn begin(
        tables: Vec<TableName>,
        source: &PostgresSource,
        outlet: &Outlet,
    ) -> Result<Option<Self>> {
        let mut connection = source.connect_for_replication()?;
        let snapshot = Slot(&slot::temporary_name()).create(&mut connection, true, outlet)?;
        Ok(snapshot.map(|snapshot| Self {
            snapshot,
            reader: SnapshotSession::of_slot(connection),
            tables,
        }))
    }

    pub fn send(mut self, source: &mut PostgresSource, capture: &mut Capture) -> Result<()> {
        for name in self.tables {
            let Some(state) = capture.tables.get(&name) else { continue };
            let mut described =
                catalog::describe(&mut self.reader.connection, vec![(state.oid, name.clone())])?;
            // A table that has been altered again stays stale until the next poll.
            let Some(described) = described.pop_if(|it| it.snapshot.columns() == state.columns)
            else {
                continue;
            };
            tracing::info!("{name} was rewritten, which the log does not show; sending it again");
            if capture.tables.is_loading(&name) {
                capture.restart_load(&name);
            } else {
                let table = Arc::new(source.definition(state)?);
                let mut rows = RowSink::new(table.clone(), Timestamp::now(), capture.outlet);
                let whole = KeySet::Range { after: None, through: None };
                let visit = &mut |row| rows.send(row);
                if self.reader.read(&described.record(), &table, whole, visit)?.is_break() {
                    break;
                }
                rows.finish()?;
            }
            if let Some(state) = capture.tables.edit(&name) {
                state.is_stale = false;
            }
        }
        Ok(())
    }
}
