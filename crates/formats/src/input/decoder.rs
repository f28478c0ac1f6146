//! The decoder that stands before every format's own.

use std::borrow::Cow;

use afterimage_model::message::{Decoder, DecoderState, Message, Part, Role};
use afterimage_model::{Error, Event, Result};
use afterimage_settings::{Settings, UserKeys};

use super::json_extent;
use super::limits::{MAX_MESSAGE_BYTES, check_json_depth, check_size};
use crate::format::{self, Content, FORMATS, Format};
use crate::names::excerpt;
use crate::settings::FROM_FORMAT;
use crate::{Schemas, debezium, encoding, xml};

/// In the state, this names a format that reads tombstones, since a tombstone tells no format.
const FORMAT_ENTRY: &str = "format";

pub struct AnyDecoder {
    settings: Settings,
    schemas: Schemas,
    size_limit: usize,
    /// The format's own, once it is named or recognised.
    chosen: Option<(&'static Format, Box<dyn Decoder>)>,
    /// Whether the format was named, or has decoded a message. A bad first message must not decide
    /// the format of those that follow.
    is_format_proven: bool,
    /// For the format's decoder, once that is chosen.
    state: DecoderState,
}

impl AnyDecoder {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        // A mistake in --key should not wait for the first message.
        UserKeys::new(settings)?;
        let implied = debezium::is_implied(settings, schemas).then_some(&debezium::FORMAT);
        Self::of(Format::of_source(settings)?.or(implied), settings, schemas)
    }

    fn of(format: Option<&'static Format>, settings: &Settings, schemas: &Schemas) -> Result<Self> {
        let with_decoder = |it: &'static Format| (it.decoder)(settings, schemas).map(|to| (it, to));
        Ok(Self {
            chosen: format.map(with_decoder).transpose()?,
            is_format_proven: format.is_some(),
            state: DecoderState::new(),
            size_limit: settings.count(&MAX_MESSAGE_BYTES),
            settings: settings.clone(),
            schemas: schemas.clone(),
        })
    }

    /// Calls `read` with the format's decoder and the message in the form that it takes. Returns
    /// `None` for a message that holds nothing.
    fn delegate<T>(
        &mut self,
        message: Message,
        read: impl FnOnce(&mut dyn Decoder, Message) -> Result<T>,
    ) -> Result<Option<T>> {
        check_size(message.body.len(), self.size_limit)?;
        let mut format = self.chosen.as_ref().map(|(format, _)| *format);
        if format.is_none() {
            format = recognise_binary(message, &self.schemas)?;
        }
        let mut body = match format.filter(|format| format.content == Content::Binary) {
            Some(binary) => (!is_blank_for(binary, message)).then_some(message.body.into()),
            None => plain_text(message.body)?,
        };
        if message.key.is_some() && matches!(message.body, b"" | b"null") {
            let name = self.state.get(FORMAT_ENTRY);
            format =
                format.or_else(|| FORMATS.iter().find(|it| name.is_some_and(|to| it.name == to)));
            body = format.filter(|it| it.reads_tombstones).map(|_| Cow::default());
        }
        let Some(body) = body else { return Ok(None) };
        let message = Message { body: &body, ..message };
        let (format, decoder) = match &mut self.chosen {
            Some(chosen) => chosen,
            unknown => {
                let format = format.or_else(|| Format::recognise(Content::Text, message));
                let format = format.ok_or_else(|| unrecognised(message))?;
                let mut decoder = (format.decoder)(&self.settings, &self.schemas)?;
                decoder.resume(&self.state)?;
                unknown.insert((format, decoder))
            }
        };
        let read = read(&mut **decoder, message);
        read.map(Some)
            .map_err(|error| other_format(format, message, &self.schemas).unwrap_or(error))
    }
}

impl Decoder for AnyDecoder {
    fn part(&mut self, message: Message) -> Result<Part> {
        let part = self.delegate(message, |decoder, message| decoder.part(message))?;
        Ok(part.unwrap_or(Part::Unmarked(Role::Empty)))
    }

    fn decode(&mut self, message: Message, events: &mut Vec<Event>) -> Result<()> {
        let decoded = self.delegate(message, |decoder, message| decoder.decode(message, events))?;
        self.is_format_proven |= decoded.is_some();
        Ok(())
    }

    fn successor(&self) -> Option<Result<Box<dyn Decoder>>> {
        let (format, _) = self.chosen.as_ref().filter(|_| self.is_format_proven)?;
        Some(Self::of(Some(format), &self.settings, &self.schemas).map(|it| Box::new(it) as _))
    }

    fn resume(&mut self, state: &DecoderState) -> Result<()> {
        self.state.clone_from(state);
        self.chosen.iter_mut().try_for_each(|(_, decoder)| decoder.resume(state))
    }

    fn take_state_changes(&mut self) -> Vec<(String, Option<String>)> {
        let Some((format, decoder)) = &mut self.chosen else { return Vec::new() };
        let mut changes = decoder.take_state_changes();
        if !changes.is_empty() && format.reads_tombstones {
            let earlier = self.state.insert(FORMAT_ENTRY.to_owned(), format.name.to_owned());
            if earlier.as_deref() != Some(format.name) {
                changes.push((FORMAT_ENTRY.to_owned(), Some(format.name.to_owned())));
            }
        }
        changes
    }
}

/// The message in UTF-8. Returns `None` for a tombstone, or for white space and comments alone.
fn plain_text(body: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
    let body = encoding::decode_message(body)?;
    match &body[xml::padding(&body)..] {
        b"" | b"null" => return Ok(None),
        text if text.starts_with(b"<!DOCTYPE") => return Err(xml::has_dtd()),
        text @ [b'{' | b'[', ..] => check_json_depth(text)?,
        _ => {}
    }
    Ok(Some(body))
}

/// Blank text is skipped in a binary feed only if it cannot be one of the format's records.
fn is_blank_for(binary: &Format, message: Message) -> bool {
    message.body.is_empty()
        || disowns(binary, message) && matches!(plain_text(message.body), Ok(None))
}

/// Whether the format can tell that the message is not in it.
fn disowns(format: &Format, message: Message) -> bool {
    format.recognises.is_some_and(|recognises| !recognises(message))
}

/// Two formats frame Avro alike, and only the schema that a message names tells them apart.
fn recognise_binary(message: Message, schemas: &Schemas) -> Result<Option<&'static Format>> {
    Ok(match Format::recognise(Content::Binary, message) {
        Some(_) if debezium::is_avro(message, schemas)? => Some(&debezium::AVRO),
        format => format,
    })
}

/// A better error than the decoder's own, if the message plainly is in another format.
fn other_format(format: &Format, message: Message, schemas: &Schemas) -> Option<Error> {
    let text = Format::recognise(Content::Text, message);
    let other = text.or_else(|| recognise_binary(message, schemas).ok()?)?;
    let is_framed = debezium::AVRO.recognises.is_some_and(|it| it(message));
    if is_framed && schemas.registry.is_none() && other.content == Content::Binary {
        let message = format!("the message is Avro, and is read as {}", format.name);
        let fix = format!(
            "leave out {}, and set sqdata.registry to the URL of its schema registry",
            FROM_FORMAT.label()
        );
        return (format.content == Content::Text).then(|| Error::new(message).fix(fix));
    }
    let is_other = disowns(format, message) || (is_framed && other.name != format.name);
    let (seeming, expected) = (is_other.then_some(other.name)?, format.name);
    let fix = format!("check {}; a source holds one format", FROM_FORMAT.label());
    Some(
        Error::new(format!("the message looks like {seeming}, and is read as {expected}")).fix(fix),
    )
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
    if let ([b'<' | b'{', ..], Err(error)) = (text, str::from_utf8(message.body)) {
        return encoding::not_utf8(error);
    }
    let start = excerpt(&String::from_utf8_lossy(&text[..text.len().min(1024)]));
    let mut fix = format!("check the source, or pass {} {}", FROM_FORMAT.label(), format::names());
    if text.starts_with(b"{") {
        fix += "; for Debezium's flattened rows, set debezium.read_flattened=true";
    }
    Error::new(format!("cannot tell the format of the message that starts {start}")).fix(fix)
}
