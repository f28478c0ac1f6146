//! A session with the target.
//!
//! In MySQL, DDL commits the open transaction, which would leave rows at the target with no
//! checkpoint. So a table is created through another connection. An `ALTER TABLE` cannot go that
//! way, as it would wait for our own locks. Instead the transaction is rolled back, the table is
//! altered, and the transaction is replayed from a journal. After a crash, additions and renames
//! are undone, and it does no harm that a widening or the start of a reload is already done. Drops
//! wait until after the commit.

use std::mem::take;

use afterimage_engine::{Lease, LeaseKeeper};
use afterimage_model::{Error, Remedy, Result, TableName, TableSelection};
use afterimage_schema::Schema;
use afterimage_sql::{
    Batch, BatchOutcome, Database, Lookup, Match, Parameter, Redefinition, Statement, StoredTable,
    UniqueIndex, lost_ddl_race,
};

use super::dialect::{self, MySql};
use super::errors::{explain, read_only, too_large};
use super::journal::Journal;
use super::script::Script;
use super::{catalog, lookup};
use crate::address::Address;
use crate::connection::{Connection, Flavor, TextRow};
use crate::lease::LeaseSession;
use crate::quote::{identifier, literal};
use crate::role::{self, Replication};
use crate::schema::{self, MySqlSchema};

const SESSION: &str = "
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET foreign_key_checks = 0, unique_checks = 1;
    SELECT @@max_allowed_packet";

const CLAIM_LOCK: &str = "claim";
const CLAIM_SECONDS: u32 = 60;
/// A table or a column is there already.
const DUPLICATES: [&str; 2] = ["1050", "1060"];
const UNKNOWN_DATABASE: &str = "1049";

pub(super) fn lease_name(pipeline: &str) -> String {
    format!("target {pipeline}")
}

pub(super) struct Session {
    pub connection: Connection,
    pub address: Address,
    /// The comment on the tables that this pipeline creates.
    signature: String,
    largest_packet: usize,
    journal: Option<Journal>,
    must_replay: bool,
    /// The statements that mark the open transaction.
    marking: String,
    is_exclusive: bool,
    is_shared: bool,
    has_rivals: bool,
    schema_dialect: Option<MySqlSchema>,
    keeper: LeaseKeeper<LeaseSession>,
}

impl Session {
    pub fn open(address: Address, pipeline_name: &str) -> Result<Self> {
        let mut connection = Connection::open(&address).map_err(|error| {
            if error.code() != Some(UNKNOWN_DATABASE) {
                return error;
            }
            let create = format!("CREATE DATABASE {};", identifier(&address.database));
            error.fix(Remedy::sql_and(create, "or correct the URL's database"))
        })?;
        Ok(Self {
            largest_packet: connection.row(SESSION)?.get(0)?,
            address: connection.address.clone(),
            connection,
            signature: format!("{}{pipeline_name}", super::SIGNATURE),
            journal: None,
            must_replay: false,
            marking: String::new(),
            is_exclusive: false,
            is_shared: false,
            has_rivals: false,
            schema_dialect: None,
            keeper: LeaseKeeper::Idle,
        })
    }

    /// The connection, with all of the open transaction in place.
    fn current(&mut self) -> Result<&mut Connection> {
        if let Some(journal) = &mut self.journal
            && take(&mut self.must_replay)
        {
            journal.replay(&mut self.connection)?;
        }
        Ok(&mut self.connection)
    }

    fn record(&mut self, script: &Script, counts: &[u64]) -> Result<()> {
        self.journal.iter_mut().try_for_each(|journal| journal.record(&script.sql, counts))
    }

    fn run_script(&mut self, script: &Script) -> Result<u64> {
        check_size(script, self.largest_packet)?;
        let counts = self.current()?.run(&script.sql).map_err(explain)?;
        self.record(script, &counts)?;
        Ok(counts.iter().sum())
    }

    /// Stops at the first script that fails or matches an unexpected number of rows, and leaves the
    /// rollback to the caller.
    fn run_batches<'a>(
        &mut self,
        batches: impl Iterator<Item = Option<Batch<'a>>>,
    ) -> Result<BatchOutcome> {
        for batch in batches {
            let Some(batch) = batch else { return Ok(BatchOutcome::NotApplied) };
            for script in Script::of_runs(batch.runs()) {
                let run = |()| self.connection.run(&script.sql);
                match check_size(&script, self.largest_packet).and_then(run) {
                    Ok(counts) if script.expects(&counts) => self.record(&script, &counts)?,
                    Err(error) if error.is_transient() => return Err(error),
                    Ok(_) | Err(_) => return Ok(BatchOutcome::NotApplied),
                }
            }
        }
        Ok(BatchOutcome::Applied)
    }

    /// Text is compared byte by byte, with its trailing spaces, so that no two keys become one.
    pub fn table_options(&self) -> &'static str {
        match self.connection.flavor {
            Flavor::MySql => "ENGINE InnoDB CHARSET utf8mb4 COLLATE utf8mb4_0900_bin",
            Flavor::MariaDb => "ENGINE InnoDB CHARSET utf8mb4 COLLATE utf8mb4_nopad_bin",
        }
    }

    fn end(&mut self, sql: &str) -> Result<()> {
        self.journal = None;
        self.marking.clear();
        self.check_not_demoted()?;
        self.connection.run(sql).map_err(explain)?;
        if take(&mut self.is_exclusive) {
            self.connection.unlock(CLAIM_LOCK)?;
            self.connection.expire_when_idle(None)?;
        }
        Ok(())
    }

    /// A privileged account could write to a server of a list that has turned read-only.
    fn check_not_demoted(&mut self) -> Result<()> {
        if self.address.is_list() && role::is_read_only(&mut self.connection)? {
            return Err(read_only(Error::new(format!("{} is read-only", self.address.server))));
        }
        Ok(())
    }

    /// While the primary of a list is away, a replica that lacks `read_only` would take our writes.
    pub fn check_not_replica(&mut self) -> Result<()> {
        if self.address.is_list()
            && role::replication(&mut self.connection)? == Replication::Running
        {
            return Err(read_only(Error::new(format!("{} is a replica", self.address.server))));
        }
        Ok(())
    }

    fn explain_ddl(&self, error: Error) -> Error {
        let error = explain(error);
        let is_duplicate = error.code().is_some_and(|code| DUPLICATES.contains(&code));
        if (self.is_shared || self.has_rivals) && is_duplicate {
            lost_ddl_race(error)
        } else {
            error
        }
    }
}

/// A server closes the connection on a packet that is too large, which would look transient.
fn check_size(script: &Script, largest_packet: usize) -> Result<()> {
    let bytes = script.sql.len() + 2;
    if bytes < largest_packet { Ok(()) } else { Err(too_large(bytes, largest_packet)) }
}

impl Database for Session {
    type Dialect = MySql;
    type SchemaDialect = MySqlSchema;

    const BATCHES: bool = true;
    const IS_SHAREABLE: bool = true;
    const DDL_COMMITS: bool = true;

    fn address(&self) -> String {
        self.address.to_string()
    }

    fn fingerprint(&mut self) -> Result<String> {
        self.connection.fingerprint()
    }

    /// A mark is the name of a savepoint. The log has none that is set before the first change, so they
    /// wait for the commit. A reader of the log takes a transaction only once it has all of it.
    fn mark_origin(&mut self, marks: &[String]) -> Result<()> {
        self.marking.extend(marks.iter().map(|mark| format!("SAVEPOINT {};", identifier(mark))));
        Ok(())
    }

    fn lease(&mut self, pipeline: &str, is_shared: bool) -> Result<Lease> {
        let (address, name) = (&self.address, lease_name(pipeline));
        if is_shared && !std::mem::replace(&mut self.is_shared, true) {
            // We may wait for a paused writer whose partitions are about to become ours.
            let limit = address.timeout.as_secs();
            let sql =
                format!("SET lock_wait_timeout = {limit}, innodb_lock_wait_timeout = {limit}");
            self.connection.run(&sql)?;
        }
        self.keeper.lease(address.timeout, || LeaseSession::open(address, name, is_shared))
    }

    fn expect_ddl_races(&mut self) {
        self.has_rivals = true;
    }

    fn tag_session(&mut self, tag: &str) -> Result<()> {
        self.connection.lock(tag, 0).map(drop)
    }

    fn terminate_session(&mut self, tag: &str) -> Result<()> {
        self.connection.terminate_holder(tag)
    }

    fn target_name(&self, source: &TableName) -> TableName {
        let table = &source.table;
        TableName::new(
            "",
            if self.connection.folds_names { table.to_lowercase() } else { table.clone() },
        )
    }

    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>> {
        catalog::tables_like(&mut self.connection, name)
    }

    fn list_tables(&mut self) -> Result<Vec<TableName>> {
        catalog::list_tables(&mut self.connection)
    }

    fn has_table(&mut self, name: &TableName) -> Result<bool> {
        catalog::has_table(&mut self.connection, name)
    }

    fn describe_each(&mut self, names: &[&TableName]) -> Result<Vec<Result<StoredTable>>> {
        let mut tables = Vec::new();
        for names in names.chunks(catalog::TABLES_AT_A_TIME) {
            match catalog::describe_each(&mut self.connection, names) {
                Ok(described) => tables.extend(described),
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => tables.extend(names.iter().map(|name| self.describe(name))),
            }
        }
        Ok(tables)
    }

    fn describe(&mut self, name: &TableName) -> Result<StoredTable> {
        catalog::describe(&mut self.connection, name)
    }

    fn read_schema(&mut self, selection: &TableSelection) -> Result<Schema> {
        schema::read(&mut self.connection, "", selection)
    }

    fn schema_dialect(&mut self) -> Result<MySqlSchema> {
        if self.schema_dialect.is_none() {
            self.schema_dialect = Some(MySqlSchema::of(&mut self.connection)?);
        }
        Ok(self.schema_dialect.clone().unwrap_or_default())
    }

    fn try_lock(&mut self, name: &str) -> Result<bool> {
        Ok(self.connection.lock(name, 0)? == Lease::Held)
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        self.connection.unlock(name)
    }

    fn unique_indexes(&mut self, table: &StoredTable) -> Result<Vec<UniqueIndex>> {
        catalog::unique_indexes(&mut self.connection, table)
    }

    fn run_ddl(&mut self, sql: &str) -> Result<()> {
        self.must_replay = true;
        self.connection.run("ROLLBACK")?;
        self.check_not_demoted()?;
        self.connection.run(sql).map(drop).map_err(|error| self.explain_ddl(error))
    }

    fn try_ddl(&mut self, statements: &[String]) -> Result<()> {
        statements.iter().try_for_each(|sql| self.run_ddl(sql))
    }

    fn redefinition(&mut self, change: &Redefinition) -> Result<Vec<String>> {
        Ok(vec![dialect::redefinition(change)])
    }

    fn create_table(&mut self, sql: &str) -> Result<()> {
        self.create_tables(&[sql.to_owned()])
    }

    fn create_tables(&mut self, statements: &[String]) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        let options = format!("{} COMMENT {}", self.table_options(), literal(&self.signature));
        self.check_not_demoted()?;
        let mut other = Connection::open(&self.address)?;
        for statements in statements.chunks(catalog::TABLES_AT_A_TIME) {
            let script = Vec::from_iter(statements.iter().map(|sql| format!("{sql} {options}")));
            other.run(&script.join(";")).map_err(|error| self.explain_ddl(error))?;
        }
        Ok(())
    }

    /// A table that has our comment and also rows was left by an earlier pipeline of this name, or
    /// is a copy of one of ours.
    fn was_created_by_pipeline(&mut self, name: &TableName) -> Result<bool> {
        let is_signed = catalog::comment(&mut self.connection, name)? == self.signature;
        Ok(is_signed && !self.has_rows(&identifier(&name.table))?)
    }

    fn execute_apart(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        self.check_not_demoted()?;
        let counts = Connection::open(&self.address)?.run(&Script::of(statement, parameters).sql);
        Ok(counts.map_err(explain)?.iter().sum())
    }

    fn run_drop(&mut self, sql: &str) -> Result<()> {
        self.check_not_demoted()?;
        self.current()?.run(sql).map(drop).map_err(explain)
    }

    fn begin(&mut self) -> Result<()> {
        (self.journal, self.must_replay) = (Some(Journal::default()), true);
        Ok(())
    }

    fn begin_exclusive(&mut self) -> Result<()> {
        self.check_not_replica()?;
        // A pause in here would keep every pipeline from starting.
        self.connection.expire_when_idle(Some(self.address.timeout))?;
        if self.connection.lock(CLAIM_LOCK, CLAIM_SECONDS)? == Lease::Busy {
            return Err(Error::transient("another pipeline is slow to start on this target"));
        }
        self.is_exclusive = true;
        self.begin()
    }

    fn commit(&mut self) -> Result<()> {
        self.current()?;
        self.end(&format!("{}COMMIT", self.marking))
    }

    fn rollback(&mut self) -> Result<()> {
        self.end("ROLLBACK")
    }

    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        self.run_script(&Script::of(statement, parameters))
    }

    /// It stays out of the journal, since the answer may well lead to an alteration that changes it.
    fn has_rows(&mut self, relation: &str) -> Result<bool> {
        let rows = self.current()?.rows(&format!("SELECT 1 FROM {relation} LIMIT 1"));
        Ok(!rows.map_err(explain)?.is_empty())
    }

    fn compare(&mut self, lookup: &Lookup, rows: &[Vec<Parameter>]) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        for script in lookup::comparisons(lookup, rows) {
            check_size(&script, self.largest_packet)?;
            for answer in self.current()?.rows(&script.sql).map_err(explain)? {
                let number: usize = answer.get(0)?;
                matches.push(Match { row: number / 2, is_same: number % 2 == 1 });
            }
        }
        Ok(matches)
    }

    fn note(&mut self, lookup: &Lookup, marks: &TableName, keys: &[Vec<Parameter>]) -> Result<()> {
        lookup::notes(lookup, marks, keys).iter().try_for_each(|it| self.run_script(it).map(drop))
    }

    fn first_row(&mut self, query: &Statement, row: &[Parameter]) -> Result<Option<Vec<String>>> {
        let rows = self.current()?.rows(&Script::of(query, row).sql).map_err(explain)?;
        Ok(rows.into_iter().next().map(TextRow::into_texts))
    }

    fn query_pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>> {
        let script = Script::of(&Statement::new(sql.to_owned()), &[parameter.into()]);
        let rows = self.current()?.rows(&script.sql)?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
    }

    fn attempt<'a>(
        &mut self,
        batches: impl Iterator<Item = Option<Batch<'a>>>,
    ) -> Result<BatchOutcome> {
        self.current()?.run("SAVEPOINT attempt")?;
        let start = self.journal.as_ref().map_or(0, Journal::length);
        let outcome = self.run_batches(batches)?;
        if outcome == BatchOutcome::NotApplied {
            self.connection.run("ROLLBACK TO attempt")?;
            if let Some(journal) = &mut self.journal {
                journal.truncate(start);
            }
        }
        Ok(outcome)
    }
}
