//! An object container file: a header with the schema, then blocks of records.
//!
//! A commit ends a block, so a file that is cut back to its committed length is valid. The header
//! is written once, and the checkpoint keeps its schema to tell whether later records still fit.

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use uuid::Uuid;

use super::datum::{push_bytes, push_long};
use super::layout::{Layout, Options};
use super::{CONTAINER_MAGIC, OPTION};
use crate::prepared::Prepared;
use crate::sqdata::record::{Record, Syntax};

const BLOCK_BYTES: usize = 64 * 1024;

pub struct Container {
    options: Options,
    layouts: Prepared<Layout>,
    /// Empty until the first record.
    schema: String,
    has_header: bool,
    sync_marker: [u8; 16],
    route: Option<Route>,
    records: Vec<u8>,
    count: i64,
}

impl Container {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            options: Options::new(settings)?,
            layouts: Prepared::new(),
            schema: String::new(),
            has_header: false,
            sync_marker: Uuid::new_v4().into_bytes(),
            route: None,
            records: Vec::new(),
            count: 0,
        })
    }

    fn push_header(&self, out: &mut Vec<u8>) {
        let metadata = [("avro.schema", &*self.schema), ("avro.codec", "null")];
        out.extend(CONTAINER_MAGIC);
        push_long(out, metadata.len() as i64);
        for (key, value) in metadata {
            push_bytes(out, key.as_bytes());
            push_bytes(out, value.as_bytes());
        }
        push_long(out, 0);
        out.extend(self.sync_marker);
    }
}

impl Syntax for Container {
    const OPTION: &str = OPTION;
    const IS_BINARY: bool = true;

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let table = &record.change.table;
        let layout = self.layouts.get(table, || {
            let layout = Layout::new(table, record.nested.map(|it| it.form), &self.options, &[])?;
            let schema = layout.schema.to_string();
            if self.schema.is_empty() {
                self.schema = schema;
            } else if self.schema != schema {
                return Err(Error::new("its schema is not the one that the Avro file began with")
                    .at(&table.name)
                    .fix(
                        "a file holds one version of one table: choose it with --tables, start \
                          another file under another --name, or write sqdata-json",
                    ));
            }
            Ok(layout)
        })?;
        layout.write(record, &self.options, out)
    }

    fn send(&mut self, route: Route, message: Message, sink: &mut dyn MessageSink) -> Result<()> {
        self.route = Some(route);
        self.records.extend(message.body);
        self.count += 1;
        if self.records.len() >= BLOCK_BYTES { self.flush(sink) } else { Ok(()) }
    }

    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        let Some(route) = self.route.take() else { return Ok(()) };
        let mut block = Vec::new();
        if !std::mem::replace(&mut self.has_header, true) {
            self.push_header(&mut block);
        }
        push_long(&mut block, std::mem::take(&mut self.count));
        push_bytes(&mut block, &self.records);
        block.extend(self.sync_marker);
        self.records.clear();
        sink.send(route, Message { is_binary: true, ..block[..].into() })
    }

    fn resume(&mut self, pipeline_id: &str, state: &str) {
        // A target with no checkpoint has no id, and is never resumed.
        if let Ok(id) = Uuid::try_parse(pipeline_id) {
            self.sync_marker = id.into_bytes();
        }
        (self.schema, self.has_header) = (state.to_owned(), !state.is_empty());
    }

    fn state(&self) -> &str {
        &self.schema
    }
}
