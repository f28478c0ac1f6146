//! MySQL and MariaDB as a source: a consistent load, then the binary log. Start with [`database`].

mod alteration;
mod cascades;
mod catalog;
mod cells;
mod charsets;
mod collation;
mod continuity;
mod database;
mod declarations;
mod delivery;
mod filling;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod inspection;
mod key_order;
mod log_reader;
mod logged_rows;
mod partitions;
mod position;
mod preflight;
mod reader;
mod renames;
mod scan;
mod semisync;
mod snapshot;
mod spelling;
mod state;
mod statements;
mod stream;
mod unusual_values;
mod view;

use std::sync::Arc;

use afterimage_capture::Refusals;
use afterimage_engine::{
    HeldLease, Lease, LeaseKeeper, Options, Outlet, Source, SourceInfo, Start,
};
use afterimage_model::{Result, Table, TableName, TableSelection};
use afterimage_settings::{Kind, Setting, Settings, UserKeys};

use self::catalog::Scope;
use self::cells::{ZeroDatePolicy, ZeroDates};
use self::charsets::Charsets;
use self::database::MysqlDatabase;
pub use self::reader::reader;
use crate::address::Address;
use crate::binlog::Query;
use crate::connection::Connection;
use crate::lease::LeaseSession;
use crate::syntax::Statement;

pub const SETTINGS: &[Setting] = &[ZERO_DATES];

pub const ZERO_DATES: Setting = Setting {
    key: "mysql.zero_dates",
    kind: Kind::Choice(ZeroDatePolicy::NAMES),
    default: "keep",
    help: "What a MySQL source sends for a date that is not in the calendar, such as 0000-00-00. \
           A target that cannot hold one that is kept stops.",
};

struct MysqlSource {
    address: Address,
    sql: Connection,
    pipeline: String,
    keys: UserKeys,
    charsets: Charsets,
    zero_dates: ZeroDates,
    keeper: LeaseKeeper<LeaseSession>,
    /// The log file of the latest snapshot, and when that file was begun.
    file_time: Option<(String, u32)>,
    /// Whether the target asks for declarations and places.
    gives_detail: bool,
}

pub fn source(url: &str, pipeline_name: &str, settings: &Settings) -> Result<Box<dyn Source>> {
    Ok(Box::new(MysqlSource::connect(url, pipeline_name, settings)?))
}

impl MysqlSource {
    fn connect(url: &str, pipeline_name: &str, settings: &Settings) -> Result<Self> {
        let sql = Connection::open(&Address::new(url, settings)?)?;
        Ok(Self {
            address: sql.address.clone(),
            sql,
            pipeline: pipeline_name.to_owned(),
            keys: UserKeys::new(settings)?,
            charsets: Charsets::default(),
            keeper: LeaseKeeper::Idle,
            file_time: None,
            gives_detail: false,
            zero_dates: ZeroDates::new(settings.choice(&ZERO_DATES)),
        })
    }

    /// Parses the statement that a query event holds.
    fn statement(&mut self, query: &Query) -> Result<Statement> {
        let Self { sql, charsets, .. } = self;
        let charset = query.collation.map(|id| charsets.name_of(sql, id)).transpose()?;
        let (charset, mut text) =
            (charsets.named(charset.as_deref().unwrap_or("utf8")), String::new());
        charsets.decode(|| Ok(sql), charset, &query.sql, &mut text)?;
        Ok(Statement::parse(&text, &query.database, query.mode))
    }

    /// The table as its rows are sent.
    fn definition(&mut self, state: &state::MysqlTable) -> Result<Arc<Table>> {
        match self.gives_detail {
            true => declarations::definition(&mut self.sql, state),
            false => Ok(state.definition()),
        }
    }

    fn scope(&self, selection: &TableSelection) -> Scope {
        Scope::new(&self.address.database, selection, self.sql.folds_names)
    }
}

impl Source for MysqlSource {
    /// The identity names no server, so that a pipeline can move to a replica. Whether a server
    /// has this pipeline's history is for [`continuity`] to say.
    fn describe(&self) -> SourceInfo {
        SourceInfo {
            address: self.address.to_string(),
            identity: format!("MySQL database {}", self.address.database),
            replayable: true,
        }
    }

    fn fingerprint(&mut self) -> Result<Option<String>> {
        self.sql.fingerprint().map(Some)
    }

    fn check(&self, options: &Options) -> Result<()> {
        options.refuse_bounds()
    }

    fn lease(&mut self) -> Result<Lease> {
        let (address, name) = (&self.address, format!("source {}", self.pipeline));
        self.keeper.lease(address.timeout, || LeaseSession::open(address, name, false))
    }

    fn detach_lease(&mut self) -> Option<HeldLease> {
        self.keeper.detach()
    }

    fn read(&mut self, start: &Start, outlet: &mut Outlet) -> Result<()> {
        self.gives_detail = start.target.source_detail.is_wanted;
        let carried = state::TableStates::read(&start.checkpoint)?;
        let scope = &self.scope(&start.options.tables.with_carried(carried.names()));
        let is_wanted = &|name: &TableName| scope.select(name).is_some();
        let database = &mut MysqlDatabase {
            source: self,
            scope,
            is_wanted,
            described_in: None,
            taken_at: None,
            refusals: Refusals::default(),
            has_caught_up: false,
        };
        afterimage_capture::run(database, start, outlet)
    }
}
