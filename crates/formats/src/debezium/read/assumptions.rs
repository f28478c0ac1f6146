//! How a column's values are encoded where no schema in the message says. That follows from the
//! column's type, the connector, and the producer's handling modes, which the settings repeat.

use afterimage_model::{Column, Digits, Type};
use afterimage_settings::Settings;

use super::connect::mysql_bits;
use super::connector::Connector;
use super::value::{Encoding, Spelling};
use crate::Schemas;
use crate::debezium::calendar::Unit;
use crate::debezium::settings::{
    Bytes, Decimals, INFER_TYPES, READ_BYTES, READ_DECIMALS, READ_TIMES, Times,
};
use crate::schema::POSTGRES;

const MYSQL_GEOMETRIES: [&str; 9] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
];

#[derive(Clone, Copy)]
pub struct Assumptions {
    decimals: Decimals,
    bytes: Bytes,
    times: Times,
    /// Whether a column that has no type takes one from its values.
    pub infers_types: bool,
}

impl Assumptions {
    pub fn new(settings: &Settings) -> Self {
        Self {
            decimals: settings.choice(&READ_DECIMALS),
            bytes: settings.choice(&READ_BYTES),
            times: settings.choice(&READ_TIMES),
            // Later values may change such a type, which an Avro file or subject cannot follow.
            infers_types: settings.switch(&INFER_TYPES) && !crate::needs_registry(settings),
        }
    }

    /// `sql_type` is as `--schema` spelled it, if it did. The result has another type than the
    /// column where the connector's database means something else by that name than PostgreSQL.
    pub fn encoding(self, column: &Column, sql_type: &str, connector: Connector) -> Encoding {
        let (native, name) = (column.type_in(POSTGRES).unwrap_or_default(), base_name(sql_type));
        let spelling = match (connector, name, column.ty) {
            (Connector::Mysql, "bit", Type::Other) => return mysql_bits(size(native).unwrap_or(1)),
            (Connector::Mysql, ..) if MYSQL_GEOMETRIES.contains(&name) => {
                return Encoding::new(Type::Binary, Spelling::Plain);
            }
            (Connector::Mysql, "bigint", Type::Decimal(_)) => Spelling::Unsigned,
            (Connector::SqlServer, "bit", Type::Other) => {
                return Encoding::new(Type::Boolean, Spelling::Plain);
            }
            (Connector::SqlServer, "money", Type::Other) => {
                let ty = Type::Decimal(Some(Digits { precision: 19, scale: 4 }));
                return Encoding::new(ty, self.decimal(Some(4)));
            }
            (Connector::SqlServer, _, Type::Time(_)) if sql_type == "time" => {
                return Encoding::new(Type::Time(7), Spelling::Time(self.time_unit(7, connector)));
            }
            (Connector::Oracle, _, Type::Date) => {
                let unit = self.timestamp_unit(0);
                return Encoding::new(Type::Timestamp(0), Spelling::Timestamp(unit));
            }
            (_, "hstore", Type::Text(_)) if !sql_type.contains('[') => Spelling::Hstore,
            (_, "vector" | "halfvec", Type::Text(_)) => Spelling::Vector,
            (_, _, ty) => self.spelling(ty, native, connector),
        };
        Encoding { ty: column.ty, native: column.native_type.clone(), spelling }
    }

    fn spelling(self, ty: Type, native: &str, connector: Connector) -> Spelling {
        if let Some(item) = native.strip_suffix("[]") {
            let ty = Schemas::type_named(item).unwrap_or(Type::Other);
            let ty = if ty == Type::Json { Type::Other } else { ty };
            return Spelling::Array(Encoding::new(ty, self.spelling(ty, item, connector)).into());
        }
        match ty {
            Type::Binary if self.bytes == Bytes::Base64 => Spelling::Base64,
            Type::Decimal(digits) => {
                self.decimal(digits.map(|it| it.scale.into()).or(scale(native)))
            }
            Type::Date => Spelling::Days,
            Type::Time(digits) => Spelling::Time(self.time_unit(digits, connector)),
            Type::Timestamp(digits) => Spelling::Timestamp(self.timestamp_unit(digits)),
            Type::Json => Spelling::Json,
            // Our own writer gives the rest as PostgreSQL prints them.
            _ if connector == Connector::Afterimage => Spelling::Plain,
            _ if native == "money" => self.decimal(Some(2)),
            _ if native.starts_with("interval") => Spelling::Interval(Unit::Micro),
            _ if native.ends_with("with time zone") => Spelling::ZonedTime,
            _ if native.starts_with("bit varying") || native.starts_with("varbit") => {
                Spelling::BitString(None)
            }
            _ if native.starts_with("bit") => Spelling::BitString(size(native).or(Some(1))),
            _ => Spelling::Plain,
        }
    }

    fn decimal(self, scale: Option<i32>) -> Spelling {
        match self.decimals {
            Decimals::Base64 => Spelling::Unscaled(scale),
            Decimals::String => Spelling::Number,
        }
    }

    fn timestamp_unit(self, digits: u8) -> Unit {
        match self.times {
            Times::Adaptive | Times::AdaptiveTimeMicroseconds => Unit::holding(digits),
            Times::Connect => Unit::Milli,
            Times::Microseconds => Unit::Micro,
            Times::Nanoseconds => Unit::Nano,
        }
    }

    fn time_unit(self, digits: u8, connector: Connector) -> Unit {
        match (self.times, connector) {
            (Times::AdaptiveTimeMicroseconds, _) | (Times::Adaptive, Connector::Mysql) => {
                Unit::Micro
            }
            // Its `TIME` has no fraction, and takes no size that could say so.
            (Times::Adaptive, Connector::Db2) => Unit::Milli,
            _ => self.timestamp_unit(digits),
        }
    }
}

/// The first word of a type's own name, after any schema's.
fn base_name(sql_type: &str) -> &str {
    let name = sql_type.split_once(" . ").map_or(sql_type, |(_, name)| name);
    name.split(' ').next().unwrap_or_default()
}

/// The 12 of `bit(12)`.
fn size(native: &str) -> Option<usize> {
    native.split(['(', ')']).nth(1)?.parse().ok()
}

/// The -2 of `numeric(5,-2)`.
fn scale(native: &str) -> Option<i32> {
    native.split_once(',')?.1.strip_suffix(')')?.parse().ok()
}
