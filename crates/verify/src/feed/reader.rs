//! A replay as the source of a comparison.

use std::sync::Arc;

use afterimage_engine::{Checkpoint, RowVisitor, TableReader, ValueFilter, Watermark};
use afterimage_model::{Error, Result, Table, TableName, TableSelection};

use super::{Replay, State};

impl TableReader for Replay {
    /// The pipeline has made the selection already, by the names from before the rules.
    fn tables(&mut self, _: &TableSelection) -> Result<Vec<Arc<Table>>> {
        let State { tables, copy, .. } = &mut *self.state();
        let mut found = Vec::new();
        for table in tables.values().map(|it| &it.table) {
            // One that was dropped, or only ever cleared, may be either absent or empty.
            if !table.columns.is_empty() || copy.layout(table)?.is_some() {
                found.push(Arc::new(table.clone()));
            }
        }
        Ok(found)
    }

    fn table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        let table = self.state().tables.get(name).map(|it| Arc::new(it.table.clone()));
        table.ok_or_else(|| Error::new(format!("the feed has no table {name}")))
    }

    /// The feed may have moved on since `table` was described, so columns are found by name.
    fn scan(
        &mut self,
        table: &Table,
        among: Option<&ValueFilter>,
        visit: &mut RowVisitor,
    ) -> Result<()> {
        let State { tables, file, .. } = &mut *self.state();
        let Some(replayed) = tables.get(&table.name) else { return Ok(()) };
        let columns =
            Vec::from_iter(table.columns.iter().map(|it| replayed.column_number(&it.name)));
        let Some((column, values)) = among.and_then(|it| Some((columns[it.column]?, it.values)))
        else {
            return file.scan(replayed.number, &columns, &[], visit).map(drop);
        };
        for &value in values {
            if file.scan(replayed.number, &columns, &[(column, Some(value))], visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn replicated_tables(&self, _: &Checkpoint) -> Result<Vec<(TableName, bool)>> {
        Ok(self.state().tables.keys().map(|name| (name.clone(), true)).collect())
    }

    fn watermark(&mut self) -> Result<Watermark> {
        Err(Error::new("only the feed's own source can tell how far a pipeline has read"))
    }
}
