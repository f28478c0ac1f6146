//! Messages that the assembler holds back.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use afterimage_engine::spool::{Spool, SpoolReader};
use afterimage_engine::transport::{Location, Rank};
use afterimage_model::Result;
use afterimage_model::message::{Header, Message, RecordMetadata};

/// A segment's room is given back once none of its parts is held.
const SEGMENT_BYTES: u64 = 64 * 1024 * 1024;

/// How a message was delivered.
#[derive(Clone)]
pub(crate) struct Provenance {
    pub partition: Arc<str>,
    pub location: Location,
    pub rank: Option<Rank>,
    pub is_reread: bool,
}

pub(crate) type Visit<'a> = &'a mut dyn FnMut(Message, &Provenance) -> Result<()>;

/// Messages in order.
#[derive(Default)]
pub(crate) struct MessageSpool(Spool);

impl MessageSpool {
    pub fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    pub fn push(&mut self, message: Message, provenance: &Provenance) -> Result<()> {
        let Message { key, headers, metadata, body, .. } = message;
        let Provenance { partition, location, rank, is_reread } = provenance;
        let provenance = (&**partition, &*location.prefix, location.number, rank, is_reread);
        self.0.push(&(provenance, key, headers, metadata), body)
    }

    pub fn replay(&mut self, visit: Visit) -> Result<()> {
        replay(self.0.reader()?, visit)
    }
}

fn replay(mut reader: SpoolReader, visit: Visit) -> Result<()> {
    type StoredProvenance<'a> = (&'a str, &'a str, u64, Option<Rank>, bool);
    type Heading<'a> =
        (StoredProvenance<'a>, Option<&'a [u8]>, Vec<Header>, Option<RecordMetadata>);
    while let Some(((stored, key, headers, metadata), body)) = reader.next_record::<Heading>()? {
        let (partition, prefix, number, rank, is_reread) = stored;
        let location = Location { prefix: prefix.into(), number };
        let message =
            Message { key, headers: &headers, metadata: metadata.as_ref(), ..body.into() };
        visit(message, &Provenance { partition: partition.into(), location, rank, is_reread })?;
    }
    Ok(())
}

/// One spool for the parts of all open batches, so that memory does not grow with their number.
#[derive(Default)]
pub(crate) struct PartStore(Segment);

type Segment = Rc<RefCell<MessageSpool>>;

/// One batch's messages in a [`PartStore`].
#[derive(Default)]
pub(crate) struct Parts(Vec<(Segment, Range<u64>)>);

impl PartStore {
    pub fn push(
        &mut self,
        to: &mut Parts,
        message: Message,
        provenance: &Provenance,
    ) -> Result<()> {
        if Rc::strong_count(&self.0) == 1 || self.0.borrow().bytes() > SEGMENT_BYTES {
            self.0 = Segment::default();
        }
        let mut spool = self.0.borrow_mut();
        let start = spool.bytes();
        spool.push(message, provenance)?;
        match to.0.last_mut() {
            Some((segment, range)) if Rc::ptr_eq(segment, &self.0) && range.end == start => {
                range.end = spool.bytes();
            }
            _ => to.0.push((self.0.clone(), start..spool.bytes())),
        }
        Ok(())
    }
}

impl Parts {
    pub fn replay(self, visit: Visit) -> Result<()> {
        (self.0.into_iter()).try_for_each(|(segment, range)| {
            replay(segment.borrow_mut().0.reader_of(range)?, visit)
        })
    }
}
