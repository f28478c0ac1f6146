//! Whether the role may publish and read the tables.

use afterimage_engine::inspection::{Finding, Findings};
use afterimage_model::{Result, TableName};

use crate::source::catalog::{CatalogTable, oid_list};
use crate::wire::Connection;

pub(super) fn check_database(sql: &mut Connection, findings: &mut Findings) -> Result<()> {
    for row in sql.execute(
        "SELECT quote_ident(current_user), quote_ident(current_database())
         WHERE NOT has_database_privilege(current_database(), 'CREATE')",
    )? {
        let (role, database) = (row.text(0), row.text(1));
        let lack = format!("the role {role} lacks CREATE on {database}, to make its publication");
        findings.problem(
            Finding::new(lack).sql(format!("GRANT CREATE ON DATABASE {database} TO {role};")),
        );
    }
    Ok(())
}

/// Returns the tables that can be read.
pub(super) fn check_tables(
    sql: &mut Connection,
    tables: &[CatalogTable],
    is_to_publish: impl Fn(u32) -> bool,
    findings: &mut Findings,
) -> Result<Vec<TableName>> {
    // Membership of a superuser would give far more than its tables.
    let rows = sql.execute(&format!(
        "SELECT quote_ident(me.rolname), c.oid::regclass, relnamespace::regnamespace, relowner::regrole,
                pg_has_role(relowner, 'USAGE'),
                me.rolinherit AND NOT owner.rolsuper AND NOT starts_with(owner.rolname, 'pg_'),
                has_schema_privilege(relnamespace, 'USAGE'), has_table_privilege(c.oid, 'SELECT'),
                row_security_active(c.oid), relforcerowsecurity, c.oid
         FROM pg_class c JOIN pg_roles owner ON owner.oid = relowner, pg_roles me
         WHERE c.oid = ANY({}) AND me.rolname = current_user ORDER BY relname",
        oid_list(tables.iter().map(|table| table.oid))
    ))?;
    let mut readable = Vec::new();
    for row in rows {
        let [role, table, schema, owner] = [0, 1, 2, 3].map(|column| row.text(column));
        let [owns, may_join, may_use, may_select, is_filtered, filters_owner] =
            [4, 5, 6, 7, 8, 9].map(|column| row.is_true(column));
        let oid = row.get(10)?;
        let must_own = is_to_publish(oid) && !owns;
        if must_own && !may_join {
            let what = format!("the role {role} cannot publish {table}, which {owner} owns");
            let cost = "that lets it alter and drop the table, and the owner keeps only what it is \
                        granted; docs/privileges.md shows how to share an owner instead, or to \
                        use a publication that the owner has made";
            let sql = format!("ALTER TABLE {table} OWNER TO {role};");
            findings.problem(Finding::new(what).sql(sql).advice(cost));
        }
        let mut lacks = |what: String, sql: String| {
            findings.problem(Finding::new(format!("the role {role} {what}")).sql(sql));
        };
        if must_own && may_join {
            let what = format!("cannot publish the tables that {owner} owns");
            lacks(what, format!("GRANT {owner} TO {role};"));
        } else if !must_own && !may_select {
            lacks(
                format!("lacks SELECT on {table}"),
                format!("GRANT SELECT ON {table} TO {role};"),
            );
        }
        if !may_use {
            let what = format!("lacks USAGE on the schema {schema}");
            lacks(what, format!("GRANT USAGE ON SCHEMA {schema} TO {role};"));
        }
        if is_filtered && (filters_owner || !must_own) {
            let what = format!("would miss the rows of {table} that row security hides");
            lacks(what, format!("ALTER ROLE {role} BYPASSRLS;"));
        }
        if may_use && may_select && !is_filtered {
            readable.push(oid);
        }
    }
    let readable = tables.iter().filter(|table| readable.contains(&table.oid));
    Ok(readable.map(|table| table.name.clone()).collect())
}
