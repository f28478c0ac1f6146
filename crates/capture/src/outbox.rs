//! Tables whose rows the target sends as events. A consumer cannot tell an event that is sent again
//! from a new one, so no doubt or new column has such a table sent again.

use std::sync::Arc;

use afterimage_model::{Error, Result, Table, TableName};

use crate::{Capture, Database, SourceTable};

impl<T: SourceTable> Capture<'_, '_, T> {
    pub(crate) fn is_outbox(&mut self, table: &Arc<Table>) -> Result<bool> {
        let Some(outboxes) = &self.start.target.outboxes else { return Ok(false) };
        Ok(self.names_at_target(table)?.iter().any(|name| outboxes.includes(name)))
    }

    fn names_at_target(&mut self, table: &Arc<Table>) -> Result<Vec<TableName>> {
        Ok(match self.outlet.has_transform() {
            true => self.outlet.lineage(table)?.iter().map(|it| it.table.name.clone()).collect(),
            false => vec![table.name.clone()],
        })
    }
}

/// Refuses a new pipeline that lacks an outbox, whose events would go out as ordinary rows.
pub(crate) fn check_names<D: Database>(
    database: &mut D,
    tables: &[D::Table],
    capture: &mut Capture<D::Table>,
) -> Result<()> {
    let is_new = capture.start.is_new && capture.is_starting();
    let Some(outboxes) = capture.start.target.outboxes.as_ref().filter(|_| is_new) else {
        return Ok(());
    };
    let mut names = Vec::new();
    for table in tables {
        names.extend(capture.names_at_target(&database.definition(table)?)?);
    }
    outboxes.unmatched(names.iter()).map_or(Ok(()), |pattern| {
        Err(Error::usage(format!("the outbox {pattern} is none of the pipeline's tables"))
            .fix("check its spelling and --tables; where a rule renames it, give the new name"))
    })
}
