//! Confluent's framing: a zero, the schema's id in four bytes, then the record.

use std::sync::Arc;

use afterimage_model::message::{Registration, SchemaRegistry};
use afterimage_model::{Error, Result, Table};
use afterimage_settings::Settings;
use serde_json::Value;

use super::description::fields;
use super::evolution::incompatibility;
use super::layout::{Layout, Options};
use super::{FRAME_MAGIC, OPTION};
use crate::prepared::Prepared;
use crate::sqdata::record::{Record, Syntax};
use crate::sqdata::settings::SUBJECT;

pub struct Framed {
    options: Options,
    subjects: Subjects,
    layouts: Prepared<(u32, Layout)>,
}

struct Subjects {
    registry: Arc<dyn SchemaRegistry>,
    pattern: String,
}

impl Framed {
    pub fn new(settings: &Settings, registry: Arc<dyn SchemaRegistry>) -> Result<Self> {
        let subjects = Subjects { registry, pattern: settings.text(&SUBJECT).to_owned() };
        Ok(Self { options: Options::new(settings)?, subjects, layouts: Prepared::new() })
    }
}

impl Syntax for Framed {
    const OPTION: &str = OPTION;
    const IS_BINARY: bool = true;

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let table = &record.change.table;
        let (id, layout) =
            self.layouts.get(table, || self.subjects.register(record, &self.options))?;
        out.push(FRAME_MAGIC);
        out.extend(id.to_be_bytes());
        layout.write(record, &self.options, out)
    }
}

impl Subjects {
    /// A registry gives the same id for the same schema, so a replay registers nothing new.
    fn register(&self, record: &Record, options: &Options) -> Result<(u32, Layout)> {
        let (table, chosen) = (&record.change.table, record.addressed(|address| &address.subject));
        let subject = subject(chosen.unwrap_or(&self.pattern), table);
        let latest = match self.registry.latest(&subject)? {
            Some(text) => serde_json::from_str(&text).map_err(|_| {
                Error::new(format!("subject {subject} holds a schema that is not Avro"))
                    .fix(format!("choose another subject with {}", SUBJECT.key))
            })?,
            None => Value::Null,
        };
        let layout = Layout::new(table, record.nested.map(|it| it.form), options, fields(&latest))?;
        match self.registry.register(&subject, &layout.schema.to_string())? {
            Registration::Accepted(id) => Ok((id, layout)),
            Registration::Incompatible(reason) => {
                Err(incompatibility(&subject, &latest, &layout.schema, &reason).at(&table.name))
            }
        }
    }
}

/// Names are spelled as in a topic, so that the subject can be the topic's.
fn subject(pattern: &str, table: &Table) -> String {
    let is_odd = |it: char| !it.is_ascii_alphanumeric() && !matches!(it, '.' | '_' | '-');
    let [schema, table] = [&table.name.schema, &table.name.table].map(|it| it.replace(is_odd, "_"));
    pattern.replace('*', &table).replace("{schema}", &schema)
}
