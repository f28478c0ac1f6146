//! Writes events as messages.

mod boundaries;
mod envelope;
mod field;
mod layout;
mod rows;

use afterimage_model::message::{Encoder, MessageSink};
use afterimage_model::{Error, Event, Result, Transaction};
use afterimage_settings::Settings;

use super::settings::{SCHEMAS, TRANSACTIONS};
use crate::prepared::Prepared;
use boundaries::Boundaries;
use layout::Layout;
use rows::ChangeEncoder;

pub struct DebeziumEncoder {
    has_schemas: bool,
    pipeline_id: String,
    layouts: Prepared<Layout>,
    rows: ChangeEncoder,
}

impl DebeziumEncoder {
    pub fn new(settings: &Settings) -> Self {
        let has_schemas = settings.switch(&SCHEMAS);
        let mut rows = ChangeEncoder::default();
        rows.boundaries = settings.switch(&TRANSACTIONS).then(|| Boundaries::new(has_schemas));
        Self { has_schemas, pipeline_id: String::new(), layouts: Prepared::new(), rows }
    }

    fn begin(&mut self, transaction: &Transaction) {
        self.rows.transaction.clone_from(transaction);
        if self.rows.boundaries.is_some() && !transaction.bulk {
            self.rows.transaction.id.get_or_insert_with(|| uuid::Uuid::new_v4().to_string());
        }
    }
}

impl Encoder for DebeziumEncoder {
    fn needs_whole_rows(&self) -> Option<&'static str> {
        None
    }

    fn is_shareable(&self) -> bool {
        self.rows.boundaries.is_none()
    }

    fn resume(&mut self, pipeline_id: &str, state: Option<&str>) -> Result<()> {
        if state.is_some_and(|it| it.starts_with(super::compatible::STATE)) {
            return Err(Error::new("this pipeline began in compatible mode, with other keys").fix(
                "keep debezium.compatible=true or --format debezium-avro, or use another --name",
            ));
        } else if state.is_some_and(|state| !state.is_empty()) {
            return Err(super::begun_in_another_format());
        }
        pipeline_id.clone_into(&mut self.pipeline_id);
        Ok(())
    }

    fn encode(&mut self, event: &Event, sink: &mut dyn MessageSink) -> Result<()> {
        match event {
            Event::Create(..) | Event::Alter(_) | Event::Load(..) | Event::Cascade(_) => Ok(()),
            Event::Drop(table) => {
                Event::clearing(table).iter().try_for_each(|it| self.encode(it, sink))
            }
            Event::Begin(transaction) => {
                self.begin(transaction);
                Ok(())
            }
            Event::Change(change) => {
                let table = &change.table;
                let layout = self.layouts.get(table, || {
                    let route = sink.route(&table.name)?;
                    Ok(Layout::new(table, route, self.has_schemas, &self.pipeline_id))
                })?;
                self.rows.write(change, layout, sink).map_err(|error| error.at(change.describe()))
            }
            Event::End => match &mut self.rows.boundaries {
                Some(boundaries) => boundaries.end(&self.rows.transaction, sink),
                None => Ok(()),
            },
        }
    }

    fn state(&self) -> String {
        String::new()
    }
}
