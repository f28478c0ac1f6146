//! Writes events as messages.

mod batch;
mod batcher;
mod envelope;
mod field;
mod layout;

use afterimage_model::message::{Encoder, MessageSink};
use afterimage_model::{Change, Error, Event, Result};
use afterimage_settings::Settings;

use super::settings::{IMAGES, Images, NUMBERS, NumberStyle, RAW_COLUMNS};
use crate::names::ColumnSelection;
use crate::prepared::Prepared;
use batcher::Batcher;
use field::Numbers;
use layout::Layout;

pub struct UnisysEncoder {
    images: Images,
    bulk_numbers: Numbers,
    streamed_numbers: Numbers,
    raw_columns: ColumnSelection,
    layouts: Prepared<Layout>,
    /// The latest `MessageUnit`, kept so that its buffer is reused.
    unit: String,
    batcher: Batcher,
}

impl UnisysEncoder {
    pub fn new(settings: &Settings) -> Result<Self> {
        let (bulk_numbers, streamed_numbers) = match settings.choice(&NUMBERS) {
            NumberStyle::Quoted => (Numbers::Quoted, Numbers::Quoted),
            NumberStyle::Bare => (Numbers::Bare, Numbers::Bare),
            NumberStyle::Documented => (Numbers::Bare, Numbers::Quoted),
        };
        Ok(Self {
            images: settings.choice(&IMAGES),
            bulk_numbers,
            streamed_numbers,
            raw_columns: ColumnSelection::new(settings.list(&RAW_COLUMNS)),
            layouts: Prepared::new(),
            unit: String::new(),
            batcher: Batcher::new(settings)?,
        })
    }

    fn change(&mut self, change: &Change, sink: &mut dyn MessageSink) -> Result<()> {
        let table = &change.table;
        let layout = self.layouts.get(table, || {
            Layout::new(table, sink.route(&table.name)?, self.images, &self.raw_columns)
        })?;
        let numbers =
            if self.batcher.is_bulk() { self.bulk_numbers } else { self.streamed_numbers };
        let route = sink.chosen_route(change)?.unwrap_or(layout.route);
        self.unit.clear();
        layout
            .write_unit(&mut self.unit, change, numbers)
            .and_then(|()| self.batcher.check_size(&self.unit, route))
            .map_err(|error| error.at(change.describe()))?;
        self.batcher.add(&self.unit, route, sink)
    }
}

impl Encoder for UnisysEncoder {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        (self.images == Images::Dmsii).then_some("unisys.images=dmsii")
    }

    fn resume(&mut self, pipeline_id: &str, state: Option<&str>) -> Result<()> {
        let state = state.unwrap_or("0");
        let last_batch_id = state.parse().map_err(|_| {
            Error::new(format!("the checkpoint holds {state:?} where the last BatchId should be"))
                .fix("keep the --format that this pipeline began with, or use another --name")
        })?;
        self.batcher.envelope.resume(pipeline_id, last_batch_id);
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Create(..) | Event::Alter(_) | Event::Load(..) | Event::Cascade(_) => Ok(()),
            Event::Drop(table) => {
                Event::clearing(table).iter().try_for_each(|it| self.encode(it, sink))
            }
            Event::Begin(transaction) => self.batcher.begin(transaction),
            Event::Change(change) => self.change(change, sink),
            Event::End => self.batcher.end(sink),
        }
    }

    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.batcher.flush(sink)
    }

    fn state(&self) -> String {
        self.batcher.envelope.last_batch_id().to_string()
    }
}
