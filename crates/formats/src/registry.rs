//! The formats, by name.

use afterimage_model::message::{Decoder, Encoder, Message};
use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};

use crate::Schemas;

pub struct Format {
    pub name: &'static str,
    /// Whether a feed that starts with this message is in the format.
    pub recognises: fn(Message) -> bool,
    pub encoder: fn(&Settings) -> Result<Box<dyn Encoder>>,
    pub decoder: fn(&Settings, &Schemas) -> Result<Box<dyn Decoder>>,
}

pub const FORMATS: &[Format] = &[
    crate::connx::FORMAT,
    crate::debezium::FORMAT,
    crate::sqdata::AVRO,
    crate::sqdata::JSON,
    crate::unisys::FORMAT,
];

/// The format that `setting` names.
pub fn named(settings: &Settings, setting: &Setting) -> Result<&'static Format> {
    let name = settings.text(setting);
    FORMATS.iter().find(|format| format.name == name).ok_or_else(|| {
        Error::usage(format!("this version has no format named {name}")).fix(format!(
            "pass {} {}",
            setting.label(),
            names()
        ))
    })
}

pub fn recognise(message: Message) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognises)(message))
}

/// All of them, as a choice.
pub fn names() -> String {
    FORMATS.iter().map(|format| format.name).collect::<Vec<_>>().join(" or ")
}
