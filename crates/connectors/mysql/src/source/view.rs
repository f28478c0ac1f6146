//! A connection inside a snapshot, which reads tables by ranges of their keys.

use std::ops::ControlFlow;

use afterimage_capture::{KeySet, RangeReader, RowKey};
use afterimage_engine::RowVisitor;
use afterimage_model::{Result, Table};

use super::catalog::explain_read;
use super::cells::{Server, ZeroDates};
use super::charsets::{Charset, Charsets, Decoded};
use super::state::MysqlTable;
use super::{MysqlSource, key_order, scan};
use crate::address::Address;
use crate::connection::{Connection, Flavor};
use crate::quote::identifier;

pub(super) struct View {
    pub connection: Connection,
    speller: Speller,
}

/// What a view needs to spell values on a thread of its own.
struct Speller {
    address: Address,
    flavor: Flavor,
    /// For questions about a character set while rows are coming. It is made at the first.
    sql: Option<Connection>,
    charsets: Charsets,
    zero_dates: ZeroDates,
}

impl View {
    pub fn new(connection: Connection, source: &MysqlSource) -> Self {
        let speller = Speller {
            address: source.address.clone(),
            flavor: connection.flavor,
            sql: None,
            charsets: Charsets::default(),
            zero_dates: source.zero_dates.clone(),
        };
        Self { connection, speller }
    }
}

fn where_clause(table: &MysqlTable, keys: KeySet) -> String {
    let clause = keys.where_clause(|operator, key| key_order::test(table, operator, key));
    let slice = table.slice.as_ref().filter(|_| matches!(keys, KeySet::Range { .. }));
    let Some((slice, at)) = slice.and_then(|it| Some((it, table.position_of(&it.column)?))) else {
        return clause;
    };
    let test =
        slice.test(&identifier(&slice.column), |it| key_order::value(&table.columns[at], it));
    format!("{clause} {} {test}", if clause.is_empty() { "WHERE" } else { "AND" })
}

impl RangeReader<MysqlTable> for View {
    fn nth_key(
        &mut self,
        table: &MysqlTable,
        _: &Table,
        after: Option<&RowKey>,
        rows: u64,
    ) -> Result<Option<RowKey>> {
        let rest = format!(
            "{} ORDER BY {} LIMIT 1 OFFSET {}",
            where_clause(table, KeySet::Range { after, through: None }),
            Vec::from_iter(table.key.iter().map(|name| identifier(name))).join(", "),
            rows - 1
        );
        let keys = MysqlTable { columns: table.key_columns().cloned().collect(), ..table.clone() };
        let mut key = None;
        let _ = scan::select(&mut self.speller, &mut self.connection, &keys, &rest, &mut |row| {
            key = Some(row.cells().filter_map(|cell| cell.value().map(String::from)).collect());
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(key)
    }

    fn has_rows(&mut self, table: &MysqlTable) -> Result<bool> {
        let first = format!("SELECT 1 FROM {} LIMIT 1", identifier(&table.name.table));
        let rows = self.connection.rows(&first).map_err(|it| explain_read(it, &table.name))?;
        Ok(!rows.is_empty())
    }

    fn read(
        &mut self,
        table: &MysqlTable,
        _: &Table,
        keys: KeySet,
        visit: &mut RowVisitor,
    ) -> Result<ControlFlow<()>> {
        let filter = where_clause(table, keys);
        scan::select(&mut self.speller, &mut self.connection, table, &filter, visit)
    }
}

fn connected<'a>(sql: &'a mut Option<Connection>, address: &Address) -> Result<&'a mut Connection> {
    match sql {
        Some(sql) => Ok(sql),
        None => Ok(sql.insert(Connection::open(address)?)),
    }
}

impl Server for Speller {
    fn flavor(&self) -> Flavor {
        self.flavor
    }

    fn charset_name(&mut self, collation: u64) -> Result<String> {
        self.charsets.name_of(connected(&mut self.sql, &self.address)?, collation)
    }

    fn charset(&mut self, name: &str) -> Charset {
        self.charsets.named(name)
    }

    #[inline]
    fn decode(&mut self, charset: Charset, bytes: &[u8], text: &mut String) -> Result<Decoded> {
        self.charsets.decode(|| connected(&mut self.sql, &self.address), charset, bytes, text)
    }

    fn zero_dates(&mut self) -> &mut ZeroDates {
        &mut self.zero_dates
    }
}
