//! A feed table's columns. They are only ever appended, so that earlier rows stay valid.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Column, Result, TableName, Type};
use tracing::warn;

use super::{Respell, Respelling};
use crate::names::{only, same_but_for_case};
use crate::schema::{ColumnSchema, TableSchema};

pub struct Columns {
    pub table: TableName,
    pub schema: Option<Arc<TableSchema>>,
    respelling: Option<Respelling>,
    list: Vec<FeedColumn>,
    positions: HashMap<String, usize>,
    /// Predicts the next member of an image. Entry 0 is the column that came first last time, and
    /// entry `n + 1` is the one that followed column `n`.
    successors: Vec<usize>,
}

pub struct FeedColumn {
    schema: ColumnSchema,
    respell: Option<Respell>,
}

impl Columns {
    pub fn new(
        table: TableName,
        schema: Option<Arc<TableSchema>>,
        respelling: Option<Respelling>,
    ) -> Self {
        let declared = schema.as_ref().map(|schema| schema.columns.clone()).unwrap_or_default();
        let (list, positions, successors) = (Vec::new(), HashMap::new(), vec![0]);
        let mut columns = Self { table, schema, respelling, list, positions, successors };
        for column in declared {
            columns.push(column);
        }
        columns
    }

    pub fn list(&self) -> &[FeedColumn] {
        &self.list
    }

    /// The position of an image's member, given that of the member before it. A producer keeps
    /// to one order, so one comparison nearly always finds it.
    #[inline]
    pub fn member(&mut self, name: &str, previous: Option<usize>) -> usize {
        let slot = previous.map_or(0, |position| position + 1);
        if self.list.get(self.successors[slot]).is_none_or(|guess| guess.definition().name != name)
        {
            self.successors[slot] = match self.positions.get(name) {
                Some(&position) => position,
                None => self.add(name),
            };
        }
        self.successors[slot]
    }

    /// Gives a column the type that a message states, unless `--schema` gave it one. Returns
    /// whether the type changed.
    pub fn retype(&mut self, position: usize, ty: Type) -> bool {
        let declared = self.schema.as_ref().map_or(0, |schema| schema.columns.len());
        position >= declared
            && std::mem::replace(&mut self.list[position].schema.column.ty, ty) != ty
    }

    /// The column of this name, else the only one that differs from it just in letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let alike = |&at: &usize| same_but_for_case(&self.list[at].definition().name, name);
        self.positions.get(name).copied().or_else(|| only((0..self.list.len()).filter(alike)))
    }

    /// Gives a position to a name that no message has used before: that of the `--schema` column
    /// which differs from it only in letter case, or else a new one.
    pub fn add(&mut self, name: &str) -> usize {
        if let Some(schema) = &self.schema {
            let declared = self.find(name).filter(|&position| position < schema.columns.len());
            if let Some(position) = declared.filter(|_| !schema.has_exact_names()) {
                self.positions.insert(name.to_owned(), position);
                return position;
            }
            warn!("{}: column {name:?} is not in {}, so it is untyped", self.table, schema.file);
        }
        self.push(ColumnSchema { column: Column::new(name, Type::Untyped), facets: Vec::new() })
    }

    fn push(&mut self, schema: ColumnSchema) -> usize {
        let Column { name, ty, .. } = &schema.column;
        let is_text = matches!(ty, Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Binary);
        let respelling = self.respelling.as_ref();
        let respelling = respelling.filter(|it| is_text && it.columns.includes(&self.table, name));
        let position = self.list.len();
        self.positions.insert(name.clone(), position);
        self.successors.push(position + 1);
        self.list.push(FeedColumn { schema, respell: respelling.map(|it| it.respell) });
        position
    }
}

impl FeedColumn {
    pub fn definition(&self) -> &Column {
        &self.schema.column
    }

    /// A value from the feed as a cell of this column.
    #[inline]
    pub fn cell<'a>(&self, text: &'a str) -> Result<Cow<'a, str>> {
        match self.respell {
            Some(respell) => Ok(self.schema.canonical(&respell(text)?)?.into_owned().into()),
            None if self.schema.column.ty == Type::Untyped => Ok(text.into()),
            None => self.schema.canonical(text),
        }
    }
}
