//! Reads a record from JSON, borrowing what it can.

use std::borrow::Cow;
use std::fmt;

use afterimage_model::message::{Decoder, Message, Part};
use afterimage_model::{Event, Result};
use afterimage_settings::Settings;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Schemas;
use crate::catalogue::Catalogue;
use crate::sqdata::letters::Letters;
use crate::sqdata::reader::{Incoming, catalogue, malformed};
use crate::sqdata::tags::Metadata;
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

pub struct Reader {
    metadata: Metadata,
    letters: Letters,
    catalogue: Catalogue,
}

/// The tags may be renamed, but the images may not.
pub fn recognises(body: &[u8]) -> bool {
    serde_json::from_slice(body).is_ok_and(|Members(members)| {
        members.iter().any(|(Text(name), _)| name == AFTER_IMAGE || name == BEFORE_IMAGE)
    })
}

impl Reader {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        Ok(Self {
            metadata: Metadata::new(settings)?,
            letters: Letters::new(settings)?,
            catalogue: catalogue(settings, schemas)?,
        })
    }
}

impl Decoder for Reader {
    fn part(&mut self, _message: Message) -> Result<Part> {
        Ok(Part::Whole { thread: String::new() })
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        if message.body.is_empty() {
            return Ok(()); // A tombstone repeats the delete before it.
        }
        let Members(members) = serde_json::from_slice(message.body).map_err(malformed)?;
        let mut record = Incoming::default();
        for (Text(name), value) in members {
            match (&*name, value.get()) {
                (_, "null") => {}
                (AFTER_IMAGE, json) => record.after = Some(json),
                (BEFORE_IMAGE, json) => record.before = Some(json),
                (name, json) => {
                    if let Some(tag) = self.metadata.tag_of(name) {
                        record.set(tag, scalar(json).map_err(|error| error.at(name))?);
                    }
                }
            }
        }
        let (schema, table) = record.table()?;
        record.append_to(events, &self.letters, self.catalogue.table(schema, table)?)
    }
}

fn scalar(json: &str) -> Result<Cow<'_, str>> {
    if !json.starts_with(['"', '{', '[']) {
        return Ok(json.into());
    }
    serde_json::from_str(json).map(|Text(text)| text).map_err(malformed)
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(8)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
