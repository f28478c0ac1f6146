//! The arrays of a COBOL record, and their occurrences when a record is read whole.
//!
//! A script that looks at a record's values must see the record in one piece. So its decoder puts
//! each array in a JSON column, and the rows of the child tables are made from that here.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_copybook::{Class, Content, Item, Number, Usage};
use afterimage_formats::nested::{self, Node, Plan};
use afterimage_model::{Cell, Change, Column, Error, Result, Row, Table, Transaction, Type};
use serde_json::value::RawValue;

use crate::expression::Fit;
use crate::mapping::{Mapping, Verdict};

/// An item with `OCCURS`. A description lists each array before those inside it.
#[derive(Clone)]
pub(crate) struct Array {
    pub name: String,
    /// Its columns are its parent's key, its index, and then its fields.
    pub table: Arc<Table>,
    /// The position of the index.
    pub index: usize,
    /// The array that it is inside.
    pub parent: Option<usize>,
    /// Its column in a record that is read whole, unless it is inside another array.
    pub column: Option<usize>,
    /// Each field's column and item.
    pub fields: Vec<(usize, Item)>,
    shape: Shape,
}

/// Where the parts of an occurrence's JSON go.
#[derive(Clone)]
enum Shape {
    Field(usize),
    Group(Vec<(String, Shape)>),
    Array(usize),
}

#[derive(Clone, Default)]
pub(crate) struct Occurrence {
    /// A row of the array's table, in which the parent's key is absent.
    pub row: Row,
    /// The occurrences of the arrays inside it, by the array's position.
    pub inner: HashMap<usize, Vec<Occurrence>>,
}

/// The arrays of a record. `apart` gives them child tables, and `read` is the record as it is read.
pub(super) fn arrays_of(apart: &Plan, record: usize, read: &Node) -> Vec<Array> {
    let mut walk = Walk { plan: apart, arrays: Vec::new() };
    walk.item(&apart.records[record].root, read, None);
    walk.arrays
}

struct Walk<'a> {
    plan: &'a Plan,
    arrays: Vec<Array>,
}

impl Walk<'_> {
    fn item(&mut self, node: &Node, read: &Node, parent: Option<usize>) -> Shape {
        let Some(nested::Array::Table(table)) = node.array else {
            return self.content(node, read, parent);
        };
        let (table, position) = (&self.plan.tables[table], self.arrays.len());
        self.arrays.push(Array {
            name: node.name.clone().unwrap_or_default(),
            table: table.table.clone(),
            index: table.inherited,
            parent,
            column: match read.array {
                Some(nested::Array::Json { column }) => Some(column),
                _ => None,
            },
            fields: Vec::new(),
            shape: Shape::Group(Vec::new()),
        });
        self.arrays[position].shape = self.content(node, read, Some(position));
        Shape::Array(position)
    }

    fn content(&mut self, node: &Node, read: &Node, array: Option<usize>) -> Shape {
        if let Some((array, column)) = array.zip(node.column) {
            self.arrays[array].fields.push((column, node.item.clone()));
            return Shape::Field(column);
        }
        let mut members = Vec::new();
        for (member, read) in node.members.iter().zip(&read.members) {
            match (self.item(member, read, array), &member.name) {
                (shape, Some(name)) => members.push((name.clone(), shape)),
                (Shape::Group(of_filler), None) => members.extend(of_filler),
                _ => {}
            }
        }
        Shape::Group(members)
    }
}

impl Array {
    /// The column of one of its fields, or of its index.
    pub fn column_named(&self, name: &str) -> Option<usize> {
        let own = self.table.columns[self.index..].iter().map(|it| it.name.as_str());
        Some(self.index + crate::names::position(name, own)?)
    }

    /// Whether an occurrence was left as spaces or binary zeros.
    ///
    /// A number that held those is null, unless something has made it zero. So zeros count as
    /// blank, but only beside a field that is plainly so: an amount of zero is no end of an array.
    pub fn is_blank(&self, row: &Row) -> bool {
        let mut is_plainly_blank = false;
        for (column, item) in &self.fields {
            match row.get(*column).value() {
                Some(number) if self.table.columns[*column].ty.is_number() => {
                    let digits = number.replace('.', "");
                    let digits = digits.trim_start_matches('0');
                    if !digits.is_empty() && !is_binary_of_spaces(item, digits) {
                        return false;
                    }
                    is_plainly_blank |= is_binary(item);
                }
                Some(text) if !text.trim_matches([' ', '\0']).is_empty() => return false,
                _ => is_plainly_blank = true,
            }
        }
        is_plainly_blank
    }
}

fn is_binary(item: &Item) -> bool {
    let Content::Field(field) = &item.content else { return false };
    matches!(
        field.class,
        Class::Float | Class::Number(Number { usage: Usage::Binary | Usage::NativeBinary, .. })
    )
}

/// Whether a binary field's bytes are EBCDIC spaces, which make a number too long for its picture.
fn is_binary_of_spaces(item: &Item, digits: &str) -> bool {
    is_binary(item)
        && item.length > 1
        && digits.parse() == Ok((0..item.length).fold(0_u128, |all, _| all << 8 | 0x40))
}

/// Reads the arrays of one table's records.
#[derive(Default)]
pub(crate) struct ArrayReader {
    pub arrays: Vec<Array>,
    /// For each array, the rules for its table, and then the way back to that table's columns.
    pub rules: Vec<Vec<Mapping>>,
}

impl ArrayReader {
    /// The occurrences of an outermost array, or `None` if the source did not send it.
    pub fn read(&self, array: usize, cell: Cell) -> Result<Option<Vec<Occurrence>>> {
        match cell {
            Cell::Absent => Ok(None),
            Cell::Null => Ok(Some(Vec::new())),
            Cell::Value(json) => self.occurrences(array, json).map(Some),
        }
    }

    fn occurrences(&self, position: usize, json: &str) -> Result<Vec<Occurrence>> {
        let array = &self.arrays[position];
        let items: Option<Vec<&RawValue>> = parse(json, array)?;
        let mut occurrences = Vec::new();
        for (index, item) in (1_usize..).zip(items.unwrap_or_default()) {
            let mut values = vec![None; array.table.columns.len()];
            let mut inner = HashMap::new();
            values[array.index] = Some(index.to_string());
            self.fill(array, &array.shape, item.get(), &mut values, &mut inner)?;
            let cells = values.iter().enumerate().map(|(column, value)| match value {
                _ if column < array.index => Cell::Absent,
                Some(text) => Cell::Value(text),
                None => Cell::Null,
            });
            let row = self.ruled(position, cells.collect())?;
            occurrences.extend(row.map(|row| Occurrence { row, inner }));
        }
        Ok(occurrences)
    }

    fn fill(
        &self,
        array: &Array,
        shape: &Shape,
        json: &str,
        values: &mut [Option<String>],
        inner: &mut HashMap<usize, Vec<Occurrence>>,
    ) -> Result<()> {
        match shape {
            _ if json == "null" => {}
            Shape::Array(position) => {
                _ = inner.insert(*position, self.occurrences(*position, json)?)
            }
            Shape::Group(members) => {
                let given: HashMap<String, &RawValue> = parse(json, array)?;
                for (name, member) in members {
                    if let Some(json) = given.get(name) {
                        self.fill(array, member, json.get(), values, inner)?;
                    }
                }
            }
            Shape::Field(column) => {
                let text: String =
                    if json.starts_with('"') { parse(json, array)? } else { json.into() };
                let Column { name, ty, .. } = &array.table.columns[*column];
                let fitted = Fit::new(Type::Untyped, *ty).apply(&text);
                values[*column] = Some(fitted.map_err(|why| misfit(name, why))?.into_owned());
            }
        }
        Ok(())
    }

    /// `None` if a rule's filter leaves the row out.
    fn ruled(&self, array: usize, row: Row) -> Result<Option<Row>> {
        let mut change = Change::insert(self.arrays[array].table.clone(), row);
        for step in &self.rules[array] {
            if step.apply(&mut change, &Transaction::default()).map_err(|it| step.file.error(it))?
                == Verdict::Discard
            {
                return Ok(None);
            }
        }
        Ok(Some(change.after))
    }
}

fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str, array: &Array) -> Result<T> {
    serde_json::from_str(json).map_err(|error| misfit(&array.name, error.to_string()))
}

fn misfit(name: &str, why: String) -> Error {
    Error::rejected(format!("{name} does not fit its description: {why}"))
        .fix("correct the value at the source, or the copybook")
}
