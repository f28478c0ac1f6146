//! A session with the target.

use afterimage_engine::Lease;
use afterimage_model::{Result, TableName};
use afterimage_sql::{Batch, Database, Parameter, Statement, StoredTable};

use super::catalogue;
use super::dialect::Postgres;
use super::faults::{explain, explain_row};
use super::pipeline::Pipeline;
use crate::address::Address;
use crate::types::Types;
use crate::wire::{Connection, Fault, Mode, TextRow, identifier};

/// The first halves of advisory locks. The source's lease is the one before these.
const LEASE_LOCK: u32 = 0x6166_7432;
const CLAIM_LOCK: u32 = 0x6166_7433;

/// A plan made while a table was small would go on reading all of it as it grows, hence no
/// sequential scans where an index will do. Commits stay durable whatever the server's default
/// is or becomes.
const SESSION: &str = "
    SET enable_seqscan = off;
    SELECT set_config('synchronous_commit',
                      replace(current_setting('synchronous_commit'), 'off', 'on'), false)";

const INSUFFICIENT_PRIVILEGE: &str = "42501";
const OBJECT_IN_USE: &str = "55006";

pub(super) struct Session {
    pipeline: Pipeline,
    address: String,
    /// The schema of the checkpoint, and of the tables whose source names none.
    home: String,
    types: Types,
}

impl Session {
    pub fn open(address: &Address, pipeline_name: &str) -> Result<Self> {
        let mut connection = Connection::open(address, Mode::Sql)?;
        connection.execute(SESSION)?;
        match connection.execute("SET session_replication_role = replica") {
            Err(fault) if fault.code() != INSUFFICIENT_PRIVILEGE => return Err(fault.into()),
            _ => {}
        }
        Ok(Self {
            home: catalogue::home_schema(&mut connection, pipeline_name)?,
            pipeline: Pipeline::new(connection),
            address: address.to_string(),
            types: Types::default(),
        })
    }

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<TextRow>> {
        let rows = self.pipeline.idle().and_then(|connection| connection.query(sql, parameters));
        rows.map_err(explain)
    }

    /// Runs the statements, with whatever was queued, in one round trip.
    fn run(&mut self, statements: &[&str]) -> Result<(), Fault> {
        statements.iter().try_for_each(|sql| self.pipeline.queue(sql))?;
        self.pipeline.idle().map(drop)
    }
}

impl Database for Session {
    type Dialect = Postgres;

    const BATCHES: bool = true;

    fn address(&self) -> String {
        self.address.clone()
    }

    fn lease(&mut self, pipeline: &str) -> Result<Lease> {
        let sql = format!(
            "SELECT pg_catalog.pg_try_advisory_lock({LEASE_LOCK}, pg_catalog.hashtext($1))"
        );
        let held = self.query(&sql, &[pipeline])?.iter().any(|row| row.is_true(0));
        Ok(if held { Lease::Held } else { Lease::Busy })
    }

    fn place(&self, source: &TableName) -> TableName {
        let schema = if source.schema.is_empty() { &self.home } else { &source.schema };
        TableName::new(schema, &source.table)
    }

    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>> {
        catalogue::tables_like(self.pipeline.idle()?, name)
    }

    fn describe(&mut self, name: &TableName) -> Result<StoredTable> {
        catalogue::describe(self.pipeline.idle()?, &mut self.types, name)
    }

    /// `IF NOT EXISTS` would ask for the right to create schemas even where there is no need.
    fn make_room(&mut self, name: &TableName) -> Result<()> {
        let sql = "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1";
        if self.query(sql, &[&name.schema])?.is_empty() {
            self.define(&format!("CREATE SCHEMA {}", identifier(&name.schema)))?;
        }
        Ok(())
    }

    fn define(&mut self, sql: &str) -> Result<()> {
        let outcome = match self.run(&["SAVEPOINT definition", sql, "RELEASE definition"]) {
            // A table cannot be altered while checks of its rows are still deferred.
            Err(fault) if fault.code() == OBJECT_IN_USE => self.run(&[
                "ROLLBACK TO definition",
                "RELEASE definition",
                "SET CONSTRAINTS ALL IMMEDIATE",
                sql,
                "SET CONSTRAINTS ALL DEFERRED",
            ]),
            outcome => outcome,
        };
        outcome.map_err(explain)
    }

    fn begin(&mut self) -> Result<()> {
        self.pipeline.queue("BEGIN")?;
        Ok(self.pipeline.queue("SET CONSTRAINTS ALL DEFERRED")?)
    }

    fn begin_alone(&mut self) -> Result<()> {
        let lock = format!("SELECT pg_catalog.pg_advisory_xact_lock({CLAIM_LOCK}, 0)");
        self.run(&["BEGIN", &lock]).map_err(explain)
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.run(&["SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"])
            .map_err(explain)
    }

    fn commit(&mut self) -> Result<()> {
        self.run(&["COMMIT"]).map_err(explain)
    }

    fn rollback(&mut self) -> Result<()> {
        self.run(&["ROLLBACK"]).map_err(explain)
    }

    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        let count = self.pipeline.execute(statement, parameters);
        count.map_err(|fault| explain_row(fault, &mut self.pipeline, statement, parameters))
    }

    fn pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>> {
        let rows = self.query(sql, &[parameter])?;
        Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
    }

    fn attempt(&mut self, batch: &Batch) -> Result<bool> {
        Ok(self.pipeline.attempt(batch)?)
    }
}
