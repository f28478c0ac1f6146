//! A session with the target.
//!
//! In MySQL a definition commits the open transaction, which would leave rows at the target with
//! no checkpoint. So a table is created through another connection. An alteration cannot be, as it
//! would wait for our own locks: the transaction is rolled back, and redone from a journal once the
//! table is altered. That is sound because only additions and widenings come this way, and they can
//! be found done after a crash. Drops wait until after the commit.

use std::mem::take;

use afterimage_engine::{Lease, LeaseKeeper};
use afterimage_model::{Error, Result, TableName};
use afterimage_sql::{Batch, Database, Parameter, Statement, StoredTable};

use super::catalogue;
use super::dialect::MySql;
use super::faults::{explain, too_large};
use super::journal::Journal;
use super::script::Script;
use crate::address::Address;
use crate::connection::{Connection, Flavor};
use crate::fault::Fault;
use crate::lease::LeaseSession;
use crate::quote::literal;

const SESSION: &str = "
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET foreign_key_checks = 0, unique_checks = 1;
    SELECT @@max_allowed_packet";

const CLAIM_LOCK: &str = "claim";
const CLAIM_SECONDS: u32 = 60;
/// A table or a column is there already.
const DUPLICATES: [u16; 2] = [1050, 1060];

pub(super) struct Session {
    pub connection: Connection,
    pub address: Address,
    /// The comment on the tables that this pipeline creates.
    signature: String,
    largest_packet: usize,
    journal: Option<Journal>,
    must_redo: bool,
    is_alone: bool,
    is_shared: bool,
    keeper: LeaseKeeper<LeaseSession>,
}

impl Session {
    pub fn open(address: Address, pipeline_name: &str) -> Result<Self> {
        let mut connection = Connection::open(&address)?;
        Ok(Self {
            largest_packet: connection.row(SESSION)?.get(0)?,
            connection,
            address,
            signature: format!("Made by the afterimage pipeline {pipeline_name}"),
            journal: None,
            must_redo: false,
            is_alone: false,
            is_shared: false,
            keeper: LeaseKeeper::Idle,
        })
    }

    /// The connection, with all of the open transaction in place.
    fn current(&mut self) -> Result<&mut Connection> {
        if let Some(journal) = &mut self.journal
            && take(&mut self.must_redo)
        {
            journal.redo(&mut self.connection)?;
        }
        Ok(&mut self.connection)
    }

    fn record(&mut self, script: &Script, counts: &[u64]) -> Result<()> {
        self.journal.iter_mut().try_for_each(|journal| journal.record(&script.sql, counts))
    }

    /// The server would close the connection, which looks like a passing failure.
    fn check_size(&self, script: &Script) -> Result<()> {
        let bytes = script.sql.len() + 2;
        if bytes < self.largest_packet {
            Ok(())
        } else {
            Err(too_large(bytes, self.largest_packet))
        }
    }

    fn runs_as_expected(&mut self, script: &Script) -> Result<bool> {
        if self.check_size(script).is_err() {
            return Ok(false);
        }
        match self.connection.run(&script.sql) {
            Ok(counts) => self.record(script, &counts).map(|()| script.is_borne_out_by(&counts)),
            Err(fault) if fault.is_transient() => Err(fault.into()),
            Err(_) => Ok(false),
        }
    }

    fn end(&mut self, sql: &str) -> Result<()> {
        self.journal = None;
        self.connection.run(sql).map_err(explain)?;
        if take(&mut self.is_alone) {
            self.connection.unlock(CLAIM_LOCK)?;
            self.connection.expire_when_idle(None)?;
        }
        Ok(())
    }

    fn explain_definition(&self, fault: Fault) -> Error {
        if self.is_shared && DUPLICATES.contains(&fault.code()) {
            return Error::transient("another process has just made that table or column");
        }
        explain(fault)
    }
}

impl Database for Session {
    type Dialect = MySql;

    const BATCHES: bool = true;
    const IS_SHAREABLE: bool = true;
    const DEFINITIONS_COMMIT: bool = true;

    fn address(&self) -> String {
        self.address.to_string()
    }

    fn lease(&mut self, pipeline: &str, is_shared: bool) -> Result<Lease> {
        let (address, name) = (&self.address, format!("target {pipeline}"));
        if is_shared && !std::mem::replace(&mut self.is_shared, true) {
            // We may wait for a paused writer whose lanes are about to become ours.
            let limit = address.timeout.as_secs();
            let sql =
                format!("SET lock_wait_timeout = {limit}, innodb_lock_wait_timeout = {limit}");
            self.connection.run(&sql)?;
        }
        self.keeper.lease(address.timeout, || LeaseSession::open(address, name, is_shared))
    }

    fn wear(&mut self, badge: &str) -> Result<()> {
        self.connection.lock(badge, 0).map(drop)
    }

    fn evict(&mut self, badge: &str) -> Result<()> {
        self.connection.evict(badge)
    }

    fn place(&self, source: &TableName) -> TableName {
        let table = &source.table;
        TableName::new(
            "",
            if self.connection.folds_names { table.to_lowercase() } else { table.clone() },
        )
    }

    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>> {
        catalogue::tables_like(&mut self.connection, name)
    }

    fn describe(&mut self, name: &TableName) -> Result<StoredTable> {
        catalogue::describe(&mut self.connection, name)
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        self.must_redo = true;
        self.connection.run("ROLLBACK")?;
        self.connection.run(sql).map(drop).map_err(|fault| self.explain_definition(fault))
    }

    /// Text is compared byte by byte, with its trailing spaces, so that no two keys become one.
    fn create(&mut self, sql: &str) -> Result<()> {
        let collation = match self.connection.flavor {
            Flavor::MySql => "utf8mb4_0900_bin",
            Flavor::MariaDb => "utf8mb4_nopad_bin",
        };
        let signature = literal(&self.signature);
        let sql =
            format!("{sql} ENGINE InnoDB CHARSET utf8mb4 COLLATE {collation} COMMENT {signature}");
        Connection::open(&self.address)?
            .run(&sql)
            .map(drop)
            .map_err(|fault| self.explain_definition(fault))
    }

    /// One with rows is the work of an earlier pipeline of this name, or a copy of ours.
    fn has_created(&mut self, name: &TableName) -> Result<bool> {
        let is_signed = catalogue::comment(&mut self.connection, name)? == self.signature;
        Ok(is_signed && catalogue::is_empty(self.current()?, name)?)
    }

    fn discard(&mut self, sql: &str) -> Result<()> {
        self.current()?.run(sql).map(drop).map_err(explain)
    }

    fn begin(&mut self) -> Result<()> {
        (self.journal, self.must_redo) = (Some(Journal::default()), true);
        Ok(())
    }

    fn begin_alone(&mut self) -> Result<()> {
        // A pause in here would keep every pipeline from starting.
        self.connection.expire_when_idle(Some(self.address.timeout))?;
        if self.connection.lock(CLAIM_LOCK, CLAIM_SECONDS)? == Lease::Busy {
            return Err(Error::transient("another pipeline is slow to start on this target"));
        }
        self.is_alone = true;
        self.begin()
    }

    fn commit(&mut self) -> Result<()> {
        self.current()?;
        self.end("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        self.end("ROLLBACK")
    }

    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        let script = Script::of(statement, parameters);
        self.check_size(&script)?;
        let counts = self.current()?.run(&script.sql).map_err(explain)?;
        self.record(&script, &counts)?;
        Ok(counts.iter().sum())
    }

    fn pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>> {
        let script = Script::of(&Statement::new(sql.to_owned()), &[parameter.into()]);
        let rows = self.current()?.rows(&script.sql)?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
    }

    fn attempt(&mut self, batch: &Batch) -> Result<bool> {
        self.current()?.run("SAVEPOINT attempt")?;
        let start = self.journal.as_ref().map_or(0, Journal::length);
        for script in Script::of_runs(batch.runs()) {
            if !self.runs_as_expected(&script)? {
                self.connection.run("ROLLBACK TO attempt")?;
                self.journal.iter_mut().try_for_each(|journal| journal.truncate(start))?;
                return Ok(false);
            }
        }
        Ok(true)
    }
}
