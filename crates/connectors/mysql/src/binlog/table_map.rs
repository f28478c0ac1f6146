//! The event that describes a table's columns before its rows.

use afterimage_model::{Digits, Error, Remedy, Result, TableName};

use super::bytes::{Bytes, malformed, text};
use super::value::Storage;
use crate::connection::Flavor;

const DEFAULT_CHARSET: u8 = 2;
const COLUMN_CHARSETS: u8 = 3;
const NAMES: u8 = 4;
const SET_LABELS: u8 = 5;
const ENUM_LABELS: u8 = 6;
const LABELS_DEFAULT_CHARSET: u8 = 10;
const LABELS_COLUMN_CHARSETS: u8 = 11;

pub struct TableMap {
    pub columns: Vec<LoggedColumn>,
}

pub struct LoggedColumn {
    pub name: String,
    pub storage: Storage,
    pub collation: Option<u64>,
    /// In the column's character set.
    pub labels: Vec<Vec<u8>>,
}

impl TableMap {
    /// The number by which rows refer to the table, and its name.
    pub fn identify(body: &[u8]) -> Result<(u64, TableName)> {
        heading(&mut Bytes(body))
    }

    pub fn parse(body: &[u8], flavor: Flavor) -> Result<Self> {
        let mut body = Bytes(body);
        heading(&mut body)?;
        let (types, mut details) = (body.field()?, Bytes(body.field()?));
        let column = |&code| {
            let storage = storage(code, &mut details)?;
            Ok(LoggedColumn { name: String::new(), storage, collation: None, labels: Vec::new() })
        };
        let mut map = Self { columns: types.iter().map(column).collect::<Result<_>>()? };
        body.skip(types.len().div_ceil(8))?;
        for (kind, value) in body.all(|body| Ok((body.byte()?, Bytes(body.field()?))))? {
            map.add_metadata(kind, value, flavor)?;
        }
        if map.columns.iter().all(|column| column.name.is_empty()) {
            return Err(Error::new("a change was logged without the names of its columns").fix(
                Remedy::sql_and("SET GLOBAL binlog_row_metadata = 'FULL';", "and then --reload"),
            ));
        }
        Ok(map)
    }

    /// Each list covers only the columns that it applies to.
    fn add_metadata(&mut self, kind: u8, mut value: Bytes, flavor: Flavor) -> Result<()> {
        let applies = |storage| match (kind, storage) {
            (NAMES, _) | (SET_LABELS, Storage::Set(_)) | (ENUM_LABELS, Storage::Enum(_)) => true,
            (DEFAULT_CHARSET | COLUMN_CHARSETS, Storage::Geometry(_)) => flavor == Flavor::MariaDb,
            (DEFAULT_CHARSET | COLUMN_CHARSETS, Storage::Bytes(_) | Storage::Compressed(_)) => true,
            (
                LABELS_DEFAULT_CHARSET | LABELS_COLUMN_CHARSETS,
                Storage::Enum(_) | Storage::Set(_),
            ) => true,
            _ => false,
        };
        let columns = self.columns.iter_mut().filter(|column| applies(column.storage));
        if let DEFAULT_CHARSET | LABELS_DEFAULT_CHARSET = kind {
            let default = value.packed()?;
            let exceptions = value.all(|value| Ok((value.packed()?, value.packed()?)))?;
            for (index, column) in columns.enumerate() {
                let exception = exceptions.iter().find(|exception| exception.0 == index);
                column.collation = Some(exception.map_or(default, |exception| exception.1) as u64);
            }
            return Ok(());
        }
        for column in columns {
            match kind {
                NAMES => column.name = text(value.field()?),
                SET_LABELS | ENUM_LABELS => {
                    let labels = (0..value.packed()?).map(|_| value.field().map(<[u8]>::to_vec));
                    column.labels = labels.collect::<Result<_>>()?;
                }
                _ => column.collation = Some(value.packed()? as u64),
            }
        }
        Ok(())
    }
}

fn heading(body: &mut Bytes) -> Result<(u64, TableName)> {
    let (id, _flags) = (body.little(6)?, body.take(2)?);
    let mut name = || body.counted(1).and_then(|name| body.skip(1).map(|()| text(name)));
    Ok((id, TableName::new(name()?, name()?)))
}

fn storage(code: u8, details: &mut Bytes) -> Result<Storage> {
    let width_of = |longest: u64| if longest > 255 { 2 } else { 1 };
    Ok(match code {
        1 => Storage::Integer(1),
        2 => Storage::Integer(2),
        9 => Storage::Integer(3),
        3 => Storage::Integer(4),
        8 => Storage::Integer(8),
        4 => details.skip(1).map(|()| Storage::Float)?,
        5 => details.skip(1).map(|()| Storage::Double)?,
        246 => Storage::Decimal(Digits {
            precision: details.byte()?.into(),
            scale: details.byte()?.into(),
        }),
        16 => Storage::Bit(u8::from(details.byte()? > 0).saturating_add(details.byte()?)),
        13 => Storage::Year,
        10 | 14 => Storage::Date,
        17 => Storage::Timestamp(details.byte()?),
        18 => Storage::Datetime(details.byte()?),
        19 => Storage::Time(details.byte()?),
        15 => Storage::Bytes(width_of(details.little(2)?)),
        242 | 252 => Storage::Bytes(details.byte()?),
        140 => Storage::Compressed(details.byte()?),
        141 => Storage::Compressed(width_of(details.little(2)?)),
        245 => Storage::Json(details.byte()?),
        255 => Storage::Geometry(details.byte()?),
        254 => match (details.byte()?, details.byte()?) {
            (247, width) => Storage::Enum(width),
            (248, width) => Storage::Set(width),
            // Two bits of the type stand for those of a length above 255.
            (real_type, _) => Storage::Bytes(if real_type & 0x30 == 0x30 { 1 } else { 2 }),
        },
        _ => return Err(malformed(&format!("a column of the unknown or obsolete type {code}"))),
    })
}
