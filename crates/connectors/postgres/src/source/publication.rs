//! The pipeline's publication. It lists its tables, since one `FOR ALL TABLES` would break the
//! application's updates on any keyless table made later. Its comment says whose it is.

use std::collections::BTreeMap;

use afterimage_engine::{Owner, to_json};
use afterimage_model::{Error, Result};

use super::catalog::{CatalogTable, RELATION, oid_list};
use crate::wire::{Connection, literal};

/// The start of the names of publications made for standard output. No `--name` leads to it.
pub(super) const TEMPORARY_PREFIX: &str = "temporary_afterimage_";

/// Its name, which the slot shares, needs no quoting.
pub(super) struct Publication<'a>(pub &'a str);

/// For each published table's OID, a number that changes if the table is unpublished for a time. In
/// our own publication, that is the OID of its entry.
pub(super) type Entries = BTreeMap<u32, u32>;

impl Publication<'_> {
    pub fn owner(&self, sql: &mut Connection) -> Result<Option<Owner>> {
        let name = self.0;
        let rows = sql.query(
            "SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $1",
            &[name],
        )?;
        let owner = rows.first().map(|row| serde_json::from_str(row.text(0))).transpose();
        owner.map_err(|_| {
            Error::new(format!("the publication {name} exists, and no pipeline made it"))
                .fix("choose another --name")
        })
    }

    /// Empty if the publication holds some operations back, or may have done so for a time.
    ///
    /// We write its comment whenever we alter its options, so the two catalog rows are from one
    /// transaction unless someone else has altered it since. A change of owner is let pass: it
    /// writes a row of `pg_shdepend` too. So is any change once we may no longer write the comment.
    pub fn entries(&self, sql: &mut Connection) -> Result<Entries> {
        let rows = sql.query(
            "SELECT prrelid, r.oid FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
             WHERE pubname = $1 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot
               AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's'
               AND (NOT pg_has_role(pubowner, 'USAGE') OR p.xmin = ANY(ARRAY(
                   SELECT xmin FROM pg_description WHERE objoid = p.oid AND classoid = p.tableoid
                   UNION ALL SELECT xmin FROM pg_shdepend WHERE objid = p.oid AND classid = p.tableoid)))",
            &[self.0],
        )?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    /// Makes it if need be, with exactly these tables. Those already in it keep their entries.
    pub fn publish(
        &self,
        sql: &mut Connection,
        tables: &[&CatalogTable],
        owner: &Owner,
    ) -> Result<Entries> {
        let name = self.0;
        let known_owner = self.owner(sql)?;
        let entries = self.entries(sql)?;
        let is_listed = |table: &&CatalogTable| entries.contains_key(&table.oid);
        if known_owner.as_ref() == Some(owner)
            && entries.len() == tables.len()
            && tables.iter().all(is_listed)
        {
            return Ok(entries);
        }
        let create = if known_owner.is_none() {
            format!("CREATE PUBLICATION {name};")
        } else {
            String::new()
        };
        let generated =
            if sql.major_version() >= 18 { ", publish_generated_columns = stored" } else { "" };
        // With every table dropped it is empty already, and no list may be.
        let list = if tables.is_empty() {
            String::new()
        } else {
            format!("ALTER PUBLICATION {name} SET TABLE {};", relations(tables))
        };
        sql.execute(&format!(
            "{create}
             ALTER PUBLICATION {name} SET (publish = 'insert, update, delete, truncate',
                                           publish_via_partition_root = true{generated});
             {list}
             {}",
            self.comment(owner),
        ))
        .map_err(explain)?;
        self.entries(sql)
    }

    /// As [`Publication::publish`], but it locks only the tables that come or go. Those that
    /// `is_carried` accepts stay in it.
    pub fn amend(
        &self,
        sql: &mut Connection,
        tables: &[&CatalogTable],
        owner: &Owner,
        is_carried: impl Fn(u32) -> bool,
    ) -> Result<Entries> {
        let (name, entries) = (self.0, self.entries(sql)?);
        if entries.is_empty() {
            return self.publish(sql, tables, owner);
        }
        let unwanted = oid_list(entries.keys().copied().filter(|oid| !is_carried(*oid)));
        for row in
            sql.execute(&format!("SELECT {RELATION} FROM pg_class WHERE oid = ANY({unwanted})"))?
        {
            let drop = format!("ALTER PUBLICATION {name} DROP TABLE ONLY {}", row.text(0));
            sql.execute(&drop).map_err(explain)?;
        }
        let new =
            Vec::from_iter(tables.iter().copied().filter(|it| !entries.contains_key(&it.oid)));
        if !new.is_empty() {
            let add = format!("ALTER PUBLICATION {name} ADD TABLE {}", relations(&new));
            sql.execute(&add).map_err(explain)?;
        }
        self.entries(sql)
    }

    /// Alters nothing, but has replication connections read the publication again.
    pub fn touch(&self, sql: &mut Connection, owner: &Owner) -> Result<()> {
        let (name, comment) = (self.0, self.comment(owner));
        let alter = format!("ALTER PUBLICATION {name} SET (publish_via_partition_root = true)");
        sql.execute(&format!("{alter}; {comment}")).map(drop)
    }

    fn comment(&self, owner: &Owner) -> String {
        format!("COMMENT ON PUBLICATION {} IS {}", self.0, literal(&to_json(owner)))
    }

    pub fn remove(&self, sql: &mut Connection) -> Result<()> {
        sql.execute(&format!("DROP PUBLICATION IF EXISTS {}", self.0))?;
        Ok(())
    }
}

fn relations(tables: &[&CatalogTable]) -> String {
    tables.iter().map(|table| table.relation()).collect::<Vec<_>>().join(", ")
}

fn explain(error: Error) -> Error {
    let error = error.at("cannot publish the tables");
    match error.code() {
        Some("42P01" | "42704" | "42710") => {
            Error::transient("a table was dropped or renamed while it was being published")
                .with_cause(error)
        }
        Some("42501") => error.fix(
            "connect as the tables' owner, with CREATE on the database; or have the owner make a \
             publication, and name it with postgres.publication",
        ),
        _ => error,
    }
}

/// PostgreSQL has no temporary publications, so one whose process was killed is dropped later.
/// Its maker held the lease on its name for as long as it lived.
pub(super) fn remove_abandoned(sql: &mut Connection) -> Result<()> {
    let rows = sql.execute(&format!(
        "SELECT quote_ident(pubname) FROM pg_publication
         WHERE starts_with(pubname, '{TEMPORARY_PREFIX}') AND pg_has_role(pubowner, 'USAGE')
           AND NOT pg_is_in_recovery() AND pg_try_advisory_xact_lock({}, hashtext(pubname))",
        super::LEASE_CLASS,
    ))?;
    rows.iter().try_for_each(|row| Publication(row.text(0)).remove(sql))
}
