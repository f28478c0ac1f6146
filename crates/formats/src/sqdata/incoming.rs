//! Turns an incoming record into a transaction of one change.
//!
//! Nothing marks a transaction's last record, and its records may lie in several partitions, so
//! each stands alone. It keeps its `uow` as the transaction's id.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::{
    Error, Event, FeedTags, Fingerprint, Operation, Origin, Result, Transaction,
};
use jiff::Timestamp;

use super::clock::{parse_store_clock, parse_timestamp};
use super::letters::Letters;
use super::settings::METADATA;
use super::tags::Tag;
use super::{AFTER_IMAGE, BEFORE_IMAGE};
use crate::catalog::{FeedTable, Image, NamedValue};
use crate::names::excerpt;

#[derive(Default)]
pub struct Incoming<'a> {
    change_op: Option<Cow<'a, str>>,
    object_name: Option<Cow<'a, str>>,
    stck: Option<Cow<'a, str>>,
    timestamp: Option<Cow<'a, str>>,
    uow: Option<Cow<'a, str>>,
    seq: Option<Cow<'a, str>>,
    alias: Option<Cow<'a, str>>,
    user_data: Option<Cow<'a, str>>,
    origin: Option<Origin>,
    pub before: Option<RawImage<'a>>,
    pub after: Option<RawImage<'a>>,
}

/// An image whose values are not yet matched with the table's columns.
pub enum RawImage<'a> {
    /// The text of a flat object.
    Json(&'a str),
    Fields(Vec<NamedValue<'a>>),
}

impl<'a> Incoming<'a> {
    /// A blank value is ignored: producers write it for a tag that they have no value for.
    pub fn set(&mut self, tag: Tag, value: Cow<'a, str>) {
        let origin = &mut self.origin;
        match tag {
            _ if value.trim().is_empty() => {}
            Tag::ChangeOp => self.change_op = Some(value),
            Tag::ObjectName => self.object_name = Some(value),
            Tag::Stck => self.stck = Some(value),
            Tag::Timestamp => self.timestamp = Some(value),
            Tag::Uow => self.uow = Some(value),
            Tag::Userid => origin.get_or_insert_default().user = value.into(),
            Tag::Program => origin.get_or_insert_default().program = value.into(),
            Tag::TxnName => origin.get_or_insert_default().name = value.into(),
            Tag::Region => origin.get_or_insert_default().region = value.into(),
            Tag::Psb => origin.get_or_insert_default().psb = value.into(),
            Tag::Seq => self.seq = Some(value),
            Tag::Alias => self.alias = Some(value),
            Tag::UserData => self.user_data = Some(value),
        }
    }

    /// The schema and the table that `object_name` gives.
    pub fn table(&self) -> Result<(&str, &str)> {
        let name = self.object_name.as_deref().ok_or_else(|| lacks("object_name"))?;
        Ok(name.split_once('.').unwrap_or(("", name)))
    }

    pub fn append_to(
        mut self,
        events: &mut Vec<Event>,
        letters: &Letters,
        table: &mut FeedTable,
    ) -> Result<()> {
        let operation =
            letters.operation(self.change_op.as_deref().ok_or_else(|| lacks("change_op"))?)?;
        let position = self.position();
        let fingerprint = self.fingerprint().filter(|_| position > 0);
        let (before, after) = (self.before.take(), self.after.take());
        let (before, after) = match operation {
            Operation::Insert => (None, after),
            Operation::Update | Operation::Merge => (before, after),
            Operation::Delete => (before.or(after), None),
            Operation::Clear => (None, None),
        };
        let mut image = |name, raw| match raw {
            Some(RawImage::Json(json)) => {
                table.json_image(json).map_err(|it| malformed(it).at(name))
            }
            Some(RawImage::Fields(fields)) => table.field_image(fields),
            None => Ok(Image::default()),
        };
        let images = [image(BEFORE_IMAGE, before)?, image(AFTER_IMAGE, after)?];
        let (committed_at, finer_digits) = self.committed_at()?.unzip();
        let finer_digits = finer_digits.unwrap_or_default().to_owned();
        let defined_at = || committed_at.unwrap_or_else(Timestamp::now);
        let mut change = table.change(operation, images, &[], defined_at)?;
        match operation {
            Operation::Clear => {}
            Operation::Delete if change.before.is_empty() => return Err(empty(BEFORE_IMAGE)),
            Operation::Delete => {}
            _ if change.after.is_empty() => return Err(empty(AFTER_IMAGE)),
            _ => {
                let mut columns = 0..change.table.columns.len();
                change.whole_row = columns.all(|column| !change.after.get(column).is_absent());
            }
        }
        let tags = FeedTags {
            alias: self.alias.map(String::from),
            user_data: self.user_data.map(String::from),
            store_clock: self.stck.filter(|it| parse_store_clock(it).is_some()).map(String::from),
            finer_digits,
        };
        change.envelope.tags = (tags != FeedTags::default()).then(|| tags.into());
        (change.envelope.position, change.envelope.fingerprint) = (position, fingerprint);
        let id = self.uow.map(String::from);
        let origin = self.origin.map(Arc::new);
        let begin = Transaction { id, committed_at, bulk: false, origin };
        events.extend([Event::Begin(begin), Event::Change(change), Event::End]);
        Ok(())
    }

    /// It is 0 where `seq` is missing or is no count. Avro holds it in a signed number.
    fn position(&self) -> u64 {
        let seq = self.seq.as_deref().and_then(|seq| seq.trim().parse::<i64>().ok());
        seq.and_then(|seq| seq.try_into().ok()).unwrap_or(0)
    }

    /// `uow` and `seq` name a record's place in the log. A time cannot stand in for `uow`, since two
    /// transactions may commit in one tick of the source's clock. All else that the record says is
    /// hashed too: ids can start again, and one change may be sent as a delete and an insert.
    fn fingerprint(&self) -> Option<Fingerprint> {
        self.uow.as_ref()?;
        let Self { uow, seq, change_op, object_name, alias, user_data, stck, timestamp, .. } = self;
        let tags = [uow, seq, change_op, object_name, alias, user_data, stck, timestamp];
        let mut parts = Vec::from_iter(tags.map(|tag| tag.as_deref().unwrap_or_default()));
        for (name, image) in [(BEFORE_IMAGE, &self.before), (AFTER_IMAGE, &self.after)] {
            parts.push(name);
            match image {
                Some(RawImage::Json(json)) => parts.push(json),
                Some(RawImage::Fields(fields)) => {
                    parts.extend(fields.iter().flat_map(|(name, value)| {
                        [
                            name,
                            if value.is_some() { "=" } else { "null" },
                            value.as_deref().unwrap_or_default(),
                        ]
                    }))
                }
                None => {}
            }
        }
        Some(Fingerprint::of(parts))
    }

    /// `timestamp` goes first, because 16 digits of store clock do not say which era they are in.
    fn committed_at(&self) -> Result<Option<(Timestamp, &str)>> {
        let (tag, text, time) = match (&self.timestamp, &self.stck) {
            (Some(text), _) => ("timestamp", text, parse_timestamp(text)),
            (None, Some(text)) => ("stck", text, parse_store_clock(text).map(|time| (time, ""))),
            (None, None) => return Ok(None),
        };
        time.map(Some).ok_or_else(|| malformed(format!("{tag} {} is no time", excerpt(text))))
    }
}

pub fn malformed(reason: impl std::fmt::Display) -> Error {
    Error::new(format!("not a valid SQData record: {reason}"))
        .fix("correct the message, or name the feed's format with --from-format")
}

fn empty(image: &str) -> Error {
    malformed(format!("its operation needs {image}, which is missing or empty"))
}

fn lacks(tag: &str) -> Error {
    Error::new(format!("the record has no {tag}"))
        .fix(format!("if the feed renames it, set {}='{tag} AS NAME'", METADATA.key))
}
