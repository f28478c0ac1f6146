//! A publication that someone else has made, which `postgres.publication` names.
//!
//! We never alter it, so the pipeline's role needs to own nothing. It has no comment to say whose
//! the slot is, and the checkpoint records it instead. It may hold back operations, rows or columns,
//! which the load would not, so a table that it does not publish whole is refused.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_capture::SourceTable;
use afterimage_engine::Key;
use afterimage_model::{Error, Remedy, Result, TableName, TableSelection};
use afterimage_settings::{Kind, Setting, Settings};
use serde::{Deserialize, Serialize};

use super::catalog::{CatalogTable, oid_list};
use super::publication::Entries;
use super::state::{Capture, PostgresTable};
use super::version_14;
use crate::wire::{Connection, TextRow, identifier};

pub(super) const PUBLICATION: Setting = Setting {
    key: "postgres.publication",
    kind: Kind::Text("NAME"),
    default: "",
    help: "A publication that exists, to read in place of one of the pipeline's own. It is never altered.",
};

pub(super) const GIVEN: Key<Record> = Key::new(PostgresTable::OWNER, "publication");

/// The publication that the pipeline's slot was made for.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub name: String,
    pub oid: u32,
    pub server_version: u32,
}

pub(super) struct GivenPublication {
    pub name: String,
}

/// How a table is in the publication.
struct Listing {
    entry: u32,
    has_every_operation: bool,
    is_filtered: bool,
    is_partitioned: bool,
    publishes_via_root: bool,
    omits_stored_columns: bool,
}

impl GivenPublication {
    pub fn new(settings: &Settings) -> Option<Self> {
        let name = settings.text(&PUBLICATION);
        (!name.is_empty()).then(|| Self { name: name.to_owned() })
    }

    /// `None` if it does not exist.
    pub fn record(&self, sql: &mut Connection) -> Result<Option<Record>> {
        let rows = sql.query("SELECT oid FROM pg_publication WHERE pubname = $1", &[&self.name])?;
        let (name, server_version) = (self.name.clone(), sql.major_version());
        rows.first().map(|row| Ok(Record { name, oid: row.get(0)?, server_version })).transpose()
    }

    pub fn stage_record(&self, sql: &mut Connection, capture: &mut Capture) -> Result<()> {
        capture.stage(GIVEN.set(&self.check_exists(sql)?));
        Ok(())
    }

    pub fn check_exists(&self, sql: &mut Connection) -> Result<Record> {
        if let Some(record) = self.record(sql)? {
            return Ok(record);
        }
        let others = sql.execute("SELECT pubname FROM pg_publication ORDER BY 1")?;
        let others = Vec::from_iter(others.iter().map(|row| row.text(0))).join(", ");
        let create = "have the tables' owner make it, as docs/privileges.md shows";
        Err(Error::new(format!("this database has no publication {}", self.name)).fix(match others
            .is_empty()
        {
            true => create.to_owned(),
            false => format!("{create}; or name one that it has: {others}"),
        }))
    }

    /// Removes and returns the tables that it does not list, unless `selection` asks for them by name.
    pub fn narrow(
        &self,
        sql: &mut Connection,
        tables: &mut Vec<(u32, TableName)>,
        selection: &TableSelection,
    ) -> Result<Vec<TableName>> {
        if tables.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.listings(sql, Some(tables.iter().map(|(oid, _)| *oid).collect()))?;
        let is_unwanted = |(oid, name): &mut _| !listed.contains_key(oid) && !selection.names(name);
        Ok(tables.extract_if(.., is_unwanted).map(|(_, name)| name).collect())
    }

    /// The tables that it publishes whole.
    pub fn entries(&self, sql: &mut Connection) -> Result<Entries> {
        let listed = self.listings(sql, None)?.into_iter();
        let whole = listed.filter(|(_, it)| self.obstacle(it, "", sql).is_none());
        Ok(whole.map(|(oid, listing)| (oid, listing.entry)).collect())
    }

    /// An error for each of the tables that it does not publish whole.
    pub fn refusals(&self, sql: &mut Connection, tables: &[&CatalogTable]) -> Result<Vec<Error>> {
        let listed = self.listings(sql, Some(tables.iter().map(|table| table.oid).collect()))?;
        let name = identifier(&self.name);
        let refusal = |table: &&CatalogTable| {
            let relation = table.relation();
            let (what, remedy) = match listed.get(&table.oid) {
                Some(listing) => self.obstacle(listing, &relation, sql)?,
                None => (
                    "lacks",
                    as_its_owner(format!("ALTER PUBLICATION {name} ADD TABLE {relation};")),
                ),
            };
            Some(
                Error::new(format!("the publication {} {what} {}", self.name, table.name))
                    .fix(remedy),
            )
        };
        Ok(tables.iter().filter_map(refusal).collect())
    }

    pub fn require(&self, sql: &mut Connection, tables: &[&CatalogTable]) -> Result<()> {
        self.refusals(sql, tables)?.into_iter().next().map_or(Ok(()), Err)
    }

    /// What the publication does to the table, as the words before its name, and the remedy.
    fn obstacle(
        &self,
        listing: &Listing,
        relation: &str,
        sql: &Connection,
    ) -> Option<(&'static str, Remedy)> {
        let alter = || format!("ALTER PUBLICATION {}", identifier(&self.name));
        let set = |option| as_its_owner(format!("{} SET ({option});", alter()));
        Some(if !listing.has_every_operation {
            ("holds back some operations on", set("publish = 'insert, update, delete, truncate'"))
        } else if listing.is_filtered {
            let statements =
                ["DROP", "ADD"].map(|it| format!("{} {it} TABLE {relation};", alter()));
            let advice = Some("as its owner; rules can choose rows and columns instead".to_owned());
            let remedy = Remedy::Sql { statements: statements.into(), advice };
            ("has a row filter or a column list for", remedy)
        } else if listing.is_partitioned && version_14::is_affected(sql) {
            let advice = "use PostgreSQL 15 or later, or leave it out with --tables";
            ("cannot be read safely on PostgreSQL 14 for the partitioned table", advice.into())
        } else if listing.is_partitioned && !listing.publishes_via_root {
            ("publishes each partition apart from", set("publish_via_partition_root = true"))
        } else if listing.omits_stored_columns {
            ("leaves out the generated columns of", set("publish_generated_columns = stored"))
        } else {
            return None;
        })
    }

    /// An entry is a hash of the versions of the catalog's rows that put the table in the
    /// publication, so it changes with any option, and if the table leaves and comes back.
    fn listings(
        &self,
        sql: &mut Connection,
        only: Option<BTreeSet<u32>>,
    ) -> Result<BTreeMap<u32, Listing>> {
        let schemas = match sql.major_version() {
            15.. => "pg_publication_namespace",
            _ => "(SELECT 0::oid, 0::oid, 0::oid) AS none (oid, pnpubid, pnnspid)",
        };
        let only = only.map(|oids| format!("AND c.oid = ANY({})", oid_list(oids.into_iter())));
        let rows = sql.query(
            &format!(
                "SELECT c.oid,
                        hashtext(concat_ws(' ', p.oid, p.xmin, CASE WHEN NOT puballtables THEN
                            coalesce(r.oid::text, s.oid || ' ' || (
                                SELECT xmin::text FROM pg_depend
                                WHERE (classid, objid, objsubid) = (c.tableoid, c.oid, 0)
                                  AND refclassid = 'pg_namespace'::regclass)) END))::oid,
                        pubinsert AND pubupdate AND pubdelete AND pubtruncate,
                        coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL,
                        relkind = 'p', pubviaroot,
                        p.generated <> 's' AND EXISTS (
                            SELECT FROM pg_attribute
                            WHERE attrelid = c.oid AND attgenerated = 's' AND NOT attisdropped)
                 FROM (SELECT xmin, *, to_jsonb(p) ->> 'pubgencols' AS generated
                       FROM pg_publication p WHERE pubname = $1 OFFSET 0) p
                 CROSS JOIN pg_class c
                 LEFT JOIN pg_publication_rel r ON (prpubid, prrelid) = (p.oid, c.oid)
                 LEFT JOIN (SELECT * FROM {schemas}) s ON (pnpubid, pnnspid) = (p.oid, relnamespace)
                 WHERE relkind IN ('r', 'p') AND NOT relispartition {}
                   AND (puballtables OR r.oid IS NOT NULL OR s.oid IS NOT NULL)",
                only.unwrap_or_default()
            ),
            &[&self.name],
        )?;
        let listing = |row: &TextRow| {
            let listing = Listing {
                entry: row.get::<u32>(1)?.max(1),
                has_every_operation: row.is_true(2),
                is_filtered: row.is_true(3),
                is_partitioned: row.is_true(4),
                publishes_via_root: row.is_true(5),
                omits_stored_columns: row.is_true(6),
            };
            Ok((row.get(0)?, listing))
        };
        rows.iter().map(listing).collect()
    }
}

fn as_its_owner(statement: String) -> Remedy {
    Remedy::sql_and(statement, "as its owner; or leave the table out with --tables")
}
