//! The types of a table's columns, as they follow its messages.
//!
//! A schema may widen a column, and with no schema the values are the only guide. A target has made
//! its table from the types so far, so a column only ever moves to a type that holds the earlier
//! values too, and the target is told. The checkpoint keeps the types for the next run.

use std::collections::{BTreeMap, HashSet};

use afterimage_model::{Digits, NativeType, Result, Type};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::assumptions::Assumptions;
use super::connector::Connector;
use super::value::Encoding;
use crate::catalog::FeedTable;
use crate::json::Members;
use crate::schema::POSTGRES;

/// Every whole number of this many digits is a double.
const EXACT_DIGITS: usize = 15;

/// A table with more is one whose rows leave out columns at will.
const MOST_REPORTED_RENAMES: usize = 10;

pub type KnownTypes = BTreeMap<String, KnownType>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownType {
    #[serde(rename = "type")]
    ty: Type,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    postgres_type: Option<String>,
    basis: Basis,
    /// It was missing from a row that brought a new column, and the user has been told.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_gone: bool,
}

/// What a column's type rests on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// It has held only nulls.
    Nothing,
    Values,
    /// Whole numbers, of which a double would round some.
    LongValues,
    /// The schema of a message.
    Schema,
    /// `--schema`.
    Declaration,
}

#[derive(Default)]
pub struct ColumnTypes {
    /// By name, from this run and earlier ones.
    pub known: KnownTypes,
    pub has_changed: bool,
    /// By position in the table, for the columns that this run has met.
    met: Vec<MetColumn>,
    /// The columns that the current message is the first to have.
    added: Vec<usize>,
    renames: usize,
}

struct MetColumn {
    basis: Basis,
    /// For a value that comes with no schema, from the connector that it was worked out for.
    assumed: Option<(Connector, Encoding)>,
}

impl ColumnTypes {
    /// Gives the columns up to `position` the types that earlier runs left them with.
    #[inline]
    pub fn meet(&mut self, table: &mut FeedTable, position: usize) -> Result<Basis> {
        while self.met.len() <= position {
            self.meet_next(table)?;
        }
        Ok(self.met[position].basis)
    }

    fn meet_next(&mut self, table: &mut FeedTable) -> Result<()> {
        let position = self.met.len();
        let column = table.stated(position);
        let is_declared = table.declared(position).is_some();
        let mut basis = if is_declared { Basis::Declaration } else { Basis::Nothing };
        match self.known.get(&column.name) {
            Some(known) if !is_declared || (known.ty == column.ty && known.holds_durations()) => {
                if !is_declared {
                    let was_declared = known.basis == Basis::Declaration;
                    basis = if was_declared { Basis::Schema } else { known.basis };
                }
                table.retype(position, known.ty, known.native())?;
            }
            Some(_) => {}
            None => self.added.push(position),
        }
        self.met.push(MetColumn { basis, assumed: None });
        self.record(table, position, basis);
        Ok(())
    }

    /// How the column's values are encoded if no schema says.
    pub fn assumed(
        &mut self,
        table: &mut FeedTable,
        position: usize,
        assumptions: Assumptions,
        connector: Connector,
    ) -> Result<&Encoding> {
        let assumed = &mut self.met[position].assumed;
        let current = match assumed.take().filter(|(known, _)| *known == connector) {
            Some(current) => current,
            None => {
                let sql_type = table.declared(position).map_or("", |it| &it.sql_type);
                let encoding = assumptions.encoding(table.stated(position), sql_type, connector);
                if encoding.ty != table.stated(position).ty {
                    table.retype(position, encoding.ty, encoding.native.clone())?;
                }
                (connector, encoding)
            }
        };
        Ok(&assumed.insert(current).1)
    }

    /// Follows the type that a message's schema gives a column.
    #[inline]
    pub fn state(&mut self, table: &mut FeedTable, position: usize, new: &Encoding) -> Result<()> {
        let (old, basis) = (table.stated(position), self.met[position].basis);
        if basis == Basis::Schema && old.ty == new.ty && old.native_type == new.native {
            return Ok(());
        }
        let common = match (basis, old.ty, new.ty) {
            (Basis::Nothing, ..) => Some((new.ty, new.native.clone())),
            (_, Type::Time(old_digits), Type::Time(digits)) => {
                Some((Type::Time(old_digits.max(digits)), old.native_type.clone()))
            }
            (_, Type::Other, Type::Other) => {
                wider_array(old.native_type.as_ref(), new.native.as_ref())
                    .map(|it| (Type::Other, it))
            }
            (_, old, _) => common_type(old, new.ty).map(|ty| (ty, None)),
        };
        if let Some((ty, native)) = common {
            return self.widen(table, position, ty, native, Basis::Schema);
        }
        let named = |ty: Type, native: &Option<NativeType>| {
            native.as_ref().map_or(ty.to_string(), |it| it.name.clone())
        };
        warn!(
            "{}: column {} has changed from {} to {}; a target's column keeps its type, and \
             refuses a value that it cannot hold",
            table.name(),
            old.name,
            named(old.ty, &old.native_type),
            named(new.ty, &new.native)
        );
        table.retype(position, new.ty, new.native.clone())?;
        self.record(table, position, Basis::Schema);
        Ok(())
    }

    /// Follows a value that is not null, in a column whose values are the only guide to its type.
    /// A value that is not shown counts as text.
    #[inline]
    pub fn observe(
        &mut self,
        table: &mut FeedTable,
        position: usize,
        json: Option<&str>,
    ) -> Result<()> {
        let json = json.unwrap_or_default();
        let (old, basis) = (table.stated(position).ty, self.met[position].basis);
        if old == Type::Untyped && basis != Basis::Nothing {
            return Ok(());
        }
        let is_double = || Type::Double.canonical(json).is_ok();
        let own = match json.as_bytes().first() {
            Some(b't' | b'f') => Type::Boolean,
            Some(b'-' | b'0'..=b'9') if json.parse::<i64>().is_ok() && json != "-0" => Type::BigInt,
            Some(b'-' | b'0'..=b'9') if json.contains(['.', 'e', 'E']) && is_double() => {
                Type::Double
            }
            Some(b'-' | b'0'..=b'9') if !json.contains(['e', 'E']) => Type::Decimal(None),
            _ if old == Type::Double && NOT_FINITE.contains(&json) => Type::Double,
            _ => Type::Untyped,
        };
        let ty = match (old, own) {
            _ if basis == Basis::Nothing || old == own => own,
            (Type::BigInt, Type::Double) if basis == Basis::Values => Type::Double,
            (Type::Double, Type::BigInt | Type::Decimal(_)) if is_double() => Type::Double,
            (Type::BigInt | Type::Decimal(_), _) if own.is_number() => Type::Decimal(None),
            _ => Type::Untyped,
        };
        let is_long = basis == Basis::LongValues || json.len() > EXACT_DIGITS;
        let new_basis =
            if ty == Type::BigInt && is_long { Basis::LongValues } else { Basis::Values };
        if (ty, new_basis) == (old, basis) {
            return Ok(());
        }
        self.widen(table, position, ty, None, new_basis)
    }

    /// Makes room for a time or a timestamp that has more fraction digits than its schema tells.
    pub fn admit_digits(
        &mut self,
        table: &mut FeedTable,
        position: usize,
        text: &str,
    ) -> Result<()> {
        let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
        let digits = fraction.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
        let (column, digits) = (table.stated(position), digits.trim_end_matches('0').len());
        let ty = match column.ty {
            Type::Time(kept) if digits > kept.into() => Type::Time(9),
            Type::Timestamp(kept) if digits > kept.into() => Type::Timestamp(9),
            Type::TimestampTz(kept) if digits > kept.into() => Type::TimestampTz(9),
            _ => return Ok(()),
        };
        let native = column.native_type.clone();
        self.widen(table, position, ty, native, Basis::Schema)
    }

    /// Makes room for a `TIME` of MySQL's that is no time of day. PostgreSQL needs an interval.
    pub fn admit_duration(&mut self, table: &mut FeedTable, position: usize) -> Result<()> {
        let (ty, basis) = (table.stated(position).ty, self.met[position].basis);
        self.widen(table, position, ty, Some(NativeType::new(POSTGRES, "interval")), basis)
    }

    /// Ends a message. If its new row has gained one column and lost another, that may be a rename.
    pub fn finish(&mut self, table: &FeedTable, whole_row: Option<&Members>) {
        let added = std::mem::take(&mut self.added);
        let Some(row) = whole_row.filter(|_| !added.is_empty()) else { return };
        let names = HashSet::<&str>::from_iter(row.iter().map(|(name, _)| &**name));
        let is_in_row = |name: &str| names.contains(name);
        let added = added.iter().map(|&at| &*table.stated(at).name);
        let added = Vec::from_iter(added.filter(|name| is_in_row(name)));
        let mut gone = Vec::new();
        for (name, known) in self.known.iter_mut().filter(|_| !added.is_empty()) {
            if !known.is_gone && known.basis != Basis::Declaration && !is_in_row(name) {
                known.is_gone = true;
                gone.push(name.as_str());
            }
        }
        self.renames += usize::from(!gone.is_empty());
        if !gone.is_empty() && self.renames <= MOST_REPORTED_RENAMES {
            let (gone, added) = (gone.join(", "), added.join(", "));
            warn!(
                "{}: its rows now have {added} and no longer {gone}; if a column was renamed, the \
                 older rows keep their values under the old name, so copy them to the new one at \
                 the target, or have Debezium take a new snapshot",
                table.name()
            );
        }
    }

    fn widen(
        &mut self,
        table: &mut FeedTable,
        position: usize,
        ty: Type,
        native: Option<NativeType>,
        basis: Basis,
    ) -> Result<()> {
        let old = table.stated(position);
        if (old.ty, &old.native_type) == (ty, &native) {
            if self.met[position].basis == basis {
                return Ok(());
            }
        } else if self.added.binary_search(&position).is_ok() {
            table.retype(position, ty, native)?;
        } else {
            table.widen(position, ty, native)?;
        }
        self.record(table, position, basis);
        Ok(())
    }

    fn record(&mut self, table: &FeedTable, position: usize, basis: Basis) {
        self.met[position] = MetColumn { basis, assumed: None };
        let column = table.stated(position);
        let postgres_type = column.type_in(POSTGRES).map(String::from);
        let known = KnownType { ty: column.ty, postgres_type, basis, is_gone: false };
        if self.known.get(&column.name) != Some(&known) {
            self.known.insert(column.name.clone(), known);
            self.has_changed = true;
        }
    }
}

/// Kafka Connect writes these as strings.
const NOT_FINITE: [&str; 3] = ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""];

impl KnownType {
    fn native(&self) -> Option<NativeType> {
        self.postgres_type.as_ref().map(|name| NativeType::new(POSTGRES, name))
    }

    fn holds_durations(&self) -> bool {
        matches!(self.ty, Type::Time(_)) && self.postgres_type.is_some()
    }
}

/// A type that holds the values of both, and that a target can convert the old values to.
/// Messages of the old and the new schema may alternate, if they come from several partitions.
fn common_type(old: Type, new: Type) -> Option<Type> {
    let whole_digits = |it: Digits| it.precision.saturating_sub(it.scale);
    Some(match (old, new) {
        _ if new.fits_in(old) => old,
        _ if old.fits_in(new) => new,
        (Type::Decimal(Some(old)), Type::Decimal(Some(new))) => {
            let scale = old.scale.max(new.scale);
            let precision = whole_digits(old).max(whole_digits(new)).checked_add(scale);
            Type::Decimal(precision.map(|precision| Digits { precision, scale }))
        }
        (Type::Decimal(_), other) | (other, Type::Decimal(_)) if other.is_integer() => {
            Type::Decimal(None)
        }
        (Type::Real | Type::SmallInt | Type::Integer, Type::Double)
        | (Type::Double, Type::Real | Type::SmallInt | Type::Integer)
        | (Type::SmallInt | Type::Integer, Type::Real) => Type::Double,
        (Type::Date, Type::Timestamp(_)) => new,
        (Type::Timestamp(_), Type::Date) => old,
        (_, Type::Text(None)) if old != Type::Binary => new,
        _ => return None,
    })
}

/// As [`common_type`], for the native types of two columns that may be arrays.
fn wider_array(old: Option<&NativeType>, new: Option<&NativeType>) -> Option<Option<NativeType>> {
    const WIDENINGS: [&str; 5] = ["smallint[]", "integer[]", "bigint[]", "numeric[]", "text[]"];
    let rank = |it: Option<&NativeType>| {
        WIDENINGS.iter().position(|name| it.is_some_and(|it| it.name == *name))
    };
    let wider = if old == new || rank(old)? > rank(new)? { old } else { new };
    Some(wider.cloned())
}
