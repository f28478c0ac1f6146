//! An envelope as a change.

use std::borrow::Cow;
use std::collections::HashSet;

use afterimage_model::{Alteration, Cell, Change, Error, Operation, Result, TableName, Type};
use afterimage_settings::Settings;
use jiff::Timestamp;
use tracing::warn;

use super::assumptions::Assumptions;
use super::connect::{ConnectField, SchemaCache};
use super::connector::Connector;
use super::envelope::{Document, Envelope, Input, member, parse_row};
use super::history::History;
use super::image::ImageReader;
use super::tombstones::topic;
use super::value::Context;
use crate::catalog::{Catalog, FeedTable};
use crate::debezium::placeholder::Placeholder;
use crate::debezium::settings::{Databases, READ_CONNECTOR, READ_DATABASES, READ_PLACEHOLDER};
use crate::json::Members;
use crate::names::{excerpt, same_but_for_case};
use crate::{MAX_MESSAGE_BYTES, Schemas};

const CHECK_PRODUCER: &str = "check what wrote the message";
/// What Debezium's topic router adds to a key, to tell apart the tables that share a topic.
pub const ROUTER_FIELD: &str = "__dbz__physicalTableIdentifier";

pub struct ChangeDecoder {
    pub schemas: SchemaCache,
    pub history: History,
    pub state_changes: Vec<(String, Option<String>)>,
    catalog: Catalog,
    assumptions: Assumptions,
    placeholder: Placeholder,
    placeholder_name: String,
    databases: Databases,
    /// For messages that name none.
    connector: Connector,
    /// The most bytes that a change's cells may take.
    room: usize,
}

/// A change, with what a target must do before it.
pub type Decoded = (Option<Alteration>, Change);

impl ChangeDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let placeholder = settings.text(&READ_PLACEHOLDER);
        Ok(Self {
            schemas: SchemaCache::default(),
            history: History::default(),
            state_changes: Vec::new(),
            catalog: Catalog::new(settings, schemas)?,
            assumptions: Assumptions::new(settings),
            placeholder: Placeholder::new(placeholder),
            placeholder_name: placeholder.to_owned(),
            databases: settings.choice(&READ_DATABASES),
            connector: Connector::named(settings.text(&READ_CONNECTOR)),
            room: settings.count(&MAX_MESSAGE_BYTES).saturating_mul(2),
        })
    }

    fn connector(&self, envelope: &Envelope) -> Connector {
        envelope.source.connector.as_ref().map_or(self.connector, |name| Connector::named(&name.0))
    }

    pub fn lacks_values(&self, envelope: &Envelope, after: &Members) -> bool {
        let has_placeholder = || after.iter().any(|(_, value)| self.placeholder.matches(value));
        envelope.after.is_some() && (envelope.source.is_partial() || has_placeholder())
    }

    pub fn change(&mut self, envelope: &Envelope, input: &Input) -> Result<Decoded> {
        let (source, connector) = (&envelope.source, self.connector(envelope));
        let table = source.table.as_ref();
        let table =
            table.ok_or_else(|| Error::new("source.table is missing").fix(CHECK_PRODUCER))?;
        // Our own writer repeats the schema as the database, and names the pipeline as the server.
        let is_ours = connector == Connector::Afterimage;
        let schema = match source.database() {
            Some(database) if self.databases == Databases::Prefix && !is_ours => {
                Cow::Owned(format!("{database}_{}", source.schema()))
            }
            _ => source.schema().into(),
        };
        if self.databases != Databases::Merge && !is_ours {
            let name = self.catalog.table(&schema, &table.0)?.name();
            self.history.table(name).check_source(name, source)?;
        }
        self.change_in([&schema, &table.0], connector, envelope, input)
    }

    /// The delete that a tombstone stands for.
    pub fn delete(&mut self, table: &TableName, input: &Input) -> Result<Decoded> {
        let connector = match self.history.table(table).origin.connector {
            Connector::Unknown => self.connector,
            known => known,
        };
        let envelope = Envelope { op: "d".into(), ..Envelope::default() };
        self.change_in([&table.schema, &table.table], connector, &envelope, input)
    }

    /// Builds the change that an envelope describes.
    ///
    /// The old row is normally `before`. It comes from a key instead in two cases: a delete with no
    /// `before`, and the create half of a key change that lacks values, which becomes an update of
    /// the row under the old key. Where a connector pads a delete's `before` with values that the
    /// row never had, only the key's columns are kept.
    fn change_in(
        &mut self,
        [schema, name]: [&str; 2],
        connector: Connector,
        envelope: &Envelope,
        input: &Input,
    ) -> Result<Decoded> {
        let message = &input.message;
        let place = |error: Error| error.at(TableName::new(schema, name));
        let (mut before, mut after) =
            (envelope.row(envelope.before)?, envelope.row(envelope.after)?);
        [&before, &after].into_iter().try_for_each(refuse_avro_union).map_err(place)?;
        let is_partial = self.lacks_values(envelope, &after);
        let old_key = envelope.old_key(message).filter(|_| is_partial);
        let operation = match &*envelope.op {
            "c" | "" if old_key.is_some() => Operation::Update,
            "r" if connector == Connector::Afterimage && !before.is_empty() && !is_partial => {
                self.operation(envelope, false).map(|_| Operation::Merge).map_err(place)?
            }
            _ => self.operation(envelope, is_partial).map_err(place)?,
        };

        let key_document = message.key.and_then(Document::key);
        let mut key = key_document.map_or(Ok(Vec::new()), |key| parse_row(key.payload))?;
        let table = self.catalog.table(schema, name)?;
        let history = self.history.table(table.name());
        history.note_message(connector, topic(message), &key);
        let names_router = |names: &[String]| names.iter().any(|name| name == ROUTER_FIELD);
        let keeps_router =
            table.user_key().map_or(self.databases == Databases::Merge, names_router);
        let is_kept = |(name, _): &(Cow<str>, _)| keeps_router || name != ROUTER_FIELD;
        key.retain(is_kept);
        if let Some(old_key) = old_key {
            before = parse_row(old_key.payload)?;
            before.retain(is_kept);
        }
        let is_delete = operation == Operation::Delete;
        let has_padded_before = is_delete && !connector.has_true_before_images();
        let is_from_key = is_delete && before.is_empty();
        // The key may have a member that is no column, such as a router's.
        add_missing(if is_delete { &mut before } else { &mut after }, &key, operation);
        if is_delete && before.is_empty() {
            let error = Error::new("the delete identifies no row, as it has no before and no key")
                .fix("read the messages with their keys, or set REPLICA IDENTITY at the source");
            return Err(place(error));
        }
        let has_user_key = has_user_key(table, [&before, &after]);
        if has_user_key {
            warn_of_overruled_key(table, &key);
        }
        if is_delete && has_user_key {
            check_identity(table, &before, &key, has_padded_before).map_err(place)?;
        } else if has_padded_before && !key.is_empty() {
            before.retain(|(name, _)| member(&key, name).is_some());
        }

        let value_schema = self.schemas.get(envelope.schema)?.or(input.value_schema.clone());
        let row_schema = |part| match &value_schema {
            Some(schema) if envelope.is_flattened => Some(&**schema),
            schema => schema.as_ref()?.fields.get(part),
        };
        let key_schema = self.schemas.get(old_key.or(key_document).and_then(|key| key.schema))?;
        let key_schema = key_schema.or(input.key_schema.clone());
        let key_schema = key_schema.as_deref();
        let after_schemas = [row_schema("after"), key_schema.filter(|_| value_schema.is_some())];
        let before_schemas = match old_key {
            None if !is_from_key => [row_schema("before"), after_schemas[1]],
            _ => [key_schema, row_schema("after")],
        };
        let mut reader = ImageReader {
            table,
            types: &mut history.types,
            assumptions: self.assumptions,
            placeholder: &self.placeholder,
            context: Context { connector, room: self.room },
        };
        let after_image = reader.read(with_fields(&after, after_schemas)).map_err(place)?;
        let before_image = reader.read(with_fields(&before, before_schemas)).map_err(place)?;
        let is_whole = !after.is_empty() && !envelope.source.is_partial();
        history.types.finish(table, is_whole.then_some(&after));

        let names = key.iter().map(|(name, _)| name.clone());
        let stated_key = Vec::from_iter(names.filter(|_| !has_user_key));
        let images = [before_image, after_image];
        let mut change = table.change(operation, images, &stated_key, Timestamp::now)?;
        change.whole_row = envelope.after.is_some() && !is_partial;
        if envelope.op.is_empty() && operation == Operation::Merge && change.table.key.is_empty() {
            change.operation = Operation::Insert;
        }
        if has_padded_before && !change.table.key.is_empty() {
            let Change { table, before, .. } = &change;
            let kept = |at| if table.key.contains(&at) { before.get(at) } else { Cell::Absent };
            change.before = (0..table.columns.len()).map(kept).collect();
        }
        if !envelope.is_flattened {
            change.envelope.fingerprint =
                history.places.fingerprint(&change, envelope, connector, message);
        }
        self.state_changes.extend(history.take_change(table.name()));
        let alteration = table.take_alteration(&change.table);
        alteration.iter().for_each(warn_of_respelled_key);
        Ok((alteration, change))
    }

    fn operation(&self, envelope: &Envelope, is_partial: bool) -> Result<Operation> {
        let message = match &*envelope.op {
            op @ ("c" | "r" | "u") if envelope.after.is_none() => format!("op {op:?} has no after"),
            "c" | "r" if is_partial => {
                let placeholder = &self.placeholder_name;
                return Err(Error::new(format!("a new row has {placeholder} in place of a value"))
                    .fix(
                        "keep the messages' headers, or set REPLICA IDENTITY FULL at the source",
                    ));
            }
            "c" | "r" => return Ok(Operation::Insert),
            "" if envelope.is_flattened && !is_partial => return Ok(Operation::Merge),
            "" if envelope.is_flattened => return Ok(Operation::Update),
            "u" => return Ok(Operation::Update),
            "d" => return Ok(Operation::Delete),
            "t" => return Ok(Operation::Clear),
            op => format!("op {} is unknown", excerpt(op)),
        };
        Err(Error::new(message).fix(CHECK_PRODUCER))
    }
}

/// Avro's JSON encoding wraps each row, and each nullable value, in the name of its type.
fn refuse_avro_union(row: &Members) -> Result<()> {
    match &row[..] {
        [(name, value)] if name.ends_with(".Value") && value.starts_with('{') => Err(Error::new(
            "the row is in Avro's JSON encoding, as kafka-avro-console-consumer prints it",
        )
        .fix("read the topic itself, with --set sqdata.registry=URL")),
        _ => Ok(()),
    }
}

fn add_missing<'a>(row: &mut Members<'a>, key: &Members<'a>, operation: Operation) {
    if operation == Operation::Clear {
        return;
    }
    // A key with many members must not take quadratic time.
    let missing = match key.len() {
        ..=8 => Vec::from_iter(key.iter().filter(|(name, _)| !has_column(row, name)).cloned()),
        _ => {
            let names = HashSet::<_>::from_iter(row.iter().map(|(name, _)| name.to_lowercase()));
            key.iter().filter(|(name, _)| !names.contains(&name.to_lowercase())).cloned().collect()
        }
    };
    row.extend(missing);
}

fn has_column(row: &Members, wanted: &str) -> bool {
    member(row, wanted).is_some() || row.iter().any(|(name, _)| same_but_for_case(name, wanted))
}

/// Whether `--key` names columns that the table has. A pattern may also match a table without them,
/// and the message's key then stands.
fn has_user_key(table: &FeedTable, rows: [&Members; 2]) -> bool {
    let is_known = |name: &String| {
        rows.iter().any(|row| has_column(row, name)) || table.column_like(name).is_some()
    };
    table.user_key().is_some_and(|names| names.iter().all(is_known))
}

fn warn_of_overruled_key(table: &mut FeedTable, key: &Members) {
    let given = table.user_key().unwrap_or_default();
    let is_given = |name: &str| given.iter().any(|it| it == name || same_but_for_case(it, name));
    if !table.has_warned() && !key.iter().all(|(name, _)| is_given(name)) {
        let (given, stated) =
            (given.join(","), Vec::from_iter(key.iter().map(|it| &*it.0)).join(","));
        table.warn_once(&format!("--key {given} is used in place of its messages' key, {stated}"));
    }
}

/// Refuses a delete that does not give the columns of `--key`, or may have invented their values.
fn check_identity(
    table: &FeedTable,
    before: &Members,
    key: &Members,
    may_be_padded: bool,
) -> Result<()> {
    const PADDING: [&str; 6] = ["null", "0", "0.0", "\"\"", "false", "\"AA==\""];
    let mut others = before.iter().filter(|(name, _)| member(key, name).is_none());
    let is_padded = may_be_padded && !key.is_empty() && others.all(|(_, it)| PADDING.contains(it));
    let known = if is_padded { key } else { before };
    let Some(column) = table.user_key().into_iter().flatten().find(|it| !has_column(known, it))
    else {
        return Ok(());
    };
    Err(Error::rejected(format!("the delete does not give {column}, which --key names"))
        .fix("name the columns of the message's key, or set REPLICA IDENTITY FULL at the source"))
}

/// Each member with its field in the first of the schemas that has one for it.
fn with_fields<'a, 'n>(
    row: &'n Members<'a>,
    schemas: [Option<&'n ConnectField>; 2],
) -> impl Iterator<Item = (&'n str, &'a str, Option<&'n ConnectField>)> {
    row.iter().map(move |(name, json)| {
        (&**name, *json, schemas.iter().find_map(|schema| (*schema)?.fields.get(&**name)))
    })
}

/// `1.5` becomes `1.50`, which is another key to a target that keeps it as text.
fn warn_of_respelled_key(Alteration { old, new, .. }: &Alteration) {
    for &at in &new.key {
        if let (Type::Decimal(Some(was)), Type::Decimal(Some(is))) =
            (old.columns[at].ty, new.columns[at].ty)
            && was.scale != is.scale
        {
            warn!(
                "{}: its key column {} has gained digits; a target that keeps decimals as text, as \
                 SQLite does, no longer finds the older rows, so use --reload {0} there",
                new.name, new.columns[at].name
            );
        }
    }
}
