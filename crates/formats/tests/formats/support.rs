//! Short ways to build tables, changes and messages, and to show events as text.

use std::sync::Arc;

use afterimage_formats::{SETTINGS, Schemas, decoder, encoder};
use afterimage_model::message::{Encoder, Message, MessageSink, Route};
use afterimage_model::{Cell, Change, Column, Event, Operation, Result, Row};
use afterimage_model::{Table, TableName, Transaction, Type};
use afterimage_settings::Settings;

pub const PIPELINE: &str = "0a1b2c3d-0000-4000-8000-00000000abcd";

pub type Pairs<'a> = &'a [(&'a str, &'a str)];

pub fn settings(pairs: Pairs) -> Settings {
    Settings::from_pairs(SETTINGS, &[&[("format", "unisys")], pairs].concat()).unwrap()
}

pub fn table(name: &str, columns: &[(&str, Type)], key: &[usize]) -> Arc<Table> {
    table_in("shop", name, columns, key)
}

pub fn table_in(schema: &str, name: &str, columns: &[(&str, Type)], key: &[usize]) -> Arc<Table> {
    let columns = columns.iter().enumerate().map(|(position, &(name, ty))| Column {
        nullable: !key.contains(&position),
        ..Column::new(name, ty)
    });
    Arc::new(Table::new(
        TableName::new(schema, name),
        columns.collect(),
        key.to_vec(),
        "2026-03-09T17:04:55.25Z".parse().unwrap(),
    ))
}

/// Cells with `|` between them. `-` is an absent one, and `NULL` a null.
pub fn row(cells: &str) -> Row {
    let cell = |text| match text {
        "-" => Cell::Absent,
        "NULL" => Cell::Null,
        text => Cell::Value(text),
    };
    cells.split('|').map(cell).collect()
}

pub fn change(table: &Arc<Table>, operation: Operation, before: &str, after: &str) -> Change {
    let (before, after) = (row(before), row(after));
    Change::new(table.clone(), operation, before, after, false)
}

pub fn insert(table: &Arc<Table>, after: &str) -> Change {
    Change::insert(table.clone(), row(after))
}

/// With no id, a run of bulk rows.
pub fn transaction(id: Option<&str>, changes: impl IntoIterator<Item = Change>) -> Vec<Event> {
    let begin =
        Transaction { id: id.map(String::from), bulk: id.is_none(), ..Transaction::default() };
    let changes = changes.into_iter().map(Event::Change);
    [Event::Begin(begin)].into_iter().chain(changes).chain([Event::End]).collect()
}

/// Gives each schema a route of its own.
pub struct Topics {
    pub size_limit: usize,
    pub schemas: Vec<String>,
    pub sent: Vec<(usize, String)>,
}

impl Topics {
    pub fn new(size_limit: usize) -> Self {
        Self { size_limit, schemas: Vec::new(), sent: Vec::new() }
    }
}

impl MessageSink for Topics {
    fn route(&mut self, table: &TableName) -> Result<Route> {
        if !self.schemas.contains(&table.schema) {
            self.schemas.push(table.schema.clone());
        }
        let number = self.schemas.iter().position(|schema| *schema == table.schema).unwrap();
        Ok(Route { number, size_limit: self.size_limit, size_fix: "raise the limit" })
    }

    fn send(&mut self, route: Route, Message { body, .. }: Message) -> Result<()> {
        assert!(body.len() <= route.size_limit && !body.contains(&b'\n') && !body.contains(&b'\r'));
        self.sent.push((route.number, String::from_utf8(body.to_vec()).unwrap()));
        Ok(())
    }
}

pub fn writer(pairs: Pairs, state: Option<&str>) -> Box<dyn Encoder> {
    let mut writer = encoder(&settings(pairs), &Default::default()).unwrap();
    writer.resume(PIPELINE, state).unwrap();
    writer
}

pub fn write_to(topics: &mut Topics, writer: &mut dyn Encoder, events: &[Event]) -> Result<()> {
    events.iter().try_for_each(|event| writer.encode(event, topics))?;
    writer.flush(topics)
}

pub fn write(pairs: Pairs, events: &[Event]) -> Result<Vec<String>> {
    let mut topics = Topics::new(usize::MAX);
    write_to(&mut topics, &mut *writer(pairs, None), events)?;
    Ok(topics.sent.into_iter().map(|(_, message)| message).collect())
}

pub fn read(pairs: Pairs, xsd: &str, messages: &[impl AsRef<[u8]>]) -> Result<Vec<Event>> {
    let mut schemas = Schemas::default();
    if !xsd.is_empty() {
        schemas.add("feed.xsd", xsd.as_bytes())?;
    }
    let mut reader = decoder(&settings(pairs), &schemas)?;
    let mut events = Vec::new();
    messages.iter().try_for_each(|message| reader.decode(message.as_ref().into(), &mut events))?;
    Ok(events)
}

pub fn changes(events: Vec<Event>) -> Vec<Change> {
    let change = |event| if let Event::Change(change) = event { Some(change) } else { None };
    events.into_iter().filter_map(change).collect()
}

/// A bare unit for `DEPOT.PART`. `operations` is `Source/Target`, or one name for both.
pub fn unit(operations: &str, key: &str, before: &str, after: &str) -> String {
    let (source, target) = operations.split_once('/').unwrap_or((operations, operations));
    let key = key.split_terminator(',').map(|name| format!("<KeyOfTarget>{name}</KeyOfTarget>"));
    format!(
        "<MessageUnit><SourceOperation>{source}</SourceOperation>\
         <TargetOperation>{target}</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit>\
         <SchemaName>DEPOT</SchemaName><ClassifierName>PART</ClassifierName>\
         <KeysOfTarget>{}</KeysOfTarget>\
         <SchemaLastModifiedDate>2021-05-04T03:02:01.5</SchemaLastModifiedDate><Schema />\
         <MessagePayload><BeforeImage>{before}</BeforeImage><AfterImage>{after}</AfterImage>\
         </MessagePayload></MessageUnit>",
        key.collect::<String>()
    )
}

/// A message of batch 7, with a batch unit for each transaction id and its message units.
pub fn envelope(message_type: &str, part: u64, units: &[(&str, &str)]) -> String {
    let units = units.iter().map(|(id, units)| {
        let id = match *id {
            "" => String::new(),
            id => format!("<SourceTransactionId>{id}</SourceTransactionId>"),
        };
        format!("<BatchUnit>{id}<MessageUnits>{units}</MessageUnits></BatchUnit>")
    });
    format!(
        "<DEKafkaMessage><Header><BatchId>7</BatchId><ThreadId>0</ThreadId>\
         <MessageUniqueId>7-0-{part}</MessageUniqueId><MessageType>{message_type}</MessageType>\
         </Header><BatchUnits>{}</BatchUnits></DEKafkaMessage>",
        units.collect::<String>()
    )
}

/// Such as `Update {ID=1} {NAME=x}`.
pub fn show(change: &Change) -> String {
    let image = |row: &Row| {
        let cells = change.table.columns.iter().zip(row.cells());
        let shown = cells.filter(|(_, cell)| !cell.is_absent());
        let shown =
            shown.map(|(it, cell)| format!("{}={}", it.name, cell.value().unwrap_or("NULL")));
        shown.collect::<Vec<_>>().join(" ")
    };
    let whole = if change.whole_row { " whole" } else { "" };
    format!(
        "{:?} {{{}}} {{{}}}{whole}",
        change.operation,
        image(&change.before),
        image(&change.after)
    )
}

/// Transactions as `id(rows)`, with each row's first cell.
pub fn outline(events: &[Event]) -> String {
    let piece = |event: &Event| match event {
        Event::Load(..) => panic!("a format has no message for the bounds of a load"),
        Event::Begin(Transaction { bulk: true, .. }) => "bulk(".to_owned(),
        Event::Begin(Transaction { id, .. }) => format!("{}(", id.as_deref().unwrap_or_default()),
        Event::Change(change) => change.old_cell(0).value().unwrap_or("*").to_owned(),
        Event::End => ")".to_owned(),
        Event::Create(..) => "create".to_owned(),
        Event::Alter(_) => "alter".to_owned(),
        Event::Cascade(_) => "cascade".to_owned(),
        Event::Drop(_) => "drop".to_owned(),
    };
    events.iter().map(piece).collect()
}

/// The content of the first such element, as it is written.
pub fn content<'a>(message: &'a str, element: &str) -> &'a str {
    let after = message.split_once(&format!("<{element}>")).map_or("", |(_, after)| after);
    after.split_once(&format!("</{element}>")).map_or("", |(content, _)| content)
}
