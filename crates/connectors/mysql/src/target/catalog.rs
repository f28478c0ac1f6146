//! Reads the target's tables from `information_schema`.

use afterimage_model::{Error, Remedy, Result, TableName, Type};
use afterimage_sql::{Effects, StoredColumn, StoredTable, UniqueIndex, Writable};

use super::script::placeholder;
use crate::connection::{Connection, TextRow};
use crate::kind::Kind;
use crate::quote::{identifier, literal};
use crate::syntax::kind_of;

/// How many tables are described in one round trip.
pub(super) const TABLES_AT_A_TIME: usize = 100;

/// The server finds an exact name at once, and any other only by going through them all.
pub(super) fn tables_like(sql: &mut Connection, name: &TableName) -> Result<Vec<TableName>> {
    if has_table(sql, name)? {
        return Ok(vec![name.clone()]);
    }
    let folded = name.table.to_lowercase();
    Ok(list_tables(sql)?.into_iter().filter(|it| it.table.to_lowercase() == folded).collect())
}

pub(super) fn has_table(sql: &mut Connection, name: &TableName) -> Result<bool> {
    // No name has a character beyond these, and the server would refuse to compare one.
    if name.table.chars().any(|character| character > '\u{FFFF}') {
        return Ok(false);
    }
    let query =
        format!("SELECT table_name FROM information_schema.tables WHERE {}", is_named(name));
    Ok(sql.rows(&query)?.iter().any(|row| row.text(0) == name.table))
}

pub(super) fn list_tables(sql: &mut Connection) -> Result<Vec<TableName>> {
    Ok(sql.rows("SHOW TABLES")?.iter().map(|row| TableName::new("", row.text(0))).collect())
}

pub(super) fn comment(sql: &mut Connection, name: &TableName) -> Result<String> {
    let query =
        format!("SELECT table_comment FROM information_schema.tables WHERE {}", is_named(name));
    Ok(sql.rows(&query)?.iter().map(|row| row.text(0)).collect())
}

pub(super) fn describe(sql: &mut Connection, name: &TableName) -> Result<StoredTable> {
    let described = describe_each(sql, &[name]).and_then(|mut tables| tables.remove(0));
    if described.as_ref().is_err_and(|error| error.code().is_some() && !error.is_transient()) {
        // The server may refuse to show a view, which is better refused for what it is.
        check_kind(&sql.row(&kind_query(name))?, name)?;
    }
    described
}

/// One round trip. Each answer is ended by a row of empty text, which none of them can start with.
pub(super) fn describe_each(
    sql: &mut Connection,
    names: &[&TableName],
) -> Result<Vec<Result<StoredTable>>> {
    let script: String =
        names.iter().flat_map(|name| queries(name)).map(|it| it + "; SELECT '';").collect();
    let rows = sql.rows(script.trim_end_matches(';'))?;
    let mut answers = rows.split(|row| row.text(0).is_empty());
    let mut next = |name| table(name, std::array::from_fn(|_| answers.next().unwrap_or_default()));
    Ok(names.iter().map(|&name| next(name)).collect())
}

fn queries(name: &TableName) -> [String; 5] {
    let is_table = is_named(name);
    [
        kind_query(name),
        format!("SHOW CREATE TABLE {}", identifier(&name.table)),
        format!(
            "SELECT column_name, column_type, is_nullable = 'YES', column_default IS NOT NULL, extra
             FROM information_schema.columns WHERE {is_table} ORDER BY ordinal_position"
        ),
        format!(
            "SELECT 1 FROM information_schema.triggers
             WHERE event_object_schema = DATABASE() AND event_object_table = {}",
            literal(&name.table)
        ),
        format!(
            "SELECT index_name, non_unique, column_name FROM information_schema.statistics
             WHERE {is_table} ORDER BY index_name, seq_in_index"
        ),
    ]
}

fn table(name: &TableName, answers: [&[TextRow]; 5]) -> Result<StoredTable> {
    let [[kind, ..], [definition], columns, triggers, parts] = answers else {
        return Err(Error::transient("the table went away as it was described"));
    };
    check_kind(kind, name)?;
    let mut table = StoredTable {
        name: name.clone(),
        columns: columns.iter().map(|row| column(row, definition.text(1))).collect(),
        primary_key: Vec::new(),
        unique_keys: Vec::new(),
        indexed: Vec::new(),
        relation: identifier(&name.table),
        conflict_clause: "",
        row_id: String::new(),
        effects: if triggers.is_empty() { Effects::None } else { Effects::Unknown },
        has_foreign_keys: false,
    };
    for index in parts.chunk_by(|a, b| a.text(0) == b.text(0)) {
        add_index(&mut table, index);
    }
    Ok(table)
}

/// An index on an expression is left out.
pub(super) fn unique_indexes(
    sql: &mut Connection,
    table: &StoredTable,
) -> Result<Vec<UniqueIndex>> {
    let parts = sql.rows(&format!(
        "SELECT index_name, column_name, sub_part, nullable FROM information_schema.statistics
         WHERE {} AND non_unique = 0 ORDER BY index_name, seq_in_index",
        is_named(&table.name)
    ))?;
    let index = |parts: &[TextRow]| {
        let position = |part: &TextRow| table.columns.iter().position(|it| it.name == part.text(1));
        let tests = parts.iter().zip(1..).map(|(part, number)| {
            let (column, value) = (identifier(part.text(1)), placeholder(number));
            match part.text(2) {
                "" => format!("{column} = {value}"),
                length => format!("LEFT({column}, {length}) = LEFT({value}, {length})"),
            }
        });
        Some(UniqueIndex {
            name: parts[0].text(0).to_owned(),
            columns: parts.iter().map(position).collect::<Option<_>>()?,
            test: Vec::from_iter(tests).join(" AND "),
            clearable: parts.iter().filter(|it| it.text(3) == "YES").filter_map(position).collect(),
            is_deferred: false,
        })
    };
    Ok(parts.chunk_by(|a, b| a.text(0) == b.text(0)).filter_map(index).collect())
}

fn is_named(name: &TableName) -> String {
    format!("table_schema = DATABASE() AND table_name = {}", literal(&name.table))
}

fn kind_query(name: &TableName) -> String {
    format!(
        "SELECT table_type, engine, (SELECT transactions FROM information_schema.engines e
                                     WHERE e.engine = t.engine)
         FROM information_schema.tables t WHERE {}",
        is_named(name)
    )
}

fn check_kind(kind: &TextRow, name: &TableName) -> Result<()> {
    if !matches!(kind.text(0), "BASE TABLE" | "SYSTEM VERSIONED") {
        return Err(Error::new("it is not an ordinary table at the target")
            .fix("rename it there, or leave it out with --tables"));
    }
    if kind.text(2) != "YES" {
        return Err(Error::new(format!(
            "its engine at the target, {}, has no transactions",
            kind.text(1)
        ))
        .fix(Remedy::sql(format!("ALTER TABLE {} ENGINE = InnoDB;", identifier(&name.table)))));
    }
    Ok(())
}

fn column(row: &TextRow, table_definition: &str) -> StoredColumn {
    let (name, declared, extra) = (row.text(0), row.text(1), row.text(4));
    let (nullable, has_default) = (row.text(2) == "1", row.text(3) == "1");
    let numbers_rows = extra.contains("auto_increment");
    let is_computed = extra.contains("VIRTUAL GENERATED") || extra.contains("STORED GENERATED");
    let kind = kind_of(declared);
    let start = format!("\n  {} {declared}", identifier(name));
    let line = table_definition.split_once(&start).and_then(|(_, rest)| rest.lines().next());
    StoredColumn {
        name: name.to_owned(),
        ty: match &kind {
            Some(Kind::Char(length)) => Type::Char(*length),
            Some(kind) => kind.ty(),
            None => Type::Other,
        },
        declared: declared.to_owned(),
        unbounded: String::new(),
        attributes: line.unwrap_or_default().trim_end_matches(',').to_owned(),
        may_round: false,
        writable: if is_computed { Writable::Never } else { Writable::Always },
        default: ((nullable || has_default) && !numbers_rows && !is_computed)
            .then(|| "DEFAULT".to_owned()),
        replaces_null: numbers_rows || (!nullable && matches!(kind, Some(Kind::Timestamp(_)))),
    }
}

fn add_index(table: &mut StoredTable, parts: &[TextRow]) {
    let position =
        |part: &TextRow| table.columns.iter().position(|column| column.name == part.text(2));
    table.indexed.extend(position(&parts[0]));
    let Some(key) = parts.iter().map(position).collect::<Option<Vec<_>>>() else { return };
    if parts[0].text(0) == "PRIMARY" {
        table.primary_key = key.clone();
    }
    if parts[0].text(1) == "0" {
        table.unique_keys.push(key);
    }
}
