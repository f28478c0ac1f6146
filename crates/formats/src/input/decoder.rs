//! The decoder that stands before every format's own.

use std::borrow::Cow;

use afterimage_model::message::{Decoder, Message, Part, Role};
use afterimage_model::{Error, Event, Result};
use afterimage_settings::{Settings, UserKeys};

use super::limits::{MAX_MESSAGE_BYTES, check_json_depth, check_size};
use super::{encoding, json_extent};
use crate::names::excerpt;
use crate::registry::Format;
use crate::settings::FROM_FORMAT;
use crate::{Schemas, registry, xml};

pub struct AnyDecoder {
    settings: Settings,
    schemas: Schemas,
    size_limit: usize,
    /// The format's own, once it is named or recognised.
    chosen: Option<(&'static Format, Box<dyn Decoder>)>,
    /// A bad first message must not decide the format of those that follow.
    is_format_proven: bool,
}

impl AnyDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        // A mistake in --key should not wait for the first message.
        UserKeys::new(settings)?;
        let named = || registry::named(settings, &FROM_FORMAT);
        Self::of(settings.is_given(&FROM_FORMAT).then(named).transpose()?, settings, schemas)
    }

    fn of(format: Option<&'static Format>, settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let with_decoder = |it: &'static Format| (it.decoder)(settings, schemas).map(|to| (it, to));
        Ok(Self {
            chosen: format.map(with_decoder).transpose()?,
            is_format_proven: format.is_some(),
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

    fn with_chosen<T>(
        &mut self,
        message: Message,
        read: impl FnOnce(&mut dyn Decoder) -> Result<T>,
    ) -> Result<T> {
        let (format, decoder) = match &mut self.chosen {
            Some(chosen) => chosen,
            unknown => {
                let format = registry::recognise(message).ok_or_else(|| unrecognised(message))?;
                unknown.insert((format, (format.decoder)(&self.settings, &self.schemas)?))
            }
        };
        read(&mut **decoder).map_err(|error| match registry::recognise(message) {
            Some(other) if !(format.recognises)(message) => {
                let (seeming, expected) = (other.name, format.name);
                Error::new(format!("the message looks like {seeming}, and is read as {expected}"))
                    .fix(format!("check {}; a source holds one format", FROM_FORMAT.label()))
            }
            _ => error,
        })
    }
}

impl Decoder for AnyDecoder {
    fn part(&mut self, message: Message) -> Result<Part> {
        let Some(body) = self.plain_body(message)? else {
            return Ok(Part::Unmarked(Role::Empty));
        };
        let message = Message { body: &body, ..message };
        self.with_chosen(message, |decoder| decoder.part(message))
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let Some(body) = self.plain_body(message)? else { return Ok(()) };
        let message = Message { body: &body, ..message };
        self.with_chosen(message, |decoder| decoder.decode(message, events))?;
        self.is_format_proven = true;
        Ok(())
    }

    fn successor(&self) -> Option<Result<Box<dyn Decoder>>> {
        let (format, _) = self.chosen.as_ref().filter(|_| self.is_format_proven)?;
        Some(Self::of(Some(format), &self.settings, &self.schemas).map(|it| Box::new(it) as _))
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
