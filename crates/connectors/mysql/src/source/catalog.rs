//! The source's tables, as they are now.

use afterimage_capture::{ColumnIds, Survey, user_key};
use afterimage_model::{Error, Result, TableName, TableSelection};
use afterimage_model::{OutOfStep, Remedy, UnmatchedPattern};
use afterimage_settings::UserKeys;
use afterimage_sql::is_own_table;
use jiff::Timestamp;

use super::key_order;
use super::state::{MysqlColumn, MysqlTable};
use crate::connection::{Connection, Flavor, TextRow};
use crate::kind::Kind;
use crate::quote::{identifier, literal};
use crate::syntax::{TableExtras, kind_of};

const GENERATED_KEY: &str = "my_row_id";
const NO_SUCH_COLUMN: &str = "1054";
pub(super) const NO_SUCH_TABLE: &str = "1146";
const LEAVE_OUT: &str = "leave it out with --tables";

/// Which tables a pipeline carries.
pub(super) struct Scope {
    database: String,
    selection: TableSelection,
    folds_names: bool,
}

impl Scope {
    pub fn new(database: &str, selection: &TableSelection, folds_names: bool) -> Self {
        let database = if folds_names { database.to_lowercase() } else { database.to_owned() };
        Self { database, selection: selection.clone(), folds_names }
    }

    pub fn is_database(&self, name: &str) -> bool {
        name == self.database || (self.folds_names && name.to_lowercase() == self.database)
    }

    /// The name by which the pipeline knows a table, if it carries it.
    pub fn select(&self, name: &TableName) -> Option<TableName> {
        if !self.is_database(&name.schema) || is_own_table(&name.table) {
            return None;
        }
        let table = if self.folds_names { name.table.to_lowercase() } else { name.table.clone() };
        Some(TableName::new(&self.database, table)).filter(|name| {
            match is_work_table(&name.table) {
                true => self.selection.names(name),
                false => self.selection.includes(name),
            }
        })
    }

    pub fn no_such_table(&self, pattern: &str) -> Error {
        Error::new(format!("--tables {pattern} matches no table in {}", self.database))
            .with_cause(UnmatchedPattern)
            .fix("check its spelling, and that this account has SELECT on it")
    }
}

/// gh-ost, pt-online-schema-change and LHM fill a copy of a table, whose rows no rule would
/// recognise. Such a table is selected only by its own name.
fn is_work_table(name: &str) -> bool {
    let endings = ["_gho", "_ghc", "_del", "_new", "_old"];
    (name.starts_with('_') && endings.iter().any(|ending| name.ends_with(ending)))
        || name.starts_with("lhmn_")
        || name.starts_with("lhma_")
}

pub(super) fn list(sql: &mut Connection, scope: &Scope) -> Result<Vec<TableName>> {
    let rows = sql.rows("SHOW FULL TABLES")?;
    let tables = rows.iter().filter(|row| matches!(row.text(1), "BASE TABLE" | "SYSTEM VERSIONED"));
    Ok(tables
        .filter_map(|row| scope.select(&TableName::new(&scope.database, row.text(0))))
        .collect())
}

pub(super) fn describe(
    sql: &mut Connection,
    name: &TableName,
    keys: &UserKeys,
) -> Result<MysqlTable> {
    let table =
        information_schema(sql, name, "table_type, engine, table_collation", "tables", "")?.pop();
    let table = table.ok_or_else(|| dropped_meanwhile(name))?;
    check_kind(name, &table)?;
    let key = information_schema(
        sql,
        name,
        "column_name",
        "statistics",
        "AND index_name = 'PRIMARY' ORDER BY seq_in_index",
    )?;
    let TableExtras { references, partitioning } = extras(sql, name)?;
    let mut described = MysqlTable {
        name: name.clone(),
        column_ids: ColumnIds::default(),
        columns: Vec::new(),
        omitted: Vec::new(),
        key: key.iter().map(|row| row.text(0).to_owned()).collect(),
        key_is_ordered: !key.is_empty() && key_order_of(sql, name)?.1,
        charset: charset(table.text(2)),
        defined_at: Timestamp::now(),
        references: Some(references),
        partitioning,
        slice: None,
    };
    let columns = "column_name, column_type, character_set_name, is_nullable, extra";
    for row in information_schema(sql, name, columns, "columns", "ORDER BY ordinal_position")? {
        if row.text(4).contains("VIRTUAL GENERATED") {
            described.omitted.push(row.text(0).to_owned());
        } else {
            described.columns.push(column(name, &row)?);
        }
    }
    if described.key.is_empty() && has_hidden_key(sql, &described)? {
        described.columns.insert(0, generated_key());
        (described.key, described.key_is_ordered) = (vec![GENERATED_KEY.to_owned()], true);
    }
    if described.key.is_empty() {
        let find =
            |given: &str| Some(described.columns[described.position_of(given)?].name.clone());
        described.key = user_key(keys, name, find)?;
    }
    Ok(described)
}

/// MySQL can give a table a key of its own, and leave that out of `information_schema`.
fn has_hidden_key(sql: &mut Connection, table: &MysqlTable) -> Result<bool> {
    if sql.flavor != Flavor::MySql || table.position_of(GENERATED_KEY).is_some() {
        return Ok(false);
    }
    match sql.run(&format!("SELECT {GENERATED_KEY} FROM {} LIMIT 0", identifier(&table.name.table)))
    {
        Err(error) if error.code() == Some(NO_SUCH_COLUMN) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

fn generated_key() -> MysqlColumn {
    MysqlColumn {
        name: GENERATED_KEY.to_owned(),
        kind: Kind::Unsigned { bits: 64 },
        charset: None,
        nullable: false,
        auto_increment: true,
        computed: false,
        unusual_values: Default::default(),
    }
}

pub(super) fn survey(sql: &mut Connection, table: &MysqlTable) -> Result<Survey> {
    let name = &table.name;
    let estimate = information_schema(sql, name, "table_rows", "tables", "")?.pop();
    let (order, is_ordered) = key_order_of(sql, name)?;
    if table.key_is_ordered && !is_ordered {
        return Err(Error::new(format!("the key of {name} can no longer be read in ranges"))
            .with_cause(OutOfStep::Certain(name.clone()))
            .fix(format!("--reload {name} loads it whole")));
    }
    Ok(Survey { rows_expected: estimate.and_then(|row| row.get(0).ok()), order })
}

/// The types and collations of the primary key, and whether its text can bound a range.
fn key_order_of(sql: &mut Connection, name: &TableName) -> Result<(String, bool)> {
    let columns = information_schema(
        sql,
        name,
        "IF(data_type = 'enum', column_type, data_type), collation_name",
        "columns",
        "AND column_key = 'PRI' ORDER BY column_name",
    )?;
    let order = Vec::from_iter(columns.iter().map(|it| format!("{} {}", it.text(0), it.text(1))));
    let is_ordered = |it: &TextRow| key_order::is_text_ordered(it.text(0), it.text(1), sql.flavor);
    Ok((order.join(", "), columns.iter().all(is_ordered)))
}

pub(super) fn extras(sql: &mut Connection, name: &TableName) -> Result<TableExtras> {
    match sql.row(&format!("SHOW CREATE TABLE {}", identifier(&name.table))) {
        Ok(definition) => Ok(TableExtras::parse(definition.text(1), &name.schema)),
        Err(error) => Err(explain_read(error, name)),
    }
}

/// For an error in reading a table. If the table has gone, the next attempt finds that in the log.
pub(super) fn explain_read(error: Error, name: &TableName) -> Error {
    if error.code() == Some(NO_SUCH_TABLE) { dropped_meanwhile(name) } else { error.at(name) }
}

fn dropped_meanwhile(name: &TableName) -> Error {
    Error::transient(format!("{name} was dropped meanwhile"))
}

pub(super) fn information_schema(
    sql: &mut Connection,
    name: &TableName,
    columns: &str,
    view: &str,
    rest: &str,
) -> Result<Vec<TextRow>> {
    sql.rows(&format!(
        "SELECT {columns} FROM information_schema.{view}
         WHERE table_schema = DATABASE() AND table_name = {} {rest}",
        literal(&name.table)
    ))
}

fn check_kind(name: &TableName, table: &TextRow) -> Result<()> {
    match (table.text(0), table.text(1)) {
        ("SYSTEM VERSIONED", _) => Err(Error::new(format!(
            "{name} is system-versioned, and the log mixes its history with its rows"
        ))
        .fix(LEAVE_OUT)),
        (_, "InnoDB") => Ok(()),
        (_, engine) => Err(Error::new(format!(
            "{name} is a {engine} table, which no snapshot covers"
        ))
        .fix(Remedy::sql_and(
            format!("ALTER TABLE {} ENGINE = InnoDB;", identifier(&name.table)),
            format!("or {LEAVE_OUT}"),
        ))),
    }
}

fn column(table: &TableName, row: &TextRow) -> Result<MysqlColumn> {
    let (name, declared) = (row.text(0), row.text(1));
    if declared.ends_with("/* mariadb-5.3 */") {
        return Err(Error::new(format!("{table} keeps its column {name} in an obsolete format"))
            .fix(Remedy::sql_and(
                format!("ALTER TABLE {} FORCE;", identifier(&table.table)),
                format!("or {LEAVE_OUT}"),
            )));
    }
    let kind = kind_of(declared).ok_or_else(|| {
        Error::new(format!("the column {name} of {table} has the unknown type {declared}"))
            .fix(LEAVE_OUT)
    })?;
    Ok(MysqlColumn {
        name: name.to_owned(),
        charset: Kind::has_charset(&kind).then(|| charset(row.text(2))),
        kind,
        nullable: row.text(3) == "YES",
        auto_increment: row.text(4).contains("auto_increment"),
        computed: row.text(4).contains("STORED GENERATED"),
        unusual_values: Default::default(),
    })
}

/// The character set that `name` means, which is a character set's or a collation's.
fn charset(name: &str) -> String {
    match name.split('_').next().unwrap_or_default() {
        "utf8" => "utf8mb3",
        "" => "binary",
        charset => charset,
    }
    .to_owned()
}
