//! The descriptor of a format, and the list of all formats.

use std::sync::Arc;

use afterimage_model::extract::{ExtractFile, ExtractReader};
use afterimage_model::message::{Decoder, Encoder, Framer, Message, SchemaRegistry};
use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};

use crate::Schemas;

/// Where two formats recognise a message, the earlier one reads it.
pub const FORMATS: &[Format] = &[
    crate::connx::FORMAT,
    crate::debezium::FORMAT,
    crate::unisys::FORMAT,
    crate::sqdata::AVRO,
    crate::sqdata::JSON,
    crate::debezium::AVRO,
    crate::cobol::FORMAT,
    crate::csv::FORMAT,
    crate::parquet::FORMAT,
    #[cfg(test)]
    crate::example::FORMAT,
];

/// All that the rest of the program knows about a format.
pub struct Format {
    /// As `--format` and `--from-format` take it.
    pub name: &'static str,
    pub settings: &'static [Setting],
    pub content: Content,
    /// Tells whether a message is in this format. Without it, `--from-format` must name the format.
    pub recognises: Option<fn(Message) -> bool>,
    pub framing: FileFraming,
    pub decoder: fn(&Settings, &Schemas) -> Result<Box<dyn Decoder>>,
    pub encoder: NewEncoder,
    pub broker_encoder: BrokerEncoder,
    /// For a folder, where each table has files of its own, if `encoder` cannot write those.
    pub folder_encoder: Option<NewEncoder>,
    /// What those files' names end in.
    pub file_ending: &'static str,
    /// Whether its decoder is given the messages that have a key and no value.
    pub reads_tombstones: bool,
    /// Why a script cannot choose the key of its messages, if it cannot.
    pub why_keyless: Option<&'static str>,
}

type NewEncoder = fn(&Settings, &Schemas) -> Result<Box<dyn Encoder>>;
type NewRegistryEncoder =
    fn(&Settings, &Schemas, Arc<dyn SchemaRegistry>) -> Result<Box<dyn Encoder>>;
type NewExtractReader =
    fn(&Settings, &Schemas, Arc<dyn ExtractFile>) -> Result<Box<dyn ExtractReader>>;
type NewFramer = fn(&Settings, &Schemas) -> Result<Box<dyn Framer>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// A message is converted to UTF-8 before the format sees it, and a blank one is skipped.
    Text,
    /// The format sees each message exactly as it came.
    Binary,
}

/// What writes the format to a broker.
pub enum BrokerEncoder {
    /// The one that writes files.
    Same,
    Own(NewEncoder),
    /// One whose messages name their schema in a registry.
    WithRegistry(NewRegistryEncoder),
}

/// How a file is cut into messages.
pub enum FileFraming {
    /// The file holds JSON or XML documents, perhaps as one of Kafka's tools printed them.
    Documents {
        /// An XML element that is never inside another, and so always starts a new document.
        envelope: Option<&'static str>,
    },
    /// A file that starts with `magic` is cut by `framer`. Any other file is read as `Documents`,
    /// since it may be a dump of a topic that holds this format.
    Container { magic: &'static [u8], framer: NewFramer },
    /// Every file is cut by this framer, once `--from-format` has named the format.
    Records(NewFramer),
    /// A file is an extract, and holds rows. It is in this format if `--from-format` says so, or if
    /// its name ends in one of `endings`, perhaps before that of a compression.
    Extract { endings: &'static [&'static str], reader: NewExtractReader },
}

impl Format {
    /// The format that `setting` names.
    pub(crate) fn named(settings: &Settings, setting: &Setting) -> Result<&'static Self> {
        let name = settings.text(setting);
        FORMATS.iter().find(|format| format.name == name).ok_or_else(|| {
            let fix = format!("pass {} {}", setting.label(), names());
            Error::usage(format!("this version has no format named {name}")).fix(fix)
        })
    }

    /// The format that `--from-format` names, if it is given.
    pub(crate) fn of_source(settings: &Settings) -> Result<Option<&'static Self>> {
        let setting = &crate::settings::FROM_FORMAT;
        settings.is_given(setting).then(|| Self::named(settings, setting)).transpose()
    }

    /// The format that `--format` names.
    pub fn of_target(settings: &Settings) -> Result<&'static Self> {
        Self::named(settings, &crate::FORMAT)
    }

    /// The first format with this kind of content that recognises the message.
    pub(crate) fn recognise(content: Content, message: Message) -> Option<&'static Self> {
        let mut candidates = FORMATS.iter().filter(|format| format.content == content);
        candidates.find(|format| format.recognises.is_some_and(|recognises| recognises(message)))
    }
}

/// The names of all formats, as a choice for the user.
pub fn names() -> String {
    let mut names: Vec<_> = FORMATS.iter().map(|format| format.name).collect();
    names.sort_unstable();
    names.join(" or ")
}
