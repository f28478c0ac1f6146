//! Avro in a folder: a container file for each table, and another for each of its versions.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::message::{Message, MessageSink, Route};
use afterimage_model::{Result, Table, TableName};
use afterimage_settings::Settings;

use super::{Container, OPTION};
use crate::sqdata::record::{Record, Syntax};

pub struct Containers {
    settings: Settings,
    open: HashMap<TableName, OpenFile>,
    /// The file that the record which was written last has taken the place of.
    outdated: Option<OpenFile>,
}

struct OpenFile {
    table: Arc<Table>,
    container: Container,
    /// `None` until it has a record.
    route: Option<Route>,
}

impl Containers {
    pub fn new(settings: &Settings) -> Result<Self> {
        // It checks the settings.
        Container::new(settings)?;
        Ok(Self { settings: settings.clone(), open: HashMap::new(), outdated: None })
    }
}

impl OpenFile {
    fn end(mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.container.flush(sink)?;
        self.route.map_or(Ok(()), |route| sink.end_file(route))
    }
}

impl Syntax for Containers {
    const OPTION: &str = OPTION;
    const IS_BINARY: bool = true;

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let table = &record.change.table;
        let fits = |it: &&mut OpenFile| Arc::ptr_eq(&it.table, table) || it.table.is_like(table);
        if let Some(open) = self.open.get_mut(&table.name).filter(fits) {
            open.table = table.clone();
            return open.container.write(record, out);
        }
        let mut container = Container::new(&self.settings)?;
        container.write(record, out)?;
        let open = OpenFile { table: table.clone(), container, route: None };
        self.outdated = self.open.insert(table.name.clone(), open);
        Ok(())
    }

    fn send(&mut self, route: Route, message: Message, sink: &mut dyn MessageSink) -> Result<()> {
        self.outdated.take().map_or(Ok(()), |outdated| outdated.end(sink))?;
        let open = message.subject.table.and_then(|table| self.open.get_mut(table));
        let open = open.expect("the message is of the record that was just written");
        open.route = Some(route);
        open.container.send(route, message, sink)
    }

    /// Ends every file.
    fn flush(&mut self, sink: &mut dyn MessageSink) -> Result<()> {
        self.open.drain().try_for_each(|(_, open)| open.end(sink))
    }
}
