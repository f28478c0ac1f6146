//! Dry runs of a target, which report what it would reject and write nothing.

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Event, Occupancy, Result, TableName};

use super::{Finding, Findings};

pub trait DryRun: Send {
    /// `load` describes the table load that the event belongs to, if the source is a database.
    fn take(
        &mut self,
        event: &Event,
        load: Option<&TableLoad>,
        findings: &mut Findings,
    ) -> Result<()>;

    /// Adds the findings that need the whole sample.
    fn finish(&mut self, _findings: &mut Findings) {}
}

/// Stands in for a transport.
pub trait DryRunSink: MessageSink + Send {
    /// See [`MessageTarget::admit_table`](crate::transport::MessageTarget::admit_table).
    fn admit_table(&mut self, _table: &TableName, _occupancy: Occupancy) -> Result<()> {
        Ok(())
    }

    /// Whether messages from before this pipeline lie where a table's would go.
    fn has_earlier_messages(&mut self, _table: &TableName) -> Result<bool> {
        Ok(false)
    }

    fn finish(&mut self, _findings: &mut Findings) {}
}

/// Stands in for a transport that has one place for all messages.
pub struct SingleRoute(pub Route);

impl MessageSink for SingleRoute {
    fn route(&mut self, _: &TableName) -> Result<Route> {
        Ok(self.0)
    }

    fn send(&mut self, _: Route, _: Message) -> Result<()> {
        Ok(())
    }
}

impl DryRunSink for SingleRoute {}

pub struct TableLoad {
    /// Its name at the source, before any rule.
    pub table: TableName,
    pub is_reloaded: bool,
    /// Whether the pipeline has never committed.
    pub is_first_run: bool,
}

impl Finding {
    /// Adds the option that loads the table again. No pattern can name one that has `,` or `*`.
    #[must_use]
    pub fn reload(self, load: Option<&TableLoad>) -> Self {
        match load.map(|load| load.table.to_string()).filter(|name| !name.contains([',', '*'])) {
            Some(name) => self.option(&[&format!("--reload={name}")]),
            None => self,
        }
    }

    /// For a load into a table that is not empty.
    pub fn occupied(table: &TableName, load: Option<&TableLoad>) -> Self {
        Self::new(format!(
            "{table} already has rows at the target, which this pipeline did not load"
        ))
        .reload(load)
        .advice(
            "for one run only, as a reload deletes them; a new pipeline with --load skip keeps them",
        )
    }
}
