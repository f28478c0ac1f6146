//! The values at hand while an image is walked, for the conditions and counts that read them.

use afterimage_model::{Error, Result};

use super::Side;
use super::binding::{Bound, spelled};
use crate::names::excerpt;
use crate::nested::guard::{Guard, Input};
use crate::nested::items::{Path, find, item_at};
use crate::nested::plan::Node;

pub struct Scope<'a> {
    root: &'a Node,
    pub side: Side,
    /// The groups that have been entered, from the record down. That of an array is one occurrence.
    groups: Vec<&'a Bound<'a>>,
    /// The position of each but the first in the one before it.
    path: Path,
}

/// What a guard says of an image.
pub enum Verdict {
    Holds,
    Fails,
    /// The image lacks this field.
    Lacks(String),
}

impl<'a> Scope<'a> {
    pub fn new(root: &'a Node, side: Side) -> Self {
        Self { root, side, groups: Vec::new(), path: Path::new() }
    }

    pub fn enter_group(&mut self, group: &'a Bound<'a>) {
        self.groups.push(group);
    }

    pub fn leave_group(&mut self) {
        self.groups.pop();
    }

    /// The value of a member of the innermost group, as far as the record has that layout.
    pub fn enter_member(&mut self, node: &Node, position: usize) -> Result<&'a Bound<'a>> {
        let bound = match self.groups[self.groups.len() - 1] {
            Bound::Group(members, _) => match (self.judge(&node.guard), &members[position]) {
                (Ok(Verdict::Holds), bound) => bound,
                (Ok(Verdict::Fails), _) => &Bound::Unread,
                _ if self.side == Side::Before => &Bound::Absent,
                (Ok(Verdict::Lacks(_)), bound @ (Bound::Absent | Bound::Null)) => bound,
                (Ok(Verdict::Lacks(field)), _) => return Err(lacks(&field)),
                (Err(error), _) => return Err(error),
            },
            whole => whole,
        };
        self.path.push(position);
        Ok(bound)
    }

    pub fn leave_member(&mut self) {
        self.path.pop();
    }

    /// A before image may have nulls for what it leaves out, as Avro must.
    pub fn judge(&self, guard: &Guard) -> Result<Verdict> {
        let mut lacking = None;
        let holds = guard.holds(&mut |input| match self.input(input) {
            Bound::Value(text) => {
                Ok(input.item.column_type().map(|ty| spelled(ty, text).into_owned()))
            }
            Bound::Null if self.side == Side::After => Ok(None),
            _ => Err(lacks(lacking.insert(input.item.name.clone().unwrap_or_default()))),
        });
        match (holds, lacking) {
            (_, Some(field)) => Ok(Verdict::Lacks(field)),
            (holds, None) => Ok(if holds? { Verdict::Holds } else { Verdict::Fails }),
        }
    }

    /// A field of another 01 level is looked for by its name.
    pub fn input(&self, input: &Input) -> &'a Bound<'a> {
        let own = &self.root.item;
        if input.record.place == own.place && input.record.name == own.name {
            return self.value(&input.path);
        }
        match &find(own, input.item.name.as_deref().unwrap_or_default())[..] {
            [path] => self.value(path),
            _ => &Bound::Absent,
        }
    }

    fn value(&self, path: &[usize]) -> &'a Bound<'a> {
        let shared = path.iter().zip(&self.path).take_while(|(a, b)| a == b).count();
        let shared = shared.min(self.groups.len() - 1);
        path[shared..].iter().fold(self.groups[shared], |group, &position| match group {
            Bound::Group(members, _) => &members[position],
            whole => whole,
        })
    }

    /// The occurrences that an array has, or `None` where the image does not say. A producer may send
    /// all that there is room for, and then the count says how many are real.
    pub fn occurrences(
        &self,
        array: &Node,
        bound: &'a Bound<'a>,
    ) -> Result<Option<&'a [Bound<'a>]>> {
        let Some(occurs) = &array.item.occurs else { return Ok(None) };
        let items = match (bound, self.side) {
            (Bound::Array(items), _) => &items[..],
            (Bound::Unread, _) => return Ok(Some(&[])),
            (Bound::Null, Side::After) => &[],
            _ => return Ok(None),
        };
        let Some(path) = &occurs.depending_on else { return Ok(Some(items)) };
        let (is_before, length) = (self.side == Side::Before, items.len());
        let Bound::Value(text) = self.value(path) else {
            return Ok(Some(items).filter(|items| !(is_before && items.is_empty())));
        };
        match text.trim().parse::<usize>() {
            Ok(count) if count == length || (count < length && length == occurs.max) => {
                Ok(Some(&items[..count]))
            }
            _ if is_before => Ok(None),
            _ => {
                let [name, counter] = [&array.name, &item_at(&self.root.item, path).name]
                    .map(|it| it.as_deref().unwrap_or_default());
                Err(Error::rejected(format!(
                    "{name} has {length} occurrences, and {counter} is {}",
                    excerpt(text)
                ))
                .fix("give the copybook that the producer uses, or correct the message"))
            }
        }
    }
}

pub fn lacks(field: &str) -> Error {
    Error::rejected(format!("the record has no {field}, which chooses its layout"))
        .fix("have the producer send that field")
}
