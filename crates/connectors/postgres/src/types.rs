//! PostgreSQL's types in the model's terms.
//!
//! A domain is its base type. An enum, a composite or an extension's type is text, since another
//! database need not have it, and text holds whatever labels are added later.

use std::collections::HashMap;

use afterimage_model::{Column, Digits, Error, NativeType, Result, Type};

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
}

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
        Ok(Column { native_type, ..Column::new(name, resolved.ty) })
    }

    fn resolve(&mut self, sql: &mut Connection, id: TypeId) -> Result<Resolved> {
        if let Some(known) = self.known.get(&id) {
            return Ok(known.clone());
        }
        let rows = sql.query(LOOK_UP, &[&id.0.to_string(), &id.1.to_string()])?;
        let row = rows.first().ok_or_else(|| {
            Error::new(format!("the type with OID {} has been dropped", id.0))
                .fix("load the table that used it again with --reload")
        })?;
        let (is_domain, is_array, is_built_in) = (row.is_true(0), row.is_true(3), row.is_true(5));
        let resolved = if is_domain {
            self.resolve(sql, (row.get(1)?, row.get(2)?))?
        } else if is_array && row.text(6).ends_with("[]") {
            let element = self.resolve(sql, (row.get(4)?, id.1))?.sql;
            let element = if element.ends_with("[]") { "text" } else { &element };
            Resolved { ty: Type::Other, sql: format!("{element}[]"), is_exact: false }
        } else if is_built_in {
            let (ty, is_exact) = built_in(id);
            Resolved { ty, sql: row.text(6).to_owned(), is_exact }
        } else {
            Resolved { ty: Type::Text(None), sql: "text".to_owned(), is_exact: true }
        };
        self.known.insert(id, resolved.clone());
        Ok(resolved)
    }
}

fn built_in((oid, modifier): TypeId) -> (Type, bool) {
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
