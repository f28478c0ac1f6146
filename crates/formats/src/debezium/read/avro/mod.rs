//! Messages in Avro, as Kafka Connect's converters write them for a schema registry.
//!
//! Each is rewritten as the JSON that `JsonConverter` would have written. The Avro library is not
//! used: it builds a tree of values dozens of times the size of the message, and it refuses or
//! converts logical types that must be read by their Connect names.

mod datum;
mod schema;

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::message::{Message, SchemaRegistry};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use super::connect::ConnectField;
use super::envelope::Input;
use crate::{MAX_MESSAGE_BYTES, Schemas};
use schema::AvroSchema;

pub struct AvroReader {
    schemas: Registered,
    /// The most bytes that a key or a value may take as JSON.
    room: usize,
    key: String,
    value: String,
}

struct Registered {
    registry: Option<Arc<dyn SchemaRegistry>>,
    by_id: HashMap<u32, Arc<(AvroSchema, Arc<ConnectField>)>>,
}

/// The schema's id and the datum of a message in Confluent's framing.
fn unframe(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let [0, a, b, c, d, datum @ ..] = bytes else { return None };
    Some((u32::from_be_bytes([*a, *b, *c, *d]), datum))
}

pub fn is_framed(message: Message) -> bool {
    unframe(message.body).is_some() && crate::encoding::utf16(message.body).is_none()
}

/// Whether the schema that the message names is one that Debezium wrote.
pub fn is_avro(message: Message, schemas: &Schemas) -> Result<bool> {
    let (Some((id, _)), Some(registry)) = (unframe(message.body), &schemas.registry) else {
        return Ok(false);
    };
    Ok(AvroSchema::parse(&registry.schema(id)?).is_ok_and(|schema| schema.is_debeziums()))
}

impl AvroReader {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Self {
        Self {
            schemas: Registered { registry: schemas.registry.clone(), by_id: HashMap::new() },
            room: settings.count(&MAX_MESSAGE_BYTES).saturating_mul(2),
            key: String::new(),
            value: String::new(),
        }
    }

    pub fn is_envelope(&mut self, body: &[u8]) -> Result<bool> {
        unframe(body).map_or(Ok(false), |(id, _)| Ok(self.schemas.get(id)?.0.is_envelope()))
    }

    /// A key that is not in Avro stays as it is, since a key has a converter of its own.
    pub fn read<'a>(&'a mut self, message: Message<'a>) -> Result<Input<'a>> {
        let Self { schemas, room, key, value } = self;
        let mut input = Input { message, ..Input::default() };
        if !message.body.is_empty() {
            let framed = unframe(message.body).ok_or_else(unframed)?;
            input.value_schema = Some(schemas.rewrite(framed, value, *room)?);
            input.message.body = value.as_bytes();
        }
        if let Some(framed) = message.key.and_then(unframe) {
            let schema = schemas.rewrite(framed, key, *room);
            input.key_schema = Some(schema.map_err(|error| error.at("its key"))?);
            input.message.key = Some(key.as_bytes());
        }
        Ok(input)
    }
}

impl Registered {
    fn get(&mut self, id: u32) -> Result<Arc<(AvroSchema, Arc<ConnectField>)>> {
        if let Some(known) = self.by_id.get(&id) {
            return Ok(known.clone());
        }
        let registry = self.registry.as_ref().ok_or_else(|| {
            Error::usage("this message is Avro, and its schema is in a registry")
                .fix("set sqdata.registry to the registry's URL")
        })?;
        // No registry gives this id, and it is how an id of eight bytes starts.
        if id == 0 {
            return Err(unframed());
        }
        let schema = AvroSchema::parse(&registry.schema(id)?).map_err(|reason| {
            Error::new(format!("schema {id} in the registry is not Avro: {reason}"))
                .fix("check that the producer's converter is for Avro, and uses this registry")
        })?;
        let field = schema.to_connect().to_field().into();
        Ok(self.by_id.entry(id).or_insert((schema, field).into()).clone())
    }

    fn rewrite(
        &mut self,
        (id, datum): (u32, &[u8]),
        json: &mut String,
        room: usize,
    ) -> Result<Arc<ConnectField>> {
        let (schema, field) = &*self.get(id)?;
        json.clear();
        datum::to_json(schema, datum, json, room).map_err(|reason| {
            Error::new(format!("the message is not what schema {id} describes: {reason}"))
                .fix("check that sqdata.registry is the registry that the producer uses")
        })?;
        Ok(field.clone())
    }
}

fn unframed() -> Error {
    Error::new("the message does not start with the id of a schema, as Confluent's framing does")
        .fix(
            "check the source; Apicurio's converter needs apicurio.registry.as-confluent=true, \
         apicurio.registry.use-id=contentId and apicurio.registry.headers.enabled=false",
        )
}
