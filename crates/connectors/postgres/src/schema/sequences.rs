//! Reads the sequences, and where each stands.

use std::collections::BTreeMap;

use afterimage_model::Result;
use afterimage_schema::{Counter, Omission, Prerequisite, Schema, TableSchema};

use super::user_types::schema_prerequisite;
use crate::wire::{Connection, literal};

/// The last two are the table that it belongs to, and whether as an identity.
const SEQUENCES: &str = "
    SELECT c.oid, format('%I.%I', nspname, relname), nspname, format_type(seqtypid, NULL), seqincrement,
           format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s%s', seqincrement, seqmin, seqmax,
                  seqstart, seqcache, CASE WHEN seqcycle THEN ' CYCLE' END),
           has_sequence_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
           refobjid, deptype = 'i'
    FROM pg_catalog.pg_sequence JOIN pg_catalog.pg_class c ON c.oid = seqrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_catalog.pg_depend ON (classid, objid) = (c.tableoid, c.oid) AND deptype IN ('a', 'i', 'e')
    WHERE relpersistence <> 't' AND deptype IS DISTINCT FROM 'e'
    ORDER BY 2";

const READS_AT_A_TIME: usize = 200;

pub(super) struct Sequence {
    /// As SQL.
    pub name: String,
    schema: String,
    ty: String,
    pub options: String,
    pub step: i64,
    /// `None` if this role may not read it.
    pub next: Option<i128>,
    /// The OID of the table that it belongs to, or empty.
    owner: String,
    is_identity: bool,
}

/// By their OIDs.
pub(super) struct Sequences(BTreeMap<String, Sequence>);

impl Sequences {
    pub fn read(sql: &mut Connection) -> Result<Self> {
        let (mut sequences, mut reads) = (BTreeMap::new(), Vec::new());
        for row in sql.query(SEQUENCES, &[])? {
            let (oid, name, step) = (row.text(0), row.text(1), row.get::<i64>(4)?);
            if row.is_true(6) {
                reads.push(format!("SELECT {oid}::oid, last_value::numeric + is_called::int * {step}::numeric FROM {name}"));
            }
            let sequence = Sequence {
                name: name.to_owned(),
                schema: row.text(2).to_owned(),
                ty: row.text(3).to_owned(),
                options: row.text(5).to_owned(),
                step,
                next: None,
                owner: row.text(7).to_owned(),
                is_identity: row.is_true(8),
            };
            sequences.insert(oid.to_owned(), sequence);
        }
        for reads in reads.chunks(READS_AT_A_TIME) {
            for row in sql.query(&reads.join(" UNION ALL "), &[])? {
                sequences.entry(row.text(0).to_owned()).and_modify(|it| it.next = row.get(1).ok());
            }
        }
        Ok(Self(sequences))
    }

    pub fn find(&self, oid: &str) -> Option<&Sequence> {
        self.0.get(oid)
    }

    /// Adds those that belong to one of the tables, each given with its OID, or to none.
    pub fn add_to(&self, schema: &mut Schema, tables: &[(String, TableSchema)]) {
        let is_wanted =
            |it: &&Sequence| it.owner.is_empty() || tables.iter().any(|(oid, _)| *oid == it.owner);
        for Sequence { name, schema: home, ty, options, step, next, owner, .. } in
            self.0.values().filter(|it| !it.is_identity).filter(is_wanted)
        {
            schema_prerequisite(home, schema);
            schema.prerequisites.push(Prerequisite {
                label: format!("the sequence {name}"),
                probe: format!("SELECT 1 WHERE to_regclass({}) IS NOT NULL", literal(name)),
                statement: format!("CREATE SEQUENCE {name} AS {ty} {options}"),
                is_amendment: false,
            });
            match next {
                _ if !owner.is_empty() => {}
                Some(next) => {
                    schema.sequences.push(Counter { name: name.clone(), next: *next, step: *step })
                }
                None => schema.omissions.push(Omission::new(
                    format!("the value of the sequence {name}"),
                    "this role lacks SELECT on it",
                )),
            }
        }
    }
}
