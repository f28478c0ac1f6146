//! What `check` and `status` ask of a PostgreSQL target.

use afterimage_engine::connector::Endpoint;
use afterimage_engine::inspection::{DryRun, Finding, Findings, ProposedRun};
use afterimage_model::{Result, TableName};
use afterimage_sql::inspection::{self, InspectableDatabase, Need, RequiredColumn};

use super::session::{LEASE_LOCK, Session};
use crate::address::Address;
use crate::wire::{Connection, Mode, TextRow, qualified};

pub fn is_leased(at: &Endpoint) -> Result<bool> {
    let sql = format!(
        "SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_database d ON d.oid = database
         WHERE locktype = 'advisory' AND granted AND datname = current_database()
           AND classid = {LEASE_LOCK} AND objid = pg_catalog.hashtext($1)::oid"
    );
    let mut connection = Connection::open(&Address::new(at.address, at.settings)?, Mode::Sql)?;
    Ok(!connection.query(&sql, &[&at.options.name])?.is_empty())
}

/// The role, whether it may make schemas, the database, the schema, and the privileges on that.
const SCHEMA: &str = "
    SELECT quote_ident(current_user), has_database_privilege(current_database(), 'CREATE'),
           quote_ident(current_database()), quote_ident(nspname),
           has_schema_privilege(n.oid, 'USAGE'), has_schema_privilege(n.oid, 'CREATE')
    FROM (SELECT) one LEFT JOIN pg_catalog.pg_namespace n ON nspname = $1";

/// The table's name, the privileges that are lacking, whether we own it, and whether a foreign key
/// is checked row by row.
const TABLE: &str = "
    SELECT format('%I.%I', nspname, relname),
           (SELECT string_agg(it, ', ') FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) it
            WHERE NOT has_table_privilege(c.oid, it)),
           pg_has_role(relowner, 'USAGE'),
           current_setting('session_replication_role') <> 'replica' AND EXISTS (
               SELECT FROM pg_catalog.pg_constraint
               WHERE conrelid = c.oid AND contype = 'f' AND NOT condeferrable)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE nspname = $1 AND relname = $2";

const REQUIRED_COLUMNS: &str = "
    SELECT attname, atthasdef OR attidentity <> '' FROM pg_catalog.pg_attribute
    WHERE attrelid = $1::regclass AND attnum > 0 AND attnotnull AND NOT attisdropped";

pub fn dry_run(
    at: &Endpoint,
    run: &ProposedRun,
    findings: &mut Findings,
) -> Result<Box<dyn DryRun>> {
    let mut session = Session::open(&Address::new(at.address, at.settings)?, &at.options.name)?;
    let read_only = "SELECT pg_catalog.pg_is_in_recovery(), quote_ident(current_user),
                            quote_ident(current_database())
                     WHERE current_setting('transaction_read_only')::bool";
    for row in session.query(read_only, &[])? {
        let (finding, role, database) = (Finding::new("it is read-only"), row.text(1), row.text(2));
        findings.problem(match row.is_true(0) {
            true => finding.advice("connect to its primary"),
            false => finding.sql(format!(
                "ALTER ROLE {role} IN DATABASE {database} SET default_transaction_read_only = off;"
            )),
        });
    }
    inspection::dry_run(session, run, findings)
}

impl InspectableDatabase for Session {
    fn missing_privileges(
        &mut self,
        need: Need,
        table: &TableName,
        warnings: &mut Findings,
    ) -> Result<Vec<Finding>> {
        let row = self.query(SCHEMA, &[&table.schema])?.pop().unwrap_or(TextRow(Vec::new()));
        let (role, database, schema) = (row.text(0), row.text(2), row.text(3));
        let grant = |rights: &str, object: String| {
            Finding::new(format!("the role {role} lacks {rights} on {object}"))
                .sql(format!("GRANT {rights} ON {object} TO {role};"))
        };
        let mut lacking = Vec::new();
        if schema.is_empty() {
            lacking
                .extend((!row.is_true(1)).then(|| grant("CREATE", format!("DATABASE {database}"))));
        } else {
            lacking.extend((!row.is_true(4)).then(|| grant("USAGE", format!("SCHEMA {schema}"))));
            if need == Need::Create && !row.is_true(5) {
                lacking.push(grant("CREATE", format!("SCHEMA {schema}")));
            }
        }
        for row in self.query(TABLE, &[&table.schema, &table.table])? {
            let (name, rights) = (row.text(0), row.text(1));
            lacking.extend((!rights.is_empty()).then(|| grant(rights, name.to_owned())));
            if need == Need::AddColumns && !row.is_true(2) {
                let message = format!("{name} needs new columns, which only its owner may add");
                lacking.push(
                    Finding::new(message).sql(format!("ALTER TABLE {name} OWNER TO {role};")),
                );
            }
            if row.is_true(3) {
                let message =
                    "foreign keys are checked row by row, and may refuse the source's order";
                let sql = self.role.grant_replica();
                warnings.warning(Finding::new(message).sql(sql).advice("or make them DEFERRABLE"));
            }
        }
        Ok(lacking)
    }

    fn required_columns(&mut self, table: &TableName) -> Result<Vec<RequiredColumn>> {
        let rows = self.query(REQUIRED_COLUMNS, &[&qualified(table)])?;
        let column = |row: &TextRow| RequiredColumn {
            name: row.text(0).to_owned(),
            has_default: row.is_true(1),
        };
        Ok(rows.iter().map(column).collect())
    }
}
