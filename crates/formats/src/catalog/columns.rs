//! A feed table's columns. They are only ever appended, so that earlier rows stay valid.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Column, NativeType, Result, TableName, Type};
use tracing::warn;

use super::feed_column::{FeedColumn, Preparation};
use crate::input::limits::{check_columns, check_growths};
use crate::names::{only, same_but_for_case};
use crate::schema::{ColumnSchema, TableSchema};

pub struct Columns {
    pub table: TableName,
    pub schema: Option<Arc<TableSchema>>,
    preparation: Preparation,
    list: Vec<FeedColumn>,
    positions: HashMap<String, usize>,
    /// Predicts the next member of an image. Entry 0 is the column that came first last time, and
    /// entry `n + 1` is the one that followed column `n`.
    successors: Vec<usize>,
    /// How many changes have come with new columns, and how many columns the latest one had.
    growths: usize,
    settled_width: usize,
}

impl Columns {
    pub fn new(
        table: TableName,
        schema: Option<Arc<TableSchema>>,
        preparation: Preparation,
    ) -> Result<Self> {
        let declared = schema.as_ref().map(|schema| schema.columns.clone()).unwrap_or_default();
        let (list, positions, successors) = (Vec::new(), HashMap::new(), vec![0]);
        let mut columns = Self {
            table,
            schema,
            preparation,
            list,
            positions,
            successors,
            growths: 0,
            settled_width: 0,
        };
        for column in declared {
            columns.push(column)?;
        }
        Ok(columns)
    }

    pub fn list(&self) -> &[FeedColumn] {
        &self.list
    }

    /// The position of an image's member, given that of the member before it. A producer keeps
    /// to one order, so one comparison nearly always finds it.
    #[inline]
    pub fn member(&mut self, name: &str, previous: Option<usize>) -> Result<usize> {
        let slot = previous.map_or(0, |position| position + 1);
        if self.list.get(self.successors[slot]).is_none_or(|guess| guess.definition().name != name)
        {
            self.successors[slot] = match self.positions.get(name) {
                Some(&position) => position,
                None => self.add(name)?,
            };
        }
        Ok(self.successors[slot])
    }

    /// Called for each change, once its columns are known.
    pub fn settle(&mut self) {
        let earlier = std::mem::replace(&mut self.settled_width, self.list.len());
        self.growths += usize::from(earlier < self.list.len());
    }

    /// The column's definition in `--schema`, if it has one there.
    pub fn declared(&self, position: usize) -> Option<&ColumnSchema> {
        self.schema.as_ref()?.columns.get(position)
    }

    pub fn retype(&mut self, position: usize, ty: Type, native: Option<NativeType>) -> Result<()> {
        let column = Column { ty, native_type: native, ..self.list[position].stated().clone() };
        self.list[position] = self.preparation.column(&self.table, column.into())?;
        Ok(())
    }

    /// The column of this name, else the only one that differs from it just in letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let alike = |&at: &usize| same_but_for_case(&self.list[at].definition().name, name);
        self.positions.get(name).copied().or_else(|| only((0..self.list.len()).filter(alike)))
    }

    /// Gives a position to a name that no message has used before: that of the `--schema` column
    /// which differs from it only in letter case, or else a new one.
    pub fn add(&mut self, name: &str) -> Result<usize> {
        if let Some(schema) = &self.schema {
            let declared = self.find(name).filter(|&position| position < schema.columns.len());
            if let Some(position) = declared.filter(|_| !schema.has_exact_names()) {
                self.positions.insert(name.to_owned(), position);
                return Ok(position);
            }
            warn!("{}: column {name:?} is not in {}, so it is untyped", self.table, schema.file);
        }
        self.push(Column::new(name, Type::Untyped).into())
    }

    fn push(&mut self, schema: ColumnSchema) -> Result<usize> {
        check_columns(self.list.len() + 1)?;
        check_growths(self.growths + 1)?;
        let (position, column) = (self.list.len(), self.preparation.column(&self.table, schema)?);
        self.positions.insert(column.definition().name.clone(), position);
        self.successors.push(position + 1);
        self.list.push(column);
        Ok(position)
    }
}
