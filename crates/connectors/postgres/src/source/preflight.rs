//! What must be true of the server and the tables before anything is made.

use afterimage_engine::inspection::{Finding, Findings};
use afterimage_engine::{PARTIAL_ROWS, PartialRows};
use afterimage_model::Remedy;
use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings, choices};
use tracing::info;

use super::adoption::SLOT;
use super::catalog::{CatalogTable, Member};
use super::given_publication::PUBLICATION;
use crate::wire::Connection;

choices! { enum ReplicaIdentity { Keep = "keep", Full = "full" } }

const REPLICA_IDENTITY: Setting = Setting {
    key: "postgres.replica_identity",
    kind: Kind::Choice(ReplicaIdentity::NAMES),
    default: "keep",
    help: "`full` sets REPLICA IDENTITY FULL on the tables that need it, rather than asking you to.",
};

const ALTERNATIVES: &str =
    "or --set postgres.replica_identity=full to have that run, or leave it out with --tables";

pub const SETTINGS: &[Setting] = &[PUBLICATION, SLOT, REPLICA_IDENTITY];

pub(super) fn check_server(sql: &mut Connection) -> Result<()> {
    let rows = sql.execute(
        "SELECT current_setting('wal_level'), current_setting('server_version_num')::int < 140000,
                pg_is_in_recovery()",
    )?;
    match rows.first() {
        Some(row) if row.is_true(1) => Err(Error::new("the source is older than PostgreSQL 14")
            .fix("upgrade it, or copy it once with --load only")),
        Some(row) if row.is_true(2) => {
            Err(Error::transient("the source is a read-only standby").fix("connect to its primary"))
        }
        Some(row) if row.text(0) != "logical" => Err(Error::new(format!(
            "the source has wal_level = {}, so it does not log changes to rows",
            row.text(0)
        ))
        .fix(Remedy::sql_and("ALTER SYSTEM SET wal_level = logical;", "then restart PostgreSQL"))),
        _ => Ok(()),
    }
}

/// Refuses a table that the role could not read whole, or could not add to a `publication` of its own.
pub(super) fn check_rights(
    sql: &mut Connection,
    table: &CatalogTable,
    publication: Option<&str>,
) -> Result<()> {
    let rows = sql.query(
        "SELECT pg_has_role(relowner, 'USAGE') OR EXISTS (
                    SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
                    WHERE prrelid = c.oid AND pubname = $2),
                has_schema_privilege(relnamespace, 'USAGE')
                    AND has_any_column_privilege(oid, 'SELECT') AND NOT row_security_active(oid),
                relowner::regrole
         FROM pg_class c WHERE oid = $1::oid",
        &[&table.oid.to_string(), publication.unwrap_or_default()],
    )?;
    let name = &table.name;
    let fix = |what| format!("{what}, as `afterimage check` shows; or leave it out with --tables");
    match rows.first() {
        Some(row) if publication.is_some() && !row.is_true(0) => {
            Err(Error::denied(format!("cannot publish {name}, which {} owns", row.text(2)))
                .fix(fix("make this role its owner")))
        }
        Some(row) if !row.is_true(1) => {
            Err(Error::denied(format!("this role may not read all of {name}"))
                .fix(fix("grant it SELECT, and BYPASSRLS if the table has row security")))
        }
        _ => Ok(()),
    }
}

/// How much of an old row the log must hold.
#[derive(Clone, Copy)]
pub(super) struct IdentityPolicy {
    may_alter: bool,
    allows_partial_rows: bool,
}

impl IdentityPolicy {
    pub fn new(settings: &Settings) -> Self {
        Self {
            may_alter: ReplicaIdentity::Full == settings.choice(&REPLICA_IDENTITY),
            allows_partial_rows: PartialRows::Allow == settings.choice(&PARTIAL_ROWS),
        }
    }

    /// Once a table is published, PostgreSQL rejects the application's own updates and deletes on
    /// any of its partitions that has no replica identity.
    pub fn enforce(
        self,
        sql: &mut Connection,
        tables: &[&CatalogTable],
        needs_whole_rows: Option<&str>,
    ) -> Result<()> {
        tables.iter().try_for_each(|table| self.check_publishable(table, needs_whole_rows))?;
        let lacks = tables.iter().filter_map(|table| self.lack(table, needs_whole_rows));
        let (problems, statements): (Vec<_>, Vec<_>) = lacks.map(|it| (it.message, it.sql)).unzip();
        let statements = statements.concat();
        if self.may_alter {
            for statement in statements {
                // While it waits for its lock, the application's queries would queue behind it.
                sql.execute(&format!("SET LOCAL lock_timeout = '250ms'; {statement}"))
                    .map_err(|error| error.at(statement.trim_end_matches(';')))?;
                info!("ran {statement}");
            }
        } else if !problems.is_empty() {
            return Err(Error::new(problems.join(";\n       "))
                .fix(format!("{}\n       {ALTERNATIVES}", statements.join("\n       "),)));
        }
        Ok(())
    }

    /// What [`IdentityPolicy::enforce`] would refuse or alter.
    pub fn inspect(
        self,
        tables: &[CatalogTable],
        needs_whole_rows: Option<&str>,
        findings: &mut Findings,
    ) {
        for table in tables {
            if findings.keep(self.check_publishable(table, needs_whole_rows)).is_none() {
                continue;
            }
            match self.lack(table, needs_whole_rows) {
                Some(lack) if self.may_alter => {
                    findings.warning(lack.advice("the run will do that"))
                }
                Some(lack) => findings.problem(lack.advice(ALTERNATIVES)),
                None => {}
            }
        }
    }

    /// Refuses what `REPLICA IDENTITY FULL` cannot mend. A virtual column is never published, and
    /// PostgreSQL rejects updates of a table whose identity has an unpublished column.
    fn check_publishable(self, table: &CatalogTable, needs_whole_rows: Option<&str>) -> Result<()> {
        check_logged(table)?;
        let lack = self.lack(table, needs_whole_rows);
        let is_full = table.members.iter().any(|it| it.identity == 'f' && !it.is_partitioned);
        if !table.omits_virtual_columns || (!is_full && lack.is_none()) {
            return Ok(());
        }
        let (name, columns) = (&table.name, table.omitted.join(", "));
        let harm = format!(
            "REPLICA IDENTITY FULL would make your own UPDATEs on {name} fail once it is published, \
             since it has the virtual column {columns}"
        );
        let error =
            Error::new(lack.map_or(harm.clone(), |it| format!("{}; and {harm}", it.message)));
        let other_ways = "or make that column STORED, or leave the table out with --tables";
        Err(match needs_whole_rows.filter(|_| !self.allows_partial_rows) {
            _ if table.members[0].key.is_empty() => error
                .fix(format!("give it a primary key and REPLICA IDENTITY DEFAULT; {other_ways}")),
            Some(_) => error.fix(format!("use {}=allow; {other_ways}", PARTIAL_ROWS.key)),
            None => {
                let members = table.members.iter().filter(|it| matches!(it.identity, 'f' | 'n'));
                let reset =
                    |it: &Member| format!("ALTER TABLE {} REPLICA IDENTITY DEFAULT;", it.name);
                let (statements, advice) = (members.map(reset).collect(), Some(other_ways.into()));
                error.fix(Remedy::Sql { statements, advice })
            }
        })
    }

    fn lack(self, table: &CatalogTable, needs_whole_rows: Option<&str>) -> Option<Finding> {
        let needs_whole_rows = needs_whole_rows.filter(|_| !self.allows_partial_rows);
        let lacking: Vec<_> = (table.members.iter())
            .filter_map(|member| Some((&member.name, shortfall(table, member, needs_whole_rows)?)))
            .collect();
        let (first, why) = lacking.first()?;
        let alter = |(name, _): &(_, _)| format!("ALTER TABLE {name} REPLICA IDENTITY FULL;");
        Some(lacking.iter().map(alter).fold(Finding::new(format!("{first} {why}")), Finding::sql))
    }
}

fn check_logged(table: &CatalogTable) -> Result<()> {
    let Some(Member { name, .. }) = table.members.iter().find(|member| !member.is_logged) else {
        return Ok(());
    };
    Err(Error::new(format!("changes to {name} are not logged")).fix(Remedy::sql_and(
        format!("ALTER TABLE {name} SET LOGGED;"),
        "or leave it out with --tables",
    )))
}

fn shortfall(
    table: &CatalogTable,
    member: &Member,
    needs_whole_rows: Option<&str>,
) -> Option<String> {
    const HARM: &str = "so publishing it would make your own UPDATEs on it fail";
    if member.identity == 'f' {
        None
    } else if member.identity == 'n' {
        Some(format!("has REPLICA IDENTITY NOTHING, {HARM}"))
    } else if member.key.is_empty() {
        Some(format!("has no primary key, or a deferrable one, {HARM}"))
    } else if member.key != table.key {
        Some(format!("logs a key that does not find a row of {}", table.name))
    } else {
        needs_whole_rows.map(|setting| {
            format!(
                "does not log whole rows, which {setting} needs (unless {}=allow)",
                PARTIAL_ROWS.key
            )
        })
    }
}
