//! Rows in a temporary SQLite file. Tables and columns have numbers for names, and every value is
//! text, so whatever a feed holds is kept exactly.

use std::collections::HashMap;
use std::ops::ControlFlow;

use afterimage_engine::RowVisitor;
use afterimage_model::{Cell, Error, Result, Row};
use rusqlite::{Connection, OptionalExtension, params_from_iter};

/// A feed whose rows have no key may find them by any number of sets of columns.
const MOST_INDEXES: usize = 8;
const CACHE_KIB: usize = 32 * 1024;

/// A column's number, with a value or NULL.
pub(super) type Value<'a> = (usize, Option<&'a str>);

pub(super) struct RowFile {
    file: Connection,
    tables: usize,
    indexes: HashMap<usize, Vec<Vec<usize>>>,
}

impl RowFile {
    pub fn new() -> Result<Self> {
        // A database with no name is a file that no other process can find.
        let file = Connection::open("").map_err(scratch_error)?;
        file.set_prepared_statement_cache_capacity(256);
        let start = format!("PRAGMA journal_mode = OFF; PRAGMA cache_size = -{CACHE_KIB}; BEGIN");
        file.execute_batch(&start).map_err(scratch_error)?;
        Ok(Self { file, tables: 0, indexes: HashMap::new() })
    }

    /// Returns its number.
    pub fn add_table(&mut self) -> Result<usize> {
        self.tables += 1;
        self.run(&format!("CREATE TABLE t{} (id INTEGER PRIMARY KEY)", self.tables), &[])?;
        Ok(self.tables)
    }

    pub fn add_column(&mut self, table: usize, column: usize) -> Result<()> {
        self.run(&format!("ALTER TABLE t{table} ADD COLUMN c{column} TEXT"), &[]).map(drop)
    }

    pub fn insert(&mut self, table: usize, values: &[Value]) -> Result<()> {
        let columns = String::from_iter(values.iter().map(|(column, _)| format!(", c{column}")));
        let places = ", ?".repeat(values.len());
        self.run(&format!("INSERT INTO t{table} (id{columns}) VALUES (NULL{places})"), values)
            .map(drop)
    }

    /// Updates one row, or with `None` all of them.
    pub fn update(&mut self, table: usize, row: Option<i64>, values: &[Value]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let assignments = Vec::from_iter(values.iter().map(|(column, _)| format!("c{column} = ?")));
        let condition = if row.is_some() { " WHERE id = ?" } else { "" };
        let sql = format!("UPDATE t{table} SET {}{condition}", assignments.join(", "));
        let row = row.map(|id| id.to_string());
        let row = row.as_deref().map(|id| (0, Some(id)));
        self.run(&sql, &Vec::from_iter(values.iter().copied().chain(row))).map(drop)
    }

    /// Any one row that passes the tests.
    pub fn find(&mut self, table: usize, tests: &[Value]) -> Result<Option<i64>> {
        let sql = format!("SELECT id FROM t{table}{} LIMIT 1", self.condition(table, tests)?);
        let mut select = self.file.prepare_cached(&sql).map_err(scratch_error)?;
        select.query_row(parameters(tests), |row| row.get(0)).optional().map_err(scratch_error)
    }

    pub fn delete_row(&mut self, table: usize, row: i64) -> Result<()> {
        self.run(&format!("DELETE FROM t{table} WHERE id = ?"), &[(0, Some(&row.to_string()))])
            .map(drop)
    }

    pub fn delete_all(&mut self, table: usize, tests: &[Value]) -> Result<()> {
        let sql = format!("DELETE FROM t{table}{}", self.condition(table, tests)?);
        self.run(&sql, tests).map(drop)
    }

    /// Visits the rows that pass the tests, with NULL for a column that has no number.
    pub fn scan(
        &mut self,
        table: usize,
        columns: &[Option<usize>],
        tests: &[Value],
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        let name = |it: &Option<usize>| it.map_or(", NULL".to_owned(), |at| format!(", c{at}"));
        let list = String::from_iter(columns.iter().map(name));
        let sql = format!("SELECT id{list} FROM t{table}{}", self.condition(table, tests)?);
        let mut select = self.file.prepare_cached(&sql).map_err(scratch_error)?;
        let mut rows = select.query(parameters(tests)).map_err(scratch_error)?;
        while let Some(stored) = rows.next().map_err(scratch_error)? {
            let mut row = Row::with_capacity(columns.len(), 0);
            for position in 1..=columns.len() {
                let value = stored.get_ref(position).map_err(scratch_error)?;
                let value = value.as_str_or_null().map_err(scratch_error)?;
                row.push(value.map_or(Cell::Null, Cell::Value));
            }
            if visit(row)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// It makes an index for the tests, if they have none.
    fn condition(&mut self, table: usize, tests: &[Value]) -> Result<String> {
        if tests.is_empty() {
            return Ok(String::new());
        }
        let columns = Vec::from_iter(tests.iter().map(|&(column, _)| column));
        let names = Vec::from_iter(columns.iter().map(|column| format!("c{column}"))).join(", ");
        let indexes = self.indexes.entry(table).or_default();
        if indexes.len() < MOST_INDEXES && !indexes.iter().any(|it| it.starts_with(&columns)) {
            let create = format!("CREATE INDEX t{table}_{} ON t{table} ({names})", indexes.len());
            indexes.push(columns);
            self.run(&create, &[])?;
        }
        // A chain of ANDs would be too deep for a wide table.
        Ok(format!(" WHERE ({names}) IS (?{})", ", ?".repeat(tests.len() - 1)))
    }

    fn run(&self, sql: &str, values: &[Value]) -> Result<usize> {
        let statement = self.file.prepare_cached(sql);
        statement.and_then(|mut it| it.execute(parameters(values))).map_err(scratch_error)
    }
}

fn parameters<'a>(values: &'a [Value]) -> impl rusqlite::Params + 'a {
    params_from_iter(values.iter().map(|(_, value)| value))
}

fn scratch_error(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(format!("cannot keep the feed's rows in a temporary file: {error}"))
        .fix("set TMPDIR to a folder with room for its tables")
        .with_cause(error)
}
