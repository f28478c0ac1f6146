//! A table's names, escaped once, and the parts of a document that are made from them.

use std::fmt::Write;

use afterimage_model::message::Route;
use afterimage_model::{Cell, Change, Column, Error, Remedy, Result, Table, Type};

use super::text::{self, Within};
use crate::connx::settings::{ILLEGAL_CHARACTERS, Illegal};
use crate::connx::sizes::{self, Sizes};
use crate::{json, xml};

const RENAME: &str = "rename it at the source, or leave the table out with --tables";

pub struct Layout {
    pub route: Route,
    /// The whole `tableName` element.
    pub table_name: String,
    fields: Vec<ColumnLayout>,
    illegal: Illegal,
}

struct ColumnLayout {
    column: Column,
    /// `<field name="…"`
    opening: String,
    quoted_name: String,
}

impl Layout {
    pub fn new(table: &Table, route: Route, illegal: Illegal) -> Result<Self> {
        let with_fix = |error: Error| error.at(&table.name).fix(RENAME);
        let name = xml::escape(&table.name.table).map_err(with_fix)?;
        let fields = table.columns.iter().map(|column| {
            ColumnLayout::new(column)
                .map_err(|e| with_fix(e.at(format_args!("column {:?}", column.name))))
        });
        let table_name = format!("<tableName>{name}</tableName>");
        Ok(Self { route, table_name, fields: fields.collect::<Result<_>>()?, illegal })
    }

    pub fn write_definition(&self, out: &mut String) {
        out.push_str("<fields>");
        for ColumnLayout { column, opening, .. } in &self.fields {
            let Sizes { length, precision, scale } = Sizes::of(column);
            let _ =
                write!(out, r#"{opening} length="{length}" pre="{precision}" scale="{scale}"/>"#);
        }
        out.push_str("</fields>");
    }

    pub fn write_new_row(&self, out: &mut String, change: &Change) -> Result<()> {
        out.push_str("<fields>");
        for (position, field) in self.fields.iter().enumerate() {
            match change.new_cell(position) {
                Cell::Absent => {}
                Cell::Null => out.extend([&field.opening, "/>"]),
                Cell::Value(value) => {
                    out.extend([&field.opening, " value=\""]);
                    field.push(out, value, Within::Attribute, self.illegal)?;
                    out.push_str("\"/>");
                }
            }
        }
        out.push_str("</fields>");
        Ok(())
    }

    /// Writes tests of the old key or, for a table with no key, of all that is known of the old
    /// row.
    pub fn write_criteria(&self, out: &mut String, change: &Change) -> Result<()> {
        let key = &change.table.key;
        let has_key = key.iter().all(|&position| !change.old_cell(position).is_absent());
        if !key.is_empty() && (has_key || change.tests_its_criteria()) {
            self.write_tests(out, key.iter().map(|&at| (&self.fields[at], change.old_cell(at))))
        } else if key.is_empty() && !change.before.is_empty() {
            self.write_tests(out, self.fields.iter().zip(change.before.cells()))
        } else {
            Err(Error::rejected("the change identifies no row, so it can have no whereCriteria")
                .fix(format!("name a key that it carries with --key {}=COLUMN", change.table.name)))
        }
    }

    fn write_tests<'a>(
        &self,
        out: &mut String,
        tests: impl Iterator<Item = (&'a ColumnLayout, Cell<'a>)>,
    ) -> Result<()> {
        let mut lead = "<whereCriteria>";
        for (field, cell) in tests.filter(|(_, cell)| !cell.is_absent()) {
            out.extend([std::mem::replace(&mut lead, "AND "), &field.quoted_name]);
            let Some(value) = cell.value() else {
                out.push_str(" IS NULL ");
                continue;
            };
            let (opening, closing) = match field.column.ty {
                Type::Binary => (" = x'", "' "),
                // `NaN` and the infinities are not numeric literals in SQL.
                _ if sizes::is_number(&field.column) && json::is_number(value) => (" = ", " "),
                _ => (" = '", "' "),
            };
            out.push_str(opening);
            field.push(out, value, Within::Sql('\''), self.illegal)?;
            out.push_str(closing);
        }
        out.push_str("</whereCriteria>");
        Ok(())
    }
}

impl ColumnLayout {
    fn new(column: &Column) -> Result<Self> {
        let (mut opening, mut quoted_name) = ("<field name=\"".to_owned(), "\"".to_owned());
        text::push(&mut opening, &column.name, Within::Attribute, Illegal::Refuse)?;
        text::push(&mut quoted_name, &column.name, Within::Sql('"'), Illegal::Refuse)?;
        Ok(Self {
            column: column.clone(),
            opening: opening + "\"",
            quoted_name: quoted_name + "\"",
        })
    }

    fn push(&self, out: &mut String, value: &str, within: Within, illegal: Illegal) -> Result<()> {
        text::push(out, value, within, illegal).map_err(|error| {
            error.at(format_args!("column {}", self.column.name)).fix(Remedy::Setting {
                key: ILLEGAL_CHARACTERS.key,
                value: "replace",
                effect: "writes U+FFFD in its place",
            })
        })
    }
}
