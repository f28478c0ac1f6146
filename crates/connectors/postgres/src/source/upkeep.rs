//! Loads while the stream is open: of tables that appear, and of rows that were rewritten unseen.

use std::collections::BTreeSet;

use afterimage_engine::{Outlet, Start};
use afterimage_model::{Result, TableName};
use tracing::{info, warn};

use super::load::Loader;
use super::lsn::Lsn;
use super::relations::Relations;
use super::run::Run;
use super::slot::{self, Slot};
use super::transactions::Transactions;
use super::{PostgresSource, catalog};
use crate::wire::Connection;

/// The tables that `--tables` selects but the pipeline does not yet follow.
#[derive(Default)]
pub(super) struct Newcomers {
    /// Those that could not be published safely. They are tried at each look, and reported once.
    refused: BTreeSet<u32>,
}

impl Newcomers {
    pub fn admit(
        &mut self,
        mut unfollowed: Vec<(u32, TableName)>,
        source: &mut PostgresSource,
        start: &Start,
        outlet: &mut Outlet,
        transactions: &mut Transactions,
    ) -> Result<()> {
        unfollowed.retain(|(_, name)| start.options.tables.includes(name));
        if unfollowed.is_empty() {
            return Ok(());
        }
        let mut tables = Vec::new();
        for table in source.describe_all(unfollowed)? {
            let (table, whole_rows) = ([table], start.target.needs_whole_rows);
            match source.identity_policy.enforce(&mut source.sql, &table, whole_rows) {
                Ok(()) => tables.extend(table),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) if self.refused.insert(table[0].oid) => {
                    warn!("{} is new, and is not carried yet: {error}", table[0].name);
                }
                Err(_) => {}
            }
        }
        if !tables.is_empty() {
            tables.iter().for_each(|table| info!("{} is new", table.name));
            transactions.mark(outlet);
            let states = Run::of(source, start, outlet, tables).join(transactions.marked)?;
            transactions.relations.add(states);
        }
        Ok(())
    }
}

/// A snapshot of stale tables. Their rows are sent when the stream stands exactly where it was
/// taken, so they overwrite the same rows at the target, and no change is skipped.
pub(super) struct Refresh {
    pub snapshot: Lsn,
    connection: Connection,
    oids: Vec<u32>,
}

impl Refresh {
    /// `None` if a stop came first.
    pub fn begin(oids: Vec<u32>, source: &PostgresSource, outlet: &Outlet) -> Result<Option<Self>> {
        let mut connection = source.connect_for_replication()?;
        let snapshot = Slot(&slot::passing_name()).create(&mut connection, true, outlet)?;
        Ok(snapshot.map(|snapshot| Self { snapshot, connection, oids }))
    }

    pub fn send(
        mut self,
        sql: &mut Connection,
        relations: &mut Relations,
        outlet: &mut Outlet,
    ) -> Result<()> {
        for oid in self.oids {
            let Some(state) = relations.state(oid).cloned() else { continue };
            let described = catalog::describe(&mut self.connection, vec![(oid, state.name())])?;
            // One that has been altered again stays stale until the next look.
            for table in described.iter().filter(|table| table.sighting.columns() == state.columns)
            {
                info!(
                    "{} was rewritten, which the log does not show; sending it again",
                    table.name
                );
                let mut loader =
                    Loader::new(&mut self.connection, sql, &mut relations.types, outlet);
                if loader.resend(table, &state)? {
                    relations.amend(oid, |state| state.is_stale = false);
                }
            }
        }
        outlet.report().set_load(None);
        Ok(())
    }
}
