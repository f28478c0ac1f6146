//! The bank's tables in any of the three databases, reached directly and not through a proxy.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use postgres::{Client, SimpleQueryMessage};
use rusqlite::types::Value;

use crate::{Database, MysqlDatabase, MysqlSession};

pub enum Ledger {
    Postgres(Box<Database>),
    Mysql(MysqlDatabase),
    Sqlite(PathBuf),
}

pub enum Session {
    Postgres(Box<Client>),
    Mysql(MysqlSession),
    Sqlite(rusqlite::Connection),
}

impl Ledger {
    /// The URL turns TLS off, so that a proxy can see the commits.
    pub fn url(&self) -> String {
        match self {
            Self::Postgres(database) => database.url() + "?sslmode=disable",
            Self::Mysql(database) => database.url(),
            Self::Sqlite(path) => format!("sqlite:{}", path.display()),
        }
    }

    pub fn connect(&self) -> Result<Session> {
        Ok(match self {
            Self::Postgres(database) => Session::Postgres(Box::new(database.connect()?)),
            Self::Mysql(database) => Session::Mysql(database.connect()?),
            Self::Sqlite(path) => {
                let connection = rusqlite::Connection::open(path)?;
                connection.busy_timeout(Duration::from_secs(1))?;
                connection.execute_batch("PRAGMA journal_mode = WAL")?;
                Session::Sqlite(connection)
            }
        })
    }
}

impl Session {
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Postgres(client) => Ok(client.batch_execute(sql)?),
            Self::Mysql(session) => session.try_rows(sql).map(drop),
            Self::Sqlite(connection) => Ok(connection.execute_batch(sql)?),
        }
    }

    /// The rows of a query for `N` whole numbers.
    pub fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[i64; N]>> {
        let number = |text: Option<&str>| anyhow::Ok(text.context("a NULL")?.parse::<i64>()?);
        let cells: Result<Vec<_>> = match self {
            Self::Postgres(client) => {
                let messages = client.simple_query(sql)?;
                let rows = messages.iter().filter_map(|message| match message {
                    SimpleQueryMessage::Row(row) => Some(row),
                    _ => None,
                });
                rows.flat_map(|row| (0..N).map(|at| number(row.get(at)))).collect()
            }
            Self::Mysql(session) => {
                session.try_rows(sql)?.concat().iter().map(|it| number(it.as_deref())).collect()
            }
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare(sql)?;
                let row = |row: &rusqlite::Row| (0..N).map(|at| row.get(at)).collect();
                let rows: Result<Vec<Vec<i64>>, _> = statement.query_map([], row)?.collect();
                Ok(rows?.concat())
            }
        };
        Ok(cells?.as_chunks().0.to_vec())
    }

    /// The rows of a query, with each value as text. NULL is `None`.
    pub fn text_rows(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        match self {
            Self::Postgres(client) => {
                let messages = client.simple_query(sql)?;
                let rows = messages.iter().filter_map(|message| match message {
                    SimpleQueryMessage::Row(row) => {
                        Some((0..row.len()).map(|at| row.get(at).map(str::to_owned)).collect())
                    }
                    _ => None,
                });
                Ok(rows.collect())
            }
            Self::Mysql(session) => session.try_rows(sql),
            Self::Sqlite(connection) => {
                let text = |value| match value {
                    Value::Null => None,
                    Value::Integer(number) => Some(number.to_string()),
                    Value::Real(number) => Some(format!("{number:?}")),
                    Value::Text(text) => Some(text),
                    Value::Blob(bytes) => Some(format!("{bytes:?}")),
                };
                let mut statement = connection.prepare(sql)?;
                let width = statement.column_count();
                let row =
                    |row: &rusqlite::Row| (0..width).map(|at| row.get(at).map(text)).collect();
                Ok(statement.query_map([], row)?.collect::<Result<_, _>>()?)
            }
        }
    }

    pub fn row<const N: usize>(&mut self, sql: &str) -> Result<[i64; N]> {
        self.rows(sql)?.pop().with_context(|| format!("no row from `{sql}`"))
    }
}
