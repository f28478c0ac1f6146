//! A segment: some of one transaction's actions on one table, under one checksum.

use std::sync::Arc;

use afterimage_model::{Error, Event, Origin, Result, Table, Transaction};
use jiff::Timestamp;

use super::action::take_action;
use super::bytes::{Bytes, put_number, put_text};
use super::{FRAME_BYTES, SEGMENT, begin_frame, end_frame};

const BULK: u8 = 1;
const HAS_OWN_ID: u8 = 2;
const HAS_OWN_TIME: u8 = 4;
const HAS_ORIGIN: u8 = 8;

/// A transaction's id, time and origin. Each segment repeats it, so that each can be read alone.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TransactionStamp {
    /// Counts the trail's transactions, aborted ones too.
    pub serial: u64,
    pub id: String,
    pub time: Timestamp,
    pub origin: Option<Arc<Origin>>,
    flags: u8,
}

impl TransactionStamp {
    /// The trail supplies an id and a time where the source gave none.
    pub fn new(serial: u64, transaction: &Transaction) -> Self {
        let Transaction { id, committed_at, bulk, origin } = transaction.clone();
        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        Self {
            flags: flag(bulk, BULK)
                | flag(id.is_some(), HAS_OWN_ID)
                | flag(committed_at.is_some(), HAS_OWN_TIME)
                | flag(origin.is_some(), HAS_ORIGIN),
            serial,
            id: id.unwrap_or_else(|| format!("trail-{serial}")),
            time: committed_at.unwrap_or_else(Timestamp::now),
            origin,
        }
    }

    /// The transaction as the source gave it.
    pub fn transaction(&self) -> Transaction {
        Transaction {
            id: (self.flags & HAS_OWN_ID != 0).then(|| self.id.clone()),
            committed_at: (self.flags & HAS_OWN_TIME != 0).then_some(self.time),
            bulk: self.is_bulk(),
            origin: self.origin.clone(),
        }
    }

    pub fn is_bulk(&self) -> bool {
        self.flags & BULK != 0
    }

    pub fn user(&self) -> &str {
        self.origin.as_ref().map_or("", |origin| &origin.user)
    }

    pub fn session(&self) -> &str {
        self.origin.as_ref().map_or("", |origin| &origin.program)
    }

    /// It has a fixed width, so that it sorts as text.
    pub fn commit_time(&self) -> String {
        format!("{:.6}", self.time)
    }

    fn put(&self, buffer: &mut Vec<u8>) {
        put_number(buffer, self.serial);
        buffer.push(self.flags);
        put_text(buffer, &self.id);
        buffer.extend(self.time.as_second().to_le_bytes());
        buffer.extend(self.time.subsec_nanosecond().to_le_bytes());
        if let Some(Origin { user, program, name, region, psb }) = self.origin.as_deref() {
            [user, program, name, region, psb].iter().for_each(|text| put_text(buffer, text));
        }
    }

    fn take(bytes: &mut Bytes) -> Option<Self> {
        let (serial, flags, id) = (bytes.number()?, bytes.byte()?, bytes.text()?.to_owned());
        let second = i64::from_le_bytes(bytes.array()?);
        let time = Timestamp::new(second, i32::from_le_bytes(bytes.array()?)).ok()?;
        let mut origin = None;
        if flags & HAS_ORIGIN != 0 {
            let mut text = || bytes.text().map(str::to_owned);
            let (user, program, name, region, psb) = (text()?, text()?, text()?, text()?, text()?);
            origin = Some(Arc::new(Origin { user, program, name, region, psb }));
        }
        Some(Self { serial, id, time, origin, flags })
    }
}

/// Returns where the segment starts. Its actions follow.
pub(crate) fn begin_segment(
    buffer: &mut Vec<u8>,
    stamp: &TransactionStamp,
    notification: u64,
    table_number: u64,
) -> usize {
    let start = begin_frame(buffer, SEGMENT);
    buffer.extend(0u32.to_le_bytes());
    put_number(buffer, notification);
    put_number(buffer, table_number);
    stamp.put(buffer);
    start
}

/// `link` is the file that holds the next segment, if there is one.
pub(crate) fn end_segment(segment: &mut [u8], link: Option<u64>) -> Result<()> {
    let link = u32::try_from(link.unwrap_or(0))
        .map_err(|_| Error::new("the trail has run out of file numbers").fix("start a new one"))?;
    segment[FRAME_BYTES..][..4].copy_from_slice(&link.to_le_bytes());
    end_frame(segment)
}

pub(crate) struct Segment {
    pub file: u64,
    pub offset: u64,
    pub table: Arc<Table>,
    pub link: Option<u64>,
    /// The number that its notification has, or would have had.
    pub notification: u64,
    pub table_number: u64,
    pub stamp: TransactionStamp,
    body: Vec<u8>,
    read: usize,
}

impl Segment {
    pub(super) fn parse(file: u64, offset: u64, table: Arc<Table>, body: Vec<u8>) -> Option<Self> {
        let mut bytes = Bytes(&body);
        let link = Some(u32::from_le_bytes(bytes.array()?).into()).filter(|&file| file != 0);
        let (notification, table_number) = (bytes.number()?, bytes.number()?);
        let stamp = TransactionStamp::take(&mut bytes)?;
        let read = body.len() - bytes.0.len();
        Some(Self { file, offset, table, link, notification, table_number, stamp, body, read })
    }

    pub fn end(&self) -> u64 {
        self.offset + (FRAME_BYTES + self.body.len()) as u64
    }

    pub fn has_more(&self) -> bool {
        self.read < self.body.len()
    }

    /// The next action, with its number. `None` if it is malformed.
    pub fn take_action(&mut self) -> Option<(u64, Event)> {
        let mut bytes = Bytes(&self.body[self.read..]);
        let action = take_action(&mut bytes, &self.table)?;
        self.read = self.body.len() - bytes.0.len();
        Some(action)
    }
}
