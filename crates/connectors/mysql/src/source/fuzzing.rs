//! Entry points for the fuzzers.

use std::collections::HashMap;

use afterimage_model::{Change, Result, TableName};

use super::cells::{Server, ZeroDatePolicy, ZeroDates};
use super::charsets::{Charset, Decoded};
use super::logged_rows::RowDecoder;
use super::state::{MysqlColumn, MysqlTable};
use crate::binlog::event::{self, Event};
use crate::binlog::{Assembler, GtidSet, LoggedColumn, Query, RowsEvent, Storage, TableMap, Work};
use crate::connection::Flavor;
use crate::kind::Kind;
use crate::spool::Spool;
use crate::syntax::{SqlMode, Statement, kind_of};

/// Gathers events, each a kind and a body, into transactions, and decodes those that commit.
pub fn read_log<'a>(
    is_mariadb: bool,
    events: impl Iterator<Item = (u8, &'a [u8])>,
    mut emit: impl FnMut(Change),
) -> Result<()> {
    let flavor = if is_mariadb { Flavor::MariaDb } else { Flavor::MySql };
    let policy = if is_mariadb { ZeroDatePolicy::Null } else { ZeroDatePolicy::Keep };
    let mut server = NoServer { flavor, zero_dates: ZeroDates::new(policy) };
    let is_wanted = |name: &TableName| name.schema != "mysql";
    let (mut assembler, mut seen) = (Assembler::new(&is_wanted), GtidSet::default());
    for (kind, body) in events {
        let Some(ended) = assembler.take(Event { kind, time: 1, server: 1, start: 4, body })?
        else {
            continue;
        };
        if let Some(gtid) = ended.gtid {
            seen.add(gtid);
            assert!(seen.contains(gtid));
        }
        if let Work::Events(spool) = ended.work {
            deliver(&mut server, spool, &mut emit)?;
        }
    }
    assert_eq!(GtidSet::parse(&String::from(seen.clone())), Some(seen));
    Ok(())
}

/// Reads `text` as a statement, as a column's type and as a set of GTIDs.
pub fn read_text(text: &str, sql_mode: u64) {
    Statement::parse(text, "shop", SqlMode(sql_mode));
    kind_of(text).as_ref().map(Kind::ty);
    GtidSet::parse(text);
}

fn deliver(server: &mut NoServer, mut events: Spool, mut emit: impl FnMut(Change)) -> Result<()> {
    let mut decoders = HashMap::new();
    events.read(|tag, body| {
        let event = Event::tagged(tag, body);
        if event.kind == event::TABLE_MAP {
            let (id, name) = TableMap::identify(body)?;
            let state = state(name, &TableMap::parse(body, server.flavor)?);
            decoders.insert(id, RowDecoder::new(server, &state, body)?);
        } else if event.is_query() {
            let query = Query::parse(event)?;
            Statement::parse(&String::from_utf8_lossy(&query.sql), &query.database, query.mode);
        } else if let Some(decoder) = decoders.get(&RowsEvent::table_id(event)?) {
            decoder.decode(server, &RowsEvent::parse(event)?, &mut emit)?;
        }
        Ok(())
    })
}

/// A table that agrees with the map, whatever that says, so that its rows are read.
fn state(name: TableName, map: &TableMap) -> MysqlTable {
    let field = |column: &LoggedColumn| MysqlColumn {
        name: column.name.clone(),
        kind: kind(column),
        charset: None,
        nullable: true,
        auto_increment: false,
        computed: false,
        unusual_values: Default::default(),
    };
    MysqlTable {
        key_is_ordered: false,
        name,
        column_ids: Default::default(),
        columns: map.columns.iter().map(field).collect(),
        omitted: Vec::new(),
        key: vec!["id".to_owned()],
        charset: "utf8mb4".to_owned(),
        defined_at: Default::default(),
        references: None,
        partitioning: None,
        slice: None,
    }
}

/// Where one storage serves several kinds, the column's name chooses.
fn kind(column: &LoggedColumn) -> Kind {
    match (column.storage, column.name.as_str()) {
        (Storage::Integer(width), "id") => Kind::Unsigned { bits: 8 * width },
        (Storage::Integer(width), _) => Kind::Signed { bits: 8 * width },
        (Storage::Float, _) => Kind::Float(None),
        (Storage::Double, _) => Kind::Double(None),
        (Storage::Decimal(digits), _) => Kind::Decimal { digits, unsigned: false },
        (Storage::Bit(width), _) => Kind::Bit(8 * width.min(8)),
        (Storage::Year, _) => Kind::Year,
        (Storage::Date, _) => Kind::Date,
        (Storage::Time(digits), _) => Kind::Time(digits),
        (Storage::Datetime(digits), _) => Kind::Datetime(digits),
        (Storage::Timestamp(digits), _) => Kind::Timestamp(digits),
        (Storage::Enum(_), _) => Kind::Enum(Vec::new()),
        (Storage::Set(_), _) => Kind::Set(Vec::new()),
        (Storage::Json(_), _) => Kind::Json,
        (Storage::Geometry(_), _) => Kind::Opaque,
        (_, "binary") => Kind::Binary(4),
        (_, "uuid") => Kind::Uuid,
        (_, "inet4") => Kind::Inet4,
        (_, "inet6") => Kind::Inet6,
        _ => Kind::Text { bytes: u32::MAX },
    }
}

/// Takes all text for UTF-8.
struct NoServer {
    flavor: Flavor,
    zero_dates: ZeroDates,
}

impl Server for NoServer {
    fn flavor(&self) -> Flavor {
        self.flavor
    }

    fn charset_name(&mut self, _collation: u64) -> Result<String> {
        Ok("utf8mb4".to_owned())
    }

    fn charset(&mut self, _name: &str) -> Charset {
        Charset::Utf8
    }

    fn decode(&mut self, _charset: Charset, bytes: &[u8], text: &mut String) -> Result<Decoded> {
        text.push_str(&String::from_utf8_lossy(bytes));
        Ok(str::from_utf8(bytes).map_or(Decoded::WithReplacements, |_| Decoded::Exactly))
    }

    fn zero_dates(&mut self) -> &mut ZeroDates {
        &mut self.zero_dates
    }
}
