//! Turns a table's new layout into an alteration for the target.

use afterimage_model::{Affinity, Alteration, Cell, Result, Row};
use afterimage_sql::Parameter;
use jiff::Timestamp;
use rusqlite::types::{Value, ValueRef};

use super::cells::{Field, Typing, as_stored};
use super::log::{GONE, Redefinition};
use super::shape::{Declared, Layout};
use super::state::{TableState, cannot_follow};
use super::tally::Tally;
use crate::{mixed, values};

/// Why rows that were delivered under one layout may not be what the other holds.
pub(super) fn obstacle(state: &TableState, old: &Layout, new: &Layout) -> Option<String> {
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

impl TableState {
    /// Follows what an entry of the log shows before any redefinition does: that a column is
    /// gone, or has come to allow NULL.
    pub fn infer_from(&mut self, values: &[ValueRef]) -> Result<Option<Alteration>> {
        let is_gone = |field: &Field| values.get(field.slot) == Some(&ValueRef::Blob(GONE));
        let is_loosened = |field: &Field| {
            !field.column.nullable && values.get(field.slot) == Some(&ValueRef::Null)
        };
        if !self.fields.iter().any(|field| is_gone(field) || is_loosened(field)) {
            return Ok(None);
        }
        if self.fields.iter().any(|field| is_gone(field) && self.key.contains(&field.column.name)) {
            return Err(cannot_follow(&self.name, "its key has changed"));
        }
        let old = self.definition();
        self.fields.iter_mut().for_each(|field| field.column.nullable |= is_loosened(field));
        let fields = self.fields.iter().cloned().zip(self.tally.sums.iter().copied());
        (self.fields, self.tally.sums) = fields.filter(|(field, _)| !is_gone(field)).unzip();
        self.defined_at = Timestamp::now();
        Ok(Some(Alteration { old, new: self.definition(), filling: Row::default() }))
    }

    /// Also returns, by slot, what the older rows hold in each added column.
    pub fn redefine(
        &mut self,
        Redefinition { layout, filling }: Redefinition,
        typing: Typing,
    ) -> Result<(Option<Alteration>, Vec<Option<Value>>)> {
        let old = self.definition();
        let mut tally = Tally { rows: self.tally.rows, ..Tally::empty(layout.columns.len()) };
        let (mut fields, mut cells, mut added) = (Vec::new(), Row::default(), Vec::new());
        for (slot, (declared, filling)) in layout.columns.iter().zip(filling).enumerate() {
            if let Some(at) = old.position_of(&declared.name) {
                let mut field = Field { slot, ..self.fields[at].clone() };
                field.column.nullable |= !declared.is_required && !declared.is_rowid;
                fields.push(field);
                tally.sums[slot] = self.tally.sums[at];
                cells.push(Cell::Absent);
                added.push(None);
                continue;
            }
            if self.layout.columns.iter().any(|was| was.name == declared.name) {
                let why = format!("its column {} was dropped and added again", declared.name);
                return Err(cannot_follow(&self.name, &why));
            }
            let owned = filling.as_deref().map_or(Value::Null, value);
            let filling = as_stored(declared.affinity(), (&owned).into());
            let is_stray = typing.field(declared, slot, false).push(filling, &mut Row::default());
            let mut field = typing.field(declared, slot, is_stray.is_err());
            // A target adds it before it fills it.
            field.column.nullable = true;
            field.push(filling, &mut cells).map_err(|what| self.misfit(&field, what))?;
            tally.add(slot, filling, tally.rows);
            fields.push(field);
            added.push(Some(owned));
        }
        (self.fields, self.tally, self.layout) = (fields, tally, layout);
        if self.definition() == old {
            return Ok((None, added));
        }
        self.defined_at = Timestamp::now();
        Ok((Some(Alteration { old, new: self.definition(), filling: cells }), added))
    }
}

fn value(spelled: &str) -> Value {
    match mixed::read(Affinity::Blob, spelled) {
        Parameter::Null => Value::Null,
        Parameter::Integer(whole) => Value::Integer(whole),
        Parameter::Real(real) => Value::Real(real),
        Parameter::Text(text) => Value::Text(text.into_owned()),
        Parameter::Hex(hex) => Value::Blob(values::bytes(&hex)),
    }
}
