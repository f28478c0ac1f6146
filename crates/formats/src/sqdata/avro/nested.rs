//! The Avro types and values of groups and arrays. As a column is, each is nullable.

use std::collections::HashMap;

use afterimage_model::{Cell, Error, Result, TableName, Type};
use serde_json::{Value, json};

use super::datum::{NULL, PRESENT, push_long};
use super::kind::{carrier, to_avro};
use super::layout::{Options, SOURCE_NAME, optional, push_optional};
use super::names::compatible;
use crate::names::excerpt;
use crate::nested::message::{Datum, Member};
use crate::sqdata::record::Side;

/// `specimen` with the types in whose Avro form its values are written.
pub fn carriers(
    specimen: &Datum<'static>,
    name: &str,
    table: &TableName,
    options: &Options,
) -> Datum<'static> {
    match specimen {
        Datum::Typed(_) if options.text_columns.includes(table, name) => {
            Datum::Typed(Type::Text(None))
        }
        Datum::Typed(ty) => Datum::Typed(carrier(*ty)),
        Datum::Array(items) => {
            Datum::Array(items.iter().map(|it| carriers(it, name, table, options)).collect())
        }
        _ => {
            let member =
                |(name, it): &Member<'static>| (name.clone(), carriers(it, name, table, options));
            Datum::Object(specimen.members().iter().map(member).collect())
        }
    }
}

/// Every group is a record named `Row`, in a namespace made of the names that lead to it.
pub fn avro_type(carriers: &Datum, namespace: &str) -> Result<Value> {
    let members = match carriers {
        Datum::Typed(ty) => return Ok(to_avro(*ty)),
        Datum::Array(items) => {
            return Ok(
                json!({"type": "array", "items": ["null", avro_type(&items[0], namespace)?]}),
            );
        }
        _ => carriers.members(),
    };
    let (mut fields, mut owners) = (Vec::new(), HashMap::new());
    for (name, member) in members {
        let avro_name = compatible(name);
        if let Some(other) = owners.insert(avro_name.clone(), name) {
            return Err(Error::new(format!("{other} and {name} are both {avro_name} in Avro"))
                .fix("rename one in the copybook, or write sqdata-json"));
        }
        let mut field =
            optional(&avro_name, avro_type(member, &format!("{namespace}.{avro_name}"))?);
        if avro_name != *name {
            field[SOURCE_NAME] = json!(name);
        }
        fields.push(field);
    }
    Ok(json!({"type": "record", "name": "Row", "namespace": namespace, "fields": fields}))
}

/// `datum` is `None` for a member that the record leaves out.
pub fn push_datum(
    out: &mut Vec<u8>,
    carriers: &Datum,
    datum: Option<&Datum>,
    side: Side,
    options: &Options,
) -> Result<()> {
    match (carriers, datum) {
        (Datum::Typed(ty), Some(Datum::Text(text) | Datum::Bare(text))) => {
            let text = ty.canonical(text).map_err(|_| {
                Error::rejected(format!("{} does not fit Avro's type for {ty}", excerpt(text)))
                    .fix("name the field in sqdata.text_columns")
            })?;
            push_optional(out, *ty, Cell::Value(&text), options)?;
        }
        (Datum::Object(specimens), Some(Datum::Object(members))) => {
            out.push(PRESENT);
            let mut members = members.iter().peekable();
            for (name, carriers) in specimens {
                let member = members.next_if(|it| it.0 == *name).map(|it| &it.1);
                push_datum(out, carriers, member, side, options).map_err(|error| error.at(name))?;
            }
        }
        (Datum::Array(specimens), Some(Datum::Array(items))) => {
            out.push(PRESENT);
            if !items.is_empty() {
                push_long(out, items.len() as i64);
                items
                    .iter()
                    .try_for_each(|it| push_datum(out, &specimens[0], Some(it), side, options))?;
            }
            push_long(out, 0);
        }
        // In a before image, our reader takes a null array for one that is left out.
        (Datum::Array(_), None) if matches!(side, Side::Before) => out.push(NULL),
        (_, None) => push_optional(out, Type::Untyped, Cell::Absent, options)?,
        (_, Some(_)) => out.push(NULL),
    }
    Ok(())
}
