//! An envelope as a change.

use std::borrow::Cow;

use afterimage_model::message::Message;
use afterimage_model::{Cell, Change, Error, Operation, Result, Type};
use afterimage_settings::Settings;
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::connect::{ConnectField, SchemaCache};
use super::envelope::{Document, Envelope};
use super::value::Assumptions;
use crate::Schemas;
use crate::catalog::{Catalog, FeedTable, Image};
use crate::debezium::placeholder::{UNAVAILABLE, is_unavailable};
use crate::debezium::settings::{Bytes, Decimals, READ_BYTES, READ_DECIMALS};
use crate::json::{Members, members};
use crate::names::excerpt;

/// The connectors whose deletes carry only values that the row had. PostgreSQL's fills the
/// columns that were not logged with nulls, zeros and defaults.
const TRUE_BEFORE_IMAGES: [&str; 5] = ["afterimage", "mysql", "mariadb", "sqlserver", "db2"];
const CHECK_PRODUCER: &str = "check what wrote the message";

pub struct ChangeDecoder {
    catalog: Catalog,
    schemas: SchemaCache,
    assumptions: Assumptions,
}

impl ChangeDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let assumptions = Assumptions {
            base64_decimals: matches!(settings.choice(&READ_DECIMALS), Decimals::Base64),
            base64_bytes: matches!(settings.choice(&READ_BYTES), Bytes::Base64),
            micro_times: false,
        };
        let catalog = Catalog::new(settings, schemas)?;
        Ok(Self { catalog, schemas: SchemaCache::default(), assumptions })
    }

    /// Builds the change that an envelope describes.
    ///
    /// The old row is normally `before`. It comes from a key instead in two cases: a delete with no
    /// `before`, and the create half of a key change that lacks values, which becomes an update of
    /// the row under the old key. Where a connector pads a delete's `before` with values that the
    /// row never had, only the key's columns are kept.
    pub fn change(&mut self, envelope: &Envelope, message: &Message) -> Result<Change> {
        let source = &envelope.source;
        let name = source.table.as_deref();
        let name = name.ok_or_else(|| Error::new("source.table is missing").fix(CHECK_PRODUCER))?;
        let table = self.catalog.table(source.schema(), name)?;
        let place = |table: &FeedTable, error: Error| error.at(table.name());

        let (mut before, after) = (object(envelope.before)?, object(envelope.after)?);
        let is_partial = lacks_values(envelope, &after);
        let old_key = envelope.old_key(message).filter(|_| is_partial);
        let operation = match &*envelope.op {
            "c" if old_key.is_some() => Ok(Operation::Update),
            "r" if source.connector == "afterimage" && !before.is_empty() && !is_partial => {
                operation("r", false, envelope.after.is_some()).map(|_| Operation::Merge)
            }
            op => operation(op, is_partial, envelope.after.is_some()),
        };
        let operation = operation.map_err(|error| place(table, error))?;

        let key = message.key.and_then(Document::key);
        let key_members = key.map_or(Ok(Vec::new()), |key| parse(key.payload))?;
        let key_names: Vec<_> = key_members.iter().map(|(name, _)| name.clone()).collect();
        let is_delete = operation == Operation::Delete;
        let has_unreliable_before = is_delete && !TRUE_BEFORE_IMAGES.contains(&&*source.connector);
        if has_unreliable_before && !key_names.is_empty() {
            before.retain(|(name, _)| key_names.contains(name));
        }

        let schema = self.schemas.get(envelope.schema)?;
        let part = |name| schema.as_ref().and_then(|schema| schema.fields.get(name));
        let identifying_key = old_key.or(key.filter(|_| is_delete && before.is_empty()));
        let key_schema = self.schemas.get(identifying_key.and_then(|key| key.schema))?;
        let (before, before_schema) = match identifying_key {
            Some(key) => (parse(key.payload)?, key_schema.as_deref()),
            None => (before, part("before")),
        };
        if is_delete && before.is_empty() {
            let error = Error::new("the delete identifies no row, as it has no before and no key")
                .fix("read the messages with their keys, or set REPLICA IDENTITY at the source");
            return Err(place(table, error));
        }
        let micro_times = matches!(&*source.connector, "mysql" | "mariadb");
        let assumptions = Assumptions { micro_times, ..self.assumptions };
        let after = image(table, after, part("after"), assumptions);
        let before = image(table, before, before_schema, assumptions);
        let images = before.and_then(|before| Ok([before, after?]));
        let images = images.map_err(|error| place(table, error))?;

        let mut change = table.change(operation, images, &key_names, Timestamp::now)?;
        change.whole_row = envelope.after.is_some() && !is_partial;
        if has_unreliable_before && !change.table.key.is_empty() {
            let Change { table, before, .. } = &change;
            let kept = |at| if table.key.contains(&at) { before.get(at) } else { Cell::Absent };
            change.before = (0..table.columns.len()).map(kept).collect();
        }
        Ok(change)
    }
}

pub fn lacks_values(envelope: &Envelope, after: &Members) -> bool {
    envelope.after.is_some()
        && (envelope.source.is_partial() || after.iter().any(|(_, value)| is_unavailable(value)))
}

fn operation(op: &str, is_partial: bool, has_after: bool) -> Result<Operation> {
    let message = match op {
        "c" | "r" | "u" if !has_after => format!("op {op:?} has no after"),
        "c" | "r" if is_partial => {
            return Err(Error::new(format!("a new row has {UNAVAILABLE} in place of a value"))
                .fix("keep the messages' headers, or set REPLICA IDENTITY FULL at the source"));
        }
        "c" | "r" => return Ok(Operation::Insert),
        "u" => return Ok(Operation::Update),
        "d" => return Ok(Operation::Delete),
        "t" => return Ok(Operation::Clear),
        _ => format!("op {} is unknown", excerpt(op)),
    };
    Err(Error::new(message).fix(CHECK_PRODUCER))
}

pub fn object(json: Option<&RawValue>) -> Result<Members<'_>> {
    json.map_or(Ok(Vec::new()), |json| parse(json.get()))
}

fn parse(json: &str) -> Result<Members<'_>> {
    members(json).map_err(|error| {
        Error::new(format!("{} is no row: {error}", excerpt(json)))
            .with_cause(error)
            .fix(CHECK_PRODUCER)
    })
}

fn image<'a>(
    table: &mut FeedTable,
    members: Members<'a>,
    schema: Option<&ConnectField>,
    assumptions: Assumptions,
) -> Result<Image<'a>> {
    let (mut image, mut previous) = (Image::default(), None);
    for (name, json) in members {
        let field = schema.and_then(|schema| schema.fields.get(&*name));
        let (position, column) =
            table.typed_member(&name, previous, field.map(|field| field.ty))?;
        previous = Some(position);
        if is_unavailable(json) {
            continue;
        }
        let spelling = match field {
            // Bytes in a string are hex or base64, and the schema does not say which.
            Some(field) if (field.ty, column.ty) != (Type::Text(None), Type::Binary) => {
                Cow::Borrowed(&field.spelling)
            }
            _ => Cow::Owned(assumptions.spelling(column)),
        };
        let value = (json != "null").then(|| {
            let text = spelling.read(json, column.ty);
            let is_number = |text: &Cow<str>| Type::Decimal(None).canonical(text).is_ok();
            let is_in_doubt = field.is_none() && matches!(column.ty, Type::Decimal(_));
            text.filter(|text| !is_in_doubt || is_number(text)).ok_or_else(|| {
                let (decimals, bytes) = (READ_DECIMALS.key, READ_BYTES.key);
                Error::new(format!("column {name}: {} is not a valid {}", excerpt(json), column.ty))
                    .fix(format!("check the column's type, and {decimals} and {bytes}"))
            })
        });
        let value = value.transpose()?;
        if image.has(position) {
            let error = Error::new(format!("member {} comes twice", excerpt(&name)));
            return Err(error.fix(CHECK_PRODUCER));
        }
        image.put(position, value);
    }
    Ok(image)
}
