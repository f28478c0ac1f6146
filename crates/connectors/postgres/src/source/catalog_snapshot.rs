//! A table as the catalog shows it at one moment. Two snapshots that differ reveal a change
//! that the log may not report. These queries take no lock, so they never wait behind an `ALTER`.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use super::catalog::{IS_LOGGED_COLUMN, oid_list};
use super::user_types::UserType;
use crate::types::{FIRST_USER_OID, TypeId};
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
    /// These two are `None` only in a checkpoint of version 0.1.0.
    #[serde(default)]
    pub key: Option<KeyIndex>,
    /// By the OIDs of the columns' types.
    #[serde(default)]
    pub user_types: Option<BTreeMap<u32, UserType>>,
}

/// The index of the replica identity, else that of the primary key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct KeyIndex {
    /// It is empty if there is none.
    pub columns: BTreeSet<i16>,
    /// The OID of its constraint, which outlasts a `REINDEX`.
    pub constraint: u32,
    pub logs_whole_rows: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Attribute {
    pub number: i16,
    pub name: String,
    pub ty: TypeId,
    pub is_required: bool,
    pub changed_by: Xid,
}

#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
pub(super) struct Part {
    /// Its `relfilenode`, which a truncate or a rewrite replaces. A partitioned table has 0.
    pub file: u32,
    pub changed_by: Xid,
    pub attached_by: Xid,
    /// The partition of the table itself that this is, or lies below.
    #[serde(default)]
    pub branch: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unlogged: bool,
}

/// `GRANT` and the like change the catalog's row, and nothing that matters here.
impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        let essence = |it: &Self| (it.file, it.attached_by, it.branch, it.is_unlogged);
        essence(self) == essence(other)
    }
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
            "WITH RECURSIVE part (root, oid, attached_by, branch) AS (
                 SELECT oid, oid, '0'::xid, 0::oid FROM pg_class WHERE oid = ANY({oids})
                 UNION ALL
                 SELECT root, inhrelid, i.xmin, coalesce(nullif(branch, 0), inhrelid)
                 FROM part JOIN pg_inherits i ON inhparent = part.oid
                 JOIN pg_class c ON c.oid = inhrelid AND relispartition)
             SELECT root, oid, relfilenode, c.xmin, attached_by, branch,
                    relkind = 'f' OR relkind = 'r' AND relpersistence <> 'p'
             FROM part JOIN pg_class c USING (oid)"
        ))? {
            let part = Part {
                file: row.get(2)?,
                changed_by: row.get(3)?,
                attached_by: row.get(4)?,
                branch: row.get(5)?,
                is_unlogged: row.is_true(6),
            };
            snapshots.entry(row.get(0)?).or_default().parts.insert(row.get(1)?, part);
        }
        // From version 18, older rows may break a NOT NULL that has not been validated.
        for row in sql.execute(&format!(
            "SELECT attrelid, attnum, attname, atttypid, atttypmod,
                    attnotnull AND NOT EXISTS (
                        SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n'
                           AND NOT convalidated AND conkey = ARRAY[attnum]),
                    a.xmin, relnatts, relreplident = 'f',
                    attnum = ANY((indkey::int2[])[0:indnkeyatts - 1]),
                    coalesce((SELECT min(oid::int8) FROM pg_constraint WHERE conrelid = attrelid
                              AND conindid = indexrelid AND contype <> 'f'), 0)
             FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid
             LEFT JOIN pg_index ON indrelid = attrelid AND indimmediate AND indisvalid
                  AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
             WHERE attrelid = ANY({oids}) AND attnum > 0 AND NOT attisdropped AND {IS_LOGGED_COLUMN}
             ORDER BY attnum"
        ))? {
            let Some(snapshot) = snapshots.get_mut(&row.get(0)?) else { continue };
            snapshot.attributes.push(Attribute {
                number: row.get(1)?,
                name: row.text(2).to_owned(),
                ty: (row.get(3)?, row.get(4)?),
                is_required: row.is_true(5),
                changed_by: row.get(6)?,
            });
            snapshot.last_number = row.get(7)?;
            let key = snapshot.key.get_or_insert_default();
            (key.logs_whole_rows, key.constraint) = (row.is_true(8), row.get(10)?);
            key.columns.extend(row.is_true(9).then_some(row.get::<i16>(1)?));
        }
        let user_types = |it: &Self| {
            Vec::from_iter(
                it.attributes.iter().map(|it| it.ty.0).filter(|it| *it >= FIRST_USER_OID),
            )
        };
        let used = BTreeSet::from_iter(snapshots.values().flat_map(user_types));
        let types = UserType::of_all(sql, &Vec::from_iter(used))?;
        for snapshot in snapshots.values_mut() {
            let own = user_types(snapshot).into_iter();
            snapshot.user_types =
                Some(own.filter_map(|oid| Some((oid, types.get(&oid)?.clone()))).collect());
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

    /// Whether a value of this type, which one of the columns has, is one label of an enum.
    pub fn is_enum(&self, ty: TypeId) -> bool {
        self.user_types.as_ref().and_then(|it| it.get(&ty.0)).is_some_and(|it| it.is_enum)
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
