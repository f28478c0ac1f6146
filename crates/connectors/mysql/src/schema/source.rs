//! A source's schema: its tables, mended where the server prints them wrongly, and its programs.

use afterimage_engine::schema::SchemaReader;
use afterimage_model::{ErrorKind, Result, TableName, TableSelection, from_hex};
use afterimage_schema::{ColumnSchema, Expression, Omission, Schema, Term};
use afterimage_settings::Settings;

use super::read;
use crate::address::Address;
use crate::connection::Connection;
use crate::quote::{identifier, literal};

/// A table was locked or dropped while it was being read.
const MIGRATION_ERRORS: [&str; 2] = ["1205", "1146"];

const PROGRAMS: &str = "
    SELECT 'trigger', trigger_name, event_object_table FROM information_schema.triggers WHERE trigger_schema = DATABASE();
    SELECT LOWER(routine_type), routine_name, '' FROM information_schema.routines WHERE routine_schema = DATABASE();
    SELECT 'event', event_name, '' FROM information_schema.events WHERE event_schema = DATABASE()";

/// The `KEY=VALUE` that has a date which is not in the calendar sent as NULL.
pub(crate) const NULL_FOR_ZERO_DATES: &str = "mysql.zero_dates=null";

struct CatalogReader {
    sql: Connection,
    has_null_for_zero_dates: bool,
}

pub(crate) fn reader(url: &str, settings: &Settings) -> Result<Box<dyn SchemaReader>> {
    let mut sql = Connection::open(&Address::new(url, settings)?)?;
    sql.run("SET lock_wait_timeout = 2")?;
    let has_null_for_zero_dates = settings.text(&crate::source::ZERO_DATES) == "null";
    Ok(Box::new(CatalogReader { sql, has_null_for_zero_dates }))
}

impl SchemaReader for CatalogReader {
    fn read(&mut self, selection: &TableSelection) -> Result<Schema> {
        self.read_all(selection).map_err(|error| match error.code() {
            Some(code) if MIGRATION_ERRORS.contains(&code) => error.with_kind(ErrorKind::Transient),
            _ => error,
        })
    }
}

impl CatalogReader {
    fn read_all(&mut self, selection: &TableSelection) -> Result<Schema> {
        let name = &self.sql.address.database;
        let database = if self.sql.folds_names { name.to_lowercase() } else { name.clone() };
        let mut schema = read(&mut self.sql, &database, selection)?;
        schema.invalid_date_setting = Some(NULL_FOR_ZERO_DATES);
        for table in &mut schema.tables {
            for column in &mut table.columns {
                schema.omissions.extend(self.recover_characters(&table.name, column)?);
                let is_zero_date = |it: &mut Expression| it.text.starts_with("'0000-00-00");
                if self.has_null_for_zero_dates && column.native_collation.is_none() {
                    column.column.nullable |= column.default.take_if(is_zero_date).is_some();
                }
            }
        }
        self.add_programs(&database, selection, &mut schema).map(|()| schema)
    }

    /// The server prints a character of four bytes in a default or a label as `?`. Only a row can tell
    /// what the default is, and nothing what the label is.
    fn recover_characters(
        &mut self,
        table: &TableName,
        column: &mut ColumnSchema,
    ) -> Result<Vec<Omission>> {
        const REASON: &str = "the source prints a ? that may stand for another character";
        let (name, mut omissions) = (column.column.name.clone(), Vec::new());
        if !column.native_collation.as_ref().is_some_and(|it| it.starts_with("utf8mb4")) {
            return Ok(omissions);
        }
        if column.labels.iter().chain(&column.members).any(|label| label.contains('?')) {
            (column.labels, column.members, column.native_type) = Default::default();
            omissions.push(Omission::new(format!("the labels of {table}.{name}"), REASON));
        }
        // MySQL prints such a default in hex.
        if let Some(default) = &mut column.default
            && let Some(text) =
                default.text.strip_prefix("0x").and_then(|it| String::from_utf8(from_hex(it)?).ok())
        {
            (default.text, default.term) = (literal(&text), Some(Term::Text(text)));
            return Ok(omissions);
        }
        let Some(mut default) = column
            .default
            .take_if(|it| matches!(&it.term, Some(Term::Text(text)) if text.contains('?')))
        else {
            return Ok(omissions);
        };
        let (own, relation) = (identifier(&name), identifier(&table.table));
        let query = format!(
            "SELECT DEFAULT(t.{own}) FROM (SELECT 1) one LEFT JOIN {relation} t ON TRUE LIMIT 1"
        );
        match self.sql.row(&query)?.text(0) {
            "" => omissions.push(Omission::new(format!("the default of {table}.{name}"), REASON)),
            text => {
                (default.text, default.term) = (literal(text), Some(Term::Text(text.to_owned())));
                column.default = Some(default);
            }
        }
        Ok(omissions)
    }

    fn add_programs(
        &mut self,
        database: &str,
        selection: &TableSelection,
        schema: &mut Schema,
    ) -> Result<()> {
        for row in self.sql.rows(PROGRAMS)? {
            let (kind, name, table) =
                (row.text(0), row.text(1), TableName::new(database, row.text(2)));
            if table.table.is_empty() {
                schema.omissions.push(Omission::new(format!("the {kind} {database}.{name}"), ""));
            } else if selection.includes(&table) {
                schema.omissions.push(Omission::new(format!("the {kind} {name} of {table}"), ""));
                schema.triggers_on_replicas.push(name.to_owned());
            }
        }
        let grants = String::from_iter(self.sql.rows("SHOW GRANTS")?.iter().map(|row| row.text(0)));
        if !grants.contains("ALL PRIVILEGES") && !grants.contains("TRIGGER") {
            let reason = "this account cannot list them all; that takes TRIGGER, EXECUTE and EVENT";
            schema.omissions.push(Omission::new(
                format!("any other triggers, routines and events of {database}"),
                reason,
            ));
        }
        Ok(())
    }
}
