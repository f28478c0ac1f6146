//! A column's type, as a statement or the catalog spells it.

use afterimage_model::Digits;

use super::lexer::{Lexer, SqlMode};
use super::tokens::{Names, Tokens};
use crate::kind::Kind;

const TINY: u32 = (1 << 8) - 1;
const PLAIN: u32 = (1 << 16) - 1;
const MEDIUM: u32 = (1 << 24) - 1;

/// The longer spellings come first.
const SYNONYMS: [(&str, &str); 10] = [
    ("double precision", "double"),
    ("character varying", "varchar"),
    ("char varying", "varchar"),
    ("nchar varying", "varchar"),
    ("nchar varchar", "varchar"),
    ("long varbinary", "mediumblob"),
    ("long varchar", "mediumtext"),
    ("long", "mediumtext"),
    ("nvarchar", "varchar"),
    ("nchar", "char"),
];

/// The kind that `information_schema` calls `column_type`.
pub fn kind_of(column_type: &str) -> Option<Kind> {
    let tokens: Vec<_> = Lexer::new(column_type, SqlMode::default()).collect();
    data_type(&mut Tokens::new(&tokens), SqlMode::default())
}

pub fn data_type(tokens: &mut Tokens, mode: SqlMode) -> Option<Kind> {
    tokens.take("national");
    let name = match SYNONYMS.iter().find(|(phrase, _)| tokens.take(phrase)) {
        Some((_, name)) => (*name).to_owned(),
        None => tokens.name()?.to_ascii_lowercase(),
    };
    let items = tokens.parentheses().map(Tokens::items).unwrap_or_default();
    let arguments: Vec<_> = items.into_iter().map(|mut item| item.name()).collect::<Option<_>>()?;
    let number = |at: usize| arguments.get(at).and_then(|text| text.parse::<u32>().ok());
    let labels = || arguments.iter().map(|label| label.trim_end_matches(' ').to_owned()).collect();
    let small = |at, default| u8::try_from(number(at).unwrap_or(default)).ok();
    let digits = || Some(Digits { precision: small(0, 10)?.into(), scale: small(1, 0)?.into() });
    let unsigned = tokens.take_any(&["unsigned", "zerofill"]);
    let integer = |bits| if unsigned { Kind::Unsigned { bits } } else { Kind::Signed { bits } };
    Some(match name.as_str() {
        "tinyint" | "int1" | "bool" | "boolean" => integer(8),
        "smallint" | "int2" => integer(16),
        "mediumint" | "int3" | "middleint" => integer(24),
        "int" | "integer" | "int4" => integer(32),
        "bigint" | "int8" => integer(64),
        "bit" => Kind::Bit(small(0, 1).filter(|&bits| bits <= 64)?),
        "year" if number(0) != Some(2) => Kind::Year,
        "decimal" | "dec" | "numeric" | "fixed" => Kind::Decimal { digits: digits()?, unsigned },
        "float" if arguments.len() == 1 && number(0) > Some(24) => Kind::Double(None),
        "float" | "float4" => Kind::Float(number(1).and(digits())),
        "real" if mode.has(SqlMode::REAL_AS_FLOAT) => Kind::Float(number(1).and(digits())),
        "double" | "real" | "float8" => Kind::Double(number(1).and(digits())),
        "char" | "character" => Kind::Char(number(0).unwrap_or(1)),
        "varchar" => Kind::Varchar(number(0)?),
        "tinytext" => Kind::Text { bytes: TINY },
        "text" => Kind::Text { bytes: number(0).unwrap_or(PLAIN) },
        "mediumtext" => Kind::Text { bytes: MEDIUM },
        "longtext" => Kind::Text { bytes: u32::MAX },
        "binary" => Kind::Binary(number(0).unwrap_or(1)),
        "tinyblob" => Kind::Blob { bytes: TINY },
        "blob" | "varbinary" => Kind::Blob { bytes: number(0).unwrap_or(PLAIN) },
        "mediumblob" => Kind::Blob { bytes: MEDIUM },
        "longblob" => Kind::Blob { bytes: u32::MAX },
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geometrycollection" | "geomcollection" | "vector" => Kind::Opaque,
        "enum" => Kind::Enum(labels()),
        "set" => Kind::Set(labels()),
        "date" if mode.has(SqlMode::ORACLE) => Kind::Datetime(0),
        "date" => Kind::Date,
        "time" => Kind::Time(small(0, 0)?),
        "datetime" => Kind::Datetime(small(0, 0)?),
        "timestamp" => Kind::Timestamp(small(0, 0)?),
        "json" => Kind::Json,
        "uuid" => Kind::Uuid,
        "inet4" => Kind::Inet4,
        "inet6" => Kind::Inet6,
        _ => return None,
    })
}
