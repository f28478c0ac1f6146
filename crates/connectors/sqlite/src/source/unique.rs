//! A table's unique indexes, which say what rows a `REPLACE` deletes.
//!
//! The pragmas give neither an index's expressions nor its condition, so those are read from its
//! `CREATE INDEX`. They are cut out by hand because they go into triggers as they were written: a
//! parser would respell them, and would refuse any expression of SQLite's that it does not know.

use afterimage_ddl::{Cursor, Token};
use rusqlite::Connection;

use super::shape::Declared;
use super::tokens;
use crate::catalog::rows;

pub(super) struct UniqueIndex {
    pub is_primary: bool,
    pub parts: Vec<Part>,
    /// The condition of a partial index.
    pub filter: Option<String>,
}

pub(super) struct Part {
    pub term: Term,
    pub collation: String,
}

pub(super) enum Term {
    Column(String),
    Expression(String),
}

pub(super) fn indexes(
    connection: &Connection,
    table: &str,
    columns: &[Declared],
) -> rusqlite::Result<Vec<UniqueIndex>> {
    let sql = r#"
        SELECT i.name, i.origin = 'pk', coalesce(s.sql, '') FROM pragma_index_list(?1) i
        LEFT JOIN sqlite_schema s ON s.name = i.name AND s.type = 'index'
        WHERE i."unique" ORDER BY i.name"#;
    let listed: Vec<(String, bool, String)> = rows(connection, sql, table, |row| row.try_into())?;
    let describe = |(name, is_primary, sql): (String, bool, String)| {
        let (terms, filter) = parse(&sql, table, columns);
        let mut terms = terms.into_iter();
        let sql = "SELECT name, coll FROM pragma_index_xinfo(?1) WHERE key ORDER BY seqno";
        let parts = rows(connection, sql, &name, |row| {
            let (column, collation): (Option<String>, String) = row.try_into()?;
            let written = Term::Expression(terms.next().unwrap_or_default());
            Ok(Part { term: column.map_or(written, Term::Column), collation })
        })?;
        Ok(UniqueIndex { is_primary, parts, filter })
    };
    listed.into_iter().map(describe).collect()
}

/// The terms and the condition of a `CREATE INDEX`.
fn parse(sql: &str, table: &str, columns: &[Declared]) -> (Vec<String>, Option<String>) {
    let all = tokens::split(sql);
    let mut cursor = Cursor::new(&all);
    while cursor.peek().is_some_and(|token| !token.is("(")) {
        cursor.advance();
    }
    let term = |item: Cursor<&str>| {
        let is_in_term = |token: &&str| ![" ", "asc", "desc"].iter().any(|word| token.is(word));
        let length = item.rest().iter().rposition(is_in_term).map_or(0, |last| last + 1);
        portable(&item.rest()[..length], table, columns)
    };
    let terms = cursor.parentheses().into_iter().flat_map(Cursor::items).map(term).collect();
    (terms, cursor.after("where").map(|filter| portable(filter.rest(), table, columns)))
}

/// Rewrites an expression for use in a trigger. It drops the table's name before a column, since
/// the table has another name there. It also turns double-quoted text that names no column into a
/// string literal, since a connection may be set to refuse the former.
fn portable(expression: &[&str], table: &str, columns: &[Declared]) -> String {
    let (mut sql, mut rest) = (String::new(), expression);
    while let [token, after @ ..] = rest {
        let next = after.iter().position(|&token| token != " ");
        let is_before = |mark| next.is_some_and(|at| after[at] == mark);
        rest = after;
        if is_before(".") && (tokens::is_name(token, table) || tokens::is_name(token, "main")) {
            rest = &after[next.map_or(0, |at| at + 1)..];
        } else if token.starts_with('"')
            && !is_before("(")
            && !columns.iter().any(|column| tokens::is_name(token, &column.name))
        {
            sql += &tokens::literal(&tokens::unquoted(token));
        } else {
            sql += token;
        }
    }
    sql
}
