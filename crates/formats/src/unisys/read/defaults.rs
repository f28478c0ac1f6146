//! Warns of an insert that leaves out a column whose default only the source could work out.

use std::collections::HashMap;

use afterimage_model::{Change, Operation, Result, TableName};
use tracing::warn;

use crate::Schemas;

pub struct ComputedDefaults {
    schemas: Schemas,
    /// For each table met so far, the positions of those that have had no warning.
    unreported: HashMap<TableName, Vec<usize>>,
}

impl ComputedDefaults {
    pub fn new(schemas: &Schemas) -> Self {
        Self { schemas: schemas.clone(), unreported: HashMap::new() }
    }

    pub fn check(&mut self, Change { table, operation, after, .. }: &Change) -> Result<()> {
        let is_absent = |column: usize| after.get(column).is_absent();
        if *operation != Operation::Insert || !(0..table.columns.len()).any(is_absent) {
            return Ok(());
        }
        let name = &table.name;
        if !self.unreported.contains_key(name) {
            let declared = self.schemas.find(name)?.into_iter().flat_map(|it| &it.columns);
            let computed = declared.enumerate().filter(|(_, column)| column.has_computed_default);
            self.unreported.insert(name.clone(), computed.map(|(at, _)| at).collect());
        }
        let unreported = self.unreported.get_mut(name).into_iter();
        for column in unreported.flat_map(|it| it.extract_if(.., |at| is_absent(*at))) {
            warn!(
                "{name}: an insert leaves out {}, whose default in --schema is no constant of its \
                 type, so the source's value is not known",
                table.columns[column].name
            );
        }
        Ok(())
    }
}
