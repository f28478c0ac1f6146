//! The record of the parts that the pipeline has made, in its checkpoint.
//!
//! `cutover` writes it too, from another process. So it is never cached: each use reads it from the
//! target, and writes it in the open transaction.

use std::collections::HashMap;

use afterimage_engine::{Checkpoint, Key, KeyFamily};
use afterimage_model::{Result, TableName};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Part;
use super::policy::CopyPolicy;
use crate::Database;
use crate::checkpoint::{TARGET, table_id};
use crate::entries::EntryTable;

pub(super) const POLICY: Key<CopyPolicy> = Key::new(TARGET, "database.copy");
const TABLES: KeyFamily<(TableName, Built)> = KeyFamily::new(TARGET, "database.built ");

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Built {
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
}

impl Built {
    pub fn is_paused(&self) -> bool {
        self.pause.is_some_and(|it| it.until > Timestamp::now())
    }
}

/// A row has broken a constraint that the source still has, so the table is left loose for a while.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Pause {
    pub until: Timestamp,
    /// How often that has happened in a row.
    pub count: u32,
}

#[derive(Clone)]
pub(super) struct Ledger(pub EntryTable);

impl Ledger {
    /// By the tables' names at the target.
    pub fn all(entries: &Checkpoint) -> Result<HashMap<TableName, Built>> {
        Ok(entries.read_all(&TABLES)?.into_iter().map(|(_, entry)| entry).collect())
    }

    pub fn read_all(&self, database: &mut impl Database) -> Result<HashMap<TableName, Built>> {
        Self::all(&self.0.read_like(database, "database.built %")?)
    }

    pub fn write(
        &self,
        database: &mut impl Database,
        table: &TableName,
        built: Option<&Built>,
    ) -> Result<()> {
        let (key, value) = match built {
            Some(built) => TABLES.set(&table_id(table), &(table.clone(), built.clone())),
            None => TABLES.delete(&table_id(table)),
        };
        self.0.put(database, &key, value.as_deref())
    }

    pub fn write_policy(&self, database: &mut impl Database, policy: &CopyPolicy) -> Result<()> {
        let (key, value) = POLICY.set(policy);
        self.0.put(database, &key, value.as_deref())
    }
}
