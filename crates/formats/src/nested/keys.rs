//! The fields that a record's key is made of.

use afterimage_copybook::{Item, SequenceField};
use afterimage_model::{Column, Error, Result, TableName};
use afterimage_settings::{UserKey, UserKeys};

use super::items::{find, item_at};
use super::names::same_name;
use super::slots::{Slot, SlotContent};

/// What `--key` says of a table, which it may name with the copybook's hyphens.
pub fn user_key(keys: &UserKeys, table: &str) -> UserKey {
    match keys.find(&TableName::new("", table)) {
        UserKey::ForOthers => keys.find(&TableName::new("", table.replace('_', "-"))),
        found => found,
    }
}

/// The items of a record's own table.
pub struct KeyCandidates<'a> {
    pub table: &'a str,
    pub record: &'a Item,
    pub slots: &'a [Slot],
    /// One for each slot.
    pub names: &'a [String],
    pub inherited: &'a [Column],
}

impl KeyCandidates<'_> {
    /// The slots that `names` stand for. `given_by` is `--key` or `KEY IS`. The ancestors' keys come
    /// first in any case, so they may be named or not.
    pub fn named(&self, names: &[String], given_by: &str) -> Result<Vec<usize>> {
        let mut key = Vec::new();
        for name in names {
            for slot in self.slots_named(name, given_by)? {
                if matches!(self.slots[slot].content, SlotContent::Json | SlotContent::Table) {
                    let (array, table) = (&self.names[slot], self.table);
                    return Err(Error::usage(format!(
                        "{given_by} puts the array {array} in the key of {table}"
                    ))
                    .fix("name fields that occur once"));
                }
                if !key.contains(&slot) {
                    key.push(slot);
                }
            }
        }
        Ok(key)
    }

    fn slots_named(&self, name: &str, given_by: &str) -> Result<Vec<usize>> {
        if let Some(slot) = self.names.iter().position(|it| same_name(it, name)) {
            return Ok(vec![slot]);
        }
        let within = |path: Vec<usize>| {
            Vec::from_iter(
                (0..self.slots.len()).filter(|&it| self.slots[it].path.starts_with(&path)),
            )
        };
        let found = find(self.record, name).into_iter().map(within);
        let mut found = Vec::from_iter(found.filter(|slots| !slots.is_empty()));
        let is_inherited = |column: &Column| same_name(&column.name, name);
        let (problem, choices) = match found.len() {
            1 => return Ok(found.remove(0)),
            0 if self.inherited.iter().any(is_inherited) => return Ok(Vec::new()),
            0 => ("no column", (0..self.slots.len()).collect()),
            _ => ("more than one item", found.concat()),
        };
        let choices =
            choices.into_iter().filter(|&it| self.slots[it].content != SlotContent::Table);
        let choices = Vec::from_iter(choices.map(|it| self.names[it].as_str())).join(", ");
        Err(Error::usage(format!("{given_by} names {name}, which is {problem} of {}", self.table))
            .fix(format!("choose among {choices}")))
    }

    /// The slots of the fields that fill a DBD's sequence field.
    pub fn at_offset(&self, field: &SequenceField) -> Result<Vec<usize>> {
        let (mut key, mut next, end) = (Vec::new(), field.offset, field.offset + field.length);
        for (position, slot) in self.slots.iter().enumerate() {
            let item = item_at(self.record, &slot.path);
            if matches!(slot.content, SlotContent::Field(_))
                && item.offset == next
                && next + item.length <= end
            {
                key.push(position);
                next += item.length;
            }
        }
        if next == end {
            return Ok(key);
        }
        let (name, first, table) = (&field.name, field.offset + 1, self.table);
        Err(Error::usage(format!(
            "the sequence field {name} is bytes {first} to {end}, which no fields of {table} fill exactly"
        ))
        .at(&self.record.place)
        .fix(format!("check that this is the segment's copybook, or give --key {table}=FIELD")))
    }
}
