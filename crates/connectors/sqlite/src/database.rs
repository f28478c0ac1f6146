//! A database file, opened when it is first needed.

use std::path::{Path, PathBuf};

use afterimage_engine::Lease;
use afterimage_model::{Error, Result, TableName, TableSelection};
use afterimage_schema::Schema;
use afterimage_sql::{
    Database, Dialect, Lookup, Match, Parameter, Redefinition, Statement, StoredTable, UniqueIndex,
};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};

use crate::catalog::Names;
use crate::connection::{self, explain};
use crate::dialect::Sqlite;
use crate::lease::LockFile;
use crate::schema::{self, SqliteSchema};
use crate::{catalog, rebuild, source, values};

pub(crate) struct SqliteFile {
    path: PathBuf,
    // It is dropped before the lease, so the transaction ends before a standby can start.
    connection: Option<Connection>,
    lease: Option<LockFile>,
    lock: Option<LockFile>,
    names: Names,
    has_marks: bool,
}

impl SqliteFile {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self {
            path: connection::resolve(path)?,
            connection: None,
            lease: None,
            lock: None,
            names: Names::default(),
            has_marks: false,
        })
    }

    /// Creates the file if need be.
    fn connection(&mut self) -> Result<&Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => connection::open(&self.path, OpenFlags::SQLITE_OPEN_CREATE)?,
        };
        Ok(self.connection.insert(connection))
    }

    fn names(&mut self) -> Result<&Names> {
        let mut names = std::mem::take(&mut self.names);
        names.refresh(self.connection()?).map_err(explain)?;
        self.names = names;
        Ok(&self.names)
    }

    fn append_marks(&mut self, marks: Option<&str>) -> Result<()> {
        let logs = self.names()?.logs.clone();
        self.has_marks = marks.is_some() && !logs.is_empty();
        let connection = self.connection()?;
        logs.iter().try_for_each(|log| source::append_marks(connection, log, marks))
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        let outcome = self.connection()?.execute_batch(sql);
        outcome.map_err(|error| explain(error).at(self.path.display()))
    }
}

impl Database for SqliteFile {
    type Dialect = Sqlite;
    type SchemaDialect = SqliteSchema;

    fn address(&self) -> String {
        connection::address(&self.path)
    }

    fn fingerprint(&mut self) -> Result<String> {
        Ok(self.address())
    }

    fn mark_origin(&mut self, marks: &[String]) -> Result<()> {
        self.append_marks(Some(&marks.join(" ")))
    }

    fn lease(&mut self, pipeline: &str, _is_shared: bool) -> Result<Lease> {
        if self.lease.is_none() {
            self.lease = LockFile::take(&self.path, pipeline)?;
        }
        Ok(Lease::held_if(self.lease.is_some()))
    }

    fn target_name(&self, source: &TableName) -> TableName {
        TableName::new("", &source.table)
    }

    fn tables_like(&mut self, name: &TableName) -> Result<Vec<TableName>> {
        if self.connection.is_none() && matches!(self.path.try_exists(), Ok(false)) {
            return Ok(Vec::new());
        }
        Ok(self.names()?.like(&name.table))
    }

    fn list_tables(&mut self) -> Result<Vec<TableName>> {
        catalog::list_tables(self.connection()?).map_err(explain)
    }

    fn describe(&mut self, name: &TableName) -> Result<StoredTable> {
        catalog::describe(self.connection()?, name)
    }

    fn read_schema(&mut self, selection: &TableSelection) -> Result<Schema> {
        schema::read(self.connection()?, selection, true)
    }

    fn schema_dialect(&mut self) -> Result<SqliteSchema> {
        Ok(SqliteSchema)
    }

    fn try_lock(&mut self, name: &str) -> Result<bool> {
        self.lock = LockFile::take(&self.path, name)?;
        Ok(self.lock.is_some())
    }

    fn unlock(&mut self, _name: &str) -> Result<()> {
        self.lock = None;
        Ok(())
    }

    fn unique_indexes(&mut self, table: &StoredTable) -> Result<Vec<UniqueIndex>> {
        catalog::unique_indexes(self.connection()?, table).map_err(explain)
    }

    fn run_ddl(&mut self, sql: &str) -> Result<()> {
        self.connection()?.execute(sql, []).map(drop).map_err(explain)
    }

    fn try_ddl(&mut self, statements: &[String]) -> Result<()> {
        self.run("SAVEPOINT definition")?;
        let outcome = statements.iter().try_for_each(|sql| self.run_ddl(sql));
        if outcome.as_ref().is_err_and(Error::is_transient) {
            return outcome;
        }
        if outcome.is_err() {
            self.run("ROLLBACK TO definition")?;
        }
        self.run("RELEASE definition").and(outcome)
    }

    fn redefinition(&mut self, change: &Redefinition) -> Result<Vec<String>> {
        rebuild::statements(self.connection()?, change)
    }

    fn begin(&mut self) -> Result<()> {
        self.run("BEGIN IMMEDIATE")
    }

    fn begin_exclusive(&mut self) -> Result<()> {
        // WAL lets people read while we write. A database that has content keeps its own mode.
        if !self.path.metadata().is_ok_and(|file| file.len() > 0) {
            self.run("PRAGMA journal_mode = WAL")?;
        }
        self.begin()
    }

    fn commit(&mut self) -> Result<()> {
        // SQLite would go on writing to a file that has no name.
        if matches!(self.path.try_exists(), Ok(false)) {
            return Err(Error::new(format!("{} was deleted or moved", self.path.display()))
                .fix("put it back, or start afresh after `afterimage remove SOURCE TARGET`"));
        }
        if self.has_marks {
            self.append_marks(None)?;
        }
        self.run("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        // The schema's version goes back too, and will be used again.
        (self.names, self.has_marks) = (Names::default(), false);
        self.run("ROLLBACK")
    }

    fn execute(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        execute(self.connection()?, &statement.sql, parameters).map_err(explain)
    }

    fn drop_own_index(&mut self, table: &TableName, column: &str) -> Result<()> {
        let sql = "SELECT list.name, info.name FROM pragma_index_list(?1) AS list,
                   pragma_index_info(list.name) AS info WHERE list.name GLOB 'afterimage_index_*'";
        let indexes = self.query_pairs(sql, &table.table)?;
        let mut own = indexes.iter().filter(|(_, indexed)| indexed == column);
        own.try_for_each(|(index, _)| self.run_ddl(&format!("DROP INDEX {}", Sqlite::quote(index))))
    }

    fn compare(&mut self, lookup: &Lookup, rows: &[Vec<Parameter>]) -> Result<Vec<Match>> {
        let (is_same, finds) = (
            lookup.is_same::<Sqlite>(Sqlite::placeholder),
            lookup.finds::<Sqlite>(Sqlite::placeholder),
        );
        let sql = format!("SELECT {is_same} FROM {} WHERE {finds}", lookup.table.relation);
        compare(self.connection()?, &sql, rows).map_err(explain)
    }

    fn note(&mut self, lookup: &Lookup, marks: &TableName, keys: &[Vec<Parameter>]) -> Result<()> {
        let sql = format!(
            "INSERT OR IGNORE INTO {} SELECT {} FROM {} WHERE {}",
            Sqlite::qualified(marks),
            lookup.mark::<Sqlite>(),
            lookup.table.relation,
            lookup.finds::<Sqlite>(Sqlite::placeholder)
        );
        let connection = self.connection()?;
        keys.iter().try_for_each(|key| execute(connection, &sql, key).map(drop)).map_err(explain)
    }

    fn first_row(&mut self, query: &Statement, row: &[Parameter]) -> Result<Option<Vec<String>>> {
        first_row(self.connection()?, &query.sql, row).map_err(explain)
    }

    fn query_pairs(&mut self, sql: &str, parameter: &str) -> Result<Vec<(String, String)>> {
        catalog::rows(self.connection()?, sql, parameter, |row| row.try_into()).map_err(explain)
    }
}

fn compare(
    connection: &Connection,
    sql: &str,
    rows: &[Vec<Parameter>],
) -> rusqlite::Result<Vec<Match>> {
    let (mut prepared, mut matches) = (connection.prepare_cached(sql)?, Vec::new());
    for (row, parameters) in rows.iter().enumerate() {
        values::bind_all(&mut prepared, parameters)?;
        let mut found = prepared.raw_query();
        while let Some(answer) = found.next()? {
            matches.push(Match { row, is_same: answer.get(0)? });
        }
    }
    Ok(matches)
}

fn first_row(
    connection: &Connection,
    sql: &str,
    parameters: &[Parameter],
) -> rusqlite::Result<Option<Vec<String>>> {
    let mut prepared = connection.prepare_cached(sql)?;
    values::bind_all(&mut prepared, parameters)?;
    let text = |value| match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
    };
    let (width, mut rows) = (prepared.column_count(), prepared.raw_query());
    rows.next()?.map(|row| (0..width).map(|at| row.get_ref(at).map(text)).collect()).transpose()
}

fn execute(connection: &Connection, sql: &str, parameters: &[Parameter]) -> rusqlite::Result<u64> {
    let mut prepared = connection.prepare_cached(sql)?;
    values::bind_all(&mut prepared, parameters)?;
    if prepared.column_count() == 0 {
        return Ok(prepared.raw_execute()? as u64);
    }
    let (mut rows, mut count) = (prepared.raw_query(), 0);
    while rows.next()?.is_some() {
        count += 1;
    }
    Ok(count)
}
