//! A table's unique indexes, which say what rows a `REPLACE` deletes.

use rusqlite::Connection;

use super::shape::Declared;
use super::tokens;
use crate::catalogue::rows;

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
    let mut rest = all.iter().copied().skip_while(|&token| token != "(").skip(1);
    let (mut terms, mut term, mut depth) = (Vec::new(), Vec::new(), 0);
    for token in rest.by_ref() {
        if depth == 0 && matches!(token, "," | ")") {
            while term.last().is_some_and(|last: &&str| {
                [" ", "ASC", "DESC"].iter().any(|word| word.eq_ignore_ascii_case(last))
            }) {
                term.pop();
            }
            terms.push(portable(&std::mem::take(&mut term), table, columns));
            if token == ")" {
                break;
            }
        } else {
            depth += i32::from(token == "(") - i32::from(token == ")");
            term.push(token);
        }
    }
    let is_where = |token: &&str| token.eq_ignore_ascii_case("WHERE");
    let filter: Vec<_> = rest.skip_while(|token| !is_where(token)).skip(1).collect();
    (terms, (!filter.is_empty()).then(|| portable(&filter, table, columns)))
}

/// An expression that means the same in a trigger. There the table has another name, and text in
/// double quotes may be an error.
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
