//! A message that waits to see whether the next one takes its place.

use afterimage_engine::transport::Location;
use afterimage_model::message::{Header, Message};

pub(crate) struct Provisional {
    pub row: String,
    pub needs_successor: bool,
    pub place: Location,
    key: Option<Vec<u8>>,
    headers: Vec<Header>,
    body: Vec<u8>,
}

impl Provisional {
    pub fn new(row: String, needs_successor: bool, message: Message, place: &Location) -> Self {
        let Message { key, headers, body, .. } = message;
        let (key, headers, body) = (key.map(<[u8]>::to_vec), headers.to_vec(), body.to_vec());
        Self { row, needs_successor, place: place.clone(), key, headers, body }
    }

    pub fn message(&self) -> Message<'_> {
        Message { key: self.key.as_deref(), headers: &self.headers, ..self.body[..].into() }
    }
}
