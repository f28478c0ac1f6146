//! Which encoding Debezium gives each type.

use afterimage_model::declaration::{ColumnDeclaration, System};
use afterimage_model::{Digits, Type};

use super::encoding::{Clock, DecimalForm, Encoding};
use super::geometry::Shape;
use crate::debezium::calendar::Unit;
use crate::debezium::compatible::settings::{
    Decimals, Modes, Times, UnknownTypes, UnsignedBigints,
};

/// The types that are plain strings, beside those that the model knows as text.
const POSTGRES_STRINGS: &[&str] = &[
    "text",
    "varchar",
    "bpchar",
    "char",
    "name",
    "citext",
    "inet",
    "cidr",
    "macaddr",
    "macaddr8",
    "int4range",
    "int8range",
    "numrange",
    "daterange",
    "tsrange",
    "tstzrange",
];
/// Debezium knows these, but no arrays of them.
const POSTGRES_SCALARS: &[&str] = &[
    "interval", "money", "xml", "tsvector", "point", "circle", "line", "lseg", "box", "path",
    "polygon", "vector", "halfvec",
];
/// A `bit varying` with no length has the longest.
const UNBOUNDED_BITS: u32 = i32::MAX.cast_unsigned();
const MONEY_SCALE: u16 = 2;

/// For a column of any source, by the model's type alone.
pub fn of_type(ty: Type, modes: &Modes) -> Encoding {
    let clock = |adaptive| match modes.times {
        Times::Adaptive | Times::AdaptiveTimeMicroseconds => Clock::Count(adaptive),
        Times::Connect => Clock::Connect,
        Times::IsoString => Clock::Iso,
        Times::Microseconds => Clock::Count(Unit::Micro),
        Times::Nanoseconds => Clock::Count(Unit::Nano),
    };
    match ty {
        Type::Boolean => Encoding::Boolean,
        Type::SmallInt => Encoding::Integer(16),
        Type::Integer => Encoding::Integer(32),
        Type::BigInt => Encoding::Integer(64),
        Type::Real => Encoding::Float,
        Type::Double => Encoding::Double,
        Type::Decimal(digits) => Encoding::Decimal(decimal(modes, digits.map(fixed))),
        Type::Binary => Encoding::Binary(modes.bytes),
        Type::Date => Encoding::Date(match clock(Unit::Milli) {
            Clock::Count(_) => Clock::Count(Unit::Milli),
            clock => clock,
        }),
        Type::Time(_) if modes.times == Times::AdaptiveTimeMicroseconds => {
            Encoding::Time(Clock::Count(Unit::Micro))
        }
        Type::Time(digits) => Encoding::Time(clock(Unit::holding(digits))),
        Type::Timestamp(digits) => Encoding::Timestamp(clock(Unit::holding(digits))),
        Type::TimestampTz(digits) => Encoding::ZonedTimestamp { digits, is_trimmed_in_load: false },
        Type::Uuid => Encoding::Text(Some("Uuid")),
        Type::Json => Encoding::Text(Some("Json")),
        Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Other | Type::Mixed(_) => {
            Encoding::Text(None)
        }
    }
}

/// `None` for a column that is left out.
pub fn of_declared(system: System, column: &ColumnDeclaration, modes: &Modes) -> Option<Encoding> {
    let known = match system {
        System::Postgres => postgres(column, modes),
        System::MySql | System::MariaDb => Some(mysql(column, modes)),
    };
    known.or_else(|| match modes.unknown_types {
        UnknownTypes::Omit => None,
        UnknownTypes::Text => Some(Encoding::Text(None)),
        UnknownTypes::Bytes if !column.is_array => Some(Encoding::Unknown(modes.bytes)),
        UnknownTypes::Bytes => column.is_user_defined.then(|| Encoding::Array {
            element: Encoding::Unknown(modes.bytes).into(),
            allows_nulls: false,
        }),
    })
}

fn fixed(Digits { precision, scale }: Digits) -> DecimalForm {
    DecimalForm::Fixed { scale, precision: Some(precision) }
}

fn decimal(modes: &Modes, fixed: Option<DecimalForm>) -> DecimalForm {
    match modes.decimals {
        Decimals::Precise => fixed.unwrap_or(DecimalForm::Variable),
        Decimals::Double => DecimalForm::Double,
        Decimals::String => DecimalForm::String,
    }
}

fn postgres(column: &ColumnDeclaration, modes: &Modes) -> Option<Encoding> {
    let scalar = postgres_scalar(column, modes)?;
    match scalar {
        _ if !column.is_array => Some(scalar),
        Encoding::BitString(length) => Some(Encoding::BitStrings(length)),
        _ if column.is_domain || POSTGRES_SCALARS.contains(&&*column.type_name) => None,
        _ => {
            Some(Encoding::Array { element: scalar.into(), allows_nulls: column.labels.is_none() })
        }
    }
}

fn postgres_scalar(column: &ColumnDeclaration, modes: &Modes) -> Option<Encoding> {
    if let Some(labels) = &column.labels {
        return Some(Encoding::Labels("Enum", labels.join(",")));
    }
    Some(match &*column.type_name {
        name if POSTGRES_STRINGS.contains(&name) => Encoding::Text(None),
        "oid" => Encoding::Integer(64),
        "xml" => Encoding::Text(Some("Xml")),
        "ltree" => Encoding::Text(Some("Ltree")),
        "tsvector" => Encoding::Text(Some("Tsvector")),
        "bit" | "varbit" if column.length == Some(1) => Encoding::Boolean,
        "bit" | "varbit" => Encoding::BitString(column.length.unwrap_or(UNBOUNDED_BITS)),
        "timetz" => Encoding::ZonedTime,
        "interval" => Encoding::Interval(modes.intervals),
        "hstore" => Encoding::Hstore(modes.hstores),
        "money" => {
            let own = if let Type::Decimal(Some(digits)) = column.ty { digits.scale } else { 0 };
            let fixed = DecimalForm::Fixed { scale: own.max(MONEY_SCALE), precision: None };
            Encoding::Money(decimal(modes, Some(fixed)))
        }
        "vector" => Encoding::Vector("DoubleVector", Encoding::Double.into()),
        "halfvec" => Encoding::Vector("FloatVector", Encoding::Float.into()),
        name => match Shape::of_postgres(name) {
            Some(shape) => Encoding::Geometry(shape),
            None if column.element_type == Type::Other => return None,
            None => of_type(column.element_type, modes),
        },
    })
}

fn mysql(column: &ColumnDeclaration, modes: &Modes) -> Encoding {
    let labels = || {
        let labels = column.labels.iter().flatten().map(|label| label.replace(',', "\\,"));
        Vec::from_iter(labels).join(",")
    };
    match (&*column.type_name, column.ty) {
        ("tinyint", _) => Encoding::Integer(8),
        ("bigint unsigned", _) => match modes.unsigned_bigints {
            UnsignedBigints::Long => Encoding::WrappedInteger,
            UnsignedBigints::Precise => {
                Encoding::Decimal(fixed(Digits { precision: 20, scale: 0 }))
            }
        },
        ("bit", _) if column.length == Some(1) => Encoding::Boolean,
        ("bit", _) => Encoding::BitField(column.length.unwrap_or(u64::BITS)),
        ("year", _) => Encoding::Year,
        ("float", _) if column.length.is_some() => Encoding::WidenedFloat,
        ("enum", _) => Encoding::Labels("Enum", labels()),
        ("set", _) => Encoding::Labels("EnumSet", labels()),
        ("point", _) => Encoding::Geometry(Shape::MysqlPoint),
        ("geometry", _) => Encoding::Geometry(Shape::MysqlGeometry),
        ("vector", _) => Encoding::Vector("FloatVector", Encoding::Float.into()),
        (_, Type::Time(_)) if modes.times == Times::Adaptive => {
            Encoding::Time(Clock::Count(Unit::Micro))
        }
        (_, Type::TimestampTz(digits)) => {
            Encoding::ZonedTimestamp { digits, is_trimmed_in_load: true }
        }
        (_, Type::Json) => Encoding::MysqlJson,
        (_, ty) => of_type(ty, modes),
    }
}
