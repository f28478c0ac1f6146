//! The decoder that stands before every format's own.

use std::borrow::Cow;

use afterimage_model::message::{Decoder, Message, Part, Role};
use afterimage_model::{Error, Event, Result};
use afterimage_settings::{Settings, UserKeys};

use super::limits::{MAX_MESSAGE_BYTES, check_json_depth, check_size};
use super::{encoding, json_extent};
use crate::names::excerpt;
use crate::settings::FROM_FORMAT;
use crate::{Schemas, registry, xml};

pub struct AnyDecoder {
    settings: Settings,
    schemas: Schemas,
    size_limit: usize,
    /// The format's own, once it is named or recognised.
    chosen: Option<Box<dyn Decoder>>,
}

impl AnyDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        // A mistake in --key should not wait for the first message.
        UserKeys::new(settings)?;
        let named = || (registry::named(settings, &FROM_FORMAT)?.decoder)(settings, schemas);
        Ok(Self {
            chosen: settings.is_given(&FROM_FORMAT).then(named).transpose()?,
            size_limit: settings.count(&MAX_MESSAGE_BYTES),
            settings: settings.clone(),
            schemas: schemas.clone(),
        })
    }

    /// `None` for a tombstone, or for white space and comments alone.
    fn plain_body<'a>(&self, message: Message<'a>) -> Result<Option<Cow<'a, [u8]>>> {
        check_size(message.body.len(), self.size_limit)?;
        let body = encoding::message_to_utf8(message.body)?;
        match &body[xml::padding(&body)..] {
            b"" | b"null" => return Ok(None),
            text if text.starts_with(b"<!DOCTYPE") => return Err(xml::has_dtd()),
            text @ [b'{' | b'[', ..] => check_json_depth(text)?,
            _ => {}
        }
        Ok(Some(body))
    }

    fn choose(&mut self, message: Message) -> Result<&mut Box<dyn Decoder>> {
        match &mut self.chosen {
            Some(decoder) => Ok(decoder),
            unknown => {
                let format = registry::recognise(message).ok_or_else(|| unrecognised(message))?;
                Ok(unknown.insert((format.decoder)(&self.settings, &self.schemas)?))
            }
        }
    }
}

impl Decoder for AnyDecoder {
    fn part(&mut self, message: Message) -> Result<Part> {
        let Some(body) = self.plain_body(message)? else {
            return Ok(Part::Unmarked(Role::Empty));
        };
        let message = Message { body: &body, ..message };
        self.choose(message)?.part(message)
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let Some(body) = self.plain_body(message)? else { return Ok(()) };
        let message = Message { body: &body, ..message };
        self.choose(message)?.decode(message, events)
    }
}

fn unrecognised(message: Message) -> Error {
    let text = &message.body[xml::padding(message.body)..];
    let is_cut_short = match text {
        [b'<', ..] => !text.contains(&b'>'),
        [b'{', ..] => !json_extent::is_whole(text),
        _ => false,
    };
    if is_cut_short {
        return json_extent::cut_short();
    }
    if let ([b'<' | b'{', ..], Err(fault)) = (text, str::from_utf8(message.body)) {
        return encoding::not_utf8(fault);
    }
    let start = excerpt(&String::from_utf8_lossy(text));
    Error::new(format!("cannot tell the format of the message that starts {start}")).fix(format!(
        "check the source, or pass {} {}",
        FROM_FORMAT.label(),
        registry::names()
    ))
}
