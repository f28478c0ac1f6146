//! One outgoing record, before it is JSON or Avro.

use std::sync::Arc;

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Address, Cell, Change, Operation, Result};

use super::nesting::NestedRecord;
use super::tags::Tag;
use super::unit::UnitOfWork;
use crate::nested::message::Datum;

/// What a tag holds where the source has nothing for it.
pub const BLANK: &str = " ";

pub struct Record<'a> {
    pub change: &'a Change,
    /// The change's own, unless this is half of an update that changes the key.
    pub operation: Operation,
    pub letter: &'a str,
    pub unit: &'a UnitOfWork,
    /// Its images, if they are more than the change's rows.
    pub nested: Option<NestedRecord<'a>>,
}

pub enum TagValue<'a> {
    Text(&'a str),
    Number(u64),
}

#[derive(Clone, Copy)]
pub enum Side {
    After,
    Before,
}

impl Record<'_> {
    pub fn tag<'a>(&'a self, tag: Tag, object_name: &'a str) -> TagValue<'a> {
        TagValue::Text(match tag {
            Tag::Seq => return TagValue::Number(self.unit.seq),
            Tag::ChangeOp => self.letter,
            Tag::ObjectName => object_name,
            Tag::Stck => &self.unit.stck,
            Tag::Timestamp => &self.unit.timestamp,
            Tag::Uow => &self.unit.uow,
            Tag::Userid | Tag::Program | Tag::TxnName | Tag::Region | Tag::Psb => {
                tag.in_origin(self.unit.transaction.origin.as_deref())
            }
            Tag::Alias => self.alias().unwrap_or(BLANK),
            Tag::UserData => {
                let kept = || self.change.envelope.tags.as_ref()?.user_data.as_deref();
                self.addressed(|address| &address.user_data).or_else(kept).unwrap_or(BLANK)
            }
        })
    }

    /// That of the script's description, or else the one that a feed's record came with.
    pub fn alias(&self) -> Option<&str> {
        let kept = || self.change.envelope.tags.as_ref()?.alias.as_deref();
        self.addressed(|address| &address.alias).or_else(kept)
    }

    /// A part of the address that a script gave the change.
    pub fn addressed(&self, field: fn(&Address) -> &Option<Arc<str>>) -> Option<&str> {
        field(self.change.address()?).as_deref()
    }

    /// An update has both images, so a row that a load may have sent before is its own old row.
    /// A nested record is not, since the arrays that were sent before may have been longer.
    fn is_loaded_again(&self) -> bool {
        self.unit.transaction.bulk && self.change.is_upsert() && self.nested.is_none()
    }

    pub fn has_image(&self, side: Side) -> bool {
        match (self.operation, side) {
            (Operation::Update | Operation::Merge, Side::Before) => {
                !self.change.before.is_empty() || self.is_loaded_again()
            }
            (Operation::Insert | Operation::Update | Operation::Merge, Side::After)
            | (Operation::Delete, Side::Before) => true,
            _ => false,
        }
    }

    pub fn nested_image(&self, side: Side) -> Option<&Datum<'_>> {
        let images = self.nested?.images;
        Some(if let Side::After = side { &images.after } else { &images.before })
    }

    pub fn cell(&self, side: Side, column: usize) -> Cell<'_> {
        match side {
            Side::After => self.change.new_cell(column),
            Side::Before
                if self.change.operation == Operation::Delete || self.is_loaded_again() =>
            {
                self.change.old_cell(column)
            }
            Side::Before => self.change.before.get(column),
        }
    }
}

/// How records become bytes.
pub trait Syntax: Send {
    /// The option that chooses this syntax, for errors.
    const OPTION: &str;
    const IS_BINARY: bool;

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()>;

    /// Passes on what [`Syntax::write`] made. Only a syntax that gathers records into blocks needs
    /// to override this and the methods below.
    fn send(&mut self, route: Route, message: Message, sink: &mut dyn MessageSink) -> Result<()> {
        sink.send(route, message)
    }

    fn flush(&mut self, _sink: &mut dyn MessageSink) -> Result<()> {
        Ok(())
    }

    fn resume(&mut self, _pipeline_id: &str, _state: &str) {}

    fn state(&self) -> &str {
        ""
    }
}
