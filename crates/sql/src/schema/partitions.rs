//! A table that becomes a partition, or the other way round, keeps its name. So what has that name at
//! the target must go. Its rows come again, with the new table or with the one that has the partition.

use afterimage_model::{Result, TableName};
use tracing::info;

use super::round::read_tables;
use super::{Keeper, Part, PartKind, SchemaDialect};
use crate::owners::Owners;
use crate::{Database, Dialect};

fn is_partition(part: &Part, name: &str) -> bool {
    part.kind == PartKind::Partition && part.name == name
}

impl Keeper {
    /// Call it in the open transaction, before these source tables are bound.
    pub fn drop_detached<D: Database>(
        &mut self,
        database: &mut D,
        sources: &[&TableName],
    ) -> Result<()> {
        let Some(ledger) =
            self.active_ledger().filter(|_| D::SchemaDialect::has(PartKind::Partition))
        else {
            return Ok(());
        };
        let mut built = ledger.read_all(database)?;
        built.retain(|_, it| it.parts.iter().any(|part| part.kind == PartKind::Partition));
        for source in sources {
            let name = database.target_name(source);
            let sql = D::Dialect::qualified(&name);
            let parents =
                built.iter().filter(|(_, it)| it.parts.iter().any(|part| is_partition(part, &sql)));
            let parents = Vec::from_iter(parents.map(|(parent, _)| parent.clone()));
            // The ledger may be out of date, and the name that of a table by now.
            if !parents.is_empty()
                && read_tables(database, parents)?
                    .iter()
                    .flat_map(|it| &it.partitions)
                    .any(|it| it.name == name)
            {
                database.run_ddl(&format!("DROP TABLE {sql}"))?;
            }
        }
        Ok(())
    }

    /// Call it between transactions. A table stays for as long as changes to it may still arrive.
    pub(super) fn drop_attached<D: Database>(
        &mut self,
        database: &mut D,
        owners: &Owners,
    ) -> Result<()> {
        let parts = self.plan.tables.values().flat_map(|table| &table.parts);
        let partitions = Vec::from_iter(parts.filter(|it| it.kind == PartKind::Partition));
        let is_attached = |table: &&TableName| {
            let sql = D::Dialect::qualified(table);
            owners.is_created_by_pipeline(table)
                && partitions.iter().any(|it| is_partition(it, &sql))
        };
        let attached = Vec::from_iter(owners.tables().filter(is_attached).cloned());
        if attached.is_empty() {
            return Ok(());
        }
        let carried = self.replicated_tables(database)?;
        for name in read_tables(database, attached)?.into_iter().map(|table| table.name) {
            if carried.iter().all(|(source, _)| source.table != name.table) {
                database.begin()?;
                database.run_drop(&format!("DROP TABLE {}", D::Dialect::qualified(&name)))?;
                database.commit()?;
                info!("dropped {name} at the target, to make it again as a partition");
            }
        }
        Ok(())
    }
}
