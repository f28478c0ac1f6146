//! Tables whose definition travels with the feed.

use std::sync::Arc;

use afterimage_model::{Column, Result, TableName};

use super::{ColumnSchema, Schemas, TableSchema};

impl Schemas {
    /// These, if they define the table. Otherwise the definition that its feed states.
    pub(crate) fn or_stated(
        &self,
        name: &TableName,
        columns: &[Column],
        key: &[String],
    ) -> Result<Self> {
        if self.find(name)?.is_some() {
            return Ok(self.clone());
        }
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let unbounded = |column: &Column| ColumnSchema { column: column.clone(), facets: vec![] };
        let table = TableSchema {
            file: "the feed's own schema".to_owned(),
            line: 1,
            schema: Some(name.schema.clone()),
            table: name.table.clone(),
            columns: columns.iter().map(unbounded).collect(),
            key: key.iter().filter_map(position).collect(),
            has_exact_names: true,
        };
        Ok(Self { tables: vec![Arc::new(table)], ..Self::default() })
    }
}
