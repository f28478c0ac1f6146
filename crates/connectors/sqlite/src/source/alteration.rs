//! Turns a table's new layout into an alteration for the target.

use afterimage_model::{Affinity, Alteration, Cell, Result, Row};
use jiff::Timestamp;
use rusqlite::types::{Value, ValueRef};

use super::cells::{CarriedColumn, Typing, as_stored, mixed_value};
use super::checksums::Checksums;
use super::log::{GONE, Redefinition};
use super::shape::{Declared, Layout};
use super::state::{SqliteTable, cannot_follow};

/// Why rows that were delivered under one layout may not be what the other holds.
pub(super) fn obstacle(state: &SqliteTable, old: &Layout, new: &Layout) -> Option<String> {
    let find = |name: &str| new.columns.iter().find(|column| column.name == name);
    if old.primary_key != new.primary_key || state.key.iter().any(|name| find(name).is_none()) {
        return Some("its key has changed".to_owned());
    }
    let is_retyped = |was: &&Declared| {
        find(&was.name)
            .is_some_and(|is| (is.affinity(), is.is_rowid) != (was.affinity(), was.is_rowid))
    };
    let retyped = old.columns.iter().find(is_retyped)?;
    Some(format!("the type of its column {} has changed", retyped.name))
}

impl SqliteTable {
    /// Follows what an entry of the log shows before any redefinition does: that a column is
    /// gone, or has come to allow NULL.
    pub fn infer_from(&mut self, values: &[ValueRef]) -> Result<Option<Alteration>> {
        let is_gone =
            |carried: &CarriedColumn| values.get(carried.slot) == Some(&ValueRef::Blob(GONE));
        let is_loosened = |carried: &CarriedColumn| {
            !carried.column.nullable && values.get(carried.slot) == Some(&ValueRef::Null)
        };
        if !self.columns.iter().any(|carried| is_gone(carried) || is_loosened(carried)) {
            return Ok(None);
        }
        if self
            .columns
            .iter()
            .any(|carried| is_gone(carried) && self.key.contains(&carried.column.name))
        {
            return Err(cannot_follow(&self.name, "its key has changed"));
        }
        let old = self.definition();
        self.columns.iter_mut().for_each(|carried| carried.column.nullable |= is_loosened(carried));
        let columns = self.columns.iter().cloned().zip(self.checksums.sums.iter().copied());
        let (kept, sums): (Vec<_>, _) = columns.filter(|(carried, _)| !is_gone(carried)).unzip();
        self.column_ids = self.column_ids_after(&kept);
        (self.columns, self.checksums.sums) = (kept, sums);
        self.defined_at = Timestamp::now();
        Ok(Some(Alteration { old, new: self.definition(), filling: Row::default() }))
    }

    /// Adopts the new layout. Besides any alteration it returns, by slot, what the older rows
    /// hold in each added column.
    pub fn redefine(
        &mut self,
        Redefinition { layout, filling }: Redefinition,
        typing: Typing,
    ) -> Result<(Option<Alteration>, Vec<Option<Value>>)> {
        let old = self.definition();
        let mut checksums =
            Checksums { rows: self.checksums.rows, ..Checksums::empty(layout.columns.len()) };
        let (mut columns, mut cells, mut added) = (Vec::new(), Row::default(), Vec::new());
        for (slot, (declared, filling)) in layout.columns.iter().zip(filling).enumerate() {
            if let Some(at) = old.position_of(&declared.name) {
                let mut carried = CarriedColumn { slot, ..self.columns[at].clone() };
                carried.column.nullable |= !declared.is_required && !declared.is_rowid;
                columns.push(carried);
                checksums.sums[slot] = self.checksums.sums[at];
                cells.push(Cell::Absent);
                added.push(None);
                continue;
            }
            if self.layout.columns.iter().any(|was| was.name == declared.name) {
                let why = format!("its column {} was dropped and added again", declared.name);
                return Err(cannot_follow(&self.name, &why));
            }
            let owned =
                filling.as_deref().map_or(Value::Null, |it| mixed_value(Affinity::Blob, it));
            let filling = as_stored(declared.affinity(), (&owned).into());
            let is_stray = typing.carried(declared, slot, false).push(filling, &mut Row::default());
            let mut carried = typing.carried(declared, slot, is_stray.is_err());
            // A target adds it before it fills it.
            carried.column.nullable = true;
            carried.push(filling, &mut cells).map_err(|what| self.misfit(&carried, what))?;
            checksums.add(slot, filling, checksums.rows);
            columns.push(carried);
            added.push(Some(owned));
        }
        self.column_ids = self.column_ids_after(&columns);
        (self.columns, self.checksums, self.layout) = (columns, checksums, layout);
        if self.definition() == old {
            return Ok((None, added));
        }
        self.defined_at = Timestamp::now();
        Ok((Some(Alteration { old, new: self.definition(), filling: cells }), added))
    }
}
