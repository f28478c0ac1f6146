//! Reads the enums, domains, composite types, ranges and extensions that tables use.

use std::collections::HashSet;

use afterimage_model::Result;
use afterimage_schema::{Prerequisite, Schema};

use super::tables::json_list;
use crate::types::TYPES_WITHIN;
use crate::wire::{Connection, TextRow, identifier, literal};

/// Those that a table, an index or a type of the user's depends on.
const EXTENSIONS: &str = "
    SELECT extname, nspname
    FROM pg_catalog.pg_extension e JOIN pg_catalog.pg_namespace n ON n.oid = extnamespace
    WHERE EXISTS (
        SELECT FROM pg_catalog.pg_depend member
        JOIN pg_catalog.pg_depend use ON (use.refclassid, use.refobjid) = (member.classid, member.objid)
        WHERE (member.refclassid, member.refobjid, member.deptype) = (e.tableoid, e.oid, 'e') AND use.deptype = 'n'
          AND use.classid IN ('pg_class'::regclass, 'pg_attrdef'::regclass, 'pg_constraint'::regclass, 'pg_type'::regclass)
          AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE (classid, objid, deptype) = (use.classid, use.objid, 'e')))
    ORDER BY e.oid";

/// The types of the tables' columns, or with `$2` all of the user's.
const ROOTS: &str = "
    SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = ANY ($1::oid[]) AND atttypid >= 16384
    UNION
    SELECT t.oid FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_class c ON c.oid = typrelid
    WHERE $2 AND t.oid >= 16384 AND (typtype IN ('e', 'd', 'r') OR relkind = 'c')";

/// After `within`: whether the type can be made, which a table's row and a base type of the user's
/// cannot, and then its kind, its name, its definition and its members.
const TYPES: &str = "
    , own AS (
        SELECT t.*, relkind FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_class c ON c.oid = typrelid
        WHERE t.oid IN (SELECT oid FROM within)
          AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE (classid, objid, deptype) = (t.tableoid, t.oid, 'e'))
    ), unportable AS (
        SELECT root FROM within JOIN own USING (oid) WHERE relkind <> 'c' OR (typtype = 'b' AND typelem = 0)
    )
    SELECT t.oid, t.oid NOT IN (TABLE unportable), typtype, nspname, format('%I.%I', nspname, typname),
           CASE typtype
           WHEN 'd' THEN concat(format_type(typbasetype, typtypmod), ' DEFAULT ' || pg_get_expr(typdefaultbin, 0),
                                CASE WHEN typnotnull THEN ' NOT NULL' END)
           WHEN 'r' THEN (SELECT format_type(rngsubtype, NULL) FROM pg_catalog.pg_range WHERE rngtypid = t.oid) END,
           CASE typtype
           WHEN 'e' THEN (SELECT json_agg(ARRAY[enumlabel, ''] ORDER BY enumsortorder)
                          FROM pg_catalog.pg_enum WHERE enumtypid = t.oid)
           WHEN 'd' THEN (SELECT json_agg(ARRAY[conname::text, pg_get_constraintdef(k.oid)] ORDER BY conname)
                          FROM pg_catalog.pg_constraint k WHERE contypid = t.oid AND contype = 'c')
           WHEN 'c' THEN (SELECT json_agg(ARRAY[attname::text, format_type(atttypid, atttypmod)] ORDER BY attnum)
                          FROM pg_catalog.pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped) END,
           typnotnull
    FROM own t JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace
    ORDER BY t.oid";

/// Adds their prerequisites to the schema. Returns the OIDs of the types that cannot be made.
pub(super) fn read(
    sql: &mut Connection,
    tables: &str,
    wants_all: bool,
    schema: &mut Schema,
) -> Result<HashSet<String>> {
    for row in sql.query(EXTENSIONS, &[])? {
        let (name, home) = (row.text(0), row.text(1));
        schema_prerequisite(home, schema);
        schema.prerequisites.push(Prerequisite {
            label: format!("the extension {name}"),
            probe: format!(
                "SELECT 1 FROM pg_catalog.pg_extension WHERE extname = {}",
                literal(name)
            ),
            statement: format!(
                "CREATE EXTENSION IF NOT EXISTS {} SCHEMA {} CASCADE",
                identifier(name),
                identifier(home)
            ),
            is_amendment: false,
        });
    }
    let query = format!(
        "WITH root (oid) AS ({ROOTS}), within AS ({TYPES_WITHIN} SELECT * FROM part) {TYPES}"
    );
    let mut unportable = HashSet::new();
    for row in sql.query(&query, &[tables, &wants_all.to_string()])? {
        if !row.is_true(1) {
            unportable.insert(row.text(0).to_owned());
        } else if let made @ [_, ..] = &*prerequisites(&row)? {
            schema_prerequisite(row.text(3), schema);
            schema.prerequisites.extend_from_slice(made);
        }
    }
    Ok(unportable)
}

pub(super) fn schema_prerequisite(name: &str, schema: &mut Schema) {
    let prerequisite = Prerequisite {
        label: format!("the schema {name}"),
        probe: format!("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = {}", literal(name)),
        statement: format!("CREATE SCHEMA IF NOT EXISTS {}", identifier(name)),
        is_amendment: false,
    };
    if !schema.prerequisites.contains(&prerequisite) {
        schema.prerequisites.push(prerequisite);
    }
}

/// A type, by its name as SQL.
struct UserType<'a>(&'a str);

impl UserType<'_> {
    fn oid(&self) -> String {
        format!("to_regtype({})", literal(self.0))
    }

    fn creation(&self, statement: String) -> Prerequisite {
        let (label, probe) =
            (format!("the type {}", self.0), format!("SELECT 1 WHERE {} IS NOT NULL", self.oid()));
        Prerequisite { label, probe, statement, is_amendment: false }
    }

    /// It is needed unless there is a row `from` the catalog. A type that is missing is reported once.
    fn amendment(&self, member: &str, from: &str, statement: String) -> Prerequisite {
        Prerequisite {
            label: format!("{member} of the type {}", self.0),
            probe: format!("SELECT 1 WHERE {} IS NULL OR EXISTS (SELECT FROM {from})", self.oid()),
            statement,
            is_amendment: true,
        }
    }
}

/// A label that the source loses stays, since changes on their way may have it.
pub(super) fn enumeration(name: &str, labels: &[String]) -> Vec<Prerequisite> {
    let (ty, quoted) = (UserType(name), Vec::from_iter(labels.iter().map(|label| literal(label))));
    let mut all = vec![ty.creation(format!("CREATE TYPE {name} AS ENUM ({})", quoted.join(", ")))];
    for (at, label) in quoted.iter().enumerate() {
        let from =
            format!("pg_catalog.pg_enum WHERE enumtypid = {} AND enumlabel = {label}", ty.oid());
        let statement = match at.checked_sub(1) {
            Some(before) => format!("ALTER TYPE {name} ADD VALUE {label} AFTER {}", quoted[before]),
            None => run_each(&format!(
                "SELECT format('ALTER TYPE %s ADD VALUE %L BEFORE %L', enumtypid::regtype, {label}, enumlabel) \
                 FROM pg_catalog.pg_enum WHERE enumtypid = {} ORDER BY enumsortorder LIMIT 1",
                ty.oid()
            )),
        };
        all.push(ty.amendment(&format!("the label {label}"), &from, statement));
    }
    all
}

/// A statement that runs those which a query selects.
fn run_each(query: &str) -> String {
    format!(
        "DO {}",
        literal(&format!(
            "DECLARE step text; BEGIN FOR step IN {query} LOOP EXECUTE step; END LOOP; END"
        ))
    )
}

fn prerequisites(row: &TextRow) -> Result<Vec<Prerequisite>> {
    let (name, definition, members) =
        (row.text(4), row.text(5), json_list::<(String, String)>(row, 6)?);
    let (ty, oid) = (UserType(name), UserType(name).oid());
    Ok(match row.text(2) {
        "e" => enumeration(name, &Vec::from_iter(members.into_iter().map(|(label, _)| label))),
        "r" => vec![ty.creation(format!("CREATE TYPE {name} AS RANGE (SUBTYPE = {definition})"))],
        "c" => {
            let fields = Vec::from_iter(
                members.iter().map(|(field, ty)| format!("{} {ty}", identifier(field))),
            );
            let mut all =
                vec![ty.creation(format!("CREATE TYPE {name} AS ({})", fields.join(", ")))];
            all.extend(members.iter().zip(&fields).map(|((field, _), sql)| {
                let from = format!(
                    "pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON typrelid = attrelid WHERE t.oid = {oid} AND attname = {}",
                    literal(field)
                );
                ty.amendment(&format!("the field {field}"), &from, format!("ALTER TYPE {name} ADD ATTRIBUTE {sql}"))
            }));
            all
        }
        "d" => domain(&ty, definition, &members, row.is_true(7)),
        _ => Vec::new(),
    })
}

/// A check that the source has lost is dropped, and then those that are missing are made.
fn domain(
    ty: &UserType,
    definition: &str,
    checks: &[(String, String)],
    is_required: bool,
) -> Vec<Prerequisite> {
    let (name, oid) = (ty.0, ty.oid());
    let own_checks = format!("pg_catalog.pg_constraint WHERE contypid = {oid} AND contype = 'c'");
    let names = String::from_iter(checks.iter().map(|(check, _)| literal(check) + ", "));
    let stale = format!("{own_checks} AND conname NOT IN ({names}'')");
    let drops = format!(
        "SELECT format('ALTER DOMAIN %s DROP CONSTRAINT %I', contypid::regtype, conname) FROM {stale}"
    );
    let mut all = vec![
        ty.creation(format!("CREATE DOMAIN {name} AS {definition}")),
        ty.amendment(
            "the checks",
            &format!("(SELECT) one WHERE NOT EXISTS (SELECT FROM {stale})"),
            run_each(&drops),
        ),
    ];
    if !is_required {
        let from = format!("pg_catalog.pg_type WHERE oid = {oid} AND NOT typnotnull");
        all.push(ty.amendment("the NOT NULL", &from, format!("ALTER DOMAIN {name} DROP NOT NULL")));
    }
    all.extend(checks.iter().map(|(check, sql)| {
        let from = format!("{own_checks} AND conname = {}", literal(check));
        let statement = format!("ALTER DOMAIN {name} ADD CONSTRAINT {} {sql}", identifier(check));
        Prerequisite {
            is_amendment: false,
            ..ty.amendment(&format!("the check {check}"), &from, statement)
        }
    }));
    all
}
