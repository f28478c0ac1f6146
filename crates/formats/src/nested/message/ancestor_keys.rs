//! Finds the keys of a segment's ancestors in its message.

use afterimage_model::{Cell, Error, Result, Row};

use super::PARENT_KEYS;
use super::binding::spelled;
use super::datum::Datum;
use crate::names::only;
use crate::nested::names::same_name;
use crate::nested::plan::{Node, Plan};

/// For each column that a segment inherits, the names that a message may give it.
pub struct AncestorKeys(Vec<InheritedColumn>);

struct InheritedColumn {
    /// The type of the record whose field it is.
    ancestor: usize,
    /// In the segment's own table.
    column: String,
    /// In the ancestor's table and copybook. If it is the ancestor's whole key, those of the DBD's
    /// sequence field and of the segment too.
    other_names: Vec<String>,
}

/// A value in the message, with the record that an object around it is named after.
struct Leaf<'a> {
    owners: Vec<usize>,
    name: &'a str,
    value: &'a str,
}

impl AncestorKeys {
    pub fn new(plan: &Plan, record: usize) -> Self {
        let table = &plan.tables[plan.records[record].table];
        let inherited = (0..table.inherited).map(|position| {
            let (mut owner, mut column) = (table, position);
            while let Some(parent) = owner.parent.filter(|_| column < owner.inherited) {
                owner = &plan.tables[parent];
                column = owner.table.key[column];
            }
            let ancestor = &plan.records[owner.record];
            let mut other_names = vec![owner.table.columns[column].name.clone()];
            other_names.extend(field_name(&ancestor.root, column));
            if owner.table.key.len() == owner.inherited + 1 {
                other_names.extend(ancestor.sequence_field.clone());
                other_names.extend(ancestor.segment.iter().map(|it| it.segment.clone()));
            }
            let column = table.table.columns[position].name.clone();
            InheritedColumn { ancestor: owner.record, column, other_names }
        });
        Self(inherited.collect())
    }

    /// Sets the inherited cells of `row` that the image did not give itself.
    pub fn fill(
        &self,
        plan: &Plan,
        record: usize,
        keys: Option<&Datum>,
        row: &mut Row,
    ) -> Result<()> {
        let (table, mut leaves) = (plan.table_of(record), Vec::new());
        if let Some(keys) = keys.filter(|_| !self.0.is_empty()) {
            collect(plan, ("", keys), &[], &mut leaves);
        }
        for (position, column) in self.0.iter().enumerate() {
            if row.get(position).value().is_some() {
                continue;
            }
            let leaf = self.find(column, &leaves).ok_or_else(|| {
                let (name, ancestor) = (&column.column, &plan.table_of(column.ancestor).name);
                Error::rejected(format!(
                    "this {} does not give {name}, the key of its {ancestor}",
                    table.name
                ))
                .fix(format!(
                    "have the producer send it, as in \"{PARENT_KEYS}\": {{\"{name}\": …}}"
                ))
            })?;
            row.set(position, Cell::Value(&spelled(table.columns[position].ty, leaf.value)));
        }
        Ok(())
    }

    /// Under its ancestor's name, any of a column's names will do. Elsewhere it must be no other column's.
    fn find<'l, 'a>(
        &self,
        column: &InheritedColumn,
        leaves: &'l [Leaf<'a>],
    ) -> Option<&'l Leaf<'a>> {
        let unowned = || leaves.iter().filter(|leaf| leaf.owners.is_empty());
        let is_only_its = |leaf: &&Leaf| {
            only(self.0.iter().filter(|it| it.is_named(leaf.name)))
                .is_some_and(|it| it.column == column.column)
        };
        only(
            leaves
                .iter()
                .filter(|it| it.owners.contains(&column.ancestor) && column.is_named(it.name)),
        )
        .or_else(|| only(unowned().filter(|leaf| same_name(leaf.name, &column.column))))
        .or_else(|| only(unowned().filter(is_only_its)))
    }
}

impl InheritedColumn {
    fn is_named(&self, name: &str) -> bool {
        self.other_names.iter().chain([&self.column]).any(|it| same_name(it, name))
    }
}

fn field_name(node: &Node, column: usize) -> Option<String> {
    match node.column {
        _ if node.array.is_some() => None,
        Some(own) => node.name.clone().filter(|_| own == column),
        None => node.members.iter().find_map(|member| field_name(member, column)),
    }
}

fn collect<'a>(
    plan: &Plan,
    (name, datum): (&'a str, &'a Datum),
    owners: &[usize],
    leaves: &mut Vec<Leaf<'a>>,
) {
    match datum {
        Datum::Text(value) | Datum::Bare(value) => {
            leaves.push(Leaf { owners: owners.to_vec(), name, value })
        }
        Datum::Array(items) => {
            items.iter().for_each(|item| collect(plan, (name, item), owners, leaves))
        }
        Datum::Object(members) => {
            let named = if name.is_empty() { Vec::new() } else { plan.records_named(name) };
            let owners = if named.is_empty() { owners } else { &named };
            members.iter().for_each(|(name, value)| collect(plan, (name, value), owners, leaves));
        }
        Datum::Null | Datum::Typed(_) => {}
    }
}
