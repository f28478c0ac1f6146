//! A session with the target.

use afterimage_engine::{Lease, LeaseKeeper};
use afterimage_model::{Error, Remedy, Result, TableName, TableSelection};
use afterimage_schema::Schema;
use afterimage_sql::{
    Batch, BatchOutcome, Database, Lookup, Match, Parameter, Redefinition, Referrer, Statement,
    StoredTable, UniqueIndex, lost_ddl_race,
};

use super::dialect::{self, Postgres};
use super::errors::{Role, add_row_details, explain, explain_deferred};
use super::pipeline::Pipeline;
use super::{catalog, constraints, encode, lookup};
use crate::address::Address;
use crate::origin;
use crate::schema::{self, PostgresSchema};
use crate::types::Types;
use crate::wire::{
    AdvisoryLock, Connection, INSUFFICIENT_PRIVILEGE, LeaseSession, Mode, TextRow, identifier,
};

/// The first halves of the keys of advisory locks. The source's lease has the number before these.
pub(super) const LEASE_LOCK: u32 = 0x6166_7432;
const CLAIM_LOCK: u32 = 0x6166_7433;
const WRITER_LOCK: u32 = 0x6166_7434;
const NAMED_LOCK: u32 = 0x6166_7435;

/// A plan made while a table was small would go on reading all of it as it grows, hence no
/// sequential scans where an index will do. Commits stay durable whatever the server's default
/// is or becomes.
const SESSION: &str = "
    SET enable_seqscan = off;
    SELECT set_config('synchronous_commit',
                      replace(current_setting('synchronous_commit'), 'off', 'on'), false),
           quote_ident(current_user)";

/// Their replies fit in the socket's buffers.
const CREATIONS_AT_A_TIME: usize = 500;

const OBJECT_IN_USE: &str = "55006";
/// A table, schema, type or column is there already.
const DUPLICATES: [&str; 5] = ["23505", "42P06", "42P07", "42701", "42710"];

pub(super) struct Session {
    pipeline: Pipeline,
    keeper: LeaseKeeper<LeaseSession>,
    is_shared: bool,
    has_rivals: bool,
    is_replica: bool,
    address: Address,
    /// The schema of the checkpoint, and of the tables whose source names none.
    home: String,
    pub(super) role: Role,
    types: Types,
    /// Found out when it is first needed.
    can_mark: Option<bool>,
}

impl Session {
    pub fn open(address: &Address, pipeline_name: &str) -> Result<Self> {
        let mut connection = Connection::open(address, Mode::Sql)?;
        let address = connection.address().clone();
        let name = connection.execute(SESSION)?.iter().map(|row| row.text(1)).collect();
        let role = Role { name, server_version: connection.major_version() };
        let is_replica = match connection.execute("SET session_replication_role = replica") {
            Err(error) if error.code() != Some(INSUFFICIENT_PRIVILEGE) => return Err(error),
            outcome => outcome.is_ok(),
        };
        Ok(Self {
            home: catalog::home_schema(&mut connection, pipeline_name)?,
            pipeline: Pipeline::new(connection),
            keeper: LeaseKeeper::Idle,
            is_shared: false,
            has_rivals: false,
            is_replica,
            address,
            role,
            types: Types::default(),
            can_mark: None,
        })
    }

    pub(super) fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<TextRow>> {
        let rows = self.pipeline.idle().and_then(|connection| connection.query(sql, parameters));
        rows.map_err(|error| explain(error, &self.role))
    }

    /// Runs the statements, with whatever was queued, in one round trip.
    fn run(&mut self, statements: &[&str]) -> Result<()> {
        statements.iter().try_for_each(|sql| self.pipeline.queue(sql))?;
        self.pipeline.idle().map(drop).map_err(|error| explain(error, &self.role))
    }

    /// Undoes all of `work` if the server refuses any of it.
    fn atomically(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.pipeline.queue("SAVEPOINT whole")?;
        let outcome = work(self);
        if outcome.as_ref().is_err_and(Error::is_transient) {
            return outcome;
        }
        if outcome.is_err() {
            self.pipeline.queue("ROLLBACK TO whole")?;
        }
        self.pipeline.queue("RELEASE whole").and(outcome)
    }
}

impl Database for Session {
    type Dialect = Postgres;
    type SchemaDialect = PostgresSchema;

    const BATCHES: bool = true;
    const PIPELINES_BATCHES: bool = true;
    const IS_SHAREABLE: bool = true;

    fn address(&self) -> String {
        self.address.to_string()
    }

    fn fingerprint(&mut self) -> Result<String> {
        origin::fingerprint(self.pipeline.idle()?)
    }

    fn mark_origin(&mut self, marks: &[String]) -> Result<()> {
        if self.can_mark.is_none() {
            self.can_mark = Some(origin::can_mark(self.pipeline.idle()?)?);
        }
        let statements = origin::marking(marks).into_iter().filter(|_| self.can_mark == Some(true));
        Vec::from_iter(statements).iter().try_for_each(|sql| self.pipeline.queue(sql))
    }

    fn lease(&mut self, pipeline: &str, is_shared: bool) -> Result<Lease> {
        if is_shared && !std::mem::replace(&mut self.is_shared, true) {
            // We may wait for a paused writer whose partitions are about to become ours.
            self.run(&[&format!("SET lock_timeout = {}", self.address.timeout.as_millis())])?;
        }
        let (address, lock) = (&self.address, AdvisoryLock::new(LEASE_LOCK, pipeline));
        self.keeper.lease(address.timeout, || LeaseSession::open(address, lock, is_shared))
    }

    fn expect_ddl_races(&mut self) {
        self.has_rivals = true;
    }

    fn tag_session(&mut self, tag: &str) -> Result<()> {
        AdvisoryLock::new(WRITER_LOCK, tag).tag_session(self.pipeline.idle()?)
    }

    fn terminate_session(&mut self, tag: &str) -> Result<()> {
        AdvisoryLock::new(WRITER_LOCK, tag).terminate_holders(self.pipeline.idle()?)
    }

    fn open_lane(&self, pipeline: &str) -> Result<Option<Self>> {
        let mut lane = Self::open(&self.address, pipeline)?;
        lane.run(&[&format!("SET lock_timeout = {}", self.address.timeout.as_millis())])?;
        Ok(Some(lane))
    }

    fn target_name(&self, source: &TableName) -> TableName {
        let schema = if source.schema.is_empty() { &self.home } else { &source.schema };
        TableName::new(schema, &source.table)
    }

    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>> {
        catalog::tables_like(self.pipeline.idle()?, name)
    }

    fn describe(&mut self, name: &TableName) -> Result<StoredTable> {
        self.describe_each(&[name])?.remove(0)
    }

    fn describe_each(&mut self, names: &[&TableName]) -> Result<Vec<Result<StoredTable>>> {
        catalog::describe_each(self.pipeline.idle()?, &mut self.types, names)
    }

    fn list_tables(&mut self) -> Result<Vec<TableName>> {
        catalog::list_tables(self.pipeline.idle()?)
    }

    fn has_table(&mut self, name: &TableName) -> Result<bool> {
        catalog::has_table(self.pipeline.idle()?, name)
    }

    fn read_schema(&mut self, selection: &TableSelection) -> Result<Schema> {
        schema::read(self.pipeline.idle()?, &mut self.types, selection)
    }

    fn schema_dialect(&mut self) -> Result<PostgresSchema> {
        Ok(PostgresSchema)
    }

    fn writes_as_replica(&self) -> bool {
        self.is_replica
    }

    fn try_lock(&mut self, name: &str) -> Result<bool> {
        Ok(AdvisoryLock::new(NAMED_LOCK, name).try_to_take(self.pipeline.idle()?, false)?
            == Lease::Held)
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        AdvisoryLock::new(NAMED_LOCK, name).release(self.pipeline.idle()?)
    }

    fn unique_indexes(&mut self, table: &StoredTable) -> Result<Vec<UniqueIndex>> {
        constraints::unique_indexes(self.pipeline.idle()?, table)
    }

    fn referrers(&mut self, name: &TableName) -> Result<Vec<Referrer>> {
        constraints::referrers(self.pipeline.idle()?, name)
    }

    fn row_security(&mut self, name: &TableName) -> Result<Option<Remedy>> {
        constraints::row_security(self.pipeline.idle()?, name, &self.role.name)
    }

    /// `IF NOT EXISTS` would ask for the right to create schemas even where there is no need.
    fn ensure_schema(&mut self, name: &TableName) -> Result<()> {
        let sql = "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1";
        if self.query(sql, &[&name.schema])?.is_empty() {
            self.run_ddl(&format!("CREATE SCHEMA {}", identifier(&name.schema)))?;
        }
        Ok(())
    }

    fn run_ddl(&mut self, sql: &str) -> Result<()> {
        match self.run(&["SAVEPOINT definition", sql, "RELEASE definition"]) {
            // A table cannot be altered while checks of its rows are still deferred.
            Err(error) if error.code() == Some(OBJECT_IN_USE) => self.run(&[
                "ROLLBACK TO definition",
                "RELEASE definition",
                "SET CONSTRAINTS ALL IMMEDIATE",
                sql,
                "SET CONSTRAINTS ALL DEFERRED",
            ]),
            Err(error)
                if (self.is_shared || self.has_rivals)
                    && error.code().is_some_and(|it| DUPLICATES.contains(&it)) =>
            {
                Err(lost_ddl_race(error))
            }
            outcome => outcome,
        }
    }

    fn try_ddl(&mut self, statements: &[String]) -> Result<()> {
        self.atomically(|session| statements.iter().try_for_each(|sql| session.run_ddl(sql)))
    }

    fn create_tables(&mut self, statements: &[String]) -> Result<()> {
        let statements = Vec::from_iter(statements.iter().map(String::as_str));
        let mut parts = statements.chunks(CREATIONS_AT_A_TIME);
        self.atomically(|session| parts.try_for_each(|part| session.run(part)))
    }

    fn redefinition(&mut self, change: &Redefinition) -> Result<Vec<String>> {
        let key = constraints::primary_key(self.pipeline.idle()?, &change.table.name)?;
        Ok(vec![dialect::redefinition(change, key.as_deref())])
    }

    fn begin(&mut self) -> Result<()> {
        self.pipeline.queue("BEGIN")?;
        self.pipeline.queue("SET CONSTRAINTS ALL DEFERRED")
    }

    fn begin_exclusive(&mut self) -> Result<()> {
        let lock = format!("SELECT pg_catalog.pg_advisory_xact_lock({CLAIM_LOCK}, 0)");
        // A pause in here would keep every pipeline from starting.
        let limit = self.address.timeout.as_millis();
        let limit = format!("SET LOCAL idle_in_transaction_session_timeout = {limit}");
        self.run(&["BEGIN", &limit, &lock])
    }

    fn check_deferred(&mut self) -> Result<()> {
        let checked = self.run(&["SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"]);
        checked.map_err(|error| explain_deferred(error, &self.role))
    }

    fn commit(&mut self) -> Result<()> {
        self.run(&["COMMIT"]).map_err(|error| explain_deferred(error, &self.role))
    }

    fn rollback(&mut self) -> Result<()> {
        self.run(&["ROLLBACK"])
    }

    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        let count = self.pipeline.execute(statement, parameters);
        count.map_err(|error| {
            let error = explain(error, &self.role);
            add_row_details(error, &mut self.pipeline, statement, parameters)
        })
    }

    /// The tables have often just been filled, and a nested loop chosen by their old statistics
    /// would take quadratic time.
    fn execute_join(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        self.pipeline.queue("SET LOCAL enable_seqscan = on")?;
        self.pipeline.queue("SET LOCAL enable_nestloop = off")?;
        let count = self.execute(statement, parameters)?;
        self.pipeline.queue("SET LOCAL enable_seqscan = off")?;
        self.pipeline.queue("SET LOCAL enable_nestloop TO DEFAULT")?;
        Ok(count)
    }

    fn compare(&mut self, lookup: &Lookup, rows: &[Vec<Parameter>]) -> Result<Vec<Match>> {
        let found =
            self.pipeline.try_query(&lookup::comparison(lookup), lookup::arrays(lookup, rows));
        let found = found.map_err(|error| explain(error, &self.role))?;
        found.iter().map(|it| Ok(Match { row: it.get(0)?, is_same: it.is_true(1) })).collect()
    }

    fn note(&mut self, lookup: &Lookup, marks: &TableName, keys: &[Vec<Parameter>]) -> Result<()> {
        let noted =
            self.pipeline.try_query(&lookup::note(lookup, marks), lookup::arrays(lookup, keys));
        noted.map(drop).map_err(|error| explain(error, &self.role))
    }

    fn first_row(&mut self, query: &Statement, row: &[Parameter]) -> Result<Option<Vec<String>>> {
        let row = Vec::from_iter(row.iter().filter_map(encode::text));
        let rows = self.query(&query.sql, &Vec::from_iter(row.iter().map(|text| &**text)))?;
        Ok(rows
            .into_iter()
            .next()
            .map(|row| row.0.into_iter().map(Option::unwrap_or_default).collect()))
    }

    fn query_pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>> {
        let rows = self.query(sql, &[parameter])?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
    }

    fn attempt<'a>(
        &mut self,
        batches: impl Iterator<Item = Option<Batch<'a>>>,
    ) -> Result<BatchOutcome> {
        self.pipeline.attempt(batches)
    }
}
