//! Puts the header around batch units, and numbers the batches.

use std::fmt::Write;

use afterimage_model::{Error, ErrorKind, Result};
use afterimage_settings::Settings;
use uuid::Uuid;

use crate::unisys::settings::{PROVIDER_ID, TRANSFORMATION_ID, TRANSMISSION, Transmission};
use crate::xml;

/// What differs from one header to the next.
#[derive(Clone, Copy)]
pub struct Position {
    pub batch_id: u64,
    pub is_bulk: bool,
    /// From 1.
    pub part: u64,
    pub is_last: bool,
}

pub struct Envelope {
    transmission: &'static str,
    transformation_id: Option<String>,
    provider_id: Option<String>,
    /// The elements that are the same in every header.
    constants: String,
    overhead: usize,
    last_batch_id: u64,
    message: String,
}

impl Envelope {
    pub fn new(settings: &Settings) -> Result<Self> {
        let given = |setting| Some(settings.text(setting)).filter(|text| !text.is_empty());
        let mut envelope = Self {
            transmission: match settings.choice(&TRANSMISSION) {
                Transmission::Transaction => "Transaction",
                Transmission::Record => "AuditRecord",
                Transmission::Batch => "Batch",
            },
            transformation_id: given(&TRANSFORMATION_ID).map(transformation_id).transpose()?,
            provider_id: given(&PROVIDER_ID).map(provider_id).transpose()?,
            constants: String::new(),
            overhead: 0,
            last_batch_id: 0,
            message: String::new(),
        };
        envelope.resume(&Uuid::nil().to_string(), 0);
        Ok(envelope)
    }

    pub fn resume(&mut self, pipeline_id: &str, last_batch_id: u64) {
        let our_provider_id = format!("{}[afterimage]", pipeline_id.to_uppercase());
        self.constants = format!(
            "<DETransmissionType>{}</DETransmissionType><TransformationId>{}</TransformationId>\
             <ProviderId>{}</ProviderId><MessageFormatVersion>1.0</MessageFormatVersion>",
            self.transmission,
            self.transformation_id.as_deref().unwrap_or(pipeline_id),
            self.provider_id.as_ref().unwrap_or(&our_provider_id),
        );
        self.last_batch_id = last_batch_id;
        let longest =
            Position { batch_id: u64::MAX, is_bulk: true, part: u64::MAX, is_last: false };
        self.overhead = self.wrap(longest, &[]).len();
    }

    /// The most bytes that [`Envelope::wrap`] adds.
    pub fn overhead(&self) -> usize {
        self.overhead
    }

    pub fn last_batch_id(&self) -> u64 {
        self.last_batch_id
    }

    pub fn next_batch_id(&mut self) -> u64 {
        self.last_batch_id += 1;
        self.last_batch_id
    }

    pub fn wrap(&mut self, position: Position, batch_units: &[&str]) -> &[u8] {
        let Position { batch_id, is_bulk, part, is_last } = position;
        let thread_id = u8::from(is_bulk);
        let message_type = match (part, is_last) {
            (1, true) => "WholeBatch",
            (1, false) => "BeginBatch",
            (_, false) => "BatchContent",
            (_, true) => "EndBatch",
        };
        self.message.clear();
        let _ = write!(
            self.message,
            "<DEKafkaMessage><Header><BatchId>{batch_id}</BatchId><ThreadId>{thread_id}</ThreadId>\
             <MessageUniqueId>{batch_id}-{thread_id}-{part}</MessageUniqueId>\
             <MessageType>{message_type}</MessageType>{}</Header><BatchUnits>",
            self.constants,
        );
        self.message.extend(batch_units.iter().copied());
        self.message.push_str("</BatchUnits></DEKafkaMessage>");
        self.message.as_bytes()
    }
}

fn transformation_id(given: &str) -> Result<String> {
    Uuid::try_parse(given).map(|guid| guid.to_string()).map_err(|_| {
        Error::usage(format!("{} cannot be {given:?}", TRANSFORMATION_ID.key))
            .fix("use a GUID, which is what consumers parse it as")
    })
}

fn provider_id(given: &str) -> Result<String> {
    xml::escape(given).map_err(|error| {
        error.with_kind(ErrorKind::Usage).at(PROVIDER_ID.key).fix("leave that character out")
    })
}
