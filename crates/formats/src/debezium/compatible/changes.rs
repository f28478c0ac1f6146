//! The records of one change: one as a rule, a tombstone after a delete, and for a key change a
//! delete and a create.

use afterimage_model::message::{Header, MessageSink, Subject};
use afterimage_model::{Change, MessageKey, Operation, Result, Transaction};
use jiff::Timestamp;

use super::Options;
use super::boundaries::Boundaries;
use super::column::Image;
use super::connect::{Datum, Kind};
use super::converter::{self, Converter, Serializer};
use super::layout::{Form, Layout, Writers};
use super::loss::{Loss, Losses};
use super::output::{Destination, Output, Record};
use super::source::times;
use crate::debezium::{NEW_KEY_HEADER, OLD_KEY_HEADER};

const SKIPPED_TRUNCATE: Loss = Loss::new(
    "skips a truncate or a reload's clear, which leaves consumers with the old rows",
    "debezium.skipped_operations=none sends it",
);
const FLAT_TRUNCATE: Loss = Loss::new(
    "has no flattened form for a truncate, which leaves consumers with the old rows",
    "delete the rows instead",
);
const UPDATED_EVENT: Loss =
    Loss::new("skips an update of an outbox", "insert another event instead");

/// A table's layout, with what writes its records and where they go.
pub struct PreparedTable {
    pub layout: Layout,
    pub writers: Writers,
    pub destination: Option<Destination>,
}

/// What lasts from one change to the next.
pub struct ChangeEncoder {
    pub transaction: Transaction,
    pub boundaries: Option<Boundaries>,
    pub losses: Losses,
    pub output: Output,
}

struct ChangeEvent<'a> {
    op: &'static str,
    before: Datum<'a>,
    after: Datum<'a>,
    /// In half of a key change, the header with the other half's key.
    link: Option<Header>,
}

/// One change on its way.
pub struct Sending<'s> {
    pub change: &'s Change,
    pub table: &'s mut PreparedTable,
    pub options: &'s Options,
    pub prefix: &'s str,
    pub sink: &'s mut dyn MessageSink,
}

impl ChangeEncoder {
    pub fn write(&mut self, sending: &mut Sending) -> Result<()> {
        let (change, options) = (sending.change, sending.options);
        let is_loaded = self.transaction.bulk && (!change.is_update() || change.is_upsert());
        let (op, image) = match change.operation {
            Operation::Clear => ("t", None),
            Operation::Delete => ("d", None),
            _ if is_loaded => ("r", Some(Image::Loaded)),
            Operation::Insert => ("c", Some(Image::Inserted)),
            Operation::Update | Operation::Merge => ("u", Some(Image::Updated)),
        };
        let PreparedTable { layout, writers, .. } = sending.table;
        match (op, &writers.value) {
            ("t", Form::Flat(_)) => self.losses.report(change, "", FLAT_TRUNCATE)?,
            ("t", Form::Envelope(_)) if options.skips(op) => {
                self.losses.report(change, "", SKIPPED_TRUNCATE)?;
            }
            ("u", Form::Outbox(_)) => self.losses.report(change, "", UPDATED_EVENT)?,
            _ => {}
        }
        if options.skips(op) {
            return Ok(());
        }
        let is_moved = |column| change.old_cell(column) != change.new_cell(column);
        let is_outbox = matches!(writers.value, Form::Outbox(_));
        let moves = op == "u" && !is_outbox && layout.key_columns().any(is_moved);
        // An update's readers take a null in `before` for the old value.
        let has_old_row = !change.before.is_empty()
            && (0..change.table.columns.len()).all(|at| !change.before.get(at).is_absent());
        let old = (op == "d" || moves || (op == "u" && has_old_row)).then_some(Image::Old);
        let mut row = |image: Option<Image>| {
            image.map_or(Ok(Datum::Null), |image| layout.row(change, image, &mut self.losses))
        };
        let (before, after) = (row(old)?, row(image)?);
        if layout.admit_nulls(&before) | layout.admit_nulls(&after) {
            *writers = layout.writers(options)?;
        }
        let Some(key) = writers.key.as_ref().filter(|_| moves) else {
            return self.send(ChangeEvent { op, before, after, link: None }, sending);
        };
        let link = |name: &str, row| {
            Some((name.to_owned(), converter::header(&key.schema, &layout.key_of(row))))
        };
        let (to_new, to_old) = (link(NEW_KEY_HEADER, &after), link(OLD_KEY_HEADER, &before));
        self.send(ChangeEvent { op: "d", before, after: Datum::Null, link: to_new }, sending)?;
        self.send(ChangeEvent { op: "c", before: Datum::Null, after, link: to_old }, sending)
    }

    fn send(&mut self, event: ChangeEvent, sending: &mut Sending) -> Result<()> {
        let ChangeEvent { op, before, after, link } = event;
        let Sending { change, table, options, prefix, sink } = sending;
        if options.skips(op) {
            return Ok(());
        }
        let PreparedTable { layout, writers, destination } = &mut **table;
        let Self { transaction, boundaries, output, losses } = self;
        let block = boundaries.as_mut().map(|it| it.count(change, transaction, prefix, *sink));
        let block = block.transpose()?.unwrap_or(Datum::Null);
        let name = &change.table.name;
        let operation = Some(match op {
            "d" => Operation::Delete,
            "c" => Operation::Insert,
            _ => change.operation,
        });
        let subject =
            Subject { table: Some(name), operation, transaction_id: transaction.id.as_deref() };
        let mut headers = Vec::from_iter(link.into_iter().chain(layout.context.iter().cloned()));

        match &mut writers.value {
            Form::Outbox(outbox) if matches!(op, "c" | "r") => {
                let lose = &mut |column: &str, loss| losses.report(change, column, loss);
                return outbox.send(&after, (name, subject), &mut headers, (output, *sink), lose);
            }
            Form::Outbox(_) => return Ok(()),
            Form::Flat(_) if op == "t" => return Ok(()),
            Form::Flat(_) | Form::Envelope(_) => {}
        }
        let chosen =
            sink.chosen_route(change)?.map(|it| Destination::new(it, &layout.usual_topic, *sink));
        let destination = match (&chosen, destination) {
            (Some(chosen), _) => chosen,
            (None, Some(usual)) => usual,
            (None, unknown) => {
                unknown.insert(Destination::new(sink.route(name)?, &layout.usual_topic, *sink))
            }
        };
        let mut plain;
        let (mut key_serializer, key) = match change.message_key() {
            MessageKey::Given(text) => {
                plain = Converter::Plain.serializer(Kind::String.required());
                (Some(&mut plain), Datum::text(text))
            }
            MessageKey::Usual if op != "t" => {
                (writers.key.as_mut(), layout.key_of(if op == "d" { &before } else { &after }))
            }
            _ => (None, Datum::Null),
        };

        let source = layout.source.datum(change, transaction);
        let parts = [before, after, source, block, Datum::text(op)];
        let envelope = Datum::Struct(parts.into_iter().chain(times(Timestamp::now())).collect());
        let (has_tombstone, value) = match &mut writers.value {
            Form::Flat(flattening) => {
                headers.extend(flattening.headers(&envelope));
                (
                    flattening.has_tombstone(options.has_tombstones),
                    flattening.value(envelope, op == "d"),
                )
            }
            Form::Envelope(serializer) => (options.has_tombstones, Some((serializer, envelope))),
            Form::Outbox(_) => (false, None),
        };
        let mut send = |value: Option<(&mut Serializer, &Datum)>| {
            let key = key_serializer.as_deref_mut().map(|it| (it, &key));
            output.send(Record { key, value, headers: &headers, subject }, destination, *sink)
        };
        if let Some((serializer, value)) = value {
            send(Some((serializer, &value)))?;
        }
        if op == "d" && has_tombstone { send(None) } else { Ok(()) }
    }
}
