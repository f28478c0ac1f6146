//! One outgoing record, before it is JSON or Avro.

use std::sync::Arc;

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Address, Cell, Change, Operation, Origin, Result};

use super::tags::Tag;
use super::unit::Unit;

/// What a tag holds where the source has nothing for it.
pub const BLANK: &str = " ";

pub struct Record<'a> {
    pub change: &'a Change,
    /// The change's own, unless this is half of an update that changes the key.
    pub operation: Operation,
    pub letter: &'a str,
    pub unit: &'a Unit,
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
        let origin = self.unit.transaction.origin.as_deref();
        let known = |field: fn(&Origin) -> &str| {
            origin.map(field).filter(|text| !text.is_empty()).unwrap_or(BLANK)
        };
        TagValue::Text(match tag {
            Tag::Seq => return TagValue::Number(self.unit.seq),
            Tag::ChangeOp => self.letter,
            Tag::ObjectName => object_name,
            Tag::Stck => &self.unit.stck,
            Tag::Timestamp => &self.unit.timestamp,
            Tag::Uow => &self.unit.uow,
            Tag::Userid => known(|origin| &origin.user),
            Tag::Program => known(|origin| &origin.program),
            Tag::TxnName => known(|origin| &origin.name),
            Tag::Region => known(|origin| &origin.region),
            Tag::Psb => known(|origin| &origin.psb),
            Tag::Alias => self.addressed(|address| &address.alias).unwrap_or(BLANK),
            Tag::UserData => self.addressed(|address| &address.user_data).unwrap_or(BLANK),
        })
    }

    /// What a script has said of the change.
    pub fn addressed(&self, field: fn(&Address) -> &Option<Arc<str>>) -> Option<&str> {
        field(self.change.address()?).as_deref()
    }

    pub fn has_image(&self, side: Side) -> bool {
        match (self.operation, side) {
            (Operation::Update | Operation::Merge, Side::Before) => !self.change.before.is_empty(),
            (Operation::Insert | Operation::Update | Operation::Merge, Side::After)
            | (Operation::Delete, Side::Before) => true,
            _ => false,
        }
    }

    pub fn cell(&self, side: Side, column: usize) -> Cell<'_> {
        match side {
            Side::After => self.change.new_cell(column),
            Side::Before if self.change.operation == Operation::Delete => {
                self.change.old_cell(column)
            }
            Side::Before => self.change.before.get(column),
        }
    }
}

/// How records become bytes.
pub trait Syntax: Send {
    /// For errors.
    const OPTION: &str;
    const IS_BINARY: bool;

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()>;

    /// Passes on what [`Syntax::write`] made. The rest is for a syntax that gathers records.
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
