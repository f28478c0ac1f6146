//! What a pipeline must not do while another carries the target's changes back to the source.

use afterimage_engine::Key;
use afterimage_engine::schema::reverse_name;
use afterimage_model::{Error, Result, TableName};

use super::Keeper;
use crate::Database;
use crate::checkpoint::TARGET;

/// Only with this entry is the source asked, at each reload, whether the way back is still there.
const WAY_BACK: Key<bool> = Key::new(TARGET, "database.way_back");

impl Keeper {
    pub fn record_way_back(&mut self, database: &mut impl Database) -> Result<()> {
        let Some(table) = &self.checkpoint else { return Ok(()) };
        let (key, value) = WAY_BACK.set(&true);
        database.begin()?;
        table.entries.put(database, &key, value.as_deref())?;
        database.commit()
    }

    /// The names of the pipelines that carry this database's changes back to the source.
    pub fn opposed_pipelines(&mut self, database: &mut impl Database) -> Result<Vec<String>> {
        match self.source.as_mut().zip(self.checkpoint.as_ref()) {
            Some((source, table)) => source.opposed_pipelines(&table.peek(database)?),
            None => Ok(Vec::new()),
        }
    }

    /// Once the target has taken over, a reload would undo what has not reached the source yet.
    pub fn check_reload(&mut self, database: &mut impl Database, table: &TableName) -> Result<()> {
        let Some(entries) = self.checkpoint.as_ref().map(|it| &it.entries) else { return Ok(()) };
        let reverse = reverse_name(&entries.pipeline);
        if entries.read_like(database, &WAY_BACK.stored())?.read(&WAY_BACK)?.is_none()
            || !self.opposed_pipelines(database)?.contains(&reverse)
        {
            return Ok(());
        }
        Err(Error::new(format!("{table} would be reloaded, though the target has taken over from the source")).fix(format!(
            "remove this pipeline, which is no longer needed; if the source is still in use, remove {reverse} instead"
        )))
    }
}
