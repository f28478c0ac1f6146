//! What an expression can read while a script runs.

use afterimage_formats::sqdata::header::{BLANK, Letters, Tag, TimestampForm, in_hex, store_clock};
use afterimage_model::{Cell, Change, FeedTags, Operation, Result, Table, Transaction};
use afterimage_settings::Settings;
use jiff::Timestamp;

use super::memory::StoredValue;
use super::{Memory, Occurrence};
use crate::expression::{Input, Inputs, Value};
use crate::mapping::{Image, Side};

/// How the header's tags are spelled.
pub(crate) struct Header {
    letters: Letters,
    timestamps: TimestampForm,
}

impl Header {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { letters: Letters::new(settings)?, timestamps: TimestampForm::new(settings) })
    }
}

/// All about a change but its values.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub table: &'a Table,
    pub transaction: &'a Transaction,
    pub position: u64,
    pub header: &'a Header,
}

pub(super) struct View<'a> {
    pub record: Record<'a>,
    pub change: &'a Change,
    pub reads_before: bool,
    /// Whether the script has set `user_data` for this very record.
    pub has_set_user_data: bool,
    pub memory: &'a Memory,
    pub slots: &'a [StoredValue],
    /// Where each `NORM` that is running is at, from the outermost.
    pub occurrences: &'a [Occurrence],
}

impl<'a> View<'a> {
    pub fn image(&self, is_before: bool) -> Image<'a> {
        let side = match self.change.operation {
            Operation::Delete => Side::Old,
            _ if is_before => Side::Before,
            _ => Side::New,
        };
        Image::new(self.change, self.record.table, side)
    }

    pub fn cell(&self, column: usize, is_before: bool) -> Cell<'a> {
        if is_before && self.change.operation == Operation::Insert {
            return Cell::Null;
        }
        self.image(is_before).cell(column)
    }

    fn tag(&self, tag: Tag) -> Value<'a> {
        let Record { transaction, header, position, .. } = self.record;
        let tags = self.tags();
        let text = |text: Option<&'a str>| Value::Text(text.unwrap_or(BLANK).into());
        let made = |made: Option<String>| made.map_or(text(None), Value::from);
        match tag {
            Tag::ChangeOp => text(Some(header.letters.of(self.change.operation))),
            Tag::Seq => position.to_string().into(),
            Tag::Stck => {
                let kept = tags.and_then(|it| it.store_clock.clone());
                made(kept.or_else(|| transaction.committed_at.map(store_clock)))
            }
            Tag::Timestamp => made(
                transaction.committed_at.map(|it| header.timestamps.spell(it, self.finer_digits())),
            ),
            Tag::Uow => made(transaction.id.as_deref().map(in_hex)),
            Tag::Userid | Tag::Program | Tag::TxnName | Tag::Region | Tag::Psb => {
                text(Some(tag.in_origin(transaction.origin.as_deref())))
            }
            Tag::UserData => {
                let set = self.memory.user_data.cell().value().filter(|_| self.has_own_user_data());
                text(set.or(tags.and_then(|it| it.user_data.as_deref())))
            }
            Tag::Alias => text(tags.and_then(|it| it.alias.as_deref())),
            // The compiler has replaced it with a constant.
            Tag::ObjectName => Value::Absent,
        }
    }

    /// What the script sets lasts until it is set again, by the script or by a feed's record.
    pub fn has_own_user_data(&self) -> bool {
        self.has_set_user_data || self.tags().is_none_or(|it| it.user_data.is_none())
    }

    fn tags(&self) -> Option<&'a FeedTags> {
        self.change.envelope.tags.as_deref()
    }

    fn finer_digits(&self) -> &'a str {
        self.tags().map_or("", |it| &it.finer_digits)
    }

    fn commit_time(&self, time: Timestamp, digits: u8) -> String {
        let fraction =
            format!("{:06}{}", time.as_microsecond().rem_euclid(1_000_000), self.finer_digits());
        let fraction = fraction.get(..digits.into()).unwrap_or(&fraction).trim_end_matches('0');
        let point = if fraction.is_empty() { "" } else { "." };
        format!("{}{point}{fraction}", time.strftime("%Y-%m-%d %H:%M:%S"))
    }
}

impl Inputs for View<'_> {
    fn get(&self, input: Input) -> Value<'_> {
        let time = self.record.transaction.committed_at;
        match input {
            Input::Column(column) => self.cell(column, self.reads_before).into(),
            Input::Before(column) => self.cell(column, true).into(),
            Input::Variable(variable) => self.memory.variables[variable].cell().into(),
            Input::Slot(slot) => self.slots[slot].cell().into(),
            Input::Occurrence(depth, column) => self.occurrences[depth].row.get(column).into(),
            Input::Tag(tag) => self.tag(tag),
            Input::Broker(field) => field.of(self.change),
            Input::Change(field) => field.of(self.change, self.record.transaction),
            Input::CommitTime(digits) => {
                time.map_or(Value::Null, |it| self.commit_time(it, digits).into())
            }
            Input::CommitSeconds => {
                time.map_or(Value::Null, |it| it.as_second().to_string().into())
            }
        }
    }
}
