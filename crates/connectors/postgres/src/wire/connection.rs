//! Statements and their replies.
//!
//! The `queue_` methods only fill a buffer, and [`Connection::finish`] sends it and reads up to
//! the server's next "ready", so many statements share a round trip. The server blocks while
//! nobody reads its replies: queue no more than about a thousand statements at a time.

use std::io::Write;

use afterimage_model::{Error, Result};
use bytes::BufMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;

use super::error::io_error;
use super::frames::{Frames, Input};
use super::socket::Socket;
use super::tls::Stream;
use super::watchdog::Watchdog;
use super::{BytesReader, ServerError, choice, login};
use crate::address::Address;

/// Makes values come out in one spelling, and keeps the server's own timeouts from ending a long
/// load. The join passes over the settings that an older server lacks.
///
/// `money` is stored as a count of its locale's smallest unit, and the C locale takes that for cents.
/// So a locale with another number of decimals has to stay.
const SESSION: &str = "
    SELECT pg_catalog.set_config(name, value, false)
    FROM (VALUES
        ('DateStyle', 'ISO, YMD'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'),
        ('extra_float_digits', '3'), ('bytea_output', 'hex'),
        ('lc_monetary', CASE pg_catalog.scale(1::money::numeric) WHEN 2 THEN 'C'
                        ELSE pg_catalog.current_setting('lc_monetary') END),
        ('standard_conforming_strings', 'on'), ('array_nulls', 'on'), ('xmloption', 'content'),
        ('quote_all_identifiers', 'off'), ('client_min_messages', 'error'), ('jit', 'off'),
        ('default_transaction_isolation', 'read committed'),
        ('statement_timeout', '0'), ('transaction_timeout', '0'), ('lock_timeout', '0'),
        ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '3')
    ) AS wanted (name, value)
    WHERE pg_catalog.current_setting(name, true) IS NOT NULL";
const FACTS: &str = "
    SELECT pg_catalog.pg_backend_pid(), pg_catalog.current_setting('server_version_num')::int / 10000";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Sql,
    /// Takes replication commands, and SQL through [`Connection::execute`] alone.
    Replication,
}

pub struct Connection {
    frames: Frames,
    address: Address,
    pub(super) announced_process: u32,
    major_version: u32,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub rows: Vec<TextRow>,
    /// How many rows each statement touched, in order.
    pub counts: Vec<u64>,
    /// The SQLSTATE of the last warning. The server sends none unless `client_min_messages` is lowered.
    pub warning: Option<String>,
}

#[derive(Clone, Debug)]
pub struct TextRow(pub Vec<Option<String>>);

impl Connection {
    pub fn open(address: &Address, mode: Mode) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut connection = match address.is_chosen {
                true => Self::log_in(address, mode)?,
                false => choice::log_in(address, mode)?,
            };
            if let Some(row) = connection.execute(&format!("{SESSION}; {FACTS}"))?.last() {
                connection.frames.watchdog.watch(&connection.address, row.get(0)?);
                connection.major_version = row.get(1)?;
            }
            Ok(connection)
        };
        open().map_err(|error| {
            let error = error.at(format_args!("cannot connect to {address}"));
            match error.is_transient() && error.remedy().is_none() {
                true => error.fix("start the server, or correct the host and port"),
                false => error,
            }
        })
    }

    /// Connects to `address.server`, and sets nothing in the session.
    pub(super) fn log_in(address: &Address, mode: Mode) -> Result<Self> {
        let socket =
            Socket::connect(address).map_err(|e| Error::transient(e.to_string()).with_cause(e))?;
        let stream = Stream::negotiate(socket, address)?;
        let mut frames = Frames::new(stream, Watchdog::new(address.timeout));
        let announced_process = login::log_in(&mut frames, address, mode)?;
        Ok(Self { frames, address: address.clone(), announced_process, major_version: 0 })
    }

    /// Leads to the very server that this connection has reached.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Runs one or more statements that have no parameters, and returns their rows.
    pub fn execute(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        self.queue_sql(sql)?;
        Ok(self.finish()?.rows)
    }

    /// Runs one statement with parameters in text form.
    pub fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<TextRow>> {
        self.queue_prepare("", sql)?;
        self.queue_execute("", parameters.iter().map(Some))?;
        self.queue_sync();
        Ok(self.finish()?.rows)
    }

    pub fn major_version(&self) -> u32 {
        self.major_version
    }

    /// Needs no [`Connection::queue_sync`].
    pub fn queue_sql(&mut self, sql: &str) -> Result<()> {
        frontend::query(sql, &mut self.frames.out).map_err(io_error)
    }

    pub fn queue_prepare(&mut self, name: &str, sql: &str) -> Result<()> {
        frontend::parse(name, sql, [], &mut self.frames.out).map_err(io_error)
    }

    pub fn queue_execute(
        &mut self,
        name: &str,
        parameters: impl IntoIterator<Item = Option<impl AsRef<str>>>,
    ) -> Result<()> {
        let out = &mut self.frames.out;
        let write = |parameter: Option<_>, out: &mut bytes::BytesMut| {
            let Some(text) = parameter else { return Ok(IsNull::Yes) };
            out.put_slice(AsRef::<str>::as_ref(&text).as_bytes());
            Ok(IsNull::No)
        };
        frontend::bind("", name, [], parameters, write, [], out)
            .map_err(|_| Error::rejected("the row is too large to send to PostgreSQL"))?;
        frontend::execute("", 0, out).map_err(io_error)
    }

    /// Ends a run of prepared statements. After an error the server skips to here.
    pub fn queue_sync(&mut self) {
        frontend::sync(&mut self.frames.out);
    }

    pub fn queue_copy_data(&mut self, data: &[u8]) -> Result<()> {
        frontend::CopyData::new(data).map_err(io_error)?.write(&mut self.frames.out);
        Ok(())
    }

    pub fn queue_copy_done(&mut self) {
        frontend::copy_done(&mut self.frames.out);
    }

    pub fn queued_bytes(&self) -> usize {
        self.frames.out.len()
    }

    /// Sends what is queued without waiting for a reply.
    pub fn send(&mut self) -> Result<()> {
        self.frames.send()
    }

    /// Sends what is queued, and reads the reply to one `queue_sql` or `queue_sync`.
    pub fn finish(&mut self) -> Result<Reply> {
        self.send()?;
        let mut reply = Reply::default();
        loop {
            match self.frames.receive()? {
                (b'D', body) => reply.rows.push(TextRow::parse(body)?),
                (b'C', tag) => {
                    let last_word = BytesReader(tag).name()?.rsplit(' ').next();
                    reply.counts.push(last_word.and_then(|count| count.parse().ok()).unwrap_or(0));
                }
                (b'E', body) => {
                    let error = ServerError::parse(body)?;
                    return Err(self.recover_from(error));
                }
                (b'N', body) => reply.warning = Some(ServerError::parse(body)?.code),
                (b'Z', _) => return Ok(reply),
                _ => {}
            }
        }
    }

    /// Reads on to "ready", unless the error ended the connection.
    fn recover_from(&mut self, error: ServerError) -> Error {
        while self.frames.receive().is_ok_and(|(tag, _)| tag != b'Z') {}
        error.into()
    }

    /// Whether a message can be taken without waiting.
    #[inline]
    pub fn has_message(&self) -> bool {
        self.frames.has_message()
    }

    /// Waits briefly for more input.
    pub fn wait(&mut self) -> Result<Input> {
        self.frames.fill()
    }

    /// The next message of a `COPY … TO STDOUT` or a replication stream: its data, or nothing
    /// for a message that has none, or `None` at the end, when [`Connection::finish`] is due.
    #[inline]
    pub fn copy_data(&mut self) -> Result<Option<&[u8]>> {
        match self.frames.receive()? {
            (b'd', data) => Ok(Some(data)),
            (b'c' | b'C', _) => Ok(None),
            (b'E', body) => Err(ServerError::parse(body)?.into()),
            _ => Ok(Some(&[])),
        }
    }

    /// Whether the server has been silent for so long that it should be asked to speak.
    pub fn is_reply_overdue(&self) -> bool {
        self.frames.watchdog.is_reply_overdue()
    }

    /// Trades a millisecond of latency for far fewer and larger reads.
    pub fn coalesce_reads(&mut self, coalesces_reads: bool) {
        self.frames.stream.socket().coalesces_reads = coalesces_reads;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.frames.out.clear();
        frontend::terminate(&mut self.frames.out);
        // A courtesy that keeps the server's log clean; it rolls back either way.
        let _ = self.frames.stream.write(&self.frames.out);
    }
}

impl TextRow {
    fn parse(body: &[u8]) -> Result<Self> {
        let mut body = BytesReader(body);
        let values = (0..body.u16()?).map(|_| match body.u32()? {
            u32::MAX => Ok(None),
            length => Ok(Some(body.text(length as usize)?.to_owned())),
        });
        values.collect::<Result<_>>().map(Self)
    }

    /// Empty for NULL.
    pub fn text(&self, column: usize) -> &str {
        self.0.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    pub fn is_true(&self, column: usize) -> bool {
        self.text(column) == "t"
    }

    pub fn get<T: std::str::FromStr>(&self, column: usize) -> Result<T> {
        let text = self.text(column);
        text.parse().map_err(|_| Error::new(format!("PostgreSQL gave the odd answer {text:?}")))
    }
}
