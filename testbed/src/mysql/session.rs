//! One connection, whose transaction and settings outlast a call.

use anyhow::{Context, Result};
use mysql::prelude::Queryable;
use mysql::{Conn, Row, Value};

use crate::or_panic;

pub struct MysqlSession(pub(super) Conn);

impl MysqlSession {
    /// Runs one statement or several.
    #[track_caller]
    pub fn execute(&mut self, sql: &str) {
        self.rows(sql);
    }

    /// The rows as the server prints them, in UTC and UTF-8. NULL is `None`.
    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Vec<Vec<Option<String>>> {
        or_panic(self.try_rows(sql).with_context(|| format!("cannot run `{sql:.2000}`")))
    }

    /// One column, by its name, of the first row of a statement such as `SHOW REPLICA STATUS`.
    #[track_caller]
    pub fn named(&mut self, sql: &str, column: &str) -> String {
        let row: Option<Row> = or_panic(self.0.query_first(sql).context(sql.to_owned()));
        or_panic(
            row.and_then(|row| row.get(column)).with_context(|| format!("no {column} in {sql}")),
        )
    }

    pub fn try_rows(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        let text = |value| match value {
            Value::Bytes(bytes) => String::from_utf8(bytes).map(Some),
            _ => Ok(None),
        };
        let (mut results, mut rows) = (self.0.query_iter(sql)?, Vec::new());
        while let Some(result) = results.iter() {
            for row in result {
                rows.push(row?.unwrap().into_iter().map(text).collect::<Result<_, _>>()?);
            }
        }
        Ok(rows)
    }
}
