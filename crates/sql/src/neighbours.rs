//! Finds the other pipelines that write to a table, and refuses to share it with one whose rows could not
//! be told from ours. Each pipeline's entries in the checkpoint say which tables it has, and how.

use std::collections::HashMap;

use afterimage_engine::{Checkpoint, FILES_IDENTITY};
use afterimage_model::{Error, Result, Storage, Table, TableName, Type};
use tracing::warn;

use crate::binding::Binding;
use crate::checkpoint::CheckpointTable;
use crate::draft::join;
use crate::owners::Owners;
use crate::{Database, StoredTable};

const HOW_TO_SHARE: &str = "to share it, give each pipeline a rule such as compute = { tenant = \
                            \"'a'\" } with key = [\"tenant\", \"*\"], and a value of its own";

#[derive(Default)]
pub(crate) struct Neighbours {
    checkpoint: Option<CheckpointTable>,
    /// A pipeline that began before sharing was checked only gets a warning.
    refuses: bool,
    /// The identity of this pipeline's source, which `check` does not know.
    pub source: Option<String>,
    /// They are read when needed, once in a transaction.
    by_table: Option<HashMap<TableName, Vec<Neighbour>>>,
}

struct Neighbour {
    name: String,
    source: Option<String>,
    storage: Storage,
}

struct Conflict {
    error: Error,
    /// Whether the two are likely to bring the same rows, rather than those of two tenants.
    is_of_one_feed: bool,
}

impl Neighbours {
    pub fn new(checkpoint: &CheckpointTable, refuses: bool) -> Self {
        Self { checkpoint: Some(checkpoint.clone()), refuses, ..Self::default() }
    }

    pub fn forget(&mut self) {
        self.by_table = None;
    }

    /// For a table that this pipeline is about to write to for the first time, or with other constants.
    pub fn admit<D: Database>(
        &mut self,
        database: &mut D,
        ours: &Table,
        stored: &StoredTable,
        was_tenant: bool,
    ) -> Result<()> {
        if !(self.refuses || was_tenant) {
            return Ok(());
        }
        match self.conflict(database, ours, stored)? {
            Some(Conflict { error, is_of_one_feed: false }) => return Err(error),
            Some(Conflict { error, .. }) => {
                warn!(
                    "{}; a truncate or a reload by either deletes the rows of both",
                    error.message()
                )
            }
            None => {}
        }
        Ok(())
    }

    /// Called before all of a table's rows may be deleted.
    pub fn warn_of_others<D: Database>(&mut self, database: &mut D, table: &Binding) -> Result<()> {
        let Binding { source, stored, .. } = table;
        if !source.storage.is_shared()
            && let Some(Conflict { error, .. }) = self.conflict(database, source, stored)?
        {
            warn!("{}, so its rows may be deleted too; {HOW_TO_SHARE}", error.message());
        }
        Ok(())
    }

    fn conflict<D: Database>(
        &mut self,
        database: &mut D,
        ours: &Table,
        stored: &StoredTable,
    ) -> Result<Option<Conflict>> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(None) };
        let by_table = match &mut self.by_table {
            Some(by_table) => by_table,
            unread => unread.insert(by_table(checkpoint.of_others(database)?)),
        };
        let is_feed = !ours.is_from_database();
        let conflict = |Neighbour { name, source, storage }: &Neighbour| {
            let (why, fix) = obstacle(&ours.storage, storage, stored)?;
            let error = Error::new(format!("the pipeline {name} writes to {} too, {why}", stored.name)).fix(format!(
                "{fix}; if {name} is no longer in use, `afterimage remove --name {name}` frees the table"
            ));
            // A topic is read again from another place, or a file mends or adds to what it brings.
            let are_related =
                self.source.as_ref().zip(source.as_ref()).is_none_or(|(ours, theirs)| {
                    match [ours, theirs].map(|it| it == FILES_IDENTITY) {
                        [false, false] => ours == theirs,
                        [ours, theirs] => ours != theirs,
                    }
                });
            Some(Conflict {
                error,
                is_of_one_feed: is_feed && are_related && ours.storage == *storage,
            })
        };
        let conflicts = by_table.get(&stored.name).into_iter().flatten().filter_map(conflict);
        Ok(conflicts.min_by_key(|conflict| conflict.is_of_one_feed))
    }
}

/// A checkpoint that cannot be read is left for its own pipeline to report.
fn by_table(pipelines: Vec<(String, Checkpoint)>) -> HashMap<TableName, Vec<Neighbour>> {
    let mut by_table = HashMap::<_, Vec<_>>::new();
    for (name, entries) in pipelines {
        let (owners, source) =
            (Owners::read(&entries).unwrap_or_default(), entries.source_identity().ok().flatten());
        for table in owners.tables() {
            let storage = owners.storage(table).cloned().unwrap_or_default();
            by_table.entry(table.clone()).or_default().push(Neighbour {
                name: name.clone(),
                source: source.clone(),
                storage,
            });
        }
    }
    by_table
}

/// Why two pipelines cannot share a table, and what to do about it.
fn obstacle(
    ours: &Storage,
    theirs: &Storage,
    table: &StoredTable,
) -> Option<(String, &'static str)> {
    // In a column of integers, `1` and `01` are one tenant.
    let as_stored = |name: &str, value: &str| {
        let column = table.columns.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        match column.map(|it| it.ty) {
            Some(Type::Char(_)) => value.trim_end_matches(' ').to_owned(),
            ty => ty.and_then(|ty| ty.canonical(value).ok()).map_or(value.to_owned(), String::from),
        }
    };
    let in_common = Vec::from_iter(ours.tenant.iter().filter_map(|(column, value)| {
        let other = theirs.tenant.iter().find(|(name, _)| name.eq_ignore_ascii_case(column))?;
        Some((column, as_stored(column, value), as_stored(column, &other.1)))
    }));
    if in_common.is_empty() {
        Some(("and no key column tells their rows apart".to_owned(), HOW_TO_SHARE))
    } else if in_common.iter().all(|(_, ours, theirs)| ours == theirs) {
        let values = in_common.iter().map(|(column, value, _)| format!("{column} = {value:?}"));
        Some((format!("also with {}", join(values, " and ")), "give each a value of its own"))
    } else {
        (ours.mode != theirs.mode)
            .then(|| (format!("with the mode {}", theirs.mode), "give both the same mode"))
    }
}
