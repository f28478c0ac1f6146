//! Turns each change, or the changes of one nested record's rows, into a keyed message.

use afterimage_model::message::{Clearing, Encoder, Message, MessageSink, Route, Subject};
use afterimage_model::{Change, Error, ErrorKind, Event, MessageKey, Operation, Result, TableName};
use afterimage_settings::Settings;

use super::letters::Letters;
use super::nesting::{NestedRecord, Nesting};
use super::record::{Record, Side, Syntax};
use super::settings::{KEY, Keys, TRUNCATE, Truncates};
use super::unit::UnitOfWork;
use crate::Schemas;
use crate::nested::message::{Datum, Images, images};
use crate::nested::{Assembler, Family};
use crate::prepared::Prepared;

pub struct SqdataEncoder<S> {
    sender: Sender<S>,
    /// For the records that a copybook makes nested.
    nested: Option<(Nesting, Assembler)>,
}

struct Sender<S> {
    syntax: S,
    letters: Letters,
    unit: UnitOfWork,
    routes: Prepared<Route>,
    truncates: Truncates,
    is_keyed: bool,
    key: String,
    body: Vec<u8>,
}

impl<S: Syntax> SqdataEncoder<S> {
    pub fn new(settings: &Settings, schemas: &Schemas, syntax: S) -> Result<Self> {
        let sender = Sender {
            syntax,
            letters: Letters::new(settings)?,
            unit: UnitOfWork::new(settings),
            routes: Prepared::new(),
            truncates: settings.choice(&TRUNCATE),
            is_keyed: matches!(settings.choice(&KEY), Keys::Columns),
            key: String::new(),
            body: Vec::new(),
        };
        let nested = Nesting::new(settings, schemas).map(|nesting| {
            let assembler = Assembler::new(nesting.plan.clone());
            (nesting, assembler)
        });
        Ok(Self { sender, nested })
    }

    fn change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        if let Some((nesting, assembler)) = &mut self.nested
            && nesting.takes(change)?
        {
            if let Some(earlier) = assembler.add(change)? {
                self.sender.family(nesting, &earlier, sink).map_err(unparkable)?;
            }
            return if assembler.is_whole() { self.finish_family(sink) } else { Ok(()) };
        }
        self.finish_family(sink).map_err(unparkable)?;
        // A truncate has no images, but in Avro it has the schema of its table's other records.
        let nesting = self.nested.as_ref().filter(|_| change.operation == Operation::Clear);
        let form = nesting.and_then(|(nesting, _)| nesting.form_of(&change.table.name.table));
        let images =
            &Images { before: Datum::Null, after: Datum::Null, parent_keys: Some(Datum::Null) };
        let nested =
            form.filter(|(_, is_own)| *is_own).map(|(form, _)| NestedRecord { form, images });
        self.sender.change(change, nested, sink)
    }

    fn finish_family(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        let Some((nesting, assembler)) = &mut self.nested else { return Ok(()) };
        assembler.finish()?.map_or(Ok(()), |family| self.sender.family(nesting, &family, sink))
    }
}

/// For the error of a record that is written late, where parking would set aside another change.
fn unparkable(error: Error) -> Error {
    if error.kind() == ErrorKind::Rejected { error.with_kind(ErrorKind::Fatal) } else { error }
}

impl<S: Syntax> Sender<S> {
    fn family(
        &mut self,
        nesting: &Nesting,
        family: &Family,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let change = family.change();
        let Some(form) = nesting.form(family.record) else {
            return self.change(change, None, sink);
        };
        let at_record = |error: Error| error.at(change.describe());
        let values = [family.before().map_err(at_record)?, family.after().map_err(at_record)?];
        let images = &images(&nesting.plan, form.outline, family, &values).map_err(at_record)?;
        self.change(change, Some(NestedRecord { form, images }), sink)
    }

    fn change(
        &mut self,
        change: &Change,
        nested: Option<NestedRecord>,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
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
                if self.is_keyed(change)
                    && change.whole_row
                    && change.changes_key()
                    && nested.is_none_or(|it| it.is_whole()) =>
            {
                self.send(change, Operation::Delete, nested, sink)?;
                self.send(change, Operation::Insert, nested, sink)
            }
            (operation, _) => self.send(change, operation, nested, sink),
        }
    }

    fn is_keyed(&self, change: &Change) -> bool {
        self.is_keyed && *change.message_key() == MessageKey::Usual
    }

    fn send(
        &mut self,
        change: &Change,
        operation: Operation,
        nested: Option<NestedRecord>,
        sink: &mut dyn MessageSink,
    ) -> Result<()> {
        let table = &change.table;
        let route = match sink.chosen_route(change)? {
            Some(route) => route,
            None => *self.routes.get(table, || sink.route(&table.name))?,
        };
        self.unit.advance(change);
        let record = Record {
            change,
            operation,
            letter: self.letters.of(operation),
            unit: &self.unit,
            nested,
        };
        self.body.clear();
        self.syntax.write(&record, &mut self.body)?;

        self.key.clear();
        if self.is_keyed(change) && operation != Operation::Clear {
            let side = if operation == Operation::Delete { Side::Before } else { Side::After };
            let cells = table.key.iter().map(|&column| record.cell(side, column));
            self.key.extend(MessageKey::nul_ended(cells));
        }

        let key =
            change.message_key().or_usual((!self.key.is_empty()).then_some(self.key.as_bytes()));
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

impl<S: Syntax> Encoder for SqdataEncoder<S> {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        Some(S::OPTION)
    }

    /// A nested record takes the deletes of its child rows for a part of itself, and refuses any other.
    fn carries_criteria(&self) -> bool {
        self.nested.is_some()
    }

    fn joins_rows_of(&self, table: &TableName) -> bool {
        self.nested.as_ref().is_some_and(|(nesting, _)| nesting.has_child_rows(&table.table))
    }

    fn clearing(&self) -> Clearing {
        match self.sender.truncates {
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
        self.sender.unit.generated_ids = generated_ids;
        self.sender.syntax.resume(pipeline_id, rest);
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match (event, &mut self.nested) {
            // What is still gathered belongs to a transaction that was refused.
            (Event::Begin(_), Some((_, assembler))) => _ = assembler.finish(),
            (Event::Change(_), _) => {}
            _ => self.finish_family(sink).map_err(unparkable)?,
        }
        match event {
            Event::Begin(transaction) => self.sender.unit.begin(transaction),
            Event::Change(change) => self.change(change, sink)?,
            Event::Drop(table) if matches!(self.sender.truncates, Truncates::Emit) => {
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
        self.sender.syntax.flush(sink)
    }

    fn state(&self) -> String {
        format!("{} {}", self.sender.unit.generated_ids, self.sender.syntax.state())
    }
}
