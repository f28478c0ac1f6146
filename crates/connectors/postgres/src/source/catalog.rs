//! What the catalog says of the tables. OIDs are written into the SQL, not bound, so that the
//! same queries run inside a replication connection's snapshot.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_capture::Survey;
use afterimage_engine::to_json;
use afterimage_model::{Error, Result, TableName, TableSelection};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog_snapshot::CatalogSnapshot;
use super::state::PostgresTable;
use crate::wire::{Connection, qualified};

/// The name of a row of `pg_class`, for SQL. `regclass` prints a table that has just been dropped
/// as a number.
pub(super) const RELATION: &str = "format('%s.%I', relnamespace::regnamespace, relname)";
/// A condition on `pg_attribute`. From version 18 the log can carry stored generated columns.
pub(super) const IS_LOGGED_COLUMN: &str = "(attgenerated = ''
    OR attgenerated = 's' AND current_setting('server_version_num')::int >= 180000)";

pub(super) struct CatalogTable {
    pub oid: u32,
    pub name: TableName,
    pub snapshot: CatalogSnapshot,
    /// Generated columns that the log does not carry, and so the load leaves out too.
    pub omitted: Vec<String>,
    /// Whether those are virtual, as they are from version 18.
    pub omits_virtual_columns: bool,
    pub key: Vec<String>,
    /// The table itself, then its partitions at every level.
    pub members: Vec<Member>,
}

pub(super) struct Member {
    /// Quoted for SQL.
    pub name: String,
    pub is_partitioned: bool,
    pub is_logged: bool,
    /// `relreplident`: default, nothing, full or index.
    pub identity: char,
    /// The columns of the identity index, else of the primary key unless that is deferrable.
    pub key: Vec<String>,
    pub key_order: Vec<KeyColumnOrder>,
    /// `None` if it has never been analyzed.
    pub estimated_rows: Option<u64>,
}

/// How one column of a key sorts.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyColumnOrder {
    /// The schema of its operators, or `None` if they take no untyped literal.
    operators: Option<String>,
    type_id: String,
    collation: String,
}

/// Every table that could be carried, with whether it is logged.
pub(super) fn list(sql: &mut Connection) -> Result<Vec<(u32, TableName, bool)>> {
    let rows = sql.query(
        "SELECT c.oid, nspname, relname, relpersistence = 'p'
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
           AND nspname NOT IN ('pg_catalog', 'information_schema') AND relname NOT IN ($1, $2)
         ORDER BY nspname, relname",
        &afterimage_sql::OWN_TABLES,
    )?;
    let rows = rows.iter().filter(|row| !afterimage_sql::is_own_table(row.text(2)));
    rows.map(|row| Ok((row.get(0)?, TableName::new(row.text(1), row.text(2)), row.is_true(3))))
        .collect()
}

pub(super) fn select(
    sql: &mut Connection,
    selection: &TableSelection,
    warns: bool,
) -> Result<Vec<(u32, TableName)>> {
    let selected = list(sql)?.into_iter().filter(|(_, name, is_logged)| {
        if !is_logged && selection.is_everything() {
            if warns && is_selected(selection, name) {
                tracing::warn!("{name} is left out, because it is UNLOGGED");
            }
            return false;
        }
        is_selected(selection, name)
    });
    Ok(selected.map(|(oid, name, _)| (oid, name)).collect())
}

/// The work tables of pg_repack, pg_squeeze and pg-osc hold copies of other tables' rows, which
/// rules would not recognise. They are selected only by their own names.
pub(super) fn is_selected(selection: &TableSelection, name: &TableName) -> bool {
    let is_work_table =
        matches!(&*name.schema, "repack" | "squeeze") || name.table.starts_with("pgosc_");
    if is_work_table { selection.names(name) } else { selection.includes(name) }
}

pub(super) fn check_selection<'a>(
    selection: &TableSelection,
    mut names: impl Iterator<Item = &'a TableName> + Clone,
) -> Result<()> {
    if let Some(pattern) = selection.unmatched(names.clone()) {
        return Err(no_such_table(pattern));
    }
    let empty = || Error::new("the source database has no tables").fix("check the URL's database");
    names.next().map(drop).ok_or_else(empty)
}

pub(super) fn no_such_table(pattern: &str) -> Error {
    Error::new(format!("--tables {pattern} matches no table"))
        .with_cause(afterimage_model::UnmatchedPattern)
        .fix("check the name and the database; a partition goes by its parent's name")
}

pub(super) fn oid_list(oids: impl Iterator<Item = u32>) -> String {
    format!("'{{{}}}'::oid[]", oids.map(|oid| oid.to_string()).collect::<Vec<_>>().join(","))
}

pub(super) fn describe(
    sql: &mut Connection,
    names: Vec<(u32, TableName)>,
) -> Result<Vec<CatalogTable>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let oids = oid_list(names.iter().map(|(oid, _)| *oid));
    let mut snapshots = CatalogSnapshot::of_all(sql, names.iter().map(|(oid, _)| *oid))?;
    let (mut omitted, mut members) = (BTreeMap::new(), BTreeMap::new());
    for row in sql.execute(&format!(
        "SELECT attrelid, attname FROM pg_attribute
         WHERE attrelid = ANY({oids}) AND attnum > 0 AND NOT attisdropped AND NOT {IS_LOGGED_COLUMN}
         ORDER BY attnum"
    ))? {
        omitted.entry(row.get::<u32>(0)?).or_insert_with(Vec::new).push(row.text(1).to_owned());
    }
    let parts = snapshots.iter().flat_map(|(root, it)| it.parts.keys().map(|part| (*root, *part)));
    let (roots, parts) = (oid_list(parts.clone().map(|it| it.0)), oid_list(parts.map(|it| it.1)));
    for row in sql.execute(&format!(
        "SELECT root, {RELATION}, relkind = 'p', relpersistence = 'p' AND relkind <> 'f',
                relreplident, reltuples::bigint, coalesce(names, '[]'), coalesce(orders, '[]')
         FROM ROWS FROM (unnest({roots}), unnest({parts})) AS m (root, oid)
              JOIN pg_class c USING (oid),
              LATERAL (
                SELECT json_agg(attname ORDER BY place) AS names, json_agg(json_build_object(
                    'type_id', atttypid::text, 'collation', attcollation::text,
                    'operators', (SELECT nspname FROM pg_opclass o, pg_namespace n, pg_type t
                                  WHERE o.oid = indclass[place - 1] AND n.oid = opcnamespace
                                    AND t.oid = atttypid AND typcategory <> 'C'
                                    AND (typtype, typcategory) <> ('d', 'E')
                                    AND (opcintype <> 'oid'::regtype OR t.oid = opcintype)
                                    AND EXISTS (
                                      SELECT FROM pg_amop JOIN pg_operator p ON p.oid = amopopr
                                      WHERE amopfamily = opcfamily AND oprname = '<='))
                  ) ORDER BY place) AS orders
                FROM pg_index, unnest(indkey) WITH ORDINALITY AS k (number, place), pg_attribute
                WHERE indrelid = c.oid AND indimmediate AND place <= indnkeyatts
                  AND attrelid = c.oid AND attnum = number
                  AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END) AS key
         ORDER BY c.oid <> root, relname"
    ))? {
        let odd = |error: serde_json::Error| Error::new(error.to_string());
        members.entry(row.get::<u32>(0)?).or_insert_with(Vec::new).push(Member {
            name: row.text(1).to_owned(),
            is_partitioned: row.is_true(2),
            is_logged: row.is_true(3),
            identity: row.get(4)?,
            estimated_rows: row.get::<i64>(5)?.try_into().ok(),
            key: serde_json::from_str(row.text(6)).map_err(odd)?,
            key_order: serde_json::from_str(row.text(7)).map_err(odd)?,
        });
    }
    let logs_stored_columns = sql.major_version() >= 18;
    let assemble = |(oid, name): (u32, TableName)| {
        let members = members.remove(&oid).ok_or_else(|| changed_meanwhile(&name))?;
        let omitted = omitted.remove(&oid).unwrap_or_default();
        let key =
            Some(members[0].key.clone()).filter(|key| !key.iter().any(|k| omitted.contains(k)));
        let snapshot = snapshots.remove(&oid).ok_or_else(|| changed_meanwhile(&name))?;
        let (key, omits_virtual_columns) =
            (key.unwrap_or_default(), logs_stored_columns && !omitted.is_empty());
        Ok(CatalogTable { oid, name, snapshot, omitted, omits_virtual_columns, key, members })
    };
    names.into_iter().map(assemble).collect()
}

pub(super) fn changed_meanwhile(name: &TableName) -> Error {
    Error::transient(format!("{name} was altered, truncated or dropped while it was being read"))
}

/// A target that enforces foreign keys takes a load only in this order.
pub(super) fn parents_first(
    sql: &mut Connection,
    mut waiting: Vec<CatalogTable>,
) -> Result<Vec<CatalogTable>> {
    if waiting.len() < 2 {
        return Ok(waiting);
    }
    let mut references = BTreeSet::<(u32, u32)>::new();
    for row in sql.execute("SELECT conrelid, confrelid FROM pg_constraint WHERE contype = 'f'")? {
        references.insert((row.get(0)?, row.get(1)?));
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let oids: BTreeSet<u32> = waiting.iter().map(|table| table.oid).collect();
        let is_free = |table: &mut CatalogTable| {
            let mut parents = references.range((table.oid, 0)..=(table.oid, u32::MAX));
            !parents.any(|(child, parent)| child != parent && oids.contains(parent))
        };
        ordered.extend(waiting.extract_if(.., is_free));
        if waiting.len() == oids.len() {
            ordered.push(waiting.remove(0)); // A cycle has no right order.
        }
    }
    Ok(ordered)
}

impl CatalogTable {
    /// SQL for a `FROM` clause or the like: the table with its partitions, but not tables that inherit from it.
    pub fn relation(&self) -> String {
        let only = if self.members[0].is_partitioned { "" } else { "ONLY " };
        format!("{only}{}", qualified(&self.name))
    }

    pub fn survey(&self) -> Survey {
        let leaves = self.members.iter().filter(|member| !member.is_partitioned);
        Survey {
            rows_expected: leaves.filter_map(|leaf| leaf.estimated_rows).reduce(|a, b| a + b),
            order: to_json(&self.members[0].key_order),
        }
    }

    /// What the checkpoint is to hold about it.
    pub fn record(&self) -> PostgresTable {
        let attributes = self.snapshot.attributes.iter();
        let leaves = self.snapshot.leaves().map(|(oid, _)| oid);
        let key_is_enforced = !self.key.is_empty() && self.key == self.members[0].key;
        let operators = self.members[0].key_order.iter().map(|it| it.operators.clone());
        PostgresTable {
            schema: self.name.schema.clone(),
            table: self.name.table.clone(),
            oid: self.oid,
            publication_entry: 0,
            has_moved: false,
            columns: self.snapshot.columns(),
            column_numbers: attributes.map(|column| (column.name.clone(), column.number)).collect(),
            last_number: 0,
            key: self.key.clone(),
            key_is_enforced,
            key_operators: operators.collect::<Option<_>>().filter(|_| key_is_enforced),
            defined_at: Timestamp::now(),
            seen: self.snapshot.clone(),
            filled: leaves.filter(|oid| *oid != self.oid).collect(),
            truncated_by: None,
            is_refilled: false,
            new_labels: BTreeSet::new(),
            is_stale: false,
            gap: None,
            slice: None,
        }
    }
}
