//! What a slot holds when it is [taken over](super::adoption).
//!
//! A new pipeline knows only the tables that are there now, by their OIDs. The slot's changes were
//! published by the catalog of their own time, so they are looked through before anything is committed.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_model::{Error, Result, TableName, TableSelection};

use super::catalog::oid_list;
use super::given_publication::PUBLICATION;
use super::pgoutput::{self, Message};
use crate::wire::{Connection, TextRow, UNDEFINED_OBJECT, identifier, literal};

/// From version 18, the server warns with this code and passes over the changes, where it used to fail.
const PUBLICATION_SKIPPED: &str = "55000";

pub(super) struct Inheritance<'a> {
    pub slot: &'a str,
    pub publication: &'a str,
}

impl Inheritance<'_> {
    /// The gap that taking the slot would leave: changes that the pipeline would pass over, or send
    /// under another name than its reader would have.
    pub fn gap(&self, sql: &mut Connection, selection: &TableSelection) -> Result<Option<Error>> {
        let logged = self.changed_tables(sql)?;
        let rows = sql.execute(&format!(
            "SELECT c.oid, nspname, root.relname, c.relispartition
             FROM pg_class c JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid)
             JOIN pg_namespace n ON n.oid = root.relnamespace WHERE c.oid = ANY({})",
            oid_list(logged.iter().map(|(oid, _)| *oid))
        ))?;
        let entry = |row: &TextRow| {
            Ok((row.get::<u32>(0)?, (TableName::new(row.text(1), row.text(2)), row.is_true(3))))
        };
        let now = rows.iter().map(entry).collect::<Result<BTreeMap<_, _>>>()?;
        let stray = |(oid, was): &(u32, TableName)| match now.get(oid) {
            None => selection.includes(was).then(|| format!("{was}, which has been dropped")),
            Some((is, _)) if is == was || !(selection.includes(was) || selection.includes(is)) => {
                None
            }
            Some((is, true)) => Some(format!("{was}, which is a partition of {is}")),
            Some((is, false)) => Some(format!("{was}, which is now {is}")),
        };
        let strays = Vec::from_iter(logged.iter().filter_map(stray));
        Ok((!strays.is_empty()).then(|| {
            let (slot, strays) = (self.slot, strays.join("; "));
            Error::gap(format!("there is a gap: the slot {slot} holds changes of {strays}")).fix(
                "let its reader run until it has sent them, and take the slot then; or take it now \
                 with --accept-gap",
            )
        }))
    }

    /// With each name that the log gives them. The slot stays where it is.
    fn changed_tables(&self, sql: &mut Connection) -> Result<BTreeSet<(u32, TableName)>> {
        let Self { slot, publication } = self;
        // Text that is not UTF-8 would fail the query, though no value is wanted.
        let is_unchecked = !sql
            .execute("SELECT WHERE current_setting('server_encoding') = 'SQL_ASCII'")?
            .is_empty();
        let prelude = if is_unchecked { "SET LOCAL client_encoding = 'SQL_ASCII';" } else { "" };
        // Each distinct description and truncate, and the start of each change, which ends with its table.
        let outline = format!(
            "{prelude} SET LOCAL client_min_messages = warning;
             SELECT DISTINCT encode(CASE WHEN chr(get_byte(data, 0)) IN ('R', 'T') THEN data
                                         ELSE substring(data FOR 5) END, 'hex')
             FROM pg_logical_slot_peek_binary_changes(
                 '{slot}', NULL, NULL, 'proto_version', '1', 'publication_names', {})
             WHERE chr(get_byte(data, 0)) IN ('R', 'I', 'U', 'D', 'T')",
            literal(&identifier(publication))
        );
        sql.queue_sql(&outline)?;
        let too_new = || {
            Error::usage(format!(
                "the publication {publication} is newer than changes that the slot {slot} holds"
            ))
            .fix(format!("set {} to the one that its reader used", PUBLICATION.key))
        };
        let rows = match sql.finish() {
            Err(error) if error.code() == Some(UNDEFINED_OBJECT) => return Err(too_new()),
            Ok(reply) if reply.warning.as_deref() == Some(PUBLICATION_SKIPPED) => {
                return Err(too_new());
            }
            reply => reply.map_err(|error| error.at(format!("cannot read the slot {slot}")))?.rows,
        };
        let (mut described, mut changed) = (BTreeSet::new(), BTreeSet::new());
        for row in rows {
            let bytes = pgoutput::from_hex(row.text(0));
            match pgoutput::parse(&bytes)? {
                Message::Relation(it) => described.extend([(it.oid, pgoutput::name_in(&bytes)?)]),
                Message::Change { oid, .. } => changed.extend([oid]),
                Message::Truncate(oids) => changed.extend(oids),
                _ => {}
            }
        }
        // A partition is described even where its changes are its root's.
        described.retain(|(oid, _)| changed.contains(oid));
        Ok(described)
    }

    /// What a publication did not publish then is not in the slot, so only the catalog hints at it.
    pub fn warn_of_alterations<'t>(
        &self,
        sql: &mut Connection,
        tables: impl Iterator<Item = (u32, &'t TableName)>,
    ) -> Result<()> {
        let rows = sql.query(
            "SELECT 0::oid FROM pg_publication p, pg_replication_slots
             WHERE slot_name = $1 AND pubname = $2 AND age(p.xmin) <= age(catalog_xmin)
             UNION ALL
             SELECT prrelid FROM pg_publication p, pg_publication_rel r, pg_replication_slots
             WHERE slot_name = $1 AND pubname = $2 AND prpubid = p.oid
               AND age(r.xmin) <= age(catalog_xmin)",
            &[self.slot, self.publication],
        )?;
        let altered = rows.iter().map(|row| row.get(0)).collect::<Result<BTreeSet<u32>>>()?;
        let tables = tables.filter(|(oid, _)| altered.contains(&0) || altered.contains(oid));
        let names = Vec::from_iter(tables.map(|(_, name)| name.to_string())).join(", ");
        if !names.is_empty() {
            tracing::warn!(
                "the publication {} may have been altered since the slot's position, so the slot may \
                 lack changes of {names}; `afterimage reload` sends a table's rows again",
                self.publication
            );
        }
        Ok(())
    }
}
