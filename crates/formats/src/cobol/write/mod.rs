//! Writes rows as records.

mod framing;
mod lineage;
mod record;

use std::sync::Arc;

use afterimage_model::message::{Clearing, Encoder, Message, MessageSink, Route, Subject};
use afterimage_model::{Change, Error, ErrorKind, Event, MessageKey, Operation, Result, TableName};
use afterimage_settings::Settings;

use super::keys;
use super::layout::Layouts;
use super::records::RecordFormat;
use crate::Schemas;
use crate::nested::{Assembler, Family, same_name};
use crate::prepared::Prepared;
use framing::Framing;
use lineage::Lineage;
use record::RecordWriter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// It holds each record once, and each segment after its parent.
    File,
    /// Each message is one record, which replaces any earlier one with its key.
    Broker,
}

pub struct CobolEncoder {
    layouts: Arc<Layouts>,
    medium: Medium,
    assembler: Assembler,
    writer: RecordWriter,
    framing: Framing,
    lineage: Lineage,
    routes: Prepared<Route>,
    is_bulk: bool,
    transaction_id: Option<String>,
    has_warned_of_merges: bool,
}

impl CobolEncoder {
    pub fn new(settings: &Settings, schemas: &Schemas, medium: Medium) -> Result<Self> {
        let layouts = Arc::new(Layouts::new(settings, schemas)?);
        let format = RecordFormat::new(settings, &layouts)?;
        Ok(Self {
            medium,
            assembler: Assembler::new(layouts.plan.clone()),
            writer: RecordWriter::new(&layouts, format, settings, schemas),
            framing: Framing::new(format, settings),
            lineage: Lineage::default(),
            routes: Prepared::new(),
            is_bulk: false,
            transaction_id: None,
            has_warned_of_merges: false,
            layouts,
        })
    }

    fn check_operation(&mut self, change: &Change) -> Result<()> {
        let (what, fix) = match (change.operation, self.medium) {
            (Operation::Delete, _) => ("a record cannot say that it is deleted", OTHER_FORMAT),
            (Operation::Clear, _) => (NO_CLEAR, OTHER_FORMAT),
            (Operation::Update, Medium::File) => (
                "a file of records cannot say that one of them is updated",
                "write a new file for each load, or send the changes to a broker",
            ),
            _ if change.changes_key() => {
                ("a record cannot say that its key has changed", OTHER_FORMAT)
            }
            (Operation::Update, _) if change.table.key.is_empty() => {
                ("a record with no key cannot replace another", "give the table a key")
            }
            (Operation::Merge, Medium::File) if !self.is_bulk && !self.has_warned_of_merges => {
                self.has_warned_of_merges = true;
                tracing::warn!(
                    "each change is appended, so the file may hold a key more than once"
                );
                return Ok(());
            }
            _ => return Ok(()),
        };
        Err(Error::rejected(what).fix(fix))
    }

    fn send(&mut self, family: &Family, sink: &mut dyn MessageSink) -> Result<()> {
        let change = family.change();
        let at_row = |error: Error| error.at(change.describe());
        self.check_operation(change).map_err(at_row)?;
        let route = match sink.chosen_route(change)? {
            Some(route) => route,
            None => *self.routes.get(&change.table, || sink.route(&change.table.name))?,
        };
        let record = self.writer.write(family).map_err(at_row)?;
        if self.medium == Medium::File {
            self.lineage.follow(&self.layouts.plan, family).map_err(at_row)?;
        }
        if let Some(block) = self.framing.add(record).map_err(at_row)? {
            sink.send(route, Message { is_binary: true, ..block[..].into() })?;
        }
        self.framing.route = Some(route);
        if self.medium == Medium::File && self.framing.is_blocked() {
            return Ok(());
        }
        let body = self.framing.take();
        if body.len() > route.size_limit {
            let (size, limit) = (body.len(), route.size_limit);
            let message = format!("it makes a message of {size} bytes, and the limit is {limit}");
            return Err(at_row(Error::rejected(message).fix(route.size_fix)));
        }
        let message = Message { is_binary: true, ..body[..].into() };
        if self.medium == Medium::File {
            return sink.send(route, message);
        }
        let cells = change.table.key.iter().map(|&column| change.new_cell(column));
        let key = String::from_iter(MessageKey::nul_ended(cells));
        let header = keys::header(&self.leading_keys(family));
        let subject = Subject {
            table: Some(&change.table.name),
            operation: Some(change.operation),
            transaction_id: self.transaction_id.as_deref(),
        };
        let key = change.message_key().or_usual((!key.is_empty()).then_some(key.as_bytes()));
        sink.send(route, Message { key, headers: header.as_slice(), subject, ..message })
    }

    fn leading_keys(&self, family: &Family) -> keys::LeadingKeys {
        let plan = &self.layouts.plan;
        let table = &plan.tables[plan.records[family.record].table];
        let cells =
            (0..table.first_item_column()).map(|it| family.cell(it).value().map(String::from));
        let cells = cells.collect::<Option<Vec<_>>>().filter(|cells| !cells.is_empty());
        cells.map(|cells| (table.table.name.table.clone(), cells)).into_iter().collect()
    }

    /// A table's occurrences are gathered with their record, whose own operation is checked.
    fn change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        if change.operation == Operation::Clear {
            return self.check_operation(change).map_err(|error| error.at(&change.table.name));
        }
        let finished = self.assembler.add(change)?;
        self.send_gathered(finished, sink)?;
        if self.assembler.is_whole()
            && let Some(family) = self.assembler.finish()?
        {
            self.send(&family, sink)?;
        }
        Ok(())
    }

    /// The record's rows came before the event at hand, so parking that would lose them.
    fn send_gathered(&mut self, family: Option<Family>, sink: &mut dyn MessageSink) -> Result<()> {
        let sent = family.map_or(Ok(()), |family| self.send(&family, sink));
        sent.map_err(|error| match error.kind() {
            ErrorKind::Rejected => error.with_kind(ErrorKind::Fatal),
            _ => error,
        })
    }
}

const NO_CLEAR: &str = "a record cannot say that its table is cleared";
const OTHER_FORMAT: &str = "choose a --format that holds changes, such as sqdata-json";

impl Encoder for CobolEncoder {
    /// It needs no before image, and refuses a row that lacks a field.
    fn needs_whole_rows(&self) -> Option<&'static str> {
        None
    }

    /// Those that delete a record's occurrences are a part of that record's change.
    fn carries_criteria(&self) -> bool {
        true
    }

    /// In a file, a segment also depends on the one that it follows.
    fn joins_rows_of(&self, table: &TableName) -> bool {
        let plan = &self.layouts.plan;
        let planned = plan.tables.iter().find(|it| same_name(&it.table.name.table, &table.table));
        planned.is_some_and(|it| {
            let is_segment =
                plan.records[it.record].parent.is_some() || !plan.descendants(it.record).is_empty();
            plan.tables_of(it.record).len() > 1 || (is_segment && self.medium == Medium::File)
        })
    }

    fn clearing(&self) -> Clearing {
        Clearing::Refused(NO_CLEAR)
    }

    fn resume(&mut self, _pipeline_id: &str, state: Option<&str>) -> Result<()> {
        self.lineage = state.map(Lineage::from_state).transpose()?.unwrap_or_default();
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Create(table, _) => self.assembler.admit(table)?,
            Event::Begin(transaction) => {
                self.is_bulk = transaction.bulk;
                self.transaction_id.clone_from(&transaction.id);
            }
            Event::Change(change) => self.change(change, sink)?,
            Event::End => {
                let last = self.assembler.finish()?;
                self.send_gathered(last, sink)?;
            }
            Event::Drop(table) => {
                tracing::warn!("{} is dropped, which a record cannot say", table.name);
            }
            Event::Alter(_) | Event::Load(..) | Event::Cascade(_) => {}
        }
        Ok(())
    }

    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.writer.tally.report_growth();
        match (self.framing.route, self.framing.take()) {
            (Some(route), block) if !block.is_empty() => {
                sink.send(route, Message { is_binary: true, ..block[..].into() })
            }
            _ => Ok(()),
        }
    }

    fn state(&self) -> String {
        self.lineage.state()
    }
}
