//! A table as the catalog shows it at one moment. Two snapshots that differ reveal a change
//! that the log may not report. These queries take no lock, so they never wait behind an `ALTER`.

use std::collections::BTreeMap;

use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use super::catalog::{IS_LOGGED_COLUMN, oid_list};
use crate::types::TypeId;
use crate::wire::Connection;

/// A transaction's id.
pub(super) type Xid = u32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct CatalogSnapshot {
    /// The columns that the log carries, in order.
    pub attributes: Vec<Attribute>,
    /// The highest number that a column has had, dropped ones included.
    pub last_number: i16,
    /// The table itself and its partitions at every level, by OID.
    pub parts: BTreeMap<u32, Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Attribute {
    pub number: i16,
    pub name: String,
    pub ty: TypeId,
    pub is_required: bool,
    pub changed_by: Xid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Part {
    /// Its `relfilenode`, which a truncate or a rewrite replaces. A partitioned table has 0.
    pub file: u32,
    pub changed_by: Xid,
    pub attached_by: Xid,
}

/// The snapshots of the latest poll, so that a backlog over many tables costs no query for each.
#[derive(Default)]
pub(super) struct RecentSnapshots {
    /// Every earlier transaction had ended by then.
    pub oldest_open: Xid,
    pub tables: BTreeMap<u32, CatalogSnapshot>,
}

impl RecentSnapshots {
    /// The table as it was at some time after this transaction.
    pub fn take(&mut self, oid: u32, transaction: Xid) -> Option<CatalogSnapshot> {
        let had_ended = transaction.wrapping_sub(self.oldest_open).cast_signed() < 0;
        self.tables.remove(&oid).filter(|_| had_ended)
    }
}

impl CatalogSnapshot {
    /// A table that has been dropped is left out.
    pub fn of_all(
        sql: &mut Connection,
        oids: impl Iterator<Item = u32>,
    ) -> Result<BTreeMap<u32, Self>> {
        let (oids, mut snapshots) = (oid_list(oids), BTreeMap::<u32, Self>::new());
        for row in sql.execute(&format!(
            "WITH RECURSIVE part (root, oid, attached_by) AS (
                 SELECT oid, oid, '0'::xid FROM pg_class WHERE oid = ANY({oids})
                 UNION ALL
                 SELECT root, inhrelid, i.xmin FROM part JOIN pg_inherits i ON inhparent = part.oid
                 JOIN pg_class c ON c.oid = inhrelid AND relispartition)
             SELECT root, oid, relfilenode, c.xmin, attached_by, relnatts
             FROM part JOIN pg_class c USING (oid)"
        ))? {
            let (root, oid) = (row.get(0)?, row.get(1)?);
            let snapshot = snapshots.entry(root).or_default();
            let part =
                Part { file: row.get(2)?, changed_by: row.get(3)?, attached_by: row.get(4)? };
            snapshot.parts.insert(oid, part);
            if oid == root {
                snapshot.last_number = row.get(5)?;
            }
        }
        for row in sql.execute(&format!(
            "SELECT attrelid, attnum, attname, atttypid, atttypmod, attnotnull, xmin FROM pg_attribute
             WHERE attrelid = ANY({oids}) AND attnum > 0 AND NOT attisdropped AND {IS_LOGGED_COLUMN}
             ORDER BY attnum"
        ))? {
            if let Some(snapshot) = snapshots.get_mut(&row.get(0)?) {
                snapshot.attributes.push(Attribute {
                    number: row.get(1)?,
                    name: row.text(2).to_owned(),
                    ty: (row.get(3)?, row.get(4)?),
                    is_required: row.is_true(5),
                    changed_by: row.get(6)?,
                });
            }
        }
        Ok(snapshots)
    }

    pub fn of(sql: &mut Connection, oid: u32) -> Result<Option<Self>> {
        Ok(Self::of_all(sql, [oid].into_iter())?.remove(&oid))
    }

    pub fn columns(&self) -> Vec<(String, TypeId)> {
        self.attributes.iter().map(|attribute| (attribute.name.clone(), attribute.ty)).collect()
    }

    pub fn named(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn numbered(&self, number: i16) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.number == number)
    }

    /// The parts that hold rows themselves.
    pub fn leaves(&self) -> impl Iterator<Item = (u32, &Part)> {
        self.parts.iter().filter(|(_, part)| part.file != 0).map(|(oid, part)| (*oid, part))
    }

    /// The file that a part had. One that was created later began with a file named by its own OID.
    pub fn file_of(&self, oid: u32) -> u32 {
        self.parts.get(&oid).map_or(oid, |part| part.file)
    }
}
