//! Matches the members of a message's image with the items of a copybook.

use std::borrow::Cow;
use std::collections::HashMap;

use afterimage_model::{Error, Result, Type};

use super::datum::{Datum, Member, comes_twice};
use crate::nested::items::Path;
use crate::nested::names::{fold, same_name};
use crate::nested::plan::Node;

/// What an image has for an item.
#[derive(Clone)]
pub enum Bound<'a> {
    Absent,
    Null,
    /// The record has another layout.
    Unread,
    Value(&'a str),
    /// One for each of the node's members, and the object's members that are none of them.
    Group(Vec<Bound<'a>>, Vec<&'a Member<'a>>),
    Array(Vec<Bound<'a>>),
}

/// It serves one plan, whose nodes it knows by their addresses.
#[derive(Default)]
pub struct Binder {
    indexes: HashMap<usize, Index>,
}

/// The item that each folded name means within a group, or `None` if that is ambiguous.
type Index = HashMap<String, Option<Path>>;

impl Binder {
    pub fn bind<'a>(&mut self, node: &Node, datum: &'a Datum<'a>) -> Result<Bound<'a>> {
        let Some(occurs) = &node.item.occurs else { return self.occurrence(node, datum) };
        match unwrapped(node, datum) {
            Datum::Null => Ok(Bound::Null),
            Datum::Array(items) if items.len() > occurs.max => {
                let (name, place) = (node.name.as_deref().unwrap_or_default(), &node.item.place);
                let (length, max) = (items.len(), occurs.max);
                Err(Error::rejected(format!(
                    "{name} has {length} occurrences, and {place} allows {max}"
                ))
                .fix("give the copybook that the producer uses"))
            }
            Datum::Array(items) => {
                let items = items.iter().map(|item| self.occurrence(node, item));
                items.collect::<Result<_>>().map(Bound::Array)
            }
            other => Err(mismatch(node, other, "an array")),
        }
    }

    fn occurrence<'a>(&mut self, node: &Node, datum: &'a Datum<'a>) -> Result<Bound<'a>> {
        if node.members.is_empty() {
            return match unwrapped(node, datum) {
                Datum::Null => Ok(Bound::Null),
                Datum::Text(text) | Datum::Bare(text) => Ok(Bound::Value(text)),
                other => Err(mismatch(node, other, "a field")),
            };
        }
        match datum {
            Datum::Null => Ok(Bound::Null),
            Datum::Object(members) => {
                let mut group = empty_group(node);
                self.add_members(node, members, &mut group)?;
                Ok(group)
            }
            other => Err(mismatch(node, other, "a group")),
        }
    }

    fn add_members<'a>(
        &mut self,
        node: &Node,
        members: &'a [Member<'a>],
        group: &mut Bound<'a>,
    ) -> Result<()> {
        for member @ (name, value) in members {
            let index =
                self.indexes.entry(std::ptr::from_ref(node).addr()).or_insert_with(|| index(node));
            let folded = fold(name);
            match (index.get(&folded).cloned().flatten(), value) {
                (Some(path), _) => {
                    let (node, slot) = slot(node, group, &path).ok_or_else(|| comes_twice(name))?;
                    *slot = match self.bind(node, value) {
                        // A layout that is not read may hold anything.
                        Err(_) if node.guard.is_never() => Bound::Absent,
                        bound => bound?,
                    };
                }
                (None, Datum::Object(inner)) if is_named(node, name) || is_filler(&folded) => {
                    self.add_members(node, inner, group)?;
                }
                _ if is_filler(&folded) => {}
                _ => {
                    if let Bound::Group(_, strays) = group {
                        strays.push(member);
                    }
                }
            }
        }
        Ok(())
    }
}

/// `FILLER`, or that with a number, which a producer may add to tell them apart.
fn is_filler(folded: &str) -> bool {
    folded.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_') == "FILLER"
}

fn is_named(node: &Node, name: &str) -> bool {
    node.name.as_ref().is_some_and(|own| same_name(own, name))
}

/// A value may come in an object that only repeats its name.
fn unwrapped<'a>(node: &Node, datum: &'a Datum<'a>) -> &'a Datum<'a> {
    match datum.members() {
        [(name, inner)] if is_named(node, name) => inner,
        _ => datum,
    }
}

fn empty_group<'a>(node: &Node) -> Bound<'a> {
    Bound::Group(vec![Bound::Absent; node.members.len()], Vec::new())
}

/// The node at `path` and the place for its value, unless that is taken.
fn slot<'n, 'b, 'a>(
    node: &'n Node,
    bound: &'b mut Bound<'a>,
    path: &[usize],
) -> Option<(&'n Node, &'b mut Bound<'a>)> {
    let Some((&position, rest)) = path.split_first() else {
        return matches!(bound, Bound::Absent).then_some((node, bound));
    };
    if let Bound::Absent = bound {
        *bound = empty_group(node);
    }
    let Bound::Group(members, _) = bound else { return None };
    slot(&node.members[position], &mut members[position], rest)
}

/// A group's own members come first. A producer may leave out the groups around the others.
fn index(group: &Node) -> Index {
    fn add(group: &Node, path: &mut Path, is_own: bool, indexes: &mut [Index; 2]) {
        for (position, member) in group.members.iter().enumerate() {
            path.push(position);
            if let Some(name) = &member.name {
                let entry = indexes[usize::from(is_own)].entry(fold(name));
                entry.and_modify(|known| *known = None).or_insert_with(|| Some(path.clone()));
            }
            if member.item.occurs.is_none() {
                add(member, path, is_own && member.name.is_none(), indexes);
            }
            path.pop();
        }
    }
    let mut indexes = Default::default();
    add(group, &mut Path::new(), true, &mut indexes);
    indexes.into_iter().flatten().collect()
}

fn mismatch(node: &Node, datum: &Datum, expected: &str) -> Error {
    let (name, place) = (node.name.as_deref().unwrap_or_default(), &node.item.place);
    Error::rejected(format!("{name} is {}, and {place} makes it {expected}", datum.kind()))
        .fix("give the copybook that the producer uses")
}

/// A value as the `cobol` format would read it: text is padded, and a number has its scale. One that
/// does not fit is left as it is, for a cleaning rule or for the error that names its row.
pub fn spelled(ty: Type, text: &str) -> Cow<'_, str> {
    let Type::Char(length) = ty else { return ty.canonical(text).unwrap_or(text.into()) };
    let trimmed = text.trim_end_matches(' ');
    match (length as usize).checked_sub(trimmed.encode_utf16().count()) {
        Some(padding) if trimmed.len() + padding != text.len() => {
            (trimmed.to_owned() + &" ".repeat(padding)).into()
        }
        _ => text.into(),
    }
}
