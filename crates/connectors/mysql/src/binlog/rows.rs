//! An event that holds changed rows.

use std::borrow::Cow;

use afterimage_model::{Operation, Result};

use super::bytes::{Bytes, bit};
use super::compression::inflate;
use super::event::{self, Event};
use super::{LoggedColumn, Value};

pub struct RowsEvent<'a> {
    pub operation: Operation,
    pub width: usize,
    /// Whether each image has every column, and each column its whole value.
    pub is_whole: bool,
    /// Whether its session had `foreign_key_checks` on, without which nothing cascades.
    pub checks_foreign_keys: bool,
    images: Cow<'a, [u8]>,
}

/// One after another. An update has two for each row.
pub struct Images<'a>(Bytes<'a>);

impl<'a> RowsEvent<'a> {
    pub fn table_id(event: Event) -> Result<u64> {
        Bytes(event.body).little(6)
    }

    pub fn parse(event: Event<'a>) -> Result<Self> {
        let operation = match event.kind {
            23 | 30 | 166 | 169 => Operation::Insert,
            25 | 32 | 168 | 171 => Operation::Delete,
            _ => Operation::Update,
        };
        let mut body = Bytes(event.body);
        body.skip(6)?;
        let checks_foreign_keys = body.little(2)? & 2 == 0;
        if matches!(event.kind, 30..=39 | 169..) {
            let extra = body.little(2)?;
            body.skip(extra.saturating_sub(2) as usize)?;
        }
        let width = body.packed()?;
        let mut is_whole = event.kind != event::PARTIAL_UPDATE;
        for _ in 0..1 + usize::from(operation == Operation::Update) {
            let present = body.take(width.div_ceil(8))?;
            is_whole &= (0..width).all(|column| bit(present, column));
        }
        let images = if event.kind >= 166 { inflate(body.0)?.into() } else { body.0.into() };
        Ok(Self { operation, width, is_whole, checks_foreign_keys, images })
    }

    pub fn images(&self) -> Images<'_> {
        Images(Bytes(&self.images))
    }
}

impl<'a> Images<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.0.is_empty()
    }

    /// Puts the next image, which must be whole, in `values`. NULL is `None`.
    pub fn read(
        &mut self,
        columns: &[LoggedColumn],
        values: &mut Vec<Option<Value<'a>>>,
    ) -> Result<()> {
        let nulls = self.0.take(columns.len().div_ceil(8))?;
        values.clear();
        for (index, column) in columns.iter().enumerate() {
            values
                .push((!bit(nulls, index)).then(|| column.storage.read(&mut self.0)).transpose()?);
        }
        Ok(())
    }
}
