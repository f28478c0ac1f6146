//! Turns an incoming record into a transaction.
//!
//! Nothing marks a transaction's last record, and its records may lie in several partitions, so
//! each stands alone. It keeps its `uow` as the transaction's id.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::{
    Change, Error, Event, FeedTags, Fingerprint, Operation, Origin, Result, Transaction,
};
use jiff::Timestamp;

use super::clock::{parse_store_clock, parse_timestamp};
use super::letters::Letters;
use super::settings::METADATA;
use super::tags::Tag;
use super::{AFTER_IMAGE, BEFORE_IMAGE};
use crate::catalog::{FeedTable, Image, NamedValue};
use crate::json::members;
use crate::names::excerpt;
use crate::nested::message::{Datum, PARENT_KEYS, RecordChange, is_one_of, is_parent_keys};

#[derive(Default)]
pub struct Incoming<'a> {
    change_op: Option<Cow<'a, str>>,
    pub object_name: Option<Cow<'a, str>>,
    stck: Option<Cow<'a, str>>,
    timestamp: Option<Cow<'a, str>>,
    uow: Option<Cow<'a, str>>,
    seq: Option<Cow<'a, str>>,
    pub alias: Option<Cow<'a, str>>,
    user_data: Option<Cow<'a, str>>,
    origin: Option<Origin>,
    pub database: Option<Cow<'a, str>>,
    pub segment: Option<Cow<'a, str>>,
    pub parent_keys: Option<RawImage<'a>>,
    /// An object that may hold the ancestors' keys, or only the record's own.
    pub keys: Option<RawImage<'a>>,
    pub before: Option<RawImage<'a>>,
    pub after: Option<RawImage<'a>>,
}

/// An image whose values are not yet matched with the table's columns.
pub enum RawImage<'a> {
    /// The text of an object.
    Json(&'a str),
    Fields(Vec<NamedValue<'a>>),
    Nested(Datum<'a>),
}

impl<'a> RawImage<'a> {
    pub fn is_nested(&self) -> bool {
        match self {
            // Few flat records have a bracket in their text, and looking for one is far quicker.
            Self::Json(json) => {
                memchr::memchr2_iter(b'{', b'[', json.as_bytes()).nth(1).is_some()
                    && members(json)
                        .is_ok_and(|it| it.iter().any(|it| it.1.starts_with(['{', '['])))
            }
            Self::Fields(_) => false,
            Self::Nested(_) => true,
        }
    }

    fn into_datum(self) -> Result<Datum<'a>> {
        match self {
            Self::Json(json) => Datum::from_json(json),
            Self::Fields(fields) => Ok(Datum::Object(
                fields
                    .into_iter()
                    .map(|(name, it)| (name, it.map_or(Datum::Null, Datum::Text)))
                    .collect(),
            )),
            Self::Nested(datum) => Ok(datum),
        }
    }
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

    /// Takes note of a member that is no tag, if it names an IMS database or segment. The vendor's own
    /// names for these are not public.
    pub fn set_other_text(&mut self, member: &str, value: Cow<'a, str>) {
        let value = Some(value).filter(|it| !it.trim().is_empty());
        if is_one_of(member, &["dbdname", "dbd", "imsdbd", "imsdbdname"]) {
            self.database = value;
        } else if is_one_of(
            member,
            &["segmentname", "segname", "segment", "imssegment", "imssegmentname"],
        ) {
            self.segment = value;
        }
    }

    /// The same for an object or an array, which may hold keys.
    pub fn set_other_container(&mut self, member: &str, value: RawImage<'a>) {
        if is_parent_keys(member) {
            self.parent_keys = Some(value);
        } else if is_one_of(member, &["keys", "key"]) {
            self.keys = Some(value);
        }
    }

    /// The schema and the table that `object_name` gives, or else `alias`.
    pub fn table(&self) -> Result<(&str, &str)> {
        let name = self.object_name.as_deref().or(self.alias.as_deref());
        let name = name.ok_or_else(|| lacks("object_name"))?;
        Ok(name.split_once('.').unwrap_or(("", name)))
    }

    /// Appends a flat record, which is one change of `table`.
    pub fn append_to(
        mut self,
        events: &mut Vec<Event>,
        letters: &Letters,
        table: &mut FeedTable,
    ) -> Result<()> {
        let fingerprint = self.fingerprint();
        let (operation, [before, after]) = self.take_images(letters)?;
        let mut image = |name, raw| match raw {
            Some(RawImage::Json(json)) => {
                table.json_image(json).map_err(|it| malformed(it).at(name))
            }
            Some(RawImage::Fields(fields)) => table.field_image(fields),
            Some(RawImage::Nested(_)) => {
                Err(malformed("it is nested, and its table is flat").at(name))
            }
            None => Ok(Image::default()),
        };
        let images = [image(BEFORE_IMAGE, before)?, image(AFTER_IMAGE, after)?];
        let stamp = self.stamp()?;
        let mut change = table.change(operation, images, &[], || stamp.time())?;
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
        change.envelope.fingerprint = fingerprint;
        stamp.append([change], events);
        Ok(())
    }

    /// Appends a record that `read` makes the changes of any number of rows.
    pub fn append_rows(
        mut self,
        events: &mut Vec<Event>,
        letters: &Letters,
        replaces_arrays: bool,
        read: impl FnOnce(RecordChange<'a>) -> Result<Vec<Change>>,
    ) -> Result<()> {
        let fingerprint = self.fingerprint();
        let (operation, [before, after]) = self.take_images(letters)?;
        let is_needed = [
            operation == Operation::Delete,
            !matches!(operation, Operation::Delete | Operation::Clear),
        ];
        let image = |name, raw: Option<RawImage<'a>>, is_needed: bool| match raw
            .map(RawImage::into_datum)
            .transpose()
            .map_err(|error| error.at(name))?
        {
            Some(Datum::Object(members)) if !members.is_empty() => Ok(Some(Datum::Object(members))),
            None | Some(Datum::Object(_)) if is_needed => Err(empty(name)),
            None | Some(Datum::Object(_)) => Ok(None),
            Some(_) => Err(malformed(format!("{name} is no object"))),
        };
        let (before, after) =
            (image(BEFORE_IMAGE, before, is_needed[0])?, image(AFTER_IMAGE, after, is_needed[1])?);
        let parent_keys = self.parent_keys.take().map(RawImage::into_datum).transpose()?;
        let stamp = self.stamp()?;
        let time = stamp.time();
        let mut changes =
            read(RecordChange { operation, before, after, parent_keys, time, replaces_arrays })?;
        for change in &mut changes {
            change.envelope.fingerprint = fingerprint.map(|record| row_fingerprint(record, change));
        }
        stamp.append(changes, events);
        Ok(())
    }

    /// The operation, and the images that it has a use for.
    fn take_images(&mut self, letters: &Letters) -> Result<(Operation, [Option<RawImage<'a>>; 2])> {
        let operation =
            letters.operation(self.change_op.as_deref().ok_or_else(|| lacks("change_op"))?)?;
        let (before, after) = (self.before.take(), self.after.take());
        let images = match operation {
            Operation::Insert => [None, after],
            Operation::Update | Operation::Merge => [before, after],
            Operation::Delete => [before.or(after), None],
            Operation::Clear => [None, None],
        };
        Ok((operation, images))
    }

    fn stamp(self) -> Result<Stamp> {
        let position = self.position();
        let (committed_at, finer_digits) = self.committed_at()?.unzip();
        let finer_digits = finer_digits.unwrap_or_default().to_owned();
        let tags = FeedTags {
            alias: self.alias.map(String::from),
            user_data: self.user_data.map(String::from),
            store_clock: self.stck.filter(|it| parse_store_clock(it).is_some()).map(String::from),
            finer_digits,
        };
        let (id, origin) = (self.uow.map(String::from), self.origin.map(Arc::new));
        Ok(Stamp {
            transaction: Transaction { id, committed_at, bulk: false, origin },
            tags: (tags != FeedTags::default()).then(|| tags.into()),
            position,
        })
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
        self.uow.as_ref().filter(|_| self.position() > 0)?;
        let Self { uow, seq, change_op, object_name, alias, user_data, stck, timestamp, .. } = self;
        let tags = [uow, seq, change_op, object_name, alias, user_data, stck, timestamp];
        let mut parts =
            Vec::from_iter(tags.map(|tag| Cow::from(tag.as_deref().unwrap_or_default())));
        let keys = self.parent_keys.is_some().then_some((PARENT_KEYS, &self.parent_keys));
        for (name, image) in
            [(BEFORE_IMAGE, &self.before), (AFTER_IMAGE, &self.after)].into_iter().chain(keys)
        {
            parts.push(name.into());
            match image {
                Some(RawImage::Json(json)) => parts.push((*json).into()),
                Some(RawImage::Fields(fields)) => {
                    parts.extend(fields.iter().flat_map(|(name, value)| {
                        let sign = if value.is_some() { "=" } else { "null" };
                        [name, sign, value.as_deref().unwrap_or_default()].map(Cow::from)
                    }))
                }
                Some(RawImage::Nested(datum)) => parts.push(datum.to_json().into()),
                None => {}
            }
        }
        Some(Fingerprint::of(parts.iter().map(|part| part.as_bytes())))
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

/// What a record's header says of each of its changes.
struct Stamp {
    transaction: Transaction,
    tags: Option<Arc<FeedTags>>,
    position: u64,
}

impl Stamp {
    fn time(&self) -> Timestamp {
        self.transaction.committed_at.unwrap_or_else(Timestamp::now)
    }

    fn append(self, changes: impl IntoIterator<Item = Change>, events: &mut Vec<Event>) {
        events.push(Event::Begin(self.transaction));
        for mut change in changes {
            (change.envelope.position, change.envelope.tags) = (self.position, self.tags.clone());
            events.push(Event::Change(change));
        }
        events.push(Event::End);
    }
}

/// A record changes no row twice in one way, so this tells its changes apart.
fn row_fingerprint(record: Fingerprint, change: &Change) -> Fingerprint {
    let record = record.0.get().to_le_bytes();
    let kind: &[u8] = if change.operation == Operation::Delete { b"delete" } else { b"write" };
    let key = change.table.key.iter().filter_map(|&column| change.old_cell(column).value());
    let start = [&record, change.table.name.table.as_bytes(), kind];
    Fingerprint::of(start.into_iter().chain(key.map(str::as_bytes)))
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
