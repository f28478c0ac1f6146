//! Reads framed messages and container files.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use afterimage_model::message::{Decoder, DecoderState, Message};
use afterimage_model::{Error, Event, Result, TableName};
use afterimage_settings::Settings;
use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;

use super::description::TableDescription;
use super::value::{datum, image, without_union};
use super::{CONTAINER_MAGIC, FRAME_MAGIC};
use crate::catalog::Catalog;
use crate::input::limits::check_tables;
use crate::sqdata::incoming::{Incoming, RawImage, malformed};
use crate::sqdata::router::Router;
use crate::sqdata::tags::{Metadata, Tag};
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};
use crate::{MAX_MESSAGE_BYTES, Schemas};

pub struct AvroDecoder {
    context: Context,
    registered: HashMap<u32, SchemaVersion>,
    /// The schema of the latest container file.
    contained: Option<SchemaVersion>,
}

struct Context {
    settings: Settings,
    schemas: Schemas,
    metadata: Metadata,
    router: Router,
    /// Of the records that are not flat, in whatever schema they come.
    catalog: Catalog,
}

/// One schema, and the tables that have come in it.
struct SchemaVersion {
    schema: Schema,
    description: TableDescription,
    tables: HashMap<TableName, Catalog>,
}

impl AvroDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        // This limits what a compressed block may grow to.
        apache_avro::util::max_allocation_bytes(settings.count(&MAX_MESSAGE_BYTES));
        let context = Context {
            settings: settings.clone(),
            schemas: schemas.clone(),
            metadata: Metadata::new(settings)?,
            router: Router::new(settings, schemas)?,
            catalog: Catalog::new(settings, schemas)?,
        };
        Ok(Self { context, registered: HashMap::new(), contained: None })
    }

    fn framed(&mut self, id: u32, mut datum: &[u8], events: &mut Vec<Event>) -> Result<()> {
        let version = match self.registered.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let registry = self.context.schemas.registry.as_ref().ok_or_else(|| {
                    Error::usage("this message is Avro, and its schema is in a registry")
                        .fix("set sqdata.registry to the registry's URL")
                })?;
                let text = registry.schema(id)?;
                let json = serde_json::from_str(&text).map_err(malformed)?;
                unknown.insert(SchemaVersion::new(
                    Schema::parse_str(&text).map_err(malformed)?,
                    &json,
                )?)
            }
        };
        let reader = GenericDatumReader::builder(&version.schema).build().map_err(malformed)?;
        let value = reader.read_value(&mut datum).map_err(malformed)?;
        if !datum.is_empty() {
            return Err(malformed(format!("it is longer than schema {id} says")));
        }
        version.append(&value, &mut self.context, events)
    }

    fn container(&mut self, file: &[u8], events: &mut Vec<Event>) -> Result<()> {
        let records = apache_avro::Reader::new(file).map_err(malformed)?;
        let schema = records.writer_schema();
        // Schemas that differ only in our properties are equal to the library, but not to us.
        let json = serde_json::to_value(schema).map_err(malformed)?;
        let fresh = SchemaVersion::new(schema.clone(), &json)?;
        self.contained.take_if(|known| known.description != fresh.description);
        let version = self.contained.get_or_insert(fresh);
        (1..).zip(records).try_for_each(|(number, record)| {
            (record.map_err(malformed))
                .and_then(|record| version.append(&record, &mut self.context, events))
                .map_err(|error| error.at(format_args!("record {number} of an Avro block")))
        })
    }
}

impl SchemaVersion {
    fn new(schema: Schema, json: &serde_json::Value) -> Result<Self> {
        Ok(Self { schema, description: TableDescription::new(json)?, tables: HashMap::new() })
    }

    fn append(
        &mut self,
        value: &Value,
        context: &mut Context,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let Value::Record(fields) = value else { return Err(malformed("it is not a record")) };
        let description = &self.description;
        let mut record = Incoming::default();
        let set_number = |name: &str, number: i64, record: &mut Incoming| {
            if context.metadata.tag_of(name) == Some(Tag::Seq) {
                record.set(Tag::Seq, number.to_string().into());
            }
        };
        for (name, value) in fields {
            match (&**name, without_union(value)) {
                (AFTER_IMAGE, value) => record.after = image(value, description, AFTER_IMAGE)?,
                (BEFORE_IMAGE, value) => record.before = image(value, description, BEFORE_IMAGE)?,
                (name, Value::String(text) | Value::Enum(_, text)) => {
                    match context.metadata.tag_of(name) {
                        Some(tag) => record.set(tag, text.into()),
                        None => record.set_other_text(name, text.into()),
                    }
                }
                (name, value @ (Value::Record(_) | Value::Array(_))) => {
                    if let Some(specimen) = description.specimen(name) {
                        record.set_other_container(
                            name,
                            RawImage::Nested(datum(value, specimen, name)?),
                        );
                    }
                }
                (name, Value::Int(number)) => set_number(name, (*number).into(), &mut record),
                (name, Value::Long(number)) => set_number(name, *number, &mut record),
                _ => {}
            }
        }

        let Context { router, catalog, .. } = context;
        if let Some(route) = router.route(&record, description.table.as_ref())? {
            return router.append(record, route, description.statement(), catalog, events);
        }
        let name = match &description.table {
            Some(name) => name.clone(),
            None => record.table().map(|(schema, table)| TableName::new(schema, table))?,
        };
        let count = self.tables.len();
        let catalog = match self.tables.entry(name.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                check_tables(count + 1)?;
                let schemas =
                    context.schemas.or_stated(&name, &description.after, &description.key)?;
                unknown.insert(Catalog::new(&context.settings, &schemas)?)
            }
        };
        record.append_to(events, &context.router.letters, catalog.table(&name.schema, &name.table)?)
    }
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        match *message.body {
            [FRAME_MAGIC, a, b, c, d, ref datum @ ..] => {
                self.framed(u32::from_be_bytes([a, b, c, d]), datum, events)
            }
            _ if message.body.starts_with(CONTAINER_MAGIC) => self.container(message.body, events),
            _ => Err(malformed("it starts with neither a schema id nor a container's header")),
        }
    }

    fn resume(&mut self, state: &DecoderState) -> Result<()> {
        self.context.router.inferred.resume(state)
    }

    fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        self.context.router.inferred.take_state_changes()
    }
}
