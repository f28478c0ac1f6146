//! Gathers events into transactions, and keeps only the work that was committed.
//!
//! The log holds more than that: an XA transaction from when it is prepared, and rows that were
//! rolled back after a non-transactional table was touched. So a transaction's events wait in a
//! spool until its end.

use std::collections::{HashMap, HashSet};

use afterimage_engine::echo::MARK_PREFIX;
use afterimage_engine::spool::Spool;
use afterimage_model::{Result, TableName};
use afterimage_sql::OWN_TABLES;
use jiff::Timestamp;
use uuid::Uuid;

use super::bytes::{Bytes, malformed};
use super::compression::unpack;
use super::event::{self, Event};
use super::{Gtid, Query, RowsEvent, TableMap};
use crate::syntax::Control;

const STANDALONE: u8 = 1;
const HAS_COMMIT_ID: u8 = 2;
const HAS_XID: u8 = 64 | 128;
const ALTER_STARTS_OR_FAILS: u8 = 2 | 8;

pub struct Assembler<'a> {
    is_wanted: &'a dyn Fn(&TableName) -> bool,
    open: Option<Open>,
    /// XA transactions that are neither committed nor rolled back, by their ids.
    pub prepared: HashMap<String, Spool>,
}

#[derive(Default)]
struct Open {
    gtid: Option<Gtid>,
    session: Session,
    /// Otherwise its one statement ends it.
    has_begun: bool,
    /// Half of an `ALTER` that MariaDB logs again when it commits.
    is_void: bool,
    is_bookkeeping: bool,
    wanted_tables: HashSet<u64>,
    /// Where each is in `events`, or `None` once a rollback has passed it.
    savepoints: HashMap<String, Option<u64>>,
    events: Spool,
}

/// What MySQL logs of a transaction's making, and MariaDB does not.
#[derive(Clone, Copy, Default)]
pub struct Session {
    pub thread: Option<u32>,
    pub committed_at: Option<Timestamp>,
}

pub struct Ended {
    pub gtid: Option<Gtid>,
    pub session: Session,
    pub time: u32,
    pub work: Work,
    /// The savepoints by which a pipeline has [marked](afterimage_engine::echo) its own transaction.
    pub marks: Vec<String>,
}

pub enum Work {
    /// Statements, and the rows of the wanted tables.
    Events(Spool),
    /// The commit of an XA transaction that was prepared before the first event that came.
    PreparedEarlier(String),
    /// The server says that it failed to log some changes.
    Lost,
    /// A pipeline's checkpoint, and nothing else that is wanted.
    Bookkeeping,
    Nothing,
}

impl<'a> Assembler<'a> {
    pub fn new(is_wanted: &'a dyn Fn(&TableName) -> bool) -> Self {
        Self { is_wanted, open: None, prepared: HashMap::new() }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.open.is_none()
    }

    pub fn take(&mut self, event: Event) -> Result<Option<Ended>> {
        let mut body = Bytes(event.body);
        match event.kind {
            event::GTID => {
                let (_flags, origin) = (body.byte()?, body.take(16)?);
                let origin = Uuid::from_slice(origin).unwrap_or_default();
                let gtid = Some(Gtid::MySql { origin, number: body.little(8)? });
                let session = Session { thread: None, committed_at: commit_time(body) };
                self.open = Some(Open { gtid, session, ..Open::default() });
            }
            event::ANONYMOUS_GTID | event::TAGGED_GTID => self.open = Some(Open::default()),
            event::MARIADB_GTID => self.open = Some(mariadb_start(event)?),
            event::PAYLOAD => {
                let mut ended = None;
                unpack(event.body, |inner| {
                    self.take(Event { start: event.start, ..inner }).map(|end| ended = end)
                })?;
                return Ok(ended);
            }
            event::TABLE_MAP => self.map_table(event)?,
            _ if event.has_rows() => {
                let open = self.open()?;
                if open.wanted_tables.contains(&RowsEvent::table_id(event)?) {
                    open.events.push(&event.tag(), event.body)?;
                }
            }
            _ if event.is_query() => return self.query(event),
            event::XID => return self.end(event, Open::commit),
            event::XA_PREPARE => return self.prepare(event),
            event::INCIDENT => {
                let gtid = self.open.take().and_then(|open| open.gtid);
                let (marks, session) = Default::default();
                return Ok(Some(Ended {
                    gtid,
                    session,
                    time: event.time,
                    work: Work::Lost,
                    marks,
                }));
            }
            kind if event::INERT.contains(&kind) => {}
            kind => return Err(malformed(&format!("an event of the unknown kind {kind}"))),
        }
        Ok(None)
    }

    fn open(&mut self) -> Result<&mut Open> {
        self.open.as_mut().ok_or_else(|| malformed("a change outside any transaction"))
    }

    fn end(&mut self, event: Event, work: impl FnOnce(Open) -> Work) -> Result<Option<Ended>> {
        let open = self.open.take().ok_or_else(|| malformed("an end of no transaction"))?;
        let marks = open.savepoints.keys().filter(|name| name.starts_with(MARK_PREFIX));
        let marks = marks.cloned().collect();
        let Open { gtid, session, .. } = open;
        Ok(Some(Ended { gtid, session, time: event.time, marks, work: work(open) }))
    }

    fn map_table(&mut self, event: Event) -> Result<()> {
        let (id, name) = TableMap::identify(event.body)?;
        let is_wanted = (self.is_wanted)(&name);
        let open = self.open()?;
        open.is_bookkeeping |= OWN_TABLES.contains(&name.table.as_str());
        if !is_wanted {
            open.wanted_tables.remove(&id);
            return Ok(());
        }
        open.wanted_tables.insert(id);
        open.events.push(&event.tag(), event.body)
    }

    fn query(&mut self, event: Event) -> Result<Option<Ended>> {
        let open = self.open()?;
        match Control::parse(&Query::parse(event)?.sql) {
            Some(Control::Begin) => {
                (open.has_begun, open.session.thread) =
                    (true, Some(Bytes(event.body).little(4)? as u32));
            }
            Some(Control::Commit) => return self.end(event, Open::commit),
            Some(Control::Rollback) => return self.end(event, |_| Work::Nothing),
            Some(Control::Savepoint(name)) => {
                _ = open.savepoints.insert(name, Some(open.events.bytes()))
            }
            Some(Control::RollbackTo(name)) => open.roll_back_to(&name)?,
            Some(Control::XaEnd) => {}
            Some(Control::XaCommit(xid)) => {
                let work =
                    self.prepared.remove(&xid).map_or(Work::PreparedEarlier(xid), Work::Events);
                return self.end(event, |_| work);
            }
            Some(Control::XaRollback(xid)) => {
                self.prepared.remove(&xid);
                return self.end(event, |_| Work::Nothing);
            }
            None => {
                open.events.push(&event.tag(), event.body)?;
                if !open.has_begun {
                    return self.end(event, Open::commit);
                }
            }
        }
        Ok(None)
    }

    fn prepare(&mut self, event: Event) -> Result<Option<Ended>> {
        let mut body = Bytes(event.body);
        let is_one_phase = body.byte()? != 0;
        if is_one_phase {
            return self.end(event, Open::commit);
        }
        let (format, lengths) = (body.little(4)?, [body.little(4)?, body.little(4)?]);
        let mut hex = |length| -> Result<String> {
            Ok(body.take(length as usize)?.iter().map(|byte| format!("{byte:02X}")).collect())
        };
        let xid = format!("X'{}',X'{}',{format}", hex(lengths[0])?, hex(lengths[1])?);
        let events = std::mem::take(&mut self.open()?.events);
        self.prepared.insert(xid, events);
        self.end(event, |_| Work::Nothing)
    }
}

impl Open {
    fn roll_back_to(&mut self, savepoint: &str) -> Result<()> {
        // One that was set before the first change is not logged.
        let length = self.savepoints.get(savepoint).copied().unwrap_or(Some(0));
        let length = length.ok_or_else(|| malformed("a rollback to a savepoint that is gone"))?;
        self.savepoints.values_mut().for_each(|other| _ = other.take_if(|at| *at > length));
        self.events.truncate(length);
        Ok(())
    }

    fn commit(self) -> Work {
        match self.events.bytes() {
            0 if self.is_bookkeeping => Work::Bookkeeping,
            1.. if !self.is_void => Work::Events(self.events),
            _ => Work::Nothing,
        }
    }
}

/// From what follows the number in MySQL's GTID event.
fn commit_time(mut rest: Bytes) -> Option<Timestamp> {
    const LOGICAL_CLOCK_BYTES: usize = 17;
    const MICROSECOND_BITS: u64 = (1 << 55) - 1;
    rest.skip(LOGICAL_CLOCK_BYTES).ok()?;
    Timestamp::from_microsecond((rest.little(7).ok()? & MICROSECOND_BITS).cast_signed()).ok()
}

fn mariadb_start(event: Event) -> Result<Open> {
    let mut body = Bytes(event.body);
    let (number, domain, flags) = (body.little(8)?, body.little(4)? as u32, body.byte()?);
    body.skip(if flags & HAS_COMMIT_ID != 0 { 8 } else { 0 })?;
    let more_flags = if flags & HAS_XID == 0 { body.byte().unwrap_or(0) } else { 0 };
    Ok(Open {
        gtid: Some(Gtid::MariaDb { domain, server: event.server, number }),
        has_begun: flags & STANDALONE == 0,
        is_void: more_flags & ALTER_STARTS_OR_FAILS != 0,
        ..Open::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollback_cannot_go_forward() {
        let mut assembler = Assembler::new(&|_| true);
        assembler.take(Event::tagged(event::ANONYMOUS_GTID.into(), &[])).unwrap();
        let mut run = |sql: &str| {
            let body = [&[0; 14], sql.as_bytes()].concat();
            assembler.take(Event::tagged(event::QUERY.into(), &body)).map(drop)
        };
        for sql in ["BEGIN", "SAVEPOINT a", "DO 1", "SAVEPOINT b", "ROLLBACK TO a", "ROLLBACK TO a"]
        {
            run(sql).unwrap();
        }
        assert!(run("ROLLBACK TO b").unwrap_err().message().contains("savepoint that is gone"));
    }
}
