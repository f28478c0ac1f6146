//! Puts a record's rows back together: its own, and its child rows, numbered columns or JSON columns.
//!
//! The rows may come from a database, so tables and columns are found by name, in any letter case.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_model::{Cell, Change, Error, Operation, Result, Table, TableName};
use tracing::warn;

use super::names::same_name;
use super::plan::{Array, Counter, Node, Plan};
use crate::json;
use crate::names::excerpt;
use crate::prepared::Prepared;

/// What a record holds for one item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// The rows do not say, or the item is never read.
    Absent,
    Null,
    /// A field's cell.
    Text(Cow<'a, str>),
    /// One for each of its node's members.
    Group(Vec<Value<'a>>),
    /// Its occurrences. Numbered columns give every one that there can be, null or not.
    Array(Vec<Value<'a>>),
}

/// Gathers the changes of each record, which must follow each other.
pub struct Assembler {
    plan: Arc<Plan>,
    bindings: Prepared<Arc<Binding>>,
    /// The table that stands for the plan's only one under another name.
    stand_in: Option<TableName>,
    open: Option<Gathering>,
}

/// Where a table has the columns of one of the plan's.
struct Binding {
    table: usize,
    columns: Vec<Option<usize>>,
}

struct Member {
    change: Change,
    binding: Arc<Binding>,
    /// The type of record that it is a change of.
    record: usize,
}

/// The changes of a record's rows so far. A delete's occurrences come before the record's own.
struct Gathering {
    record: usize,
    own: Option<Member>,
    occurrences: Vec<Member>,
    /// The table and the indexes of each occurrence that is written.
    written: HashSet<(usize, Vec<usize>)>,
}

/// The changes of all of one record's rows.
pub struct Family {
    /// A position in [`Plan::records`].
    pub record: usize,
    plan: Arc<Plan>,
    own: Member,
    occurrences: Vec<Member>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Before,
    After,
}

impl Value<'_> {
    /// Whether no field in it has a value.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Absent | Self::Null => true,
            Self::Text(_) => false,
            Self::Group(values) | Self::Array(values) => values.iter().all(Self::is_empty),
        }
    }
}

impl Assembler {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, bindings: Prepared::new(), stand_in: None, open: None }
    }

    /// Whether the plan has a table of this name.
    pub fn takes(&self, table: &Table) -> bool {
        position_of(&self.plan, &table.name).is_some()
    }

    /// Refuses a table whose rows have no place in the plan. If that has only one table, the first
    /// to come may have any name.
    pub fn admit(&mut self, table: &Arc<Table>) -> Result<()> {
        self.binding(table).map(drop)
    }

    fn binding(&mut self, table: &Arc<Table>) -> Result<Arc<Binding>> {
        let (plan, stand_in) = (&self.plan, &mut self.stand_in);
        let bind = || {
            let position = match plan.tables.len() {
                1 => {
                    (*stand_in.get_or_insert_with(|| table.name.clone()) == table.name).then_some(0)
                }
                _ => position_of(plan, &table.name),
            };
            let position = position.ok_or_else(|| unplanned(plan, &table.name))?;
            Ok(Arc::new(Binding::new(plan, position, table)))
        };
        self.bindings.get(table, bind).cloned()
    }

    /// Returns the record before this change, if the change is not one of its own.
    pub fn add(&mut self, change: &Change) -> Result<Option<Family>> {
        let plan = self.plan.clone();
        let member = Member::new(&plan, self.binding(&change.table)?, change);
        let (table, record) = (member.binding.table, member.record);
        let is_own = plan.records[record].table == table;
        let place = (!is_own).then(|| member.indexes(&plan)).flatten().map(|it| (table, it));
        let belongs = self.open.as_ref().is_some_and(|open| {
            let is_repeat = match &place {
                Some(place) => open.written.contains(place),
                None => is_own && open.own.is_some(),
            };
            let relative = open.own.as_ref().or(open.occurrences.first());
            open.record == record
                && !is_repeat
                && relative.is_some_and(|it| it.shares_key(&member, &plan))
        });
        let finished = if belongs { None } else { self.finish()? };
        let is_delete = change.operation == Operation::Delete;
        if !is_own && !is_delete && !belongs {
            return Err(apart(&plan, &member));
        }
        let open = self.open.get_or_insert_with(|| Gathering {
            record,
            own: None,
            occurrences: Vec::new(),
            written: HashSet::new(),
        });
        if is_own {
            open.own = Some(member);
        } else {
            open.written.extend(place.filter(|_| !is_delete));
            open.occurrences.push(member);
        }
        Ok(finished)
    }

    /// Whether the record at hand is whole, since it has no child tables.
    pub fn is_whole(&self) -> bool {
        self.open
            .as_ref()
            .is_some_and(|it| it.own.is_some() && self.plan.tables_of(it.record).len() == 1)
    }

    /// Returns the last record of a transaction.
    pub fn finish(&mut self) -> Result<Option<Family>> {
        let Some(Gathering { record, own, occurrences, .. }) = self.open.take() else {
            return Ok(None);
        };
        match own {
            Some(own) => Ok(Some(Family { record, plan: self.plan.clone(), own, occurrences })),
            None => occurrences.first().map_or(Ok(None), |it| Err(apart(&self.plan, it))),
        }
    }
}

fn position_of(plan: &Plan, table: &TableName) -> Option<usize> {
    plan.tables.iter().position(|it| same_name(&it.table.name.table, &table.table))
}

fn unplanned(plan: &Plan, table: &TableName) -> Error {
    let names = Vec::from_iter(plan.tables.iter().map(|it| it.table.name.table.as_str()));
    Error::usage(format!("the copybook has no record for {table}")).fix(format!(
        "leave it out with --tables, or have a rule rename it: the copybook has {}",
        names.join(", ")
    ))
}

fn apart(plan: &Plan, occurrence: &Member) -> Error {
    let parent = &plan.table_of(occurrence.record).name;
    Error::new(format!("it comes apart from its row of {parent}, or lacks that row's key"))
        .at(occurrence.change.describe())
        .fix(APART_FIX)
}

/// For a source whose tables come one after another.
pub const APART_FIX: &str = "a record's rows must come together, which a database's do not: keep its \
                             arrays in one table, with --nested columns or --nested json";

impl Binding {
    fn new(plan: &Plan, position: usize, table: &Table) -> Self {
        let planned = &plan.tables[position].table;
        let find = |name: &str| {
            let alike = || table.columns.iter().position(|column| same_name(&column.name, name));
            table.position_of(name).or_else(alike)
        };
        let columns = Vec::from_iter(planned.columns.iter().map(|column| find(&column.name)));
        let is_left_out = |(position, _): &(usize, _)| !columns.contains(&Some(*position));
        let left_out = table.columns.iter().enumerate().filter(is_left_out);
        let left_out = Vec::from_iter(left_out.map(|(_, column)| column.name.as_str()));
        if !left_out.is_empty() {
            let (table, record, names) = (&table.name, &planned.name, left_out.join(", "));
            warn!("{table}: leaving out the columns that {record} has no field for: {names}");
        }
        Self { table: position, columns }
    }
}

impl Member {
    /// A cascade to a child segment's table is a change of the ancestor whose key it tests.
    fn new(plan: &Plan, binding: Arc<Binding>, change: &Change) -> Self {
        let own = plan.tables[binding.table].record;
        let mut lineage = std::iter::successors(Some(own), |&it| plan.records[it].parent);
        let is_tested =
            |&it: &usize| plan.table_of(it).key.len() == usize::from(change.envelope.criteria);
        let record = lineage.find(is_tested).filter(|_| change.envelope.is_cascade).unwrap_or(own);
        Self { change: change.clone(), binding, record }
    }

    /// `column` is a position in the plan's table.
    fn cell(&self, side: Side, column: usize) -> Cell<'_> {
        match (self.binding.columns[column], side) {
            (None, _) => Cell::Absent,
            (Some(column), Side::Before) => self.change.before.get(column),
            (Some(column), Side::After) => self.change.new_cell(column),
        }
    }

    /// Its key in the plan, as the change finds it and as it leaves it.
    fn keys<'a>(&'a self, plan: &Plan) -> [Vec<Cell<'a>>; 2] {
        let key = plan.tables[self.binding.table].table.key.iter();
        let old =
            |&column: &usize| self.cell(Side::Before, column).or(self.cell(Side::After, column));
        [
            key.clone().map(old).collect(),
            key.map(|&column| self.cell(Side::After, column)).collect(),
        ]
    }

    /// Whether the two are of one record, by the old key or the new one.
    fn shares_key(&self, other: &Self, plan: &Plan) -> bool {
        let length = plan.table_of(self.record).key.len();
        let (ours, theirs) = (self.keys(plan), other.keys(plan));
        let known = ours.iter().filter(|key| !key[..length].contains(&Cell::Absent));
        known.into_iter().any(|key| theirs.iter().any(|it| it[..length] == key[..length]))
    }

    /// An occurrence's index in each array around it, from the outermost.
    fn indexes(&self, plan: &Plan) -> Option<Vec<usize>> {
        let table = &plan.tables[self.binding.table];
        let columns = plan.table_of(table.record).key.len()..table.first_item_column();
        let cell = |column| self.cell(Side::After, column).value()?.parse().ok();
        columns
            .map(cell)
            .collect::<Option<_>>()
            .filter(|_| table.counter == Some(Counter::Occurrence))
    }
}

impl Family {
    /// That of the record's own row.
    pub fn change(&self) -> &Change {
        &self.own.change
    }

    /// The record's own row has this cell after the change, in a column of the plan's table.
    pub fn cell(&self, column: usize) -> Cell<'_> {
        self.own.cell(Side::After, column)
    }

    /// An array has the occurrences that the changes give, which may not be all.
    pub fn after(&self) -> Result<Value<'_>> {
        self.image(Side::After)
    }

    /// An array is absent if its rows are deleted by their parent's key.
    pub fn before(&self) -> Result<Value<'_>> {
        self.image(Side::Before)
    }

    fn image(&self, side: Side) -> Result<Value<'_>> {
        let mut image =
            Image { side, rows: HashMap::new(), unknown: Vec::new(), indexes: Vec::new() };
        for member in &self.occurrences {
            let Change { operation, before, .. } = &member.change;
            let is_on_side = match side {
                Side::Before if member.change.deletes_by_part_of_key() => {
                    image.unknown.push(member.binding.table);
                    false
                }
                Side::Before => !before.is_empty(),
                Side::After => *operation != Operation::Delete,
            };
            if is_on_side {
                let indexes = member.indexes(&self.plan).ok_or_else(|| misplaced(member))?;
                image.rows.insert((member.binding.table, indexes), member);
            }
        }
        let value = image.item(&self.plan.records[self.record].root, &self.own, 0)?;
        image.rows.into_values().next().map_or(Ok(value), |member| Err(misplaced(member)))
    }
}

fn misplaced(occurrence: &Member) -> Error {
    Error::rejected("its index does not follow that of another of its record's rows")
        .at(occurrence.change.describe())
        .fix("number an array's rows from 1, with no gap")
}

/// Takes each row as its place in the record is reached.
struct Image<'a> {
    side: Side,
    rows: HashMap<(usize, Vec<usize>), &'a Member>,
    /// The tables whose rows the changes do not give.
    unknown: Vec<usize>,
    /// Of the occurrences at hand.
    indexes: Vec<usize>,
}

impl<'a> Image<'a> {
    /// `shift` is how far the columns of the occurrence at hand lie after those of the first.
    fn item(&mut self, node: &Node, row: &'a Member, shift: usize) -> Result<Value<'a>> {
        let max = node.item.occurs.as_ref().map_or(1, |occurs| occurs.max);
        match node.array {
            None => self.occurrence(node, row, shift),
            Some(Array::Columns { stride }) => (0..max)
                .map(|index| self.occurrence(node, row, shift + index * stride))
                .collect::<Result<_>>()
                .map(Value::Array),
            Some(Array::Table(table)) if self.unknown.contains(&table) => Ok(Value::Absent),
            Some(Array::Table(table)) => {
                let mut values = Vec::new();
                loop {
                    self.indexes.push(values.len() + 1);
                    let row = self.rows.remove(&(table, self.indexes.clone()));
                    let value = row.map(|row| self.occurrence(node, row, 0)).transpose()?;
                    self.indexes.pop();
                    let Some(value) = value else { return Ok(Value::Array(values)) };
                    values.push(value);
                }
            }
            Some(Array::Json { column }) => match row.cell(self.side, column) {
                Cell::Value(text) => json_item(node, text.trim()),
                other => Ok(other.into()),
            },
            Some(Array::WithinJson) => Ok(Value::Absent),
        }
    }

    fn occurrence(&mut self, node: &Node, row: &'a Member, shift: usize) -> Result<Value<'a>> {
        if node.members.is_empty() {
            return Ok(node
                .column
                .map_or(Cell::Absent, |it| row.cell(self.side, it + shift))
                .into());
        }
        let members = node.members.iter().map(|member| self.item(member, row, shift));
        members.collect::<Result<_>>().map(Value::Group)
    }
}

impl<'a> From<Cell<'a>> for Value<'a> {
    fn from(cell: Cell<'a>) -> Self {
        match cell {
            Cell::Absent => Self::Absent,
            Cell::Null => Self::Null,
            Cell::Value(text) => Self::Text(text.into()),
        }
    }
}

fn json_item<'a>(node: &Node, json: &'a str) -> Result<Value<'a>> {
    if node.item.occurs.is_none() || json == "null" {
        return json_occurrence(node, json);
    }
    let mut items = Vec::new();
    let read = json::try_each_item(json, |item| {
        items.push(item);
        Some(())
    });
    read.ok_or_else(|| wrong_json(node, json, "an array"))?;
    items.into_iter().map(|it| json_occurrence(node, it)).collect::<Result<_>>().map(Value::Array)
}

fn json_occurrence<'a>(node: &Node, json: &'a str) -> Result<Value<'a>> {
    if json == "null" {
        return Ok(Value::Null);
    }
    if node.members.is_empty() {
        let bare = (!json.starts_with(['"', '[', '{'])).then_some(json.into());
        let text = bare.or_else(|| json::string(json));
        return text.map(Value::Text).ok_or_else(|| wrong_json(node, json, "a single value"));
    }
    let mut members = json::members(json).map_err(|_| wrong_json(node, json, "an object"))?;
    let group = json_group(node, &mut members)?;
    let unknown = |(name, _): &(Cow<str>, _)| {
        Err(wrong_json(node, json, &format!("an object with no member {}", excerpt(name))))
    };
    members.first().map_or(Ok(group), unknown)
}

/// Takes the group's members out of an object's.
fn json_group<'a>(group: &Node, members: &mut json::Members<'a>) -> Result<Value<'a>> {
    let values = group.members.iter().map(|node| match &node.name {
        _ if node.guard.is_never() => Ok(Value::Absent),
        None => json_group(node, members),
        Some(name) => match members.iter().position(|member| same_name(&member.0, name)) {
            Some(position) => json_item(node, members.remove(position).1),
            None => Ok(Value::Absent),
        },
    });
    values.collect::<Result<_>>().map(Value::Group)
}

fn wrong_json(node: &Node, json: &str, wanted: &str) -> Error {
    let name = node.name.as_deref().unwrap_or_default();
    Error::rejected(format!("{name} is {}, and its copybook wants {wanted}", excerpt(json)))
        .fix("correct the JSON, or the copybook")
}
