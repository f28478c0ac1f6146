//! A short way to write changes. A row is `1|~|_|text`, where `~` is NULL and `_` is absent.

use std::sync::Arc;

use afterimage_model::{
    Alteration, Cell, Change, Column, Event, LoadStage, NativeType, Occupancy, Operation, Row,
    Table, TableName, Transaction, Type,
};

pub const INT: Type = Type::Integer;
pub const TEXT: Type = Type::Text(None);

pub struct Source(Arc<Table>);

impl Source {
    /// A column whose name starts with `*` is in the key.
    pub fn new(name: &str, columns: &[(&str, Type)]) -> Self {
        Self::of(name, columns.iter().map(|&(name, ty)| Column::new(name, ty)).collect())
    }

    /// A table from a feed with no schema.
    pub fn untyped(name: &str, columns: &[&str]) -> Self {
        Self::of(name, columns.iter().map(|&name| Column::new(name, Type::Untyped)).collect())
    }

    pub fn of(name: &str, mut columns: Vec<Column>) -> Self {
        let key: Vec<_> =
            (0..columns.len()).filter(|&at| columns[at].name.starts_with('*')).collect();
        for &at in &key {
            columns[at].name.remove(0);
        }
        let (schema, table) = name.split_once('.').unwrap_or(("", name));
        let name = TableName::new(schema, table);
        Self(Arc::new(Table::new(name, columns, key, Default::default())))
    }

    pub fn create(&self, occupancy: Occupancy) -> Event {
        Event::Create(self.0.clone(), occupancy)
    }

    pub fn load(&self, stage: LoadStage) -> Event {
        Event::Load(self.0.clone(), stage)
    }

    /// A run of a load's merges.
    pub fn rows(&self, rows: &[impl AsRef<str>]) -> Vec<Event> {
        let merges = rows.iter().map(|it| self.change(Operation::Merge, "_", it.as_ref(), true));
        let begin = Event::Begin(Transaction { bulk: true, ..Transaction::default() });
        [vec![begin], merges.collect(), vec![Event::End, Event::Begin(Transaction::default())]]
            .concat()
    }

    /// A whole reload.
    pub fn reload(&self, rows: &[impl AsRef<str>]) -> Vec<Event> {
        let start = vec![self.create(Occupancy::Any), self.load(LoadStage::Reconcile)];
        [start, self.rows(rows), vec![self.load(LoadStage::Done)]].concat()
    }

    pub fn alter(&self, new: &Source, filling: &str) -> Event {
        let (old, new, filling) = (self.0.clone(), new.0.clone(), row(filling));
        Event::Alter(Arc::new(Alteration { old, new, filling }))
    }

    pub fn drop_table(&self) -> Event {
        Event::Drop(self.0.clone())
    }

    pub fn insert(&self, after: &str) -> Event {
        Event::Change(Change::insert(self.0.clone(), row(after)))
    }

    pub fn update(&self, before: &str, after: &str) -> Event {
        self.change(Operation::Update, before, after, false)
    }

    pub fn whole_update(&self, before: &str, after: &str) -> Event {
        self.change(Operation::Update, before, after, true)
    }

    pub fn merge(&self, before: &str, after: &str) -> Event {
        self.change(Operation::Merge, before, after, false)
    }

    pub fn delete(&self, before: &str) -> Event {
        self.change(Operation::Delete, before, "_", false)
    }

    pub fn clear(&self) -> Event {
        Event::Change(Change::clear(self.0.clone()))
    }

    fn change(&self, operation: Operation, before: &str, after: &str, whole_row: bool) -> Event {
        let (table, before, after) = (self.0.clone(), row(before), row(after));
        Event::Change(Change::new(table, operation, before, after, whole_row))
    }
}

pub fn postgres_column(name: &str, ty: Type, postgres_type: &str) -> Column {
    Column {
        native_type: Some(NativeType::new("postgres", postgres_type)),
        ..Column::new(name, ty)
    }
}

fn row(text: &str) -> Row {
    let cell = |text| match text {
        "_" => Cell::Absent,
        "~" => Cell::Null,
        value => Cell::Value(value),
    };
    text.split('|').map(cell).collect()
}
