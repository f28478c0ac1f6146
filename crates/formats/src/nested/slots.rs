//! What one table takes from a record or from an array's occurrence: its columns and its child tables.

use afterimage_model::{Error, Result, Type};

use super::items::Path;
use super::names::candidates;
use super::plan::{Array, Node};
use super::settings::{NESTED, Nesting};
use crate::input::limits::MAX_COLUMNS;

pub struct Slot {
    /// From the table's own item down.
    pub path: Path,
    /// Its possible names, the shortest first.
    pub names: Vec<String>,
    pub content: SlotContent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotContent {
    Field(Type),
    /// A field in one occurrence of an array.
    Occurrence(Type),
    Json,
    Table,
}

struct Collector {
    nesting: Nesting,
    slots: Vec<Slot>,
    path: Path,
    groups: Vec<String>,
    /// The numbers of the occurrences at hand: `_2_1`.
    suffix: String,
}

/// The slots of `owner`, which is a record or an array with a table, in the record's order. It marks
/// the arrays that become columns, or parts of one.
pub fn slots(owner: &mut Node, nesting: Nesting) -> Result<Vec<Slot>> {
    let (slots, path, groups, suffix) = Default::default();
    let mut collector = Collector { nesting, slots, path, groups, suffix };
    if owner.item.occurs.is_some() && owner.array.is_none() {
        collector.item(owner)?;
    } else if owner.array.is_none() && !owner.members.is_empty() {
        collector.members(owner)?;
    } else {
        collector.occurrence(owner)?;
    }
    Ok(collector.slots)
}

impl Collector {
    fn item(&mut self, node: &mut Node) -> Result<()> {
        let Some(count) = node.item.occurs.as_ref().map(|occurs| occurs.max) else {
            return self.occurrence(node);
        };
        match self.nesting {
            Nesting::Tables => self.add(node, SlotContent::Table),
            Nesting::Json => {
                node.members.iter_mut().for_each(mark_within_json);
                self.add(node, SlotContent::Json)
            }
            Nesting::Columns => (1..=count).try_for_each(|number| {
                let (start, outer) = (self.slots.len(), self.suffix.len());
                self.suffix += &format!("_{number}");
                self.occurrence(node)?;
                self.suffix.truncate(outer);
                node.array = Some(Array::Columns { stride: self.slots.len() - start });
                Ok(())
            }),
        }
    }

    fn occurrence(&mut self, node: &mut Node) -> Result<()> {
        match node.item.column_type() {
            Some(ty) if self.suffix.is_empty() => self.add(node, SlotContent::Field(ty)),
            Some(ty) => self.add(node, SlotContent::Occurrence(ty)),
            None => {
                let outer = self.groups.len();
                self.groups.extend(node.name.clone());
                self.members(node)?;
                self.groups.truncate(outer);
                Ok(())
            }
        }
    }

    fn members(&mut self, group: &mut Node) -> Result<()> {
        for (position, member) in group.members.iter_mut().enumerate() {
            if !member.guard.is_never() {
                self.path.push(position);
                self.item(member)?;
                self.path.pop();
            }
        }
        Ok(())
    }

    fn add(&mut self, node: &Node, content: SlotContent) -> Result<()> {
        let name = format!("{}{}", node.name.as_deref().unwrap_or_default(), self.suffix);
        if self.slots.len() == MAX_COLUMNS {
            let fix = match self.nesting {
                Nesting::Columns => format!("set {} to tables or json", NESTED.label()),
                _ => "make FILLER of the items that are not needed".to_owned(),
            };
            return Err(Error::usage(format!(
                "with {name}, a table has more than {MAX_COLUMNS} columns"
            ))
            .at(&node.item.place)
            .fix(fix));
        }
        let (path, names) = (self.path.clone(), candidates(&self.groups, &name));
        self.slots.push(Slot { path, names, content });
        Ok(())
    }
}

fn mark_within_json(node: &mut Node) {
    if !node.guard.is_never() {
        node.array = node.item.occurs.as_ref().map(|_| Array::WithinJson);
        node.members.iter_mut().for_each(mark_within_json);
    }
}
