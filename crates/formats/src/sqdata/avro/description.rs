//! What an Avro schema says about a table.

use afterimage_model::{Column, Error, Result, TableName};
use serde_json::Value;

use super::kind::{from_avro, without_null};
use super::layout::{SOURCE_KEY, SOURCE_NAME, SOURCE_SCHEMA};
use crate::sqdata::incoming::malformed;
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

#[derive(PartialEq)]
pub struct TableDescription {
    /// Only our own schemas name the table and its key.
    pub table: Option<TableName>,
    pub key: Vec<String>,
    pub after: Vec<Column>,
    pub before: Vec<Column>,
}

impl TableDescription {
    pub fn new(schema: &Value) -> Result<Self> {
        // One image usually refers by name to the record that the other defines.
        let (after, before) = (image(schema, AFTER_IMAGE), image(schema, BEFORE_IMAGE));
        let either = after.or(before).ok_or_else(|| malformed("its schema has no image"))?;
        let table = schema[SOURCE_SCHEMA].as_str().zip(schema[SOURCE_NAME].as_str());
        let key = schema[SOURCE_KEY].as_array().into_iter().flatten().filter_map(Value::as_str);
        Ok(Self {
            table: table.map(|(schema, table)| TableName::new(schema, table)),
            key: key.map(String::from).collect(),
            after: columns(either)?,
            before: columns(before.unwrap_or(either))?,
        })
    }
}

pub fn fields(record: &Value) -> &[Value] {
    record["fields"].as_array().map_or(&[], Vec::as_slice)
}

fn image<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let field = fields(schema).iter().find(|field| field["name"] == name)?;
    without_null(&field["type"]).filter(|record| record["fields"].is_array())
}

fn columns(record: &Value) -> Result<Vec<Column>> {
    let column = |field: &Value| {
        let name = field[SOURCE_NAME].as_str().or(field["name"].as_str()).unwrap_or_default();
        let ty = from_avro(&field["type"]).ok_or_else(|| {
            Error::new(format!("column {name} has an Avro type that is not one flat value"))
                .fix("have the producer flatten it, or leave it out")
        })?;
        Ok(Column::new(name, ty))
    };
    fields(record).iter().map(column).collect()
}
