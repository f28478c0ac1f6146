//! What an Avro schema says about a table.

use afterimage_model::{Column, Result, TableName};
use serde_json::Value;

use super::kind::without_null;
use super::layout::{SOURCE_KEY, SOURCE_NAME, SOURCE_SCHEMA};
use super::specimen::{NamedTypes, namespace_of};
use crate::nested::message::{Datum, Statement, is_parent_keys};
use crate::sqdata::incoming::malformed;
use crate::sqdata::{AFTER_IMAGE, BEFORE_IMAGE};

#[derive(PartialEq)]
pub struct TableDescription {
    /// Only our own schemas name the table and its key.
    pub table: Option<TableName>,
    pub key: Vec<String>,
    /// The values of each image. Those within a group or an array have dotted names.
    pub after: Vec<Column>,
    pub before: Vec<Column>,
    /// A specimen of each field that holds records or an array, by the field's name in Avro.
    specimens: Vec<(String, Datum<'static>)>,
}

impl TableDescription {
    pub fn new(schema: &Value) -> Result<Self> {
        let mut types = NamedTypes::default();
        let mut specimens = Vec::new();
        for field in fields(schema) {
            let name = field["name"].as_str().unwrap_or_default();
            match types.specimen(name, &field["type"], namespace_of(schema, "")) {
                Ok(specimen) if specimen.is_container() => {
                    specimens.push((name.to_owned(), specimen))
                }
                Err(error)
                    if is_parent_keys(name) || is_record(&field["type"]) && is_image(name) =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        let image = |name| specimens.iter().find(|it| it.0 == name).map(|it| columns(&it.1));
        let (after, before) = (image(AFTER_IMAGE), image(BEFORE_IMAGE));
        let either =
            after.or(before.clone()).ok_or_else(|| malformed("its schema has no image"))?;
        let table = schema[SOURCE_SCHEMA].as_str().zip(schema[SOURCE_NAME].as_str());
        let key = schema[SOURCE_KEY].as_array().into_iter().flatten().filter_map(Value::as_str);
        Ok(Self {
            table: table.map(|(schema, table)| TableName::new(schema, table)),
            key: key.map(String::from).collect(),
            before: before.unwrap_or_else(|| either.clone()),
            after: either,
            specimens,
        })
    }

    pub fn specimen(&self, field: &str) -> Option<&Datum<'static>> {
        self.specimens.iter().find(|(name, _)| name == field).map(|(_, specimen)| specimen)
    }

    pub fn statement(&self) -> Statement<'_> {
        let parent_keys = self.specimens.iter().find(|(name, _)| is_parent_keys(name));
        Statement {
            specimen: self.specimen(AFTER_IMAGE).or(self.specimen(BEFORE_IMAGE)),
            parent_keys: parent_keys.map(|(_, specimen)| specimen),
            key: &self.key,
        }
    }
}

pub fn fields(record: &Value) -> &[Value] {
    record["fields"].as_array().map_or(&[], Vec::as_slice)
}

pub fn is_image(field: &str) -> bool {
    field == AFTER_IMAGE || field == BEFORE_IMAGE
}

fn is_record(avro: &Value) -> bool {
    without_null(avro).is_some_and(|record| record["fields"].is_array())
}

fn columns(specimen: &Datum) -> Vec<Column> {
    fn add(name: &str, specimen: &Datum, columns: &mut Vec<Column>) {
        match specimen {
            Datum::Typed(ty) => columns.push(Column::new(name, *ty)),
            Datum::Array(items) => items.iter().for_each(|item| add(name, item, columns)),
            _ => specimen
                .members()
                .iter()
                .for_each(|it| add(&format!("{name}.{}", it.0), &it.1, columns)),
        }
    }
    let mut columns = Vec::new();
    specimen.members().iter().for_each(|(name, member)| add(name, member, &mut columns));
    columns
}
