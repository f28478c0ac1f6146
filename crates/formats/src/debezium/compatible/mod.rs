//! Compatible mode: the records that Debezium itself would send, for consumers that must not change.
//!
//! It works as Debezium does. A change becomes a record in Kafka Connect's data model
//! ([`connect`]), with a field for each [`column`]. A transform may reshape it ([`flatten`],
//! [`outbox`]), and a [`converter`] writes it as JSON or Avro.
//!
//! Debezium's schemas tell more of a column than the model's type does, and its `source` block more
//! than a transaction does. So this encoder asks the source for declarations and places in the log.

mod boundaries;
mod changes;
mod column;
mod connect;
mod converter;
mod expansion;
mod flatten;
mod heartbeat;
mod layout;
mod loss;
mod outbox;
mod output;
pub mod settings;
mod source;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use afterimage_model::message::{Clearing, Encoder, MessageSink, SchemaRegistry, SourceDetail};
use afterimage_model::{
    Change, Error, Event, Result, Table, TableName, TableSelection, Transaction,
};
use afterimage_settings::{Setting, Settings};

use super::settings::{SCHEMAS, TRANSACTIONS};
use boundaries::Boundaries;
use changes::{ChangeEncoder, PreparedTable, Sending};
use converter::Converter;
use flatten::FlattenOptions;
use heartbeat::Heartbeat;
use layout::Layout;
use loss::Losses;
use outbox::OutboxOptions;
use output::{Converters, Output};
use settings::{Keys, Modes, Payload, SchemaNames};

/// How the state in the checkpoint begins, so that a run which forgets the mode is refused.
pub const STATE: &str = "debezium-compatible";
/// For a target with no topic to take one from.
const USUAL_PREFIX: &str = "afterimage";

pub struct CompatibleEncoder {
    options: Options,
    /// `None` until the transport has been asked for it.
    prefix: Option<String>,
    tables: HashMap<TableName, PreparedTable>,
    changes: ChangeEncoder,
    heartbeat: Option<Heartbeat>,
    /// Each setting that shapes keys, as `KEY=VALUE`.
    key_settings: Vec<String>,
}

struct Options {
    modes: Modes,
    converters: Converters,
    adjusts_names: bool,
    /// The letters of operations.
    skipped: String,
    has_tombstones: bool,
    flatten: Option<FlattenOptions>,
    outbox: Option<OutboxOptions>,
    run_id: String,
}

impl Options {
    fn new(settings: &Settings, values: Converter) -> Result<Self> {
        let is_avro = matches!(values, Converter::Avro(_));
        let keys = match settings.choice(&settings::KEYS) {
            Keys::LikeValues => values.clone(),
            Keys::Json => Converter::Json { has_schemas: false },
            Keys::JsonWithSchema => Converter::Json { has_schemas: true },
            Keys::String => Converter::Plain,
        };
        let (flattens, routes) =
            (settings.switch(&settings::FLATTEN), settings.is_given(&settings::OUTBOX));
        for (is_used, main, value) in
            [(flattens, settings::FLATTEN, "true"), (routes, settings::OUTBOX, "TABLE")]
        {
            let is_its =
                |it: &&Setting| it.key.strip_prefix(main.key).is_some_and(|it| !it.is_empty());
            let idle =
                Vec::from_iter(settings::ALL.iter().filter(is_its).filter(|_| !is_used).copied());
            settings::refuse_without(settings, &idle, &format!("{}={value}", main.key))?;
        }
        Ok(Self {
            modes: Modes::new(settings),
            converters: Converters { keys, values },
            adjusts_names: is_avro
                || settings.choice::<SchemaNames>(&settings::SCHEMA_NAMES) == SchemaNames::Avro,
            skipped: settings::skipped_operations(settings)?,
            has_tombstones: settings.switch(&settings::TOMBSTONES),
            flatten: flattens.then(|| FlattenOptions::new(settings)),
            outbox: routes.then(|| OutboxOptions::new(settings)).transpose()?,
            run_id: uuid::Uuid::new_v4().to_string(),
        })
    }

    fn skips(&self, op: &str) -> bool {
        self.skipped.contains(op)
    }
}

impl CompatibleEncoder {
    pub fn json(settings: &Settings) -> Result<Self> {
        Self::new(settings, Converter::Json { has_schemas: settings.switch(&SCHEMAS) })
    }

    pub fn avro(settings: &Settings, registry: Arc<dyn SchemaRegistry>) -> Result<Self> {
        Self::new(settings, Converter::Avro(registry))
    }

    /// Refuses what a file could not tell apart from the next message.
    pub fn for_files(self) -> Result<Self> {
        match self.options.outbox.as_ref().map(|it| it.payload) {
            Some(Payload::Raw) => Err(Error::usage("a file cannot hold an outbox's raw payloads")
                .fix(format!("write to a broker, or leave {} out", settings::OUTBOX_PAYLOAD.key))),
            _ => Ok(self),
        }
    }

    fn new(settings: &Settings, values: Converter) -> Result<Self> {
        let format =
            if matches!(values, Converter::Avro(_)) { "debezium-avro" } else { "debezium" };
        let spelled = |it: &Setting| format!("{}={}", it.key, settings.text(it));
        let key_settings = settings::SHAPING_KEYS
            .iter()
            .map(spelled)
            .chain([format!("format={format}")])
            .collect();
        let options = Options::new(settings, values)?;
        let interval = Duration::from_millis(settings.count(&settings::HEARTBEAT) as u64);
        Ok(Self {
            prefix: Some(settings.text(&settings::PREFIX).to_owned()).filter(|it| !it.is_empty()),
            tables: HashMap::new(),
            changes: ChangeEncoder {
                transaction: Transaction::default(),
                boundaries: settings
                    .switch(&TRANSACTIONS)
                    .then(|| Boundaries::new(&options.converters)),
                losses: Losses::new(settings.choice(&settings::ON_LOSS)),
                output: Output::default(),
            },
            heartbeat: (settings.is_given(&settings::HEARTBEAT))
                .then(|| Heartbeat::new(interval, &options.converters)),
            options,
            key_settings,
        })
    }

    fn prepare(&mut self, table: &Arc<Table>, sink: &dyn MessageSink) -> Result<()> {
        if self.tables.get(&table.name).is_none_or(|known| !known.layout.suits(table)) {
            let layout = Layout::new(table, prefix(&mut self.prefix, sink), &self.options)?;
            let writers = layout.writers(&self.options)?;
            self.tables
                .insert(table.name.clone(), PreparedTable { layout, writers, destination: None });
        }
        Ok(())
    }

    fn write(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        self.prepare(&change.table, sink)?;
        let (prefix, options) = (prefix(&mut self.prefix, sink), &self.options);
        self.tables.get_mut(&change.table.name).map_or(Ok(()), |table| {
            self.changes.write(&mut Sending { change, table, options, prefix, sink })
        })
    }
}

fn prefix<'p>(known: &'p mut Option<String>, sink: &dyn MessageSink) -> &'p str {
    known.get_or_insert_with(|| sink.topic_prefix().unwrap_or(USUAL_PREFIX).to_owned())
}

impl Encoder for CompatibleEncoder {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        None
    }

    fn source_detail(&self) -> SourceDetail {
        SourceDetail { is_wanted: true, heartbeat: self.heartbeat.as_ref().map(|it| it.interval) }
    }

    fn outboxes(&self) -> Option<TableSelection> {
        self.options.outbox.as_ref().map(|it| it.tables.clone())
    }

    fn is_shareable(&self) -> bool {
        self.changes.boundaries.is_none()
    }

    fn clearing(&self) -> Clearing {
        match self.options.skips("t") || self.options.flatten.is_some() {
            true => Clearing::Skipped,
            false => Clearing::Sent,
        }
    }

    fn resume(&mut self, _pipeline_id: &str, state: Option<&str>) -> Result<()> {
        let mut lines = state.unwrap_or_default().lines();
        if lines.next().is_some_and(|it| it != STATE) {
            return Err(super::begun_in_another_format());
        }
        for earlier in lines.filter(|line| !self.key_settings.iter().any(|it| it == line)) {
            tracing::warn!(
                "this pipeline has had {earlier} until now, so a row's key may no longer be that of its earlier records; compaction then keeps both"
            );
        }
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            // A setting that does not fit the table is then refused before anything is committed.
            Event::Create(table, _) => self.prepare(table, sink).map_err(|it| it.at(&table.name)),
            Event::Alter(_) | Event::Load(..) | Event::Cascade(_) => Ok(()),
            Event::Drop(table) => {
                Event::clearing(table).iter().try_for_each(|it| self.encode(it, sink))
            }
            Event::Begin(transaction) => {
                self.changes.transaction.clone_from(transaction);
                Ok(())
            }
            Event::Change(change) => {
                self.write(change, sink).map_err(|it| it.at(change.describe()))
            }
            Event::End => {
                let ChangeEncoder { boundaries, transaction, .. } = &mut self.changes;
                boundaries.as_mut().map_or(Ok(()), |it| it.end(transaction, sink))
            }
        }
    }

    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        let Some(heartbeat) = &mut self.heartbeat else { return Ok(()) };
        heartbeat.send_if_due(prefix(&mut self.prefix, sink), sink)
    }

    fn state(&self) -> String {
        format!("{STATE}\n{}", self.key_settings.join("\n"))
    }
}
