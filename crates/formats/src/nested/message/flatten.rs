//! Makes the rows of one image, as the plan lays them out.

use afterimage_model::{Cell, Error, Result, Row};

use super::binding::{Bound, spelled};
use super::datum::{Member, comes_twice};
use super::rows::ImageRows;
use super::scope::Scope;
use super::{Side, is_parent_keys};
use crate::catalog::Catalog;
use crate::json::push_string;
use crate::nested::json::push_json_value;
use crate::nested::names::column_name;
use crate::nested::plan::{Array, Node, Plan};

pub fn flatten<'a>(
    plan: &'a Plan,
    record: usize,
    (image, side): (&'a Bound<'a>, Side),
    catalog: &mut Catalog,
) -> Result<ImageRows> {
    let (root, tables) = (&plan.records[record].root, plan.tables_of(record));
    let (scope, rows) = (Scope::new(root, side), ImageRows::new(tables.len() - 1));
    let mut walk =
        Walk { plan, catalog, scope, rows, first_table: tables.start, indexes: Vec::new() };
    let mut draft = Draft::new(tables.start);
    walk.item(root, image, &mut draft)?;
    walk.rows.record = walk.finish(draft)?;
    Ok(walk.rows)
}

struct Walk<'a, 'c> {
    plan: &'a Plan,
    catalog: &'c mut Catalog,
    scope: Scope<'a>,
    rows: ImageRows,
    first_table: usize,
    /// Of the occurrence at hand in each enclosing array that has a table.
    indexes: Vec<usize>,
}

/// A row that is being filled.
struct Draft<'a> {
    table: usize,
    row: Row,
    /// How far the columns of the occurrence at hand lie after those of the first.
    shift: usize,
    /// How many groups deep the walk is.
    depth: usize,
    /// The members that the copybook lacks, each with the name for its column.
    strays: Vec<(String, &'a Member<'a>)>,
}

impl Draft<'_> {
    fn new(table: usize) -> Self {
        Self { table, row: Row::default(), shift: 0, depth: 0, strays: Vec::new() }
    }
}

impl<'a> Walk<'a, '_> {
    fn item(&mut self, node: &Node, bound: &'a Bound<'a>, draft: &mut Draft<'a>) -> Result<()> {
        let (Some(array), Some(occurs)) = (node.array, &node.item.occurs) else {
            return self.occurrence(node, bound, draft);
        };
        let items = self.scope.occurrences(node, bound)?;
        match (array, items) {
            (Array::Table(table), _) => self.add_rows(node, table, items, occurs.max)?,
            (Array::Columns { stride }, Some(items)) => {
                let outer = draft.shift;
                draft.depth += 1;
                for position in 0..occurs.max {
                    draft.shift = outer + position * stride;
                    self.occurrence(node, items.get(position).unwrap_or(&Bound::Unread), draft)?;
                }
                (draft.shift, draft.depth) = (outer, draft.depth - 1);
            }
            (Array::Json { column }, _) if matches!(bound, Bound::Unread) => {
                draft.row.set(column, Cell::Null)
            }
            (Array::Json { column }, Some(items)) => {
                let mut json = String::new();
                self.push_array(node, items, &mut json)?;
                draft.row.set(column, Cell::Value(&json));
            }
            (_, None) | (Array::WithinJson, _) => {}
        }
        Ok(())
    }

    fn occurrence(
        &mut self,
        node: &Node,
        bound: &'a Bound<'a>,
        draft: &mut Draft<'a>,
    ) -> Result<()> {
        if let (Some(column), Some(ty)) = (node.column, node.item.column_type()) {
            match bound {
                Bound::Value(text) => {
                    draft.row.set(column + draft.shift, Cell::Value(&spelled(ty, text)))
                }
                Bound::Absent => {}
                _ => draft.row.set(column + draft.shift, Cell::Null),
            }
            return Ok(());
        }
        if let Bound::Group(_, strays) = bound {
            let group = node.name.as_deref().filter(|_| draft.depth > 0);
            let prefix = group.map(|name| format!("{name}_")).unwrap_or_default();
            let strays = strays.iter().filter(|(name, _)| !is_parent_keys(name));
            draft.strays.extend(
                strays.map(|&member| (column_name(&format!("{prefix}{}", member.0)), member)),
            );
        }
        draft.depth += 1;
        self.each_member(node, bound, &mut |walk, member, bound| walk.item(member, bound, draft))?;
        draft.depth -= 1;
        Ok(())
    }

    fn each_member(
        &mut self,
        group: &Node,
        bound: &'a Bound<'a>,
        visit: &mut dyn FnMut(&mut Self, &Node, &'a Bound<'a>) -> Result<()>,
    ) -> Result<()> {
        self.scope.enter_group(bound);
        for (position, member) in group.members.iter().enumerate() {
            if !member.guard.is_never() {
                let bound = self.scope.enter_member(member, position)?;
                visit(self, member, bound)?;
                self.scope.leave_member();
            }
        }
        self.scope.leave_group();
        Ok(())
    }

    fn add_rows(
        &mut self,
        node: &Node,
        table: usize,
        items: Option<&'a [Bound<'a>]>,
        max: usize,
    ) -> Result<()> {
        let array = table - self.first_table - 1;
        // An occurrence is whole, so in an after image an inner array that it leaves out is empty.
        let is_empty = !self.indexes.is_empty() && self.scope.side == Side::After;
        let Some(items) = items.or(is_empty.then_some(&[])) else {
            self.rows.mark_unknown(array);
            return Ok(());
        };
        self.rows.mark_length(array, items.len() == max);
        for (index, item) in (1..).zip(items) {
            self.indexes.push(index);
            let mut draft = Draft::new(table);
            let first = self.plan.tables[table].inherited + 1 - self.indexes.len();
            for (column, index) in (first..).zip(&self.indexes) {
                draft.row.set(column, Cell::Value(itoa::Buffer::new().format(*index)));
            }
            self.occurrence(node, item, &mut draft)?;
            let row = self.finish(draft)?;
            self.rows.push(array, row)?;
            self.indexes.pop();
        }
        Ok(())
    }

    /// A stray may have the name of a column, as in a flat record. Any other gets an untyped one.
    fn finish(&mut self, Draft { table, mut row, strays, .. }: Draft) -> Result<Row> {
        let planned = &self.plan.tables[table].table;
        for (name, (member, value)) in strays {
            let table = self.catalog.table("", &planned.name.table)?;
            let column = table.member(&name, None)?;
            let text = value.text();
            let text = text.as_deref().map(|text| spelled(table.stated(column).ty, text));
            if row.get(column).value().is_some_and(|known| Some(known) != text.as_deref()) {
                return Err(comes_twice(member));
            }
            row.set(column, text.as_deref().map_or(Cell::Null, Cell::Value));
        }
        Ok(row)
    }

    fn push_array(&mut self, node: &Node, items: &'a [Bound<'a>], out: &mut String) -> Result<()> {
        out.push('[');
        for (position, item) in items.iter().enumerate() {
            out.push_str(if position > 0 { "," } else { "" });
            self.push_occurrence(node, item, out)?;
        }
        out.push(']');
        crate::input::limits::check_record_bytes(out.len())
    }

    fn push_occurrence(
        &mut self,
        node: &Node,
        bound: &'a Bound<'a>,
        out: &mut String,
    ) -> Result<()> {
        let Some(ty) = node.item.column_type() else {
            out.push('{');
            self.push_members(node, bound, out)?;
            out.push('}');
            return Ok(());
        };
        let text = if let Bound::Value(text) = bound { Some(spelled(ty, text)) } else { None };
        if let Some(text) = &text {
            ty.canonical(text).map_err(|misfit| {
                Error::rejected(misfit.explain(text, ty))
                    .at(node.name.as_deref().unwrap_or_default())
                    .fix("correct the value, or its picture in the copybook")
            })?;
        }
        push_json_value(out, ty, text.as_deref());
        Ok(())
    }

    fn push_members(&mut self, group: &Node, bound: &'a Bound<'a>, out: &mut String) -> Result<()> {
        if let Bound::Group(_, strays) = bound
            && let Some((name, _)) = strays.first()
        {
            let (name, place) = (crate::names::excerpt(name), &group.item.place);
            return Err(Error::rejected(format!("member {name} is not in the group at {place}"))
                .fix("give the copybook that the producer uses"));
        }
        self.each_member(group, bound, &mut |walk, member, bound| {
            let name = match (&member.name, bound) {
                (_, Bound::Unread) => return Ok(()),
                (None, _) => return walk.push_members(member, bound, out),
                (Some(name), _) => name,
            };
            out.push_str(if out.ends_with('{') { "" } else { "," });
            push_string(out, name);
            out.push(':');
            if member.array.is_none() {
                return walk.push_occurrence(member, bound, out);
            }
            let items = walk.scope.occurrences(member, bound)?;
            walk.push_array(member, items.unwrap_or_default(), out)
        })
    }
}
