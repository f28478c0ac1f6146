//! A PostgreSQL database's whole schema: reading it, and spelling one.

mod alter;
mod dialect;
mod domains;
mod omissions;
mod sequences;
mod tables;
mod user_types;

use afterimage_engine::schema::SchemaReader;
use afterimage_model::{ErrorKind, Result, TableSelection};
use afterimage_schema::{Schema, Syntax};

pub(crate) use self::dialect::PostgresSchema;
use self::sequences::Sequences;
use crate::address::Address;
use crate::types::Types;
use crate::wire::{Connection, Mode};

/// Every name is then printed with its schema. Printing an expression waits for a migration's lock.
const SESSION: &str = "SET search_path = pg_catalog; SET lock_timeout = '2s'; SET jit = off";
/// Something was locked or dropped while it was being read.
const MIGRATION_ERRORS: [&str; 4] = ["55P03", "42P01", "42704", "XX000"];

struct CatalogReader {
    connection: Connection,
    is_for_postgres: bool,
}

pub(crate) fn reader(address: &Address, is_for_postgres: bool) -> Result<Box<dyn SchemaReader>> {
    let mut connection = Connection::open(address, Mode::Sql)?;
    connection.execute(SESSION)?;
    Ok(Box::new(CatalogReader { connection, is_for_postgres }))
}

impl SchemaReader for CatalogReader {
    fn read(&mut self, selection: &TableSelection) -> Result<Schema> {
        let sql = &mut self.connection;
        sql.execute("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ")?;
        let schema = read(sql, &mut Types::default(), selection).and_then(|mut schema| {
            if !self.is_for_postgres {
                domains::spell_out(sql, &mut schema)?;
            }
            Ok(schema)
        });
        let schema = schema.map_err(|error| match error.code() {
            Some(code) if MIGRATION_ERRORS.contains(&code) => error.with_kind(ErrorKind::Transient),
            _ => error,
        })?;
        sql.execute("COMMIT").map(|_| schema)
    }
}

pub(crate) fn read(
    sql: &mut Connection,
    types: &mut Types,
    selection: &TableSelection,
) -> Result<Schema> {
    let (mut schema, sequences) = (Schema::new(Syntax::Postgres), Sequences::read(sql)?);
    let tables = tables::list(sql, selection)?;
    let oids =
        format!("{{{}}}", Vec::from_iter(tables.iter().map(|(oid, _)| oid.as_str())).join(","));
    let unportable = user_types::read(sql, &oids, selection.is_everything(), &mut schema)?;
    sequences.add_to(&mut schema, &tables);
    omissions::read(sql, &oids, &mut schema)?;
    let catalog = tables::Catalog { sql, types, oids: &oids, sequences: &sequences, unportable };
    catalog.read(tables, &mut schema)?;
    Ok(schema)
}
