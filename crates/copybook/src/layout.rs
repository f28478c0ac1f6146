//! Nests entries by their level numbers, and gives each its offset.
//!
//! `SYNC` follows IBM's rules for slack bytes. A field is moved up to its boundary, counted from the
//! record's start, and the bytes that it skips belong to the item before it: so a group that starts
//! with such a field starts at the boundary too. Each occurrence of a group is padded to a multiple
//! of the largest boundary within it, which keeps the later occurrences aligned as the first is.

use std::collections::HashSet;
use std::iter::{Peekable, once};

use afterimage_model::{Error, Result};

use crate::counter::find_counter;
use crate::entry::Entry;
use crate::field::{Inherited, Storage};
use crate::item::{Content, Item, Occurs};
use crate::limits;

/// An entry, with those under it.
pub struct Node<'a> {
    entry: Entry<'a>,
    members: Vec<Node<'a>>,
}

/// Entries before the first 01 level, and a record without a name, get `default_name`. It is numbered
/// where another record has it.
pub fn records<'a>(
    entries: Vec<Entry<'a>>,
    default_name: &'a str,
    clauses: Inherited,
) -> Result<Vec<Item>> {
    let is_record = |entry: &Entry| matches!(entry.level, 1 | 77);
    let stated: HashSet<_> =
        entries.iter().filter(|it| is_record(it)).filter_map(|it| it.name).collect();
    let mut spare_names = once(default_name.to_owned())
        .chain((2..=limits::ITEMS + 1).map(|number| format!("{default_name}-{number}")))
        .filter(|name| !stated.contains(name.as_str()));
    let mut entries = entries.into_iter().peekable();
    let mut records: Vec<Item> = Vec::new();
    while let Some(place) = entries.peek().map(|entry| entry.place) {
        let mut entry = entries.next_if(is_record).unwrap_or_else(|| Entry::new(1, None, place));
        let name = entry.name.map(str::to_owned).or_else(|| spare_names.next());
        entry.name = entry.name.or(Some(default_name));
        if entry.occurs.is_some() {
            let message = format!("the record {} cannot have OCCURS", entry.title());
            return Err(place.error(message, "put the array in a group under the record"));
        }
        let node = Node::read(entry, &mut entries);
        let (mut record, _) = node.lay_out(0, clauses, 0)?;
        node.link_counters(&mut record, &mut Vec::new())?;
        // Every record starts at 0, so it does not matter if the other one is in another copybook.
        record.redefines = node.entry.redefines.and_then(|_| node.redefined(&records).ok()?);
        records.push(Item { name, ..record });
    }
    Ok(records)
}

impl<'a> Node<'a> {
    fn read(entry: Entry<'a>, rest: &mut Peekable<impl Iterator<Item = Entry<'a>>>) -> Self {
        let mut members = Vec::new();
        while let Some(member) = rest.next_if(|it| it.level > entry.level && it.level != 77) {
            members.push(Self::read(member, rest));
        }
        Self { entry, members }
    }

    /// Places the item at `offset`, or after slack bytes. Also gives the largest boundary in it.
    fn lay_out(&self, offset: usize, above: Inherited, dimensions: usize) -> Result<(Item, usize)> {
        let entry = &self.entry;
        let clauses = above.and(entry);
        let dimensions = dimensions + usize::from(entry.occurs.is_some());
        if dimensions > limits::DIMENSIONS {
            let message = format!("arrays may be nested at most {} deep", limits::DIMENSIONS);
            return Err(entry.place.error(message, "describe the innermost array as one field"));
        }
        let (offset, mut length, alignment, content) = match self.members.first() {
            None => {
                let Storage { field, length, alignment } = Storage::of(entry, clauses)?;
                (offset.next_multiple_of(alignment), length, alignment, Content::Field(field))
            }
            Some(member) if entry.picture.is_some() => {
                return Err(member.entry.place.error(
                    format!(
                        "{} is under {}, which has a picture",
                        member.entry.title(),
                        entry.title()
                    ),
                    format!("give it level {:02}, or remove the picture of the group", entry.level),
                ));
            }
            Some(_) => {
                let (members, end, alignment) =
                    self.lay_out_members(offset, clauses, dimensions)?;
                let start = members[0].offset;
                (start, end - start, alignment, Content::Group(members))
            }
        };
        let occurs =
            entry.occurs.as_ref().map(|it| Occurs { min: it.min, max: it.max, depending_on: None });
        let count = occurs.as_ref().map_or(1, |occurs| occurs.max);
        if length.saturating_mul(count).saturating_add(offset) > limits::RECORD_BYTES {
            return Err(self.too_long());
        }
        if occurs.is_some() {
            length = length.next_multiple_of(alignment);
        }
        let (name, level) = (entry.name.map(str::to_owned), entry.level);
        let place = entry.place.to_string();
        Ok((
            Item { name, level, place, offset, length, occurs, redefines: None, content },
            alignment,
        ))
    }

    /// Gives the members, where they end, and the largest boundary among them.
    fn lay_out_members(
        &self,
        mut end: usize,
        clauses: Inherited,
        dimensions: usize,
    ) -> Result<(Vec<Item>, usize, usize)> {
        let (mut members, mut largest_alignment) = (Vec::<Item>::new(), 1);
        for node in &self.members {
            let redefines = node.redefined(&members)?;
            let offset = redefines.map_or(end, |position| members[position].offset);
            let (member, alignment) = node.lay_out(offset, clauses, dimensions)?;
            if redefines.is_some() && member.offset != offset {
                return Err(node.entry.place.error(
                    format!(
                        "SYNC would move {} off the item that it redefines",
                        node.entry.title()
                    ),
                    "remove SYNC, or align the redefined item with a FILLER before it",
                ));
            }
            // A redefinition may be longer than its object, and later items then follow it.
            end = end.max(member.offset + member.extent());
            largest_alignment = largest_alignment.max(alignment);
            members.push(Item { redefines, ..member });
        }
        Ok((members, end, largest_alignment))
    }

    /// Which of the earlier siblings first defined the bytes that this one redefines.
    fn redefined(&self, siblings: &[Item]) -> Result<Option<usize>> {
        let Some(object) = self.entry.redefines else { return Ok(None) };
        let Some(last) = siblings.last() else {
            return Err(object.place.error(
                format!("no item before this one in its group is called {}", object.text),
                "give both items the same level number, and put this one second",
            ));
        };
        let first = last.redefines.unwrap_or(siblings.len() - 1);
        let is_object = |item: &Item| object.is(item.name.as_deref().unwrap_or("FILLER"));
        if is_object(last) || siblings[first..].iter().any(is_object) {
            return Ok(Some(first));
        }
        let name = siblings[first].name.as_deref().unwrap_or("FILLER");
        Err(object.place.error(
            format!("only the item before this one can be redefined, which is {name}"),
            format!("write REDEFINES {name}, or move this entry to just after {}", object.text),
        ))
    }

    /// Resolves each `DEPENDING ON` at or under this node, which is at `path` in the record.
    fn link_counters(&self, record: &mut Item, path: &mut Vec<usize>) -> Result<()> {
        if let Some(clause) = self.entry.occurs.as_ref().filter(|it| !it.depending_on.is_empty()) {
            let depending_on = Some(find_counter(record, path, &clause.depending_on)?);
            let array = path.iter().fold(&mut *record, |item, &position| match item.content {
                Content::Group(ref mut members) => &mut members[position],
                Content::Field(_) => unreachable!("the path was made by walking these groups"),
            });
            array.occurs = Some(Occurs { min: clause.min, max: clause.max, depending_on });
        }
        for (position, member) in self.members.iter().enumerate() {
            path.push(position);
            member.link_counters(record, path)?;
            path.pop();
        }
        Ok(())
    }

    fn too_long(&self) -> Error {
        let (name, mebibytes) = (self.entry.title(), limits::RECORD_BYTES >> 20);
        let message = format!("{name} makes the record longer than the limit of {mebibytes} MiB");
        self.entry
            .place
            .error(message, "state the lengths and occurrences that records really have")
    }
}
