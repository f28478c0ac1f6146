//! PostgreSQL's types in the model's terms.
//!
//! A domain is its base type. An enum, a composite or an extension's type is text, since another
//! database need not have it, and text holds whatever labels are added later.

use std::collections::HashMap;

use afterimage_model::{Column, Digits, NativeType, Result, TableName, Type};

use crate::wire::Connection;

/// A type's OID and its modifier, which holds the length or precision, or is -1.
pub type TypeId = (u32, i32);

/// Looks each type up once.
#[derive(Default)]
pub struct Types {
    known: HashMap<TypeId, Resolved>,
}

#[derive(Clone)]
struct Resolved {
    ty: Type,
    /// The built-in type that holds the values.
    sql: String,
    /// Whether `ty` says as much as `sql`.
    is_exact: bool,
    /// Whether it had been dropped when it was looked up, so that it is taken for text.
    is_dropped: bool,
    /// The tables whose row types it is made of.
    embeds: Vec<TableName>,
}

/// For each type in `root (oid)`, itself and every type that it is made of, as `part (root, oid,
/// is_whole)`. A part is whole if it is the root, or the base of a domain that is.
pub const TYPES_WITHIN: &str = "
    WITH RECURSIVE part (root, oid, is_whole) AS (
        SELECT oid, oid, true FROM root
        UNION
        SELECT root, inside.oid, is_whole AND typtype = 'd'
        FROM part JOIN pg_catalog.pg_type t USING (oid), LATERAL (
            SELECT typbasetype UNION ALL SELECT typelem
            UNION ALL SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_catalog.pg_range r
                      WHERE t.oid::text IN (rngtypid::text, to_jsonb(r) ->> 'rngmultitypid')
        ) AS inside (oid) WHERE inside.oid >= 16384)";

/// Lower OIDs are those of the types that PostgreSQL comes with.
pub const FIRST_USER_OID: u32 = 16384;

const MONEY: u32 = 790;

const LOOK_UP: &str = "
    SELECT typtype = 'd', typbasetype, typtypmod, typcategory = 'A' AND typelem <> 0, typelem,
           typnamespace = 'pg_catalog'::regnamespace AND typtype <> 'c' AND typname NOT LIKE 'reg%',
           pg_catalog.format_type(oid, $2)
    FROM pg_catalog.pg_type WHERE oid = $1";

impl Types {
    /// A nullable column of this type.
    pub fn column(&mut self, sql: &mut Connection, name: &str, id: TypeId) -> Result<Column> {
        if let (ty, true) = built_in(id) {
            return Ok(Column::new(name, ty));
        }
        let resolved = self.resolve(sql, id)?;
        let native_type =
            (!resolved.is_exact).then(|| NativeType::new(crate::DIALECT, resolved.sql));
        Ok(Column { native_type, embeds: resolved.embeds, ..Column::new(name, resolved.ty) })
    }

    /// Whether a type was already gone when [`Types::column`] first looked for it.
    pub fn is_dropped(&self, id: TypeId) -> bool {
        self.known.get(&id).is_some_and(|known| known.is_dropped)
    }

    fn resolve(&mut self, sql: &mut Connection, id: TypeId) -> Result<Resolved> {
        if let Some(known) = self.known.get(&id) {
            return Ok(known.clone());
        }
        let rows = sql.query(LOOK_UP, &[&id.0.to_string(), &id.1.to_string()])?;
        let Some(row) = rows.first() else {
            let dropped = Resolved { is_dropped: true, ..Resolved::text() };
            return Ok(self.known.entry(id).or_insert(dropped).clone());
        };
        let (is_domain, is_array, is_built_in) = (row.is_true(0), row.is_true(3), row.is_true(5));
        let mut resolved = if is_domain {
            self.resolve(sql, (row.get(1)?, row.get(2)?))?
        } else if is_array && row.text(6).ends_with("[]") {
            let element = self.resolve(sql, (row.get(4)?, id.1))?.sql;
            let element = if element.ends_with("[]") { "text" } else { &element };
            Resolved {
                ty: Type::Other,
                sql: format!("{element}[]"),
                is_exact: false,
                ..Resolved::text()
            }
        } else if id.0 == MONEY {
            money(sql)?
        } else if is_built_in {
            let (ty, is_exact) = built_in(id);
            Resolved { ty, sql: row.text(6).to_owned(), is_exact, ..Resolved::text() }
        } else {
            Resolved::text()
        };
        if id.0 >= FIRST_USER_OID {
            resolved.embeds = embedded_tables(sql, id.0)?;
        }
        self.known.insert(id, resolved.clone());
        Ok(resolved)
    }
}

impl Resolved {
    fn text() -> Self {
        let (ty, sql, embeds) = (Type::Text(None), "text".to_owned(), Vec::new());
        Self { ty, sql, is_exact: true, is_dropped: false, embeds }
    }
}

/// With two decimals it is spelled as the C locale does, `$12.34`. That has no way to write an amount
/// of yen or dinars, which is therefore a decimal.
fn money(sql: &mut Connection) -> Result<Resolved> {
    let rows = sql.execute("SELECT pg_catalog.scale(1::money::numeric)")?;
    let (ty, is_exact) = match rows.first().map_or(Ok(2), |row| row.get(0))? {
        2 => (Type::Other, false),
        scale => (Type::Decimal(Some(Digits { precision: 19, scale })), true),
    };
    Ok(Resolved { ty, sql: "money".to_owned(), is_exact, ..Resolved::text() })
}

/// A partition's rows are those of the table at the top.
fn embedded_tables(sql: &mut Connection, oid: u32) -> Result<Vec<TableName>> {
    let rows = sql.query(
        &format!(
            "WITH root (oid) AS (SELECT $1::oid), within AS ({TYPES_WITHIN} SELECT * FROM part)
             SELECT nspname, c.relname FROM within JOIN pg_catalog.pg_type t USING (oid)
             JOIN pg_catalog.pg_class c ON c.oid = coalesce(pg_catalog.pg_partition_root(typrelid), typrelid)
             JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p')"
        ),
        &[&oid.to_string()],
    )?;
    Ok(rows.iter().map(|row| TableName::new(row.text(0), row.text(1))).collect())
}

/// With whether the model's type says all that this one does.
pub fn built_in((oid, modifier): TypeId) -> (Type, bool) {
    // Lengths and digits are stored with the four bytes of a header added.
    let length = u32::try_from(modifier - 4).ok();
    let fraction = u8::try_from(modifier).unwrap_or(6);
    let ty = match (oid, length) {
        (16, _) => Type::Boolean,
        (17, _) => Type::Binary,
        (20, _) => Type::BigInt,
        (21, _) => Type::SmallInt,
        (23, _) => Type::Integer,
        (25, _) => Type::Text(None),
        (114, _) => Type::Json,
        (3802, _) => return (Type::Json, false),
        (700, _) => Type::Real,
        (701, _) => Type::Double,
        (1042, Some(length)) => Type::Char(length),
        (1043, Some(length)) => Type::Text(Some(length)),
        (1042 | 1043, None) => return (Type::Text(None), false),
        (1082, _) => Type::Date,
        (1083, _) => Type::Time(fraction),
        (1114, _) => Type::Timestamp(fraction),
        (1184, _) => Type::TimestampTz(fraction),
        (1700, None) => Type::Decimal(None),
        (1700, Some(packed)) => match ((packed >> 16) as u16, packed as u16 & 0x7ff) {
            (precision, scale) if scale <= precision => {
                Type::Decimal(Some(Digits { precision, scale }))
            }
            // A negative scale, or one above the precision.
            _ => return (Type::Decimal(None), false),
        },
        (2950, _) => Type::Uuid,
        _ => return (Type::Other, false),
    };
    (ty, true)
}
