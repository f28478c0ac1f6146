//! Messages that the assembler holds back.

use std::sync::Arc;

use afterimage_engine::spool::Spool;
use afterimage_engine::transport::Location;
use afterimage_model::Result;
use afterimage_model::message::{Header, Message, RecordMetadata};

/// Messages with their locations, in order.
#[derive(Default)]
pub(crate) struct MessageSpool(Spool);

impl MessageSpool {
    pub fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    pub fn push(&mut self, message: Message, location: &Location) -> Result<()> {
        let Message { key, headers, metadata, body, .. } = message;
        self.0.push(&(&*location.prefix, location.number, key, headers, metadata), body)
    }

    pub fn replay(
        &mut self,
        mut visit: impl FnMut(Message, &Location) -> Result<()>,
    ) -> Result<()> {
        type Heading<'a> = (&'a str, u64, Option<&'a [u8]>, Vec<Header>, Option<RecordMetadata>);
        let mut location = Location { prefix: Arc::default(), number: 0 };
        let mut reader = self.0.reader()?;
        while let Some(((prefix, number, key, headers, metadata), body)) =
            reader.next_record::<Heading>()?
        {
            if *location.prefix != *prefix {
                location.prefix = prefix.into();
            }
            location.number = number;
            visit(
                Message { key, headers: &headers, metadata: metadata.as_ref(), ..body.into() },
                &location,
            )?;
        }
        Ok(())
    }
}

/// A message that waits to see whether the next one supersedes it, as the create of a row's new
/// key supersedes the delete of its old one.
pub(crate) struct Provisional {
    pub row: String,
    pub needs_successor: bool,
    pub location: Location,
    key: Option<Vec<u8>>,
    headers: Vec<Header>,
    body: Vec<u8>,
}

impl Provisional {
    pub fn new(row: String, needs_successor: bool, message: Message, location: &Location) -> Self {
        let Message { key, headers, body, .. } = message;
        let (key, headers, body) = (key.map(<[u8]>::to_vec), headers.to_vec(), body.to_vec());
        Self { row, needs_successor, location: location.clone(), key, headers, body }
    }

    pub fn message(&self) -> Message<'_> {
        Message { key: self.key.as_deref(), headers: &self.headers, ..self.body[..].into() }
    }
}
