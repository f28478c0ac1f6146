//! The bulk load of one table, inside a snapshot.

use std::sync::Arc;

use afterimage_engine::{Outlet, bulk};
use afterimage_model::{Error, Event, Occupancy, Result, Table};
use jiff::Timestamp;

use super::catalog::{self, SourceTable};
use super::cells::copied_row;
use super::rows;
use super::state::{Phase, TableState};
use crate::types::Types;
use crate::wire::{Connection, Fault, identifier};

pub(super) struct Loader<'a, 'o> {
    /// In the snapshot's transaction.
    snapshot: &'a mut Connection,
    sql: &'a mut Connection,
    types: &'a mut Types,
    pub outlet: &'a mut Outlet<'o>,
    taken_at: Timestamp,
}

impl<'a, 'o> Loader<'a, 'o> {
    pub fn new(
        snapshot: &'a mut Connection,
        sql: &'a mut Connection,
        types: &'a mut Types,
        outlet: &'a mut Outlet<'o>,
    ) -> Self {
        Self { snapshot, sql, types, outlet, taken_at: Timestamp::now() }
    }

    /// Leaves `state` in the phase `done`, unless a stop cuts the load short.
    pub fn load(
        &mut self,
        planned: &SourceTable,
        state: &mut TableState,
        done: Phase,
    ) -> Result<()> {
        let source = self.hold(planned)?;
        let must_clear = state.phase == Phase::Loading;
        let key = if source.key.is_empty() && planned.members[0].key.is_empty() {
            &planned.key
        } else {
            &source.key
        };
        *state = TableState {
            publication_entry: state.publication_entry,
            key: key.clone(),
            ..source.state(Phase::Loading)
        };
        for partition in state.filled.clone() {
            if !rows::are_any(self.snapshot, partition)? {
                state.filled.remove(&partition);
            }
        }
        let table = source.definition(state, self.sql, self.types)?;

        self.outlet.push(Event::Create(table.clone(), Occupancy::Any));
        if must_clear {
            bulk::clear(&table, self.taken_at, self.outlet);
        }
        self.outlet.mark([state.update()]);
        if self.copy(&source, &table).map_err(|error| error.at(&source.name))? {
            state.phase = done;
            self.outlet.mark([state.update()]);
        }
        Ok(())
    }

    /// Sends the rows of a table that the target has already, and says whether it reached the end.
    pub fn resend(&mut self, source: &SourceTable, state: &TableState) -> Result<bool> {
        self.hold(source)?;
        let table = Arc::new(catalog::definition(state, self.sql, self.types)?);
        self.copy(source, &table).map_err(|error| error.at(&source.name))
    }

    /// Locks the table, and describes it as the snapshot sees it. One that was rewritten since
    /// would read as empty, so that calls for a new snapshot.
    fn hold(&mut self, planned: &SourceTable) -> Result<SourceTable> {
        let (oid, name) = (planned.oid, &planned.name);
        let rewritten = self.snapshot.execute(&format!(
            "LOCK TABLE {} IN ACCESS SHARE MODE;
             SELECT FROM pg_class
             WHERE (oid = {oid} OR oid IN (SELECT relid FROM pg_partition_tree({oid})))
               AND nullif(relfilenode, 0) IS DISTINCT FROM pg_relation_filenode(oid)
             UNION ALL SELECT WHERE {}::regclass <> {oid}",
            planned.relation(),
            crate::wire::literal(&crate::wire::qualified(name)),
        ));
        if !rewritten.map_err(|fault| explain(fault).at(name))?.is_empty() {
            return Err(catalog::changed_meanwhile(name));
        }
        let described = catalog::describe(self.snapshot, vec![(oid, name.clone())])?;
        described.into_iter().next().ok_or_else(|| catalog::changed_meanwhile(name))
    }

    /// Says whether it reached the end.
    fn copy(&mut self, source: &SourceTable, table: &Arc<Table>) -> Result<bool> {
        let columns: Vec<_> = table.columns.iter().map(|column| identifier(&column.name)).collect();
        let (columns, relation) = (columns.join(", "), source.relation());
        self.snapshot.queue_sql(&format!("COPY (SELECT {columns} FROM {relation}) TO STDOUT"))?;
        self.snapshot.send()?;

        let mut runs = bulk::Runs::new(table, self.taken_at, source.estimated_rows());
        while let Some(line) = self.snapshot.copy_data().map_err(explain)? {
            if !line.is_empty()
                && runs.send(copied_row(line, &table.columns)?, self.outlet)?.is_break()
            {
                return Ok(false);
            }
        }
        self.snapshot.finish()?;
        runs.finish(self.outlet).map(|()| true)
    }
}

pub(super) fn explain(fault: Fault) -> Error {
    match fault.code() {
        "42P01" | "42703" => Error::transient("it was altered or dropped after the snapshot"),
        "42501" => Error::from(fault)
            .fix("GRANT SELECT on it to this user, who needs BYPASSRLS too if it has row security"),
        _ => fault.into(),
    }
}
