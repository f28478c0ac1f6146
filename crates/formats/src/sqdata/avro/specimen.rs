//! Makes of an Avro type a specimen of its values: every member, and one item in each array.

use std::collections::HashMap;

use afterimage_model::{Error, Result};
use serde_json::Value;

use super::description::fields;
use super::kind::{from_avro, without_null};
use super::layout::SOURCE_NAME;
use crate::input::limits::{MAX_COLUMNS, check_depth};
use crate::nested::message::Datum;

/// A named type may be used many times within another, so a short schema can describe a vast record.
const MAX_FIELDS: usize = 16 * MAX_COLUMNS;

/// The types that a schema has defined so far.
#[derive(Default)]
pub struct NamedTypes<'a> {
    /// By their full names, each with its namespace.
    defined: HashMap<String, (&'a Value, String)>,
    fields: usize,
}

impl<'a> NamedTypes<'a> {
    /// `namespace` is that of the record whose field has this type.
    pub fn specimen(
        &mut self,
        field: &str,
        avro: &'a Value,
        namespace: &str,
    ) -> Result<Datum<'static>> {
        self.descend(field, avro, namespace, 0)
    }

    fn descend(
        &mut self,
        field: &str,
        avro: &'a Value,
        namespace: &str,
        depth: usize,
    ) -> Result<Datum<'static>> {
        check_depth(depth).map_err(|error| error.at(format_args!("the schema of {field}")))?;
        self.fields += 1;
        if self.fields > MAX_FIELDS {
            return Err(Error::new(format!("its schema has more than {MAX_FIELDS} fields"))
                .fix("have the producer leave some out"));
        }
        let unsupported = || {
            Error::new(format!("column {field} has an Avro type that is no value, record or array"))
                .fix("have the producer give it one type that is no map, or leave it out")
        };
        let (avro, namespace) =
            self.resolve(without_null(avro).ok_or_else(unsupported)?, namespace);
        if avro["type"] == "array" {
            return Ok(Datum::Array(vec![self.descend(
                field,
                &avro["items"],
                &namespace,
                depth + 1,
            )?]));
        }
        if !avro["fields"].is_array() {
            return from_avro(avro).map(Datum::Typed).ok_or_else(unsupported);
        }
        let member = |field: &'a Value| {
            let name = field[SOURCE_NAME].as_str().or(field["name"].as_str()).unwrap_or_default();
            Ok((name.to_owned().into(), self.descend(name, &field["type"], &namespace, depth + 1)?))
        };
        fields(avro).iter().map(member).collect::<Result<_>>().map(Datum::Object)
    }

    /// The type that a name refers to, or else the type itself, with the namespace within it.
    fn resolve(&mut self, avro: &'a Value, enclosing: &str) -> (&'a Value, String) {
        if let Some(name) = avro.as_str() {
            let known = self.defined.get(&format!("{enclosing}.{name}")).or(self.defined.get(name));
            return known.cloned().unwrap_or_else(|| (avro, enclosing.to_owned()));
        }
        let namespace = namespace_of(avro, enclosing).to_owned();
        if let Some(name) = avro["name"].as_str().and_then(|name| name.rsplit('.').next()) {
            self.defined.insert(format!("{namespace}.{name}"), (avro, namespace.clone()));
        }
        (avro, namespace)
    }
}

pub fn namespace_of<'a>(avro: &'a Value, enclosing: &'a str) -> &'a str {
    let in_name = avro["name"].as_str().and_then(|name| name.rsplit_once('.')).map(|it| it.0);
    in_name.or(avro["namespace"].as_str()).unwrap_or(enclosing)
}
