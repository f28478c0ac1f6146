//! Finds where a snapshot lies in MySQL's log, without pausing the server's commits.
//!
//! MySQL writes a transaction to its log, and only then makes it visible. A transaction between the
//! two is *in flight*. They become visible in the order of the log, so a snapshot shows the log up
//! to some place, which lies between the last transaction that was known to be visible before it
//! and the end of the log after it.
//!
//! On a quiet server those two are the same. On a busy one the transactions between them are read,
//! and [`probe`] asks the snapshot which of their rows it has. Only where that cannot tell, time
//! after time, are the tables in doubt locked against writes for a moment.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use afterimage_model::{Error, ErrorKind, Result, TableName, TableSelection};

use super::BEGIN;
use super::probe::{self, Found};
use super::window::Window;
use crate::connection::Connection;
use crate::quote::identifier;
use crate::source::MysqlSource;
use crate::source::position::Position;

const TRIES_WITHOUT_LOCK: usize = 8;
const TRIES: usize = 16;
/// How long a try waits for the transactions that are in flight when it begins.
const PATIENCE: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(1);
/// A read lock lets writers pass while it waits. If this process is paused while it has the lock,
/// the server ends the session.
const LOCKING_SESSION: &str = "SET lock_wait_timeout = 1, wait_timeout = 2";

/// Begins a snapshot in `view`, and returns its position as far as `tables` are concerned.
pub(super) fn begin(
    source: &mut MysqlSource,
    view: &mut Connection,
    tables: &[TableName],
) -> Result<Position> {
    let tables = BTreeSet::from_iter(tables.iter().cloned());
    let mut doubts = Doubts::default();
    for attempt in 0..TRIES {
        doubts.may_lock = attempt >= TRIES_WITHOUT_LOCK;
        match try_once(source, view, &tables, &mut doubts)? {
            Found::At(position) => return Ok(position),
            Found::InDoubt(names) => doubts.tables.extend(names),
        }
    }
    Err(doubts.into_error(source))
}

fn try_once(
    source: &mut MysqlSource,
    view: &mut Connection,
    tables: &BTreeSet<TableName>,
    doubts: &mut Doubts,
) -> Result<Found<Position>> {
    let first = Position::end_of_log(view)?;
    let commits = Commits::read(view)?;
    if commits.in_flight == 0 {
        view.run(BEGIN)?;
        let last = Position::end_of_log(view)?;
        if last.order() == first.order() {
            return Ok(Found::At(last));
        }
    }

    let scope = source.scope(&TableSelection::default());
    let is_wanted = |name: &TableName| scope.select(name).is_some_and(|it| tables.contains(&it));
    let mut window = Window::open(source, first, &is_wanted)?;
    let lock = doubts.lock(source)?;
    if !await_start(view, &mut window)? {
        return Ok(Found::InDoubt(BTreeSet::new()));
    }
    // These are all visible, and include every transaction before the window.
    let gtids = Position::end_of_log(view)?.gtids;
    view.run(BEGIN)?;
    let last = Position::end_of_log(view)?;
    // If the unlocking fails, the session may have lost its lock before the snapshot began.
    let was_locked = lock.is_some_and(|mut lock| lock.run("UNLOCK TABLES").is_ok());
    let unlocked = if was_locked { tables - &doubts.tables } else { tables.clone() };
    window.read_to(&last)?;

    let transactions = &mut window.transactions;
    let shown = match probe::count_shown(source, view, &unlocked, transactions, commits.is_ordered)?
    {
        Found::At(count) => &transactions[..count],
        Found::InDoubt(names) => return Ok(Found::InDoubt(names)),
    };
    let end = shown.last().map_or(&window.start, |logged| &logged.end);
    let mut position = Position { gtids, ..end.clone() };
    shown.iter().for_each(|logged| position.add(logged.gtid));
    Ok(Found::At(position))
}

/// Waits until every transaction before the window is visible, and says whether that came about.
/// Those in flight are the last in the log, so it is enough that the window has as many.
fn await_start(sql: &mut Connection, window: &mut Window) -> Result<bool> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        window.read_to(&Position::end_of_log(sql)?)?;
        let Commits { in_flight, is_ordered } = Commits::read(sql)?;
        if in_flight == 0 || (is_ordered && in_flight <= window.transactions.len()) {
            window.keep_last(in_flight);
            return Ok(true);
        }
        std::thread::sleep(PAUSE);
    }
    Ok(false)
}

struct Commits {
    /// At most this many. A transaction owns its GTID, or is counted as anonymous, from before it
    /// is logged until after it is visible.
    in_flight: usize,
    is_ordered: bool,
}

impl Commits {
    fn read(sql: &mut Connection) -> Result<Self> {
        let rows = sql.rows(
            "SELECT @@global.gtid_owned, @@global.binlog_order_commits;
             SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'",
        )?;
        let [variables, anonymous] = &rows[..] else {
            return Err(Error::new("the server has no status Ongoing_anonymous_transaction_count"));
        };
        // Each GTID is followed by `#` and its session.
        let in_flight = variables.text(0).matches('#').count() + anonymous.get::<usize>(1)?;
        Ok(Self { in_flight, is_ordered: variables.text(1) == "1" })
    }
}

/// What the earlier tries have met.
#[derive(Default)]
struct Doubts {
    tables: BTreeSet<TableName>,
    may_lock: bool,
    /// Why the last lock could not be had.
    refusal: Option<ErrorKind>,
}

impl Doubts {
    /// While the connection has its lock, no transaction that has written to the tables is open or
    /// in flight. A try goes on without one that it cannot get.
    fn lock(&mut self, source: &MysqlSource) -> Result<Option<Connection>> {
        if !self.may_lock || self.tables.is_empty() {
            return Ok(None);
        }
        let mut connection = Connection::open(&source.address)?;
        let list = Vec::from_iter(self.tables.iter().map(|it| identifier(&it.table) + " READ"));
        match connection.run(&format!("{LOCKING_SESSION}; LOCK TABLES {}", list.join(", "))) {
            Err(error) if error.is_transient() || error.kind() == ErrorKind::Denied => {
                self.refusal = Some(error.kind());
                Ok(None)
            }
            locked => locked.map(|_| Some(connection)),
        }
    }

    fn into_error(self, source: &MysqlSource) -> Error {
        let names = Vec::from_iter(self.tables.iter().map(ToString::to_string)).join(", ");
        let database = identifier(&source.address.database);
        Error::transient(match self.refusal {
            Some(ErrorKind::Denied) => format!(
                "cannot tell which writes to {names} a snapshot shows; give each a primary key, or \
                 grant this account LOCK TABLES on {database}.*"
            ),
            Some(_) => format!(
                "cannot tell which writes to {names} a snapshot shows, and they never pause for a \
                 lock; give each a primary key, or name one with --key"
            ),
            None => "cannot tell which commits a snapshot shows, as some are always under way; \
                     keep binlog_order_commits on, and end any session that holds a gtid_next"
                .to_owned(),
        })
    }
}
