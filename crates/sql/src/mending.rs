//! Repairs a target's rows, beside its pipeline.

use afterimage_engine::{Repairer, TargetTable};
use afterimage_model::{Change, Event, Result, Table};

use crate::owners::Owners;
use crate::settings::OnNul;
use crate::{Database, Dialect, SqlTarget, names};

impl<D: Database> Repairer for SqlTarget<D> {
    fn pipelines(&mut self) -> Result<Vec<String>> {
        self.checkpoint.pipelines(&mut self.database)
    }

    fn target_table(&mut self, source: &Table) -> Result<Option<TargetTable>> {
        self.tables.owners = Owners::read(&self.checkpoint.peek_all(&mut self.database)?)?;
        let Some(name) = self.tables.find(&mut self.database, source)? else { return Ok(None) };
        let stored = self.database.describe(&name)?;
        let positions = names::match_columns(source, &stored)?.into_iter();
        let columns = positions.map(|at| Some(stored.columns[at?].name.clone())).collect();
        let nul = match self.policy.nul {
            OnNul::Replace if !D::Dialect::HOLDS_NUL => Some("\u{FFFD}"),
            OnNul::Strip if !D::Dialect::HOLDS_NUL => Some(""),
            _ => None,
        };
        Ok(Some(TargetTable { name, columns, nul }))
    }

    fn repair(&mut self, changes: &[Change]) -> Result<()> {
        self.begin()?;
        self.apply_events(&Vec::from_iter(changes.iter().cloned().map(Event::Change)))
    }

    fn finish_repair(&mut self, keep: bool) -> Result<()> {
        self.in_transaction = false;
        if keep { self.database.commit() } else { self.database.rollback() }
    }
}
