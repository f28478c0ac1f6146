//! Writes events as documents.

mod known_tables;
mod layout;
mod text;

use std::fmt::Write;
use std::sync::Arc;

use afterimage_model::message::{Encoder, Message, MessageSink, Subject};
use afterimage_model::{Change, Error, Event, Operation, Result, Table, Transaction};
use afterimage_settings::Settings;
use jiff::Timestamp;

use super::settings::{ILLEGAL_CHARACTERS, Illegal};
use super::{COMMITTED, ROOT};
use crate::prepared::Prepared;
use known_tables::{KnownTables, Seen};
use layout::Layout;

pub struct ConnxEncoder {
    illegal: Illegal,
    layouts: Prepared<Layout>,
    known_tables: KnownTables,
    transaction: Transaction,
    /// The start of each of the transaction's documents.
    opening: String,
    /// The latest document, kept so that its buffer is reused.
    document: String,
    /// The definition that followed the latest `drop`.
    recreated: Option<Arc<Table>>,
}

impl ConnxEncoder {
    pub fn new(settings: &Settings) -> Self {
        Self {
            illegal: settings.choice(&ILLEGAL_CHARACTERS),
            layouts: Prepared::new(),
            known_tables: KnownTables::default(),
            transaction: Transaction::default(),
            opening: String::new(),
            document: String::new(),
            recreated: None,
        }
    }

    fn begin(&mut self, transaction: &Transaction) {
        self.transaction.clone_from(transaction);
        let committed = transaction.committed_at.unwrap_or_else(Timestamp::now).strftime(COMMITTED);
        self.opening.replace_range(.., r#"<?xml version="1.0" encoding="UTF-8"?>"#);
        let _ = write!(self.opening, r#"<{ROOT} version="1" committed="{committed}">"#);
    }

    /// A source announces a table before each attempt to load it, but a consumer can create it
    /// only once for each `drop`.
    fn announce(&mut self, table: &Arc<Table>, sink: &mut dyn MessageSink) -> Result<()> {
        let recreated = self.recreated.take_if(|it| it.name == table.name);
        if self.known_tables.add(&table.name)? == Seen::FirstTime
            || recreated.is_some_and(|it| it.columns != table.columns)
        {
            self.begin(&Transaction::default());
            self.create(table, None, sink)?;
        }
        Ok(())
    }

    fn drop_table(&mut self, table: &Arc<Table>, sink: &mut dyn MessageSink) -> Result<()> {
        self.known_tables.remove(&table.name);
        self.begin(&Transaction::default());
        self.send("drop", table, None, sink, |_, _| Ok(()))
    }

    /// Sends a `create` document, on the route of the change that calls for it if there is one.
    fn create(
        &mut self,
        table: &Arc<Table>,
        cause: Option<&Change>,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let definition = |layout: &Layout, out: &mut String| {
            layout.write_definition(out);
            Ok(())
        };
        self.send("create", table, cause, sink, definition)
    }

    fn change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        let table = &change.table;
        let is_new = self.known_tables.add(&table.name)? == Seen::FirstTime;
        let (method, has_criteria, has_row) = match change.operation {
            Operation::Insert => ("insert", false, true),
            Operation::Update | Operation::Merge => ("update", true, true),
            Operation::Delete => ("delete", true, false),
            Operation::Clear => return self.clear(change, sink),
        };
        if is_new && self.transaction.bulk {
            self.create(table, Some(change), sink)?;
        }
        self.send(method, table, Some(change), sink, |layout, out| {
            if has_criteria {
                layout.write_criteria(out, change)?;
            }
            if has_row { layout.write_new_row(out, change) } else { Ok(()) }
        })
    }

    fn clear(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        let table = &change.table;
        self.send("drop", table, Some(change), sink, |_, _| Ok(()))?;
        self.recreated = Some(table.clone());
        // A feed may clear a table before it has shown any of its columns.
        if table.columns.is_empty() { Ok(()) } else { self.create(table, Some(change), sink) }
    }

    fn send(
        &mut self,
        method: &str,
        table: &Arc<Table>,
        change: Option<&Change>,
        sink: &mut dyn MessageSink,
        content: impl FnOnce(&Layout, &mut String) -> Result<()>,
    ) -> Result<()> {
        let layout = self
            .layouts
            .get(table, || Layout::new(table, sink.route(&table.name)?, self.illegal))?;
        let place = || change.map_or_else(|| table.name.to_string(), Change::describe);
        let out = &mut self.document;
        out.clear();
        out.extend([&self.opening, "<method>", method, "</method>", &layout.table_name]);
        content(layout, out).map_err(|error| error.at(place()))?;
        out.extend(["</", ROOT, ">"]);

        let chosen = change.map(|change| sink.chosen_route(change)).transpose()?;
        let route = chosen.flatten().unwrap_or(layout.route);
        let key = change.and_then(|change| change.message_key().or_usual(None));
        let (size, limit) = (key.map_or(0, <[u8]>::len) + out.len(), route.size_limit);
        if size > limit {
            let excess = format!("its message would be {size} bytes, and the limit is {limit}");
            return Err(Error::rejected(excess).at(place()).fix(route.size_fix));
        }
        let subject = Subject {
            table: Some(&table.name),
            operation: change.filter(|_| method != "create").map(|change| match change.operation {
                Operation::Merge => Operation::Update,
                operation => operation,
            }),
            transaction_id: self.transaction.id.as_deref(),
        };
        sink.send(route, Message { key, subject, ..out.as_bytes().into() })
    }
}

impl Encoder for ConnxEncoder {
    fn carries_criteria(&self) -> bool {
        true
    }

    fn needs_whole_rows(&self) -> Option<&'static str> {
        Some("--format connx")
    }

    fn resume(&mut self, _pipeline_id: &str, state: Option<&str>) -> Result<()> {
        self.known_tables = state.map(KnownTables::parse).transpose()?.unwrap_or_default();
        self.recreated = None;
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Create(table, _) => self.announce(table, sink)?,
            Event::Load(..) | Event::Cascade(_) => {}
            Event::Begin(transaction) => self.begin(transaction),
            Event::Change(change) => self.change(change, sink)?,
            Event::Drop(table) => self.drop_table(table, sink)?,
            Event::Alter(_) | Event::End => {}
        }
        Ok(())
    }

    fn state(&self) -> String {
        self.known_tables.state()
    }
}
