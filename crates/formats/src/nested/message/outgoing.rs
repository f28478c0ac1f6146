//! Makes a message's images of a record whose rows have been put together.
//!
//! A reader takes an array for the whole of it. So one is written only if it has as many occurrences
//! as its count or its `OCCURS` says, or if nothing else can be meant.

use std::borrow::Cow;

use afterimage_model::{Cell, Error, Operation, Result, Type};

use super::Side;
use super::datum::{Datum, Member};
use super::outline::{Outline, is_own_member};
use crate::json::is_number;
use crate::nested::assembly::{APART_FIX, Family, Value};
use crate::nested::plan::{Array, Node, Plan};

/// A member that the rows do not give is left out.
pub struct Images<'a> {
    pub before: Datum<'a>,
    pub after: Datum<'a>,
    pub parent_keys: Option<Datum<'a>>,
}

/// `values` are the family's before and after.
pub fn images<'a>(
    plan: &Plan,
    outline: &'a Outline,
    family: &'a Family,
    [before, after]: &'a [Value<'a>; 2],
) -> Result<Images<'a>> {
    let (root, change) = (&plan.records[family.record].root, family.change());
    let table = &plan.tables[plan.records[family.record].table];
    let cell = |column: usize, (name, specimen): &'a Member| {
        let value = match (family.cell(column), specimen) {
            (Cell::Value(text), Datum::Typed(ty)) => field(*ty, text),
            _ => Datum::Null,
        };
        (Cow::Borrowed(&**name), value)
    };
    let (counter, specimens) =
        outline.image.members().split_at(usize::from(table.counter.is_some()));
    let image = |side, value: &'a Value<'a>, earlier| {
        let (operation, is_whole) = (change.operation, change.whole_row);
        let mut walk =
            Walk { side, operation, is_whole, groups: Vec::new(), path: Vec::new(), depth: 0 };
        let mut members = Vec::from_iter(counter.iter().map(|it| cell(table.inherited, it)));
        let mut specimens = specimens.iter();
        if is_own_member(root) {
            walk.add_member(root, value, earlier, &mut specimens, &mut members)?;
        } else {
            walk.add_members(root, value, earlier, &mut specimens, &mut members)?;
        }
        Ok::<_, Error>(Datum::Object(members))
    };
    let is_delete = change.operation == Operation::Delete;
    let keys = |keys: &'a Datum| {
        keys.members().iter().enumerate().map(|(column, it)| cell(column, it)).collect()
    };
    Ok(Images {
        before: image(Side::Before, before, None)?,
        after: if is_delete { Datum::Null } else { image(Side::After, after, Some(before))? },
        parent_keys: outline.parent_keys.as_ref().map(keys).map(Datum::Object),
    })
}

struct Walk<'a> {
    side: Side,
    operation: Operation,
    is_whole: bool,
    /// The members of the groups that have been entered, and the position at hand in each.
    groups: Vec<&'a [Value<'a>]>,
    path: Vec<usize>,
    /// How many arrays deep it is.
    depth: usize,
}

type Specimens<'a> = std::slice::Iter<'a, Member<'static>>;

impl<'a> Walk<'a> {
    /// `earlier` is the same item in the before image, for an after image's items that are in no array.
    fn add_members(
        &mut self,
        group: &Node,
        value: &'a Value<'a>,
        earlier: Option<&Value>,
        specimens: &mut Specimens<'a>,
        members: &mut Vec<Member<'a>>,
    ) -> Result<()> {
        let values = members_of(value);
        self.groups.push(values);
        for (position, node) in group.members.iter().enumerate().filter(|it| !it.1.guard.is_never())
        {
            let earlier = earlier.and_then(|group| members_of(group).get(position));
            self.path.push(position);
            self.add_member(
                node,
                values.get(position).unwrap_or(value),
                earlier,
                specimens,
                members,
            )?;
            self.path.pop();
        }
        self.groups.pop();
        Ok(())
    }

    fn add_member(
        &mut self,
        node: &Node,
        value: &'a Value<'a>,
        earlier: Option<&Value>,
        specimens: &mut Specimens<'a>,
        members: &mut Vec<Member<'a>>,
    ) -> Result<()> {
        if node.name.is_none() {
            return self.add_members(node, value, earlier, specimens, members);
        }
        let (name, specimen) = specimens.next().expect("an outline has every item that is read");
        let is_other_layout = !self.groups.is_empty()
            && !node.guard.is_always()
            && value.is_empty()
            && (self.depth > 0 || self.is_whole);
        let datum = match (value, specimen) {
            (Value::Null, _) => Some(Datum::Null),
            _ if is_other_layout => Some(Datum::Null),
            (Value::Array(items), Datum::Array(specimens)) => {
                self.array(node, items, earlier, &specimens[0])?
            }
            _ => self.occurrence(node, value, earlier, specimen)?,
        };
        members.extend(datum.map(|datum| (Cow::Borrowed(&**name), datum)));
        Ok(())
    }

    fn occurrence(
        &mut self,
        node: &Node,
        value: &'a Value<'a>,
        earlier: Option<&Value>,
        specimen: &'a Datum<'static>,
    ) -> Result<Option<Datum<'a>>> {
        Ok(match (value, specimen) {
            (Value::Text(text), Datum::Typed(ty)) => Some(field(*ty, text)),
            (Value::Group(_), Datum::Object(specimens)) => {
                let mut members = Vec::new();
                self.add_members(node, value, earlier, &mut specimens.iter(), &mut members)?;
                (!members.is_empty()).then_some(Datum::Object(members))
            }
            (Value::Null, _) => Some(Datum::Null),
            _ => None,
        })
    }

    fn array(
        &mut self,
        node: &Node,
        mut items: &'a [Value<'a>],
        earlier: Option<&Value>,
        specimen: &'a Datum<'static>,
    ) -> Result<Option<Datum<'a>>> {
        let expected = self.count(node);
        let is_after = self.side == Side::After;
        let incomplete = |problem: String, fix: &str| {
            let name = node.name.as_deref().unwrap_or_default();
            if is_after {
                Err(Error::rejected(format!("{name} {problem}")).fix(fix.to_owned()))
            } else {
                Ok(None)
            }
        };
        match node.array {
            Some(Array::Columns { .. }) if items.iter().all(|it| !is_given(it)) => return Ok(None),
            Some(Array::Columns { .. }) => {
                let filled = items.iter().rposition(|it| !it.is_empty()).map_or(0, |last| last + 1);
                items = &items[..expected.unwrap_or(0).clamp(filled, items.len())];
                if !self.is_whole && items.iter().any(|it| lacks_field(node, it)) {
                    return incomplete(
                        "lacks some of its columns".into(),
                        "have the source send whole rows",
                    );
                }
            }
            Some(Array::Table(_)) if expected != Some(items.len()) => {
                let is_replaced = matches!(earlier, Some(Value::Absent));
                let had = if let Some(Value::Array(had)) = earlier { had.len() } else { 0 };
                let is_insert = self.operation == Operation::Insert;
                if !is_after
                    || (self.depth == 0
                        && items.is_empty()
                        && had == 0
                        && !is_replaced
                        && !is_insert)
                {
                    return Ok(None);
                }
                // A feed may leave out a fixed array's last occurrences.
                let is_fixed =
                    node.item.occurs.as_ref().is_some_and(|it| it.depending_on.is_none());
                let is_all =
                    is_replaced || Some(had) == expected || (is_insert && !items.is_empty());
                if let Some(expected) = expected.filter(|_| !(is_fixed && is_all)) {
                    return incomplete(
                        format!("has {expected} occurrences, and {} came with it", items.len()),
                        APART_FIX,
                    );
                }
            }
            _ => {}
        }
        self.depth += 1;
        let item = |item| Ok(self.occurrence(node, item, None, specimen)?.unwrap_or(Datum::Null));
        let items = items.iter().map(item).collect::<Result<_>>()?;
        self.depth -= 1;
        Ok(Some(Datum::Array(items)))
    }

    /// How many occurrences the record says that an array has.
    fn count(&self, array: &Node) -> Option<usize> {
        let occurs = array.item.occurs.as_ref()?;
        let Some(path) = &occurs.depending_on else { return Some(occurs.max) };
        let shared = path.iter().zip(&self.path).take_while(|(a, b)| a == b).count();
        let (first, rest) = path[shared..].split_first()?;
        let outermost = self.groups.get(shared)?.get(*first)?;
        match rest.iter().try_fold(outermost, |group, &position| members_of(group).get(position))? {
            Value::Text(count) => count.trim().parse().ok(),
            _ => None,
        }
    }
}

fn members_of<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    if let Value::Group(members) = value { members } else { &[] }
}

fn is_given(value: &Value) -> bool {
    match value {
        Value::Group(values) | Value::Array(values) => values.iter().any(is_given),
        other => *other != Value::Absent,
    }
}

fn lacks_field(node: &Node, value: &Value) -> bool {
    match value {
        Value::Group(values) => node
            .members
            .iter()
            .zip(values)
            .any(|(node, it)| !node.guard.is_never() && lacks_field(node, it)),
        Value::Array(values) => values.iter().any(|it| lacks_field(node, it)),
        other => *other == Value::Absent,
    }
}

/// A rule may have made text of a number, as of a date.
fn field(ty: Type, text: &str) -> Datum<'_> {
    match ty.canonical(text) {
        Ok(number) if ty.is_number() && is_number(&number) => Datum::Bare(number),
        _ => Datum::Text(text.into()),
    }
}
