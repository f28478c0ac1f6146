//! Reads one `MessageUnit` as a change.

use std::borrow::Cow;

use afterimage_model::{Change, Error, Operation, Result, Row};
use jiff::{Timestamp, civil, tz::Offset};

use super::operation;
use crate::catalog::{Catalog, FeedTable, Image};
use crate::json::escape_raw_controls;
use crate::xml::{Cursor, Element, REPAIR};

/// `None` until its element has been read.
type ElementText<'a> = Option<Cow<'a, str>>;

#[derive(Default)]
pub struct MessageUnit<'a> {
    source_operation: ElementText<'a>,
    target_operation: ElementText<'a>,
    schema: ElementText<'a>,
    table: ElementText<'a>,
    key: Vec<Cow<'a, str>>,
    defined_at: ElementText<'a>,
    before: ElementText<'a>,
    after: ElementText<'a>,
}

impl<'a> MessageUnit<'a> {
    pub fn read(xml: &mut Cursor<'a>, element: Element<'a>) -> Result<Self> {
        let mut unit = Self::default();
        while let Some(child) = xml.child(element)? {
            let mut fill = |field: &mut ElementText<'a>| match field.replace(xml.text(child)?) {
                None => Ok(()),
                Some(_) => Err(child.misplaced(element)),
            };
            match child.name {
                "SourceOperation" => fill(&mut unit.source_operation)?,
                "TargetOperation" => fill(&mut unit.target_operation)?,
                "SchemaName" => fill(&mut unit.schema)?,
                "ClassifierName" => fill(&mut unit.table)?,
                "SchemaLastModifiedDate" => fill(&mut unit.defined_at)?,
                "KeysOfTarget" => unit.read_key(xml, child)?,
                "MessagePayload" => unit.read_payload(xml, child)?,
                "Schema" => xml.skip(child)?,
                "BeforeImage" | "AfterImage" => return Err(child.misplaced(element)),
                _ => drop(xml.text(child)?),
            }
        }
        Ok(unit)
    }

    fn read_key(&mut self, xml: &mut Cursor<'a>, list: Element<'a>) -> Result<()> {
        while let Some(column) = xml.child(list)? {
            if column.name != "KeyOfTarget" {
                return Err(column.misplaced(list));
            }
            self.key.extend(Some(xml.text(column)?).filter(|name| !name.is_empty()));
        }
        Ok(())
    }

    fn read_payload(&mut self, xml: &mut Cursor<'a>, payload: Element<'a>) -> Result<()> {
        while let Some(image) = xml.child(payload)? {
            let field = match image.name {
                "BeforeImage" if self.before.is_none() => &mut self.before,
                "AfterImage" if self.after.is_none() => &mut self.after,
                _ => return Err(image.misplaced(payload)),
            };
            *field = Some(escape_raw_controls(xml.lenient_text(image)?));
        }
        Ok(())
    }

    pub fn into_change(self, catalog: &mut Catalog) -> Result<Change> {
        if text(&self.table).is_empty() {
            return Err(Error::new("a MessageUnit has no ClassifierName").fix(REPAIR));
        }
        let table = catalog.table(text(&self.schema), text(&self.table))?;
        let operation = self.operation().map_err(|error| error.at(table.name()))?;
        let before = image(table, "BeforeImage", text(&self.before))?;
        let after = image(table, "AfterImage", text(&self.after))?;
        let defined_at = || schema_date(text(&self.defined_at));
        let mut change = table.change(operation, [before, after], &self.key, defined_at)?;
        let source = text(&self.source_operation);
        change.whole_row = operation::has_whole_row(operation, source) || has_whole_images(&change);
        // Some inserts have their row, or its key, in the before image.
        if operation == Operation::Insert && !change.before.is_empty() {
            change.after = (0..change.table.columns.len()).map(|at| change.new_cell(at)).collect();
            change.before = Row::default();
        }
        let is_new_row = operation == Operation::Merge && matches!(source, "Insert" | "Create");
        if operation == Operation::Insert || is_new_row {
            table.fill_defaults(&mut change.after);
        }
        Ok(change)
    }

    fn operation(&self) -> Result<Operation> {
        let source = text(&self.source_operation);
        let has_image = !text(&self.before).is_empty() || !text(&self.after).is_empty();
        match (operation::parse(source, text(&self.target_operation))?, has_image) {
            (Operation::Clear, true) => {
                Err(Error::new("a DeleteAll has an image, as if it meant one row").fix(REPAIR))
            }
            (Operation::Clear, false) => Ok(Operation::Clear),
            (Operation::Delete, false) if source == "DeleteAll" => Ok(Operation::Clear),
            (operation, true) => Ok(operation),
            (operation, false) => {
                Err(Error::new(format!("this {operation:?} has no image of its row")).fix(REPAIR))
            }
        }
    }
}

/// Whether both images have every known column. An RDMS update has only the key before, so that
/// shows whole rows, unless the key is all that is known of the table.
fn has_whole_images(Change { table, operation, before, after, .. }: &Change) -> bool {
    let is_in_both = |column| !before.get(column).is_absent() && !after.get(column).is_absent();
    *operation != Operation::Delete
        && table.columns.len() > table.key.len()
        && (0..table.columns.len()).all(is_in_both)
}

fn text<'a>(field: &'a ElementText) -> &'a str {
    field.as_deref().unwrap_or_default()
}

fn image<'a>(table: &mut FeedTable, element: &str, json: &'a str) -> Result<Image<'a>> {
    if json.is_empty() {
        return Ok(Image::default());
    }
    table.json_image(json).map_err(|error| {
        Error::new(format!("{}: bad JSON in {element}: {error} of the image", table.name()))
            .with_cause(error)
            .fix("repair the image: it must be one JSON object, with a plain value for each column")
    })
}

/// A date with no offset is taken as UTC. It is not row data, so a bad one is not an error.
fn schema_date(text: &str) -> Timestamp {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    text.parse().ok().or_else(in_utc).unwrap_or(Timestamp::UNIX_EPOCH)
}
