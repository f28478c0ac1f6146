//! Reads a record from JSON, borrowing what it can.

use std::borrow::Cow;

use afterimage_model::message::{Decoder, DecoderState, Message};
use afterimage_model::{Event, Result};
use afterimage_settings::Settings;

use crate::Schemas;
use crate::catalog::Catalog;
use crate::json::{Text, members_of_bytes, string};
use crate::nested::message::Statement;
use crate::sqdata::incoming::{Incoming, RawImage, malformed};
use crate::sqdata::router::Router;
use crate::sqdata::tags::Metadata;
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

pub struct JsonDecoder {
    metadata: Metadata,
    router: Router,
    catalog: Catalog,
}

/// The tags may be renamed, but the images may not.
pub fn recognises(body: &[u8]) -> bool {
    members_of_bytes(body).is_ok_and(|members| {
        members.iter().any(|(name, _)| name == AFTER_IMAGE || name == BEFORE_IMAGE)
    })
}

impl JsonDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        Ok(Self {
            metadata: Metadata::new(settings)?,
            router: Router::new(settings, schemas)?,
            catalog: Catalog::new(settings, schemas)?,
        })
    }
}

impl Decoder for JsonDecoder {
    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let mut record = Incoming::default();
        for (name, value) in members_of_bytes(message.body).map_err(malformed)? {
            match (&*name, value) {
                (_, "null") => {}
                (AFTER_IMAGE, json) => record.after = Some(RawImage::Json(json)),
                (BEFORE_IMAGE, json) => record.before = Some(RawImage::Json(json)),
                (name, json) => match (self.metadata.tag_of(name), json.as_bytes()) {
                    (Some(tag), _) => {
                        record.set(tag, scalar(json).map_err(|error| error.at(name))?)
                    }
                    (None, [b'{' | b'[', ..]) => {
                        record.set_other_container(name, RawImage::Json(json))
                    }
                    (None, _) => record.set_other_text(name, string(json).unwrap_or_default()),
                },
            }
        }
        if let Some(route) = self.router.route(&record, None)? {
            return self.router.append(
                record,
                route,
                Statement::default(),
                &mut self.catalog,
                events,
            );
        }
        let (schema, table) = record.table()?;
        let table = self.catalog.table(schema, table)?;
        record.append_to(events, &self.router.letters, table)
    }

    fn resume(&mut self, state: &DecoderState) -> Result<()> {
        self.router.inferred.resume(state)
    }

    fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        self.router.inferred.take_state_changes()
    }
}

fn scalar(json: &str) -> Result<Cow<'_, str>> {
    if !json.starts_with(['"', '{', '[']) {
        return Ok(json.into());
    }
    serde_json::from_str(json).map(|Text(text)| text).map_err(malformed)
}
