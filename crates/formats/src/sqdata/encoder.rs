//! Turns each change into a keyed message.

use afterimage_model::message::{Clearing, Encoder, Message, MessageSink, Route, Subject};
use afterimage_model::{Change, Error, Event, MessageKey, Operation, Result};
use afterimage_settings::Settings;

use super::letters::Letters;
use super::record::{Record, Side, Syntax};
use super::settings::{KEY, Keys, TRUNCATE, Truncates};
use super::unit::UnitOfWork;
use crate::prepared::Prepared;

pub struct SqdataEncoder<S> {
    syntax: S,
    letters: Letters,
    unit: UnitOfWork,
    routes: Prepared<Route>,
    truncates: Truncates,
    is_keyed: bool,
    key: Vec<u8>,
    body: Vec<u8>,
}

impl<S: Syntax> SqdataEncoder<S> {
    pub fn new(settings: &Settings, syntax: S) -> Result<Self> {
        Ok(Self {
            syntax,
            letters: Letters::new(settings)?,
            unit: UnitOfWork::new(settings),
            routes: Prepared::new(),
            truncates: settings.choice(&TRUNCATE),
            is_keyed: matches!(settings.choice(&KEY), Keys::Columns),
            key: Vec::new(),
            body: Vec::new(),
        })
    }

    fn change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        match (change.operation, &self.truncates) {
            (Operation::Clear, Truncates::Stop) => {
                let (table, key) = (&change.table.name, TRUNCATE.key);
                Err(Error::rejected(format!(
                    "{table} is truncated, which SQData has no record for"
                ))
                .fix(format!("set {key}=emit to write change_op T, or {key}=skip")))
            }
            (Operation::Clear, Truncates::Skip) => {
                self.unit.advance(change);
                Ok(())
            }
            // A compacted topic would otherwise keep the row under its old key for ever. A partial
            // row stays an update, as the delete would destroy the values that it lacks.
            (Operation::Update | Operation::Merge, _)
                if self.is_keyed(change) && change.whole_row && changes_key(change) =>
            {
                self.send(change, Operation::Delete, sink)?;
                self.send(change, Operation::Insert, sink)
            }
            (operation, _) => self.send(change, operation, sink),
        }
    }

    fn is_keyed(&self, change: &Change) -> bool {
        self.is_keyed && *change.message_key() == MessageKey::Usual
    }

    fn send(
        &mut self,
        change: &Change,
        operation: Operation,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let table = &change.table;
        let route = match sink.chosen_route(change)? {
            Some(route) => route,
            None => *self.routes.get(table, || sink.route(&table.name))?,
        };
        self.unit.advance(change);
        let record =
            Record { change, operation, letter: self.letters.of(operation), unit: &self.unit };
        self.body.clear();
        self.syntax.write(&record, &mut self.body)?;

        self.key.clear();
        if self.is_keyed(change) && operation != Operation::Clear {
            let side = if operation == Operation::Delete { Side::Before } else { Side::After };
            for &column in &table.key {
                self.key.extend(record.cell(side, column).value().unwrap_or_default().as_bytes());
                self.key.push(0);
            }
        }

        let key = change.message_key().or_usual((!self.key.is_empty()).then_some(&self.key[..]));
        let (size, limit) = (key.map_or(0, <[u8]>::len) + self.body.len(), route.size_limit);
        if size > limit {
            let message = format!("it makes a message of {size} bytes, and the limit is {limit}");
            return Err(Error::rejected(message).at(change.describe()).fix(route.size_fix));
        }
        let subject = Subject {
            table: Some(&table.name),
            operation: Some(operation),
            transaction_id: self.unit.transaction.id.as_deref(),
        };
        let message = Message { key, is_binary: S::IS_BINARY, subject, ..self.body[..].into() };
        self.syntax.send(route, message, sink)
    }
}

fn changes_key(change: &Change) -> bool {
    change.table.key.iter().any(|&column| change.old_cell(column) != change.new_cell(column))
}

impl<S: Syntax> Encoder for SqdataEncoder<S> {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        Some(S::OPTION)
    }

    fn clearing(&self) -> Clearing {
        match self.truncates {
            Truncates::Emit => Clearing::Sent,
            Truncates::Skip => Clearing::Skipped,
            Truncates::Stop => {
                Clearing::Refused("SQData has no record for that without sqdata.truncate=emit")
            }
        }
    }

    fn resume(&mut self, pipeline_id: &str, state: Option<&str>) -> Result<()> {
        let parts = state.unwrap_or("0 ").split_once(' ');
        let (generated_ids, rest) =
            parts.and_then(|(count, rest)| Some((count.parse().ok()?, rest))).ok_or_else(|| {
                Error::new("the checkpoint was written for another format")
                    .fix("go back to that --format, or use another --name")
            })?;
        self.unit.generated_ids = generated_ids;
        self.syntax.resume(pipeline_id, rest);
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Begin(transaction) => self.unit.begin(transaction),
            Event::Change(change) => self.change(change, sink)?,
            Event::Drop(table) if matches!(self.truncates, Truncates::Emit) => {
                Event::clearing(table).iter().try_for_each(|it| self.encode(it, sink))?;
            }
            Event::Drop(table) => {
                tracing::warn!("{} is dropped, which SQData has no record for", table.name);
            }
            Event::Create(..)
            | Event::Alter(_)
            | Event::Load(..)
            | Event::Cascade(_)
            | Event::End => {}
        }
        Ok(())
    }

    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.syntax.flush(sink)
    }

    fn state(&self) -> String {
        format!("{} {}", self.unit.generated_ids, self.syntax.state())
    }
}
