//! Reads the messages of the `pgoutput` plugin, protocol version 1. No I/O.

use afterimage_model::{Cell, Column, Error, Operation, Result, Row, TableName};
use jiff::Timestamp;

use super::cells::{not_utf8, push_value};
use super::lsn::Lsn;
use crate::origin;
use crate::types::TypeId;
use crate::wire::BytesReader;

/// PostgreSQL counts microseconds from the year 2000.
pub(super) const EPOCH_MICROS: i64 = 946_684_800_000_000;

pub(super) enum Message<'a> {
    Begin(Commit),
    Commit {
        end: Lsn,
    },
    Relation(Relation),
    /// The images are read only once the table's columns are known.
    Change {
        oid: u32,
        operation: Operation,
        images: Images<'a>,
    },
    Truncate(Vec<u32>),
    /// What an application says of its own transaction.
    Label(&'a [u8]),
    /// A marker that one of our processes wrote. It waits for the checkpoint to pass this transaction.
    Marker,
    /// The [marks](afterimage_engine::echo) of a pipeline that writes to this database.
    Marks(&'a [u8]),
    /// The name of a type, the server that a transaction came from, or a note for someone else.
    Remark,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Commit {
    /// Where its record starts.
    pub lsn: Lsn,
    pub at: Timestamp,
    pub xid: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Relation {
    pub oid: u32,
    pub logs_whole_rows: bool,
    pub columns: Vec<(String, TypeId)>,
    /// The columns of the replica identity.
    pub identity: Vec<String>,
}

pub(super) struct Images<'a>(BytesReader<'a>);

/// A message as the SQL functions return it, through `encode(data, 'hex')`.
pub(super) fn from_hex(hex: &str) -> Vec<u8> {
    afterimage_model::from_hex(hex).unwrap_or_default()
}

pub(super) fn parse(data: &[u8]) -> Result<Message<'_>> {
    let mut data = BytesReader(data);
    let operation = match data.u8()? {
        b'I' => Operation::Insert,
        b'U' => Operation::Update,
        b'D' => Operation::Delete,
        b'B' => {
            let (lsn, at, xid) = (Lsn(data.u64()?), time(data.u64()?), data.u32()?);
            return Ok(Message::Begin(Commit { lsn, at, xid }));
        }
        b'C' => {
            let (_flags, _commit) = (data.u8()?, data.u64()?);
            return Ok(Message::Commit { end: Lsn(data.u64()?) });
        }
        b'R' => return relation(data).map(Message::Relation),
        b'T' => {
            let (count, _options) = (data.u32()?, data.u8()?);
            return (0..count).map(|_| data.u32()).collect::<Result<_>>().map(Message::Truncate);
        }
        b'M' => {
            let (is_transactional, _lsn) = (data.u8()? & 1 == 1, data.u64()?);
            let (prefix, _length) = (data.terminated()?, data.u32()?);
            return Ok(match prefix {
                b"afterimage" if is_transactional => Message::Label(data.0),
                b"afterimage.marker" if is_transactional => Message::Marker,
                _ if prefix == origin::MESSAGE_PREFIX.as_bytes() => Message::Marks(data.0),
                _ => Message::Remark,
            });
        }
        b'Y' | b'O' => return Ok(Message::Remark),
        other => return Err(unknown("message", other)),
    };
    Ok(Message::Change { oid: data.u32()?, operation, images: Images(data) })
}

pub(super) fn time(micros: u64) -> Timestamp {
    // jiff checks the range only of whole seconds.
    let micros = micros.cast_signed().saturating_add(EPOCH_MICROS);
    Timestamp::new(micros / 1_000_000, (micros % 1_000_000 * 1000) as i32).unwrap_or_default()
}

/// The table's name in a description. The stream goes by OIDs, and does not need it.
pub(super) fn name_in(description: &[u8]) -> Result<TableName> {
    let mut data = BytesReader(description);
    let (_kind, _oid) = (data.u8()?, data.u32()?);
    Ok(TableName::new(data.name()?, data.name()?))
}

fn relation(mut data: BytesReader) -> Result<Relation> {
    let (oid, _schema, _name) = (data.u32()?, data.name()?, data.name()?);
    let logs_whole_rows = data.u8()? == b'f';
    let (mut columns, mut identity) = (Vec::new(), Vec::new());
    for _ in 0..data.u16()? {
        let (flags, name) = (data.u8()?, data.name()?.to_owned());
        if flags & 1 == 1 {
            identity.push(name.clone());
        }
        columns.push((name, (data.u32()?, data.u32()?.cast_signed())));
    }
    Ok(Relation { oid, logs_whole_rows, columns, identity })
}

impl Images<'_> {
    /// The before and after images. Unless the table logs whole rows, an old row has a NULL in
    /// place of each column outside `key`, and those are absent.
    pub fn read(mut self, columns: &[Column], key: Option<&[usize]>) -> Result<(Row, Row)> {
        let (mut before, mut after) = (Row::default(), Row::default());
        while !self.0.0.is_empty() {
            match self.0.u8()? {
                b'K' | b'O' => before = self.row(columns, key, &Row::default())?,
                b'N' => after = self.row(columns, None, &before)?,
                other => return Err(unknown("image", other)),
            }
        }
        Ok((before, after))
    }

    fn row(&mut self, columns: &[Column], only: Option<&[usize]>, old: &Row) -> Result<Row> {
        if usize::from(self.0.u16()?) != columns.len() {
            return Err(Error::new("PostgreSQL sent a row that does not match its table"));
        }
        let mut row = Row::with_capacity(columns.len(), self.0.0.len());
        for (position, column) in columns.iter().enumerate() {
            let is_kept = only.is_none_or(|only| only.contains(&position));
            match self.0.u8()? {
                b't' => {
                    let length = self.0.u32()? as usize;
                    let text =
                        str::from_utf8(self.0.bytes(length)?).map_err(|_| not_utf8(column))?;
                    if is_kept {
                        push_value(&mut row, column.ty, text)
                    } else {
                        row.push(Cell::Absent)
                    }
                }
                b'n' => row.push(if is_kept { Cell::Null } else { Cell::Absent }),
                // A large value that the update did not change.
                b'u' => row.push(old.get(position).value().map_or(Cell::Absent, Cell::Value)),
                other => return Err(unknown("value", other)),
            }
        }
        Ok(row)
    }
}

fn unknown(what: &str, tag: u8) -> Error {
    Error::new(format!("PostgreSQL sent an unknown kind of {what}, {:?}", char::from(tag)))
        .fix("use a version of afterimage that knows this version of PostgreSQL")
}

#[cfg(test)]
mod tests {
    use afterimage_model::Type;
    use proptest::prelude::*;

    use super::*;

    const UPDATE: &[u8] = b"U\0\0\0\x07K\0\x03t\0\0\0\x011nnN\0\x03t\0\0\0\x012ut\0\0\0\x04\\xff";

    fn images(data: &[u8]) -> Result<Option<(Row, Row)>> {
        let columns =
            [Type::Integer, Type::Text(None), Type::Binary].map(|ty| Column::new("c", ty));
        let Message::Change { images, .. } = parse(data)? else { return Ok(None) };
        images.read(&columns, Some(&[0])).map(Some)
    }

    #[test]
    fn what_the_log_leaves_out_is_absent_and_not_null() {
        let (before, after) = images(UPDATE).unwrap().unwrap();
        assert_eq!(before, Row::from_iter([Cell::Value("1"), Cell::Absent, Cell::Absent]));
        assert_eq!(after, Row::from_iter([Cell::Value("2"), Cell::Absent, Cell::Value("FF")]));
    }

    proptest! {
        #[test]
        fn a_message_cut_inside_a_row_is_an_error(length in 17..UPDATE.len()) {
            prop_assert!(images(&UPDATE[..length]).is_err());
        }
    }
}
