//! What a feed has said of one table: its columns in a `create`, and its key in criteria.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use afterimage_model::{Alteration, Column, Error, Result, Row, Table, Type};

use crate::connx::sizes::{self, Sizes};

/// The checkpoint keeps `columns` and `key`, since a `create` comes only once.
#[derive(Default)]
pub struct Definition {
    columns: Vec<(String, Sizes)>,
    positions: HashMap<String, usize>,
    /// As criteria have given it.
    key: Vec<String>,
    /// Whether the checkpoint lacks something of the above.
    pub has_changed: bool,
    /// The untyped columns that criteria compare with numbers.
    numbers: HashSet<String>,
    /// The catalog's latest version of the table, and the same with its native types.
    version: Option<(Arc<Table>, Arc<Table>)>,
}

type Stored = (Vec<(String, String)>, Vec<String>);

impl Definition {
    pub fn parse(stored: &str) -> Result<Self> {
        let read = || {
            let (columns, key): Stored = serde_json::from_str(stored).ok()?;
            let columns = columns.into_iter().map(|(name, it)| Some((name, Sizes::parse(&it)?)));
            let mut definition = Self { key, ..Self::default() };
            definition.set_columns(columns.collect::<Option<_>>()?);
            Some(Self { has_changed: false, ..definition })
        };
        read().ok_or_else(|| {
            Error::new(format!("the checkpoint holds {stored:?} where a CONNX table should be"))
                .fix("read the feed again under another --name")
        })
    }

    pub fn stored(&self) -> String {
        let columns = self.columns.iter().map(|(name, sizes)| (name, sizes.spelled()));
        serde_json::json!([Vec::from_iter(columns), self.key]).to_string()
    }

    /// Columns that all lack sizes say no more than the first insert does, and are not kept.
    pub fn set_columns(&mut self, mut columns: Vec<(String, Sizes)>) {
        if columns.iter().all(|(_, sizes)| *sizes == Sizes::default()) {
            columns.clear();
        }
        self.positions = columns.iter().map(|(name, _)| name.clone()).zip(0..).collect();
        self.has_changed |= columns != self.columns;
        (self.columns, self.version) = (columns, None);
    }

    pub fn columns(&self) -> Vec<Column> {
        self.columns.iter().map(|(name, sizes)| Column::new(name, sizes.ty())).collect()
    }

    pub fn key(&self) -> &[String] {
        &self.key
    }

    pub fn set_key(&mut self, key: &[Cow<str>]) {
        if self.key != key {
            (self.key, self.has_changed) = (key.iter().map(|it| it.to_string()).collect(), true);
        }
    }

    pub fn note_number(&mut self, column: &str) {
        if !self.numbers.contains(column) {
            self.numbers.insert(column.to_owned());
            self.version = None;
        }
    }

    /// Makes a blank number NULL. If the column's sizes do not allow the value, it gives them up
    /// and returns the type that the column had.
    pub fn admit(&mut self, column: &str, value: &mut Option<Cow<str>>) -> Option<Type> {
        let sizes = &mut self.columns[*self.positions.get(column)?].1;
        let ty = sizes.ty();
        value.take_if(|text| ty.is_number() && text.trim().is_empty());
        ty.canonical(value.as_deref()?).err()?;
        (*sizes, self.has_changed, self.version) = (Sizes::default(), true, None);
        Some(ty)
    }

    /// The catalog's table, with what a writer needs to spell it as it came.
    pub fn with_native_types(&mut self, plain: &Arc<Table>) -> Arc<Table> {
        if let Some((_, table)) = self.version.as_ref().filter(|it| Arc::ptr_eq(&it.0, plain)) {
            return table.clone();
        }
        let mut table = Table::clone(plain);
        for column in table.columns.iter_mut().filter(|column| column.native_type.is_none()) {
            let sizes = self.positions.get(&column.name).map(|&at| self.columns[at].1);
            let is_number = column.ty == Type::Untyped && self.numbers.contains(&column.name);
            column.native_type = match sizes.filter(|it| *it != Sizes::default()) {
                Some(sizes) if sizes.ty() == column.ty => Some(sizes.native_type()),
                _ => is_number.then(sizes::unsized_number),
            };
        }
        self.version.insert((plain.clone(), table.into())).1.clone()
    }
}

/// Takes a table to `new` from the types that some of its columns had.
pub fn widening(new: &Arc<Table>, former_types: &[(String, Type)]) -> Alteration {
    let mut old = Table::clone(new);
    let former: HashMap<_, _> = former_types.iter().map(|(name, ty)| (name, *ty)).collect();
    for column in &mut old.columns {
        column.ty = former.get(&column.name).copied().unwrap_or(column.ty);
    }
    Alteration { old: old.into(), new: new.clone(), filling: Row::default() }
}
