//! Passes a table's new definition on, in the way that the target can take it.
//!
//! A database or a trail *keeps definitions*: it renames a column, and fills an added one, by
//! itself. Messages only carry rows, so there the older rows are sent again.

use std::sync::Arc;

use afterimage_model::{Alteration, Cell, Event, Result, Row, Table};
use tracing::{info, warn};

use crate::{Capture, Doubt, SourceTable, TableState};

impl<T: SourceTable> Capture<'_, '_, T> {
    pub fn target_keeps_definitions(&self) -> bool {
        self.start.target.is_database || self.start.target.keeps_history
    }

    /// Renames a table at a database, or columns at a target that keeps definitions, and makes
    /// `table` its record. No new name may be in use, and no row of the table unmarked.
    ///
    /// What came before is committed first. Some targets cannot undo a rename, and could not apply
    /// that again after a crash.
    pub fn rename(&mut self, old: Arc<Table>, new: Arc<Table>, table: T) -> Result<()> {
        self.outlet.wait_until_committed()?;
        self.windows.discard(&old.name);
        self.tables.replace(&old.name, table);
        self.tables.edit_load(&new.name).into_iter().for_each(|load| load.restart());
        if old.name != new.name {
            info!("{} has been renamed to {}", old.name, new.name);
        }
        self.outlet.push(Event::Alter(Arc::new(Alteration { old, new, filling: Row::default() })));
        Ok(())
    }

    /// Sends an alteration and makes `table` its record, or else suspends the table. It may rename
    /// columns only if the target keeps no definitions.
    pub fn alter(&mut self, mut alteration: Alteration, table: T) -> Result<()> {
        let (old, new) = (alteration.old.clone(), alteration.new.clone());
        let renames_key = !old.key_names().eq(new.key_names());
        let obstacle = match self.target_keeps_definitions() {
            true => alteration.obstacle(),
            false => alteration.obstacle_to_finding_rows().or_else(|| {
                (renames_key && self.start.target.reconciles).then(|| "its key was renamed".into())
            }),
        };
        if let Some(cause) = obstacle {
            return self.doubt(&old, Doubt::definition(cause));
        }
        if !self.target_keeps_definitions() {
            if renames_key {
                self.doubt(&new, Doubt::rows("its key was renamed").remote())?;
            }
            if let Some(cause) = alteration.obstacle() {
                self.doubt(&new, Doubt::values(cause))?;
            }
            self.resend_older_rows(&mut alteration)?;
        }
        self.windows.discard(&old.name);
        self.outlet.push(Event::Alter(Arc::new(alteration)));
        if let Some(phase) = self.tables.get(&old.name).map(|state| state.phase.clone()) {
            self.tables.insert(TableState { phase, table });
        }
        Ok(())
    }

    /// If they are to be sent, or are past events, the defaults are taken out of the alteration, which warns of them.
    fn resend_older_rows(&mut self, alteration: &mut Alteration) -> Result<()> {
        let (table, filling) = (&alteration.new, &alteration.filling);
        let renamed = alteration.renamed().next();
        let renamed =
            renamed.map(|(was, is)| format!("its column {} is now {}", was.name, is.name));
        let filled = alteration.added().find(|(at, _)| filling.get(*at).value().is_some());
        let filled = filled.map(|(_, it)| format!("it has gained {} with a default", it.name));
        let Some(cause) = renamed.clone().or(filled) else { return Ok(()) };
        let name = &table.name;
        let is_outbox = self.is_outbox(table)?;
        if is_outbox
            || (self.start.options.resends_for_new_columns
                && (self.start.target.reconciles || self.can_resend(table)?))
        {
            if !is_outbox {
                self.record_doubt(table, Doubt::values(cause));
            }
            let unless_null =
                |cell: Cell| if cell == Cell::Null { Cell::Null } else { Cell::Absent };
            alteration.filling = filling.cells().map(unless_null).collect();
        } else if renamed.is_some() {
            warn!(
                "{name}: {cause}, but not in the rows already sent; --reload {name} sends them again"
            );
        }
        Ok(())
    }
}
