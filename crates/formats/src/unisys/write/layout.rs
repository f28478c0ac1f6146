//! Writes a change as a `MessageUnit`, from text prepared once for its table.

use afterimage_model::message::Route;
use afterimage_model::{Cell, Change, Operation, Result, Table};
use jiff::tz::Offset;

use super::field::{ColumnEncoder, Numbers};
use crate::names::ColumnSelection;
use crate::unisys::settings::Images;
use crate::xml;

pub struct Layout {
    pub route: Route,
    images: Images,
    /// The elements between the operations and the payload.
    heading: String,
    keyless_heading: String,
    fields: Vec<ColumnEncoder>,
}

impl Layout {
    pub fn new(table: &Table, route: Route, images: Images, raw: &ColumnSelection) -> Result<Self> {
        let element = |name: &str, text: &str| match xml::escape(text) {
            Ok(text) if text.is_empty() => Ok(format!("<{name} />")),
            Ok(text) => Ok(format!("<{name}>{text}</{name}>")),
            Err(error) => Err(error
                .at(table.name.to_string().escape_debug())
                .fix("rename it, or leave the table out with --tables")),
        };
        let schema = element("SchemaName", &table.name.schema)?;
        let classifier = element("ClassifierName", &table.name.table)?;
        let defined_at = Offset::UTC.to_datetime(table.defined_at);
        let heading = |key: &str| {
            format!(
                "<OrderInBatchUnit>0</OrderInBatchUnit>{schema}{classifier}{key}\
                 <SchemaLastModifiedDate>{defined_at:.3}</SchemaLastModifiedDate><Schema />"
            )
        };
        let key: String =
            table.key_names().map(|name| element("KeyOfTarget", name)).collect::<Result<_>>()?;
        let keyless_heading = heading("<KeysOfTarget />");
        let heading = match key.as_str() {
            "" => keyless_heading.clone(),
            key => heading(&format!("<KeysOfTarget>{key}</KeysOfTarget>")),
        };
        let fields = table.columns.iter().enumerate().map(|(position, column)| {
            let is_raw = raw.includes(&table.name, &column.name);
            ColumnEncoder::new(column, table.key.contains(&position), is_raw)
        });
        Ok(Self { route, images, heading, keyless_heading, fields: fields.collect() })
    }

    pub fn write_unit(&self, out: &mut String, change: &Change, numbers: Numbers) -> Result<()> {
        let (source, target) = self.operations(change);
        out.push_str("<MessageUnit><SourceOperation>");
        out.push_str(source);
        out.push_str("</SourceOperation><TargetOperation>");
        out.push_str(target);
        out.push_str("</TargetOperation>");
        if change.operation == Operation::Clear {
            out.push_str(&self.keyless_heading);
            out.push_str("<MessagePayload /></MessageUnit>");
            return Ok(());
        }
        out.push_str(&self.heading);
        if change.operation == Operation::Insert {
            out.push_str("<MessagePayload><BeforeImage />");
        } else {
            out.push_str("<MessagePayload><BeforeImage>");
            self.write_image(out, change, numbers, |column| self.before_cell(change, column))?;
            out.push_str("</BeforeImage>");
        }
        if change.operation == Operation::Delete {
            out.push_str("<AfterImage />");
        } else {
            out.push_str("<AfterImage>");
            self.write_image(out, change, numbers, |column| self.after_cell(change, column))?;
            out.push_str("</AfterImage>");
        }
        out.push_str("</MessagePayload></MessageUnit>");
        Ok(())
    }

    /// `Modify` tells a reader that the row is whole, so a partial one is always an `Update`.
    fn operations(&self, change: &Change) -> (&'static str, &'static str) {
        let is_dmsii = self.images == Images::Dmsii;
        let update = || {
            let has_old_row =
                || (0..self.fields.len()).all(|at| !change.before.get(at).is_absent());
            if is_dmsii && (change.whole_row || has_old_row()) { "Modify" } else { "Update" }
        };
        match change.operation {
            Operation::Insert => (if is_dmsii { "Create" } else { "Insert" }, "Insert"),
            Operation::Update => (update(), "Update"),
            Operation::Merge => (update(), "Merge"),
            Operation::Delete => ("Delete", "Delete"),
            Operation::Clear => ("DeleteAll", ""),
        }
    }

    fn before_cell<'a>(&self, change: &'a Change, column: usize) -> Cell<'a> {
        let is_key = self.fields[column].is_key;
        if !is_key && self.images == Images::Rdms && !change.table.key.is_empty() {
            Cell::Absent
        } else if is_key || change.operation == Operation::Delete {
            change.old_cell(column)
        } else {
            change.before.get(column)
        }
    }

    /// A merge keeps its unchanged fields, since it may have to insert the row.
    fn after_cell<'a>(&self, change: &'a Change, column: usize) -> Cell<'a> {
        match (change.operation, self.images) {
            (Operation::Insert, _) => change.after.get(column),
            (Operation::Update, Images::Rdms) => match change.after.get(column) {
                unchanged if unchanged == change.before.get(column) => Cell::Absent,
                changed => changed,
            },
            _ => change.new_cell(column),
        }
    }

    fn write_image<'a>(
        &self,
        out: &mut String,
        change: &Change,
        numbers: Numbers,
        cell: impl Fn(usize) -> Cell<'a>,
    ) -> Result<()> {
        out.push('{');
        let start = out.len();
        for (column, field) in self.fields.iter().enumerate() {
            let cell = cell(column);
            if cell.is_absent() {
                continue;
            }
            if out.len() > start {
                out.push(',');
            }
            field.write(out, cell.value(), numbers).map_err(|error| {
                error.at(format_args!("column {}", change.table.columns[column].name))
            })?;
        }
        out.push('}');
        Ok(())
    }
}
