//! What an expression can read while a script runs.

use afterimage_formats::sqdata::header::{BLANK, Letters, Tag, TimestampForm, in_hex, store_clock};
use afterimage_model::{Cell, Change, Operation, Result, Table, Transaction};
use afterimage_settings::Settings;

use super::Memory;
use super::memory::StoredValue;
use crate::expression::{Input, Inputs, Value, spell_time};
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
    pub memory: &'a Memory,
    pub slots: &'a [StoredValue],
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

    fn cell(&self, column: usize, is_before: bool) -> Cell<'a> {
        if is_before && self.change.operation == Operation::Insert {
            return Cell::Null;
        }
        self.image(is_before).cell(column)
    }

    fn tag(&self, tag: Tag) -> Value<'a> {
        let Record { transaction, header, position, .. } = self.record;
        let text = |text: Option<&'a str>| Value::Text(text.unwrap_or(BLANK).into());
        let made = |made: Option<String>| made.map_or(text(None), Value::from);
        match tag {
            Tag::ChangeOp => text(Some(header.letters.of(self.change.operation))),
            Tag::Seq => position.to_string().into(),
            Tag::Stck => made(transaction.committed_at.map(store_clock)),
            Tag::Timestamp => made(transaction.committed_at.map(|it| header.timestamps.spell(it))),
            Tag::Uow => made(transaction.id.as_deref().map(in_hex)),
            Tag::Userid | Tag::Program | Tag::TxnName | Tag::Region | Tag::Psb => {
                text(Some(tag.in_origin(transaction.origin.as_deref())))
            }
            Tag::UserData => text(self.memory.user_data.cell().value()),
            // The compiler has replaced these with constants.
            Tag::ObjectName | Tag::Alias => Value::Absent,
        }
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
            Input::Tag(tag) => self.tag(tag),
            Input::CommitTime => time.map_or(Value::Null, |it| spell_time(it).into()),
            Input::CommitSeconds => {
                time.map_or(Value::Null, |it| it.as_second().to_string().into())
            }
        }
    }
}
