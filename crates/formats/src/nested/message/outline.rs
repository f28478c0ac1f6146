//! The members that a type of record has in a message.

use std::borrow::Cow;

use super::datum::{Datum, Member};
use crate::nested::names::disambiguate;
use crate::nested::plan::{Node, Plan};

/// Specimens of a record's image and of its ancestors' keys.
pub struct Outline {
    pub image: Datum<'static>,
    /// `None` for a record with no parent.
    pub parent_keys: Option<Datum<'static>>,
}

impl Outline {
    /// A counter that stands in for a key is the image's first member.
    pub fn new(plan: &Plan, record: usize) -> Self {
        let (root, table) = (&plan.records[record].root, &plan.tables[plan.records[record].table]);
        let columns = table.table.columns[..table.first_item_column()].iter();
        let mut keys =
            Vec::from_iter(columns.map(|it| (it.name.clone().into(), Datum::Typed(it.ty))));
        let mut members = keys.split_off(table.inherited);
        match &root.name {
            Some(name) if is_own_member(root) => {
                members.push((name.clone().into(), specimen(root)))
            }
            _ => add_members(&root.members, &mut members),
        }
        let parent_keys = plan.records[record].parent.map(|_| Datum::Object(keys));
        Self { image: object(members), parent_keys }
    }

    /// Whether a row of its table would say less than the record does.
    pub fn is_needed(plan: &Plan, record: usize) -> bool {
        let own = &plan.records[record];
        own.segment.is_some()
            || own.parent.is_some()
            || !plan.descendants(record).is_empty()
            || Self::new(plan, record).image.is_nested()
    }
}

/// Whether an 01 level is a field or an array, and so is its image's only member.
pub fn is_own_member(root: &Node) -> bool {
    root.members.is_empty() || root.array.is_some()
}

fn add_members(nodes: &[Node], members: &mut Vec<Member<'static>>) {
    for node in nodes.iter().filter(|node| !node.guard.is_never()) {
        match &node.name {
            Some(name) => members.push((name.clone().into(), specimen(node))),
            None => add_members(&node.members, members),
        }
    }
}

fn specimen(node: &Node) -> Datum<'static> {
    let occurrence = node.item.column_type().map_or_else(
        || {
            let mut members = Vec::new();
            add_members(&node.members, &mut members);
            object(members)
        },
        Datum::Typed,
    );
    if node.array.is_some() { Datum::Array(vec![occurrence]) } else { occurrence }
}

/// COBOL lets two items of a group have one name. They are numbered, as their columns are.
fn object(members: Vec<Member<'static>>) -> Datum<'static> {
    let names = disambiguate(&Vec::from_iter(members.iter().map(|it| vec![it.0.to_string()])));
    Datum::Object(
        names.into_iter().map(Cow::from).zip(members.into_iter().map(|it| it.1)).collect(),
    )
}
