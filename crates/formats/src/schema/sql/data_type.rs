//! The types of PostgreSQL, Db2, MySQL, SQL Server and Oracle in the model's terms.
//!
//! Where they give one name different sizes, it is read as the widest.

use std::collections::HashMap;

use afterimage_model::{Digits, Type};

use super::tokens::{Expect, Tokens};
use super::{Parsed, lexer};
use crate::Schemas;

#[derive(Clone, PartialEq)]
pub struct DataType {
    pub ty: Type,
    pub postgres_type: Option<String>,
}

/// The file's domains and other types of its own, by their names in lower case.
pub type UserTypes = HashMap<String, DataType>;

const FRACTION_DIGITS: u8 = 6;
const INTERVAL_WORDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "to"];
const POSTGRES_ONLY: &str = "bit box cid cidr circle datemultirange daterange inet int2vector \
    int4multirange int4range int8multirange int8range jsonpath line lseg macaddr macaddr8 money \
    name nummultirange numrange oid oidvector path pg_lsn pg_snapshot point polygon tid \
    tsmultirange tsquery tsrange tstzmultirange tstzrange tsvector txid_snapshot varbit xid xid8 xml";

/// A type's name in lower case, with no sizes, and its sizes.
struct Spelling {
    name: String,
    sizes: Vec<i64>,
    is_unsigned: bool,
}

impl DataType {
    pub const TEXT: Self = Self { ty: Type::Text(None), postgres_type: None };

    pub fn parse(tokens: &mut Tokens, user_types: &UserTypes) -> Parsed<Self> {
        let start = *tokens;
        let (schema, name) = tokens.qualified_name("a type")?;
        let name = name.to_lowercase();
        let user_type = user_types.get(&name).cloned();
        let element = if schema.is_some_and(|schema| schema != "pg_catalog") {
            if tokens.starts_with("(") {
                tokens.list("its sizes")?;
            }
            user_type.unwrap_or(Self::TEXT)
        } else if name == "char" && !start.starts_with("char") {
            Self { ty: Type::Other, postgres_type: Some("\"char\"".to_owned()) }
        } else {
            let spelling = Spelling::parse(name, tokens)?;
            let unknown = || start.error(format!("there is no type named {}", spelling.name));
            spelling
                .built_in()
                .or(user_type)
                .or_else(|| spelling.unreserved())
                .ok_or_else(unknown)?
        };
        if !tokens.take_any(&["[", "array"]) {
            return Ok(element);
        }
        tokens.take("]");
        let element = element.postgres_type.unwrap_or_else(|| postgres_name(element.ty));
        let element = if element.ends_with("[]") { "text" } else { &element };
        Ok(Self { ty: Type::Other, postgres_type: Some(format!("{element}[]")) })
    }
}

impl Schemas {
    /// The type that a schema file would mean by `name`, such as `NUMERIC(9, 2)`.
    pub fn type_named(name: &str) -> Option<Type> {
        let tokens = lexer::fragment(name).ok()?;
        let mut tokens = Tokens::new(&tokens);
        let parsed = DataType::parse(&mut tokens, &UserTypes::new()).ok()?;
        (tokens.peek().is_none() && !name.contains('.')).then_some(parsed.ty)
    }
}

impl Spelling {
    fn parse(mut name: String, tokens: &mut Tokens) -> Parsed<Self> {
        if matches!(&*name, "national" | "long") {
            name = tokens.name("a type")?.to_lowercase();
        }
        let later_words: &[&str] = match &*name {
            "interval" => &INTERVAL_WORDS,
            _ => &["varying", "precision", "large object"],
        };
        while let Some(word) = later_words.iter().find(|word| tokens.take(word)) {
            name.extend([" ", word]);
        }
        let mut sizes = Vec::new();
        if tokens.starts_with("(") {
            let items = tokens.list("its sizes")?;
            let is_unlimited = items.first().is_some_and(|it| it.starts_with("max"));
            if !is_unlimited && !matches!(&*name, "enum" | "set" | "geometry" | "geography") {
                sizes = items.into_iter().map(size).collect::<Parsed<_>>()?;
            }
        }
        if tokens.take_any(&["with time zone", "with local time zone"]) {
            name += "tz";
        }
        tokens.take("without time zone");
        if tokens.after("for bit data").is_some() {
            name = "binary".to_owned();
        }
        Ok(Self { name, sizes, is_unsigned: tokens.take_any(&["unsigned", "zerofill"]) })
    }

    fn built_in(&self) -> Option<DataType> {
        let first = self.sizes.first().copied();
        let length = first.and_then(|size| u32::try_from(size).ok());
        let fraction = first.and_then(|size| u8::try_from(size).ok()).unwrap_or(FRACTION_DIGITS);
        let named = |ty, name: &str| Some(DataType { ty, postgres_type: Some(name.to_owned()) });
        let sized = |name: &str| {
            let sizes: Vec<_> = self.sizes.iter().map(i64::to_string).collect();
            if sizes.is_empty() { name.to_owned() } else { format!("{name}({})", sizes.join(",")) }
        };
        let ty = match &*self.name {
            "boolean" | "bool" => Type::Boolean,
            "smallint" if self.is_unsigned => Type::Integer,
            "integer" | "int" if self.is_unsigned => Type::BigInt,
            "bigint" if self.is_unsigned => Type::Decimal(Some(Digits { precision: 20, scale: 0 })),
            "smallint" | "int2" | "smallserial" | "serial2" | "tinyint" | "year" => Type::SmallInt,
            "integer" | "int" | "int4" | "serial" | "serial4" | "mediumint" => Type::Integer,
            "bigint" | "int8" | "bigserial" | "serial8" => Type::BigInt,
            "numeric" | "decimal" | "dec" | "num" | "fixed" => match self.digits() {
                None if first.is_some() => return named(Type::Decimal(None), &sized("numeric")),
                digits => Type::Decimal(digits),
            },
            "decfloat" => Type::Decimal(None),
            "real" | "float4" => Type::Real,
            "double precision" | "double" | "float" | "float8" => Type::Double,
            "character" | "char" | "nchar" | "graphic" => Type::Char(length.unwrap_or(1)),
            "bpchar" | "character varying" if first.is_none() => {
                return named(Type::Text(None), &self.name);
            }
            "bpchar" => Type::Char(length?),
            "character varying" | "char varying" | "nchar varying" | "varchar" | "nvarchar"
            | "vargraphic" => Type::Text(length),
            "text"
            | "tinytext"
            | "mediumtext"
            | "longtext"
            | "clob"
            | "dbclob"
            | "nclob"
            | "character large object"
            | "char large object"
            | "enum"
            | "set"
            | "citext"
            | "hstore"
            | "ltree" => Type::Text(None),
            "bytea"
            | "binary"
            | "binary varying"
            | "varbinary"
            | "blob"
            | "tinyblob"
            | "mediumblob"
            | "longblob"
            | "binary large object"
            | "rowid" => Type::Binary,
            "date" => Type::Date,
            "time" => Type::Time(fraction),
            // With no size it has at most three digits, and Debezium counts it in milliseconds.
            "datetime" if sized("").is_empty() => Type::Timestamp(3),
            "timestamp" | "datetime" => Type::Timestamp(fraction),
            "timestamptz" => Type::TimestampTz(fraction),
            "timetz" => return named(Type::Other, &(sized("time") + " with time zone")),
            "uuid" => Type::Uuid,
            "json" => Type::Json,
            "jsonb" => return named(Type::Json, "jsonb"),
            "regclass" | "regconfig" | "regproc" | "regprocedure" | "regrole" | "regtype"
            | "geometry" => Type::Text(None),
            name if name == "bit varying"
                || name.split(' ').next() == Some("interval")
                || POSTGRES_ONLY.split(' ').any(|known| known == name) =>
            {
                return named(Type::Other, &sized(name));
            }
            _ => return None,
        };
        Some(DataType { ty, postgres_type: None })
    }

    /// The types whose names a PostgreSQL user may have given to types of their own.
    fn unreserved(&self) -> Option<DataType> {
        let first = self.sizes.first().copied();
        let fraction = first.and_then(|size| u8::try_from(size).ok()).unwrap_or(7);
        let ty = match &*self.name {
            "number" => Type::Decimal(self.digits()),
            "smallmoney" => Type::Decimal(Some(Digits { precision: 10, scale: 4 })),
            "binary_float" => Type::Real,
            "binary_double" => Type::Double,
            "varchar2" | "nvarchar2" => Type::Text(first.and_then(|it| it.try_into().ok())),
            "raw" | "image" | "rowversion" => Type::Binary,
            "smalldatetime" => Type::Timestamp(0),
            "datetime2" => Type::Timestamp(fraction),
            "datetimeoffset" => Type::TimestampTz(fraction),
            "uniqueidentifier" => Type::Uuid,
            "ntext" | "xmltype" | "vector" | "halfvec" | "sparsevec" | "geography"
            | "linestring" | "multipoint" | "multilinestring" | "multipolygon"
            | "geometrycollection" | "geomcollection" | "inet4" | "inet6" => Type::Text(None),
            _ => return None,
        };
        Some(DataType { ty, postgres_type: None })
    }

    fn digits(&self) -> Option<Digits> {
        let precision = u16::try_from(*self.sizes.first()?).ok()?;
        let scale = u16::try_from(self.sizes.get(1).copied().unwrap_or(0)).ok()?;
        (scale <= precision).then_some(Digits { precision, scale })
    }
}

/// A unit after the number, as in Db2's `CLOB(2M)` or `VARCHAR(9 OCTETS)`, is passed over.
fn size(mut item: Tokens) -> Parsed<i64> {
    let sign = if item.take("-") { -1 } else { 1 };
    let number = item.peek().and_then(|token| token.text.parse::<u32>().ok());
    Ok(sign * i64::from(number.ok_or_else(|| item.expected("a size"))?))
}

/// The nearest type, as PostgreSQL itself prints it.
pub fn postgres_name(ty: Type) -> String {
    let clock = |name: &str, digits: u8, zone: &str| match digits {
        FRACTION_DIGITS => format!("{name} {zone} time zone"),
        _ => format!("{name}({digits}) {zone} time zone"),
    };
    match ty {
        Type::Binary => "bytea".to_owned(),
        Type::Text(Some(length)) => format!("character varying({length})"),
        Type::Char(length) => format!("character({length})"),
        Type::Time(digits) => clock("time", digits, "without"),
        Type::Timestamp(digits) => clock("timestamp", digits, "without"),
        Type::TimestampTz(digits) => clock("timestamp", digits, "with"),
        _ => ty.to_string(),
    }
}
