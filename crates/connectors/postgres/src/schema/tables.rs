//! Reads the columns, indexes, constraints and partitions of many tables, with one query for each kind.

use std::collections::{HashMap, HashSet};

use afterimage_model::{Error, Result, TableName, TableSelection};
use afterimage_schema::{
    Check, ColumnSchema, Expression, ForeignKey, Generation, Identity, Index, IndexKey, IndexPart,
    IndexPurpose, Omission, Partition, Schema, Syntax, TableSchema,
};
use serde::de::DeserializeOwned;

use super::sequences::Sequences;
use crate::types::Types;
use crate::wire::{Connection, TextRow};

const TABLES: &str = "
    SELECT c.oid, nspname, relname, relpersistence = 'p', obj_description(c.oid, 'pg_class'),
           'PARTITION BY ' || pg_get_partkeydef(c.oid)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
      AND nspname NOT IN ('pg_catalog', 'information_schema')
    ORDER BY nspname, relname";

/// The last three are the sequence that numbers it, whether it owns that, and whether it has the
/// trigger that we make for `ON UPDATE`.
const COLUMNS: &str = r"
    SELECT attrelid, attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
           pg_get_expr(adbin, adrelid), attgenerated, attidentity, col_description(attrelid, attnum),
           CASE WHEN attcollation <> typcollation THEN attcollation::regcollation END,
           typname = 'citext' OR NOT collisdeterministic,
           (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_catalog.pg_enum WHERE enumtypid = atttypid),
           coalesce(CASE WHEN attidentity <> '' THEN owned.objid END, called.refobjid),
           owned.objid = called.refobjid,
           EXISTS (SELECT FROM pg_catalog.pg_trigger g JOIN pg_catalog.pg_depend ON (classid, objid) = (g.tableoid, g.oid)
                   WHERE tgrelid = attrelid AND tgname LIKE 'afterimage\_on\_update%' AND refobjsubid = attnum)
    FROM pg_catalog.pg_attribute
    JOIN pg_catalog.pg_type t ON t.oid = atttypid
    LEFT JOIN pg_catalog.pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    LEFT JOIN pg_catalog.pg_collation l ON l.oid = attcollation
    LEFT JOIN LATERAL (
        SELECT objid FROM pg_catalog.pg_depend JOIN pg_catalog.pg_sequence ON seqrelid = objid
        WHERE (classid, refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum)
        LIMIT 1) owned ON true
    LEFT JOIN LATERAL (
        SELECT refobjid FROM pg_catalog.pg_depend JOIN pg_catalog.pg_sequence ON seqrelid = refobjid
        WHERE (classid, objid, refclassid) = ('pg_attrdef'::regclass, d.oid, 'pg_class'::regclass)
          AND pg_get_expr(adbin, adrelid) ~ '^nextval\(''([^'']|'''')*''::regclass\)$'
        LIMIT 1) called ON true
    WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
    ORDER BY attrelid, attnum";

/// A part is its column or NULL, its SQL, and whether it descends.
const INDEXES: &str = "
    SELECT indrelid, i.relname, indisunique, contype, amname, pg_get_expr(indpred, indrelid),
           coalesce(pg_get_constraintdef(k.oid), substr(pg_get_indexdef(indexrelid), 1 + length(format(
               'CREATE %sINDEX %I ON %s%I.%I ', CASE WHEN indisunique THEN 'UNIQUE ' END, i.relname,
               CASE WHEN i.relkind = 'I' THEN 'ONLY ' END, nspname, c.relname)))),
           (SELECT json_agg(json_build_array(attname, pg_get_indexdef(indexrelid, part, false),
                                             coalesce(indoption[part - 1] & 1 = 1, false)) ORDER BY part)
            FROM generate_series(1, indnkeyatts) part
            LEFT JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (indrelid, indkey[part - 1])),
           (SELECT json_agg(attname ORDER BY array_position(indkey::int2[], attnum), attnum) FROM pg_catalog.pg_attribute
            WHERE attrelid = indrelid AND attnum > 0 AND (attnum = ANY (indkey) OR attnum IN (
                SELECT refobjsubid FROM pg_catalog.pg_depend
                WHERE (classid, objid, refobjid) = (i.tableoid, indexrelid, indrelid)))),
           to_jsonb(x) ->> 'indnullsnotdistinct'
    FROM pg_catalog.pg_index x
    JOIN pg_catalog.pg_class i ON i.oid = indexrelid
    JOIN pg_catalog.pg_am a ON a.oid = i.relam
    JOIN pg_catalog.pg_class c ON c.oid = indrelid
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_catalog.pg_constraint k ON (conrelid, conindid) = (indrelid, indexrelid) AND contype IN ('p', 'u', 'x')
    WHERE indrelid = ANY ($1::oid[]) AND indisvalid
    ORDER BY indrelid, i.relname";

const CONSTRAINTS: &str = "
    SELECT conrelid, conname, contype, convalidated, pg_get_expr(conbin, conrelid),
           (SELECT json_agg(attname ORDER BY at) FROM unnest(conkey) WITH ORDINALITY AS key (number, at)
            JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (conrelid, number)),
           nspname, relname,
           (SELECT json_agg(attname ORDER BY at) FROM unnest(confkey) WITH ORDINALITY AS key (number, at)
            JOIN pg_catalog.pg_attribute ON (attrelid, attnum) = (confrelid, number)),
           confdeltype, confupdtype, condeferrable, condeferred, confmatchtype = 'f',
           substring(pg_get_constraintdef(k.oid) FROM ' ON DELETE SET [A-Z]+( \\(.*\\))')
    FROM pg_catalog.pg_constraint k
    LEFT JOIN pg_catalog.pg_class c ON c.oid = confrelid
    LEFT JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE conrelid = ANY ($1::oid[]) AND contype IN ('c', 'f') AND conparentid = 0
      AND to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false'
    ORDER BY conrelid, conname";

/// From the catalog alone, since `pg_partition_tree` would lock each one.
const PARTITIONS: &str = "
    WITH RECURSIVE tree (root, parent, member, depth) AS (
        SELECT inhparent, NULL::oid, inhrelid, 1 FROM pg_catalog.pg_inherits WHERE inhparent = ANY ($1::oid[])
        UNION ALL
        SELECT root, inhparent, inhrelid, depth + 1 FROM tree JOIN pg_catalog.pg_inherits ON inhparent = member)
    SELECT root, n.nspname, c.relname, pn.nspname, p.relname,
           concat(pg_get_expr(c.relpartbound, c.oid), ' PARTITION BY ' || pg_get_partkeydef(c.oid))
    FROM tree JOIN pg_catalog.pg_class c ON c.oid = member AND relispartition
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_catalog.pg_class p ON p.oid = parent
    LEFT JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
    ORDER BY root, depth, c.relname";

/// Each selected table with its OID, and so far only what belongs to it as a whole.
pub(super) fn list(
    sql: &mut Connection,
    selection: &TableSelection,
) -> Result<Vec<(String, TableSchema)>> {
    let mut tables = Vec::new();
    for row in sql.query(TABLES, &[])? {
        let name = TableName::new(row.text(1), row.text(2));
        let is_selected =
            selection.includes(&name) && (row.is_true(3) || !selection.is_everything());
        if is_selected && !afterimage_sql::is_own_table(&name.table) {
            let (comment, native_partitioning) = (row.0[4].clone(), row.0[5].clone());
            tables.push((
                row.text(0).to_owned(),
                TableSchema { comment, native_partitioning, ..TableSchema::new(name) },
            ));
        }
    }
    Ok(tables)
}

/// NULL is an empty list.
pub(super) fn json_list<T: DeserializeOwned>(row: &TextRow, column: usize) -> Result<Vec<T>> {
    let list = row.0[column].as_deref().map_or(Ok(Vec::new()), serde_json::from_str);
    list.map_err(|_| Error::transient("the catalog changed as it was read"))
}

pub(super) struct Catalog<'a> {
    pub sql: &'a mut Connection,
    pub types: &'a mut Types,
    /// Those of the tables, as an array.
    pub oids: &'a str,
    pub sequences: &'a Sequences,
    /// The OIDs of the types that cannot be made elsewhere.
    pub unportable: HashSet<String>,
}

impl Catalog<'_> {
    pub fn read(mut self, tables: Vec<(String, TableSchema)>, schema: &mut Schema) -> Result<()> {
        let mut answers = Vec::new();
        for query in [COLUMNS, INDEXES, CONSTRAINTS, PARTITIONS] {
            let mut by_table = HashMap::<_, Vec<_>>::new();
            for row in self.sql.query(query, &[self.oids])? {
                by_table.entry(row.text(0).to_owned()).or_default().push(row);
            }
            answers.push(by_table);
        }
        for (oid, mut table) in tables {
            let [columns, indexes, constraints, partitions] =
                [0, 1, 2, 3].map(|query| answers[query].remove(&oid).unwrap_or_default());
            let names = Vec::from_iter(columns.iter().map(|row| row.text(1).to_owned()));
            for row in &columns {
                let column = self.column(row, &names)?;
                if column.native_type.is_none() {
                    let label =
                        format!("the type {} of {}.{}", row.text(4), table.name, row.text(1));
                    schema.omissions.push(Omission::new(label, "its values are carried as text"));
                }
                table.columns.push(column);
            }
            for row in &indexes {
                match (row.text(3), index(row, &names)?) {
                    ("p", key) => table.primary_key = Some(key),
                    (_, index) => table.indexes.push(index),
                }
            }
            constraints.iter().try_for_each(|row| add_constraint(row, &names, &mut table))?;
            table.partitions.extend(partitions.iter().map(|row| Partition {
                name: TableName::new(row.text(1), row.text(2)),
                parent: row.0[4].as_ref().map(|parent| TableName::new(row.text(3), parent)),
                native: row.text(5).to_owned(),
            }));
            schema.tables.push(table);
        }
        Ok(())
    }

    fn column(&mut self, row: &TextRow, names: &[String]) -> Result<ColumnSchema> {
        let mut column = ColumnSchema::new(self.types.column(
            self.sql,
            row.text(1),
            (row.get(2)?, row.get(3)?),
        )?);
        column.column.nullable = !row.is_true(5);
        column.native_type = row.0[4].clone().filter(|_| !self.unportable.contains(row.text(2)));
        (column.comment, column.native_collation) = (row.0[9].clone(), row.0[10].clone());
        (column.ignores_case, column.labels) = (row.is_true(11), json_list(row, 12)?);
        column.default = row.0[6].as_deref().map(|text| expression(text, names));
        if let Some(expression) = column.default.take_if(|_| !row.text(7).is_empty()) {
            let is_stored = row.text(7) == "s";
            column.is_carried = is_stored && self.sql.major_version() >= 18;
            column.generation = Some(Generation { expression, is_stored });
        }
        column.identity = self.sequences.find(row.text(13)).map(|sequence| {
            let when = if row.text(8) == "a" { "ALWAYS" } else { "BY DEFAULT" };
            let clause = format!("GENERATED {when} AS IDENTITY ({})", sequence.options);
            Identity {
                next: sequence.next,
                step: sequence.step,
                native: (!row.text(8).is_empty()).then_some(clause),
                sequence: Some(sequence.name.clone()),
                owns_sequence: row.is_true(14),
            }
        });
        column.on_update = row.is_true(15).then(|| expression("CURRENT_TIMESTAMP", names));
        Ok(column)
    }
}

fn expression(text: &str, columns: &[String]) -> Expression {
    Expression::read(text, Syntax::Postgres, columns)
}

fn index(row: &TextRow, names: &[String]) -> Result<Index> {
    let part = |(column, sql, is_descending): (Option<String>, String, bool)| {
        let key =
            column.map_or_else(|| IndexKey::Expression(expression(&sql, names)), IndexKey::Column);
        IndexPart { key, prefix: None, is_descending }
    };
    let parts = Vec::from_iter(json_list(row, 7)?.into_iter().map(part));
    let mut columns = json_list(row, 8)?;
    if row.text(3) == "p" {
        columns.truncate(parts.len());
    }
    let special = |kind: &str| IndexPurpose::Special(kind.to_owned());
    Ok(Index {
        name: row.text(1).to_owned(),
        is_unique: row.is_true(2),
        is_constraint: !row.text(3).is_empty(),
        purpose: match (row.text(3), row.text(4), row.text(9)) {
            ("x", ..) => special("an exclusion constraint"),
            (.., "true") => special("NULLS NOT DISTINCT"),
            (_, "btree" | "hash" | "brin", _) => IndexPurpose::Lookup,
            (_, method, _) => special(&format!("a {method} index")),
        },
        parts,
        condition: row.0[5].as_deref().map(|text| expression(text, names)),
        columns,
        native: Some(row.text(6).trim_start_matches("PRIMARY KEY ").to_owned()),
    })
}

fn add_constraint(row: &TextRow, names: &[String], table: &mut TableSchema) -> Result<()> {
    let (name, is_validated) = (row.text(1).to_owned(), row.is_true(3));
    if row.text(2) == "c" {
        table.checks.push(Check { name, expression: expression(row.text(4), names), is_validated });
        return Ok(());
    }
    let action = |column| match row.text(column) {
        "r" => "RESTRICT",
        "c" => "CASCADE",
        "n" => "SET NULL",
        "d" => "SET DEFAULT",
        _ => "",
    };
    table.foreign_keys.push(ForeignKey {
        name,
        columns: json_list(row, 5)?,
        parent: TableName::new(row.text(6), row.text(7)),
        parent_columns: json_list(row, 8)?,
        on_delete: [action(9), row.text(14)].concat(),
        on_update: action(10).to_owned(),
        is_deferrable: row.is_true(11),
        is_deferred: row.is_true(12),
        matches_fully: row.is_true(13),
        is_validated,
    });
    Ok(())
}
