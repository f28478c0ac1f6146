//! A connection on which the server sends its log.

use std::time::Duration;

use afterimage_model::{Error, ErrorKind, Result};
use mysql::binlog::events::Event as RawEvent;
use mysql::binlog::{BinlogChecksumAlg, BinlogVersion};
use mysql::{BinlogDumpFlags, BinlogRequest, BinlogStream};
use mysql_common::packets::{GnoInterval, Sid};

use super::GtidSet;
use super::bytes::{Bytes, malformed, text};
use super::event::{self, Event};
use crate::address::Address;
use crate::connection::{Connection, Flavor};
use crate::error::convert;

/// A read has no other way to learn that the log is quiet, so this bounds the latency.
const HEARTBEAT: Duration = Duration::from_millis(20);
const FIRST_OFFSET: u64 = 4;
const CANNOT_READ_LOG: &str = "1236";

pub struct Dump {
    stream: BinlogStream,
    latest: Option<RawEvent>,
    has_format: bool,
    /// Where the latest event ends.
    pub file: String,
    pub offset: u64,
    /// When `file` was begun, once its first event has come.
    pub file_time: Option<u32>,
}

impl Dump {
    pub fn from_file(address: &Address, file: &str, offset: u64) -> Result<Self> {
        // An offset has 32 bits in the request, and the reader skips what it has had before.
        let offset =
            if offset > u64::from(u32::MAX) { FIRST_OFFSET } else { offset.max(FIRST_OFFSET) };
        Self::open(connect(address)?, request().with_filename(file.as_bytes()).with_pos(offset))
    }

    pub fn after_gtids(address: &Address, gtids: &GtidSet) -> Result<Self> {
        let mut connection = connect(address)?;
        if connection.flavor == Flavor::MariaDb {
            let gtids = String::from(gtids.clone());
            // A server that lacks one of them would otherwise go on from its next higher number.
            connection.run(&format!(
                "SET @slave_connect_state = '{gtids}', @slave_gtid_strict_mode = 1"
            ))?;
            return Self::open(connection, request());
        }
        let origins = gtids.runs.iter().map(|(origin, runs)| {
            let runs = runs.iter().map(|&(first, last)| GnoInterval::new(first, last + 1));
            Sid::new(origin.into_bytes()).with_intervals(runs.collect())
        });
        let request =
            request().with_use_gtid(true).with_flags(BinlogDumpFlags::BINLOG_THROUGH_GTID);
        Self::open(connection, request.with_sids(origins.collect::<Vec<_>>()))
    }

    /// Tells a file from another of its name, after the log was reset or the server restored.
    pub fn time_of(address: &Address, file: &str) -> Result<u32> {
        let mut dump = Self::from_file(address, file, FIRST_OFFSET)?;
        loop {
            if let Some(time) = dump.file_time {
                return Ok(time);
            }
            dump.advance()?;
        }
    }

    fn open(connection: Connection, request: BinlogRequest) -> Result<Self> {
        let stream = connection.client.get_binlog_stream(request).map_err(explain)?;
        let (file, offset, file_time) = Default::default();
        Ok(Self { stream, latest: None, has_format: false, file, offset, file_time })
    }

    /// The next event, which is a heartbeat if the log is quiet.
    pub fn advance(&mut self) -> Result<Event<'_>> {
        let raw = self.stream.next().ok_or_else(|| Error::transient("the server ended the log"))?;
        let raw = raw.map_err(explain)?;
        self.verify(&raw)?;
        let header = raw.header();
        let (kind, time) = (header.event_type_raw(), header.timestamp());
        match kind {
            event::ROTATE => self.rotate(&raw)?,
            event::FORMAT => (self.has_format, self.file_time) = (true, Some(time)),
            _ => {}
        }
        if kind != event::ROTATE && header.log_pos() != 0 {
            self.reach(header.log_pos());
        }
        let (server, start) =
            (header.server_id(), header.log_pos().wrapping_sub(header.event_size()));
        Ok(Event { kind, time, server, start, body: self.latest.insert(raw).data() })
    }

    fn verify(&self, raw: &RawEvent) -> Result<()> {
        let algorithm = BinlogChecksumAlg::BINLOG_CHECKSUM_ALG_CRC32;
        let has_checksum = raw.footer().get_checksum_alg() == Ok(Some(algorithm));
        if has_checksum && raw.checksum() != Some(raw.calc_checksum(algorithm).to_le_bytes()) {
            let place = format!("{}:{}", self.file, self.offset);
            return Err(malformed(&format!("an event with a wrong checksum after {place}")));
        }
        Ok(())
    }

    fn rotate(&mut self, raw: &RawEvent) -> Result<()> {
        let mut body = Bytes(raw.data());
        self.offset = body.little(8)?;
        // Until the first format event, the library does not know to take a checksum off.
        let checksum_bytes = if !self.has_format && ends_in_checksum(raw) { 4 } else { 0 };
        let file = text(body.take(body.0.len().saturating_sub(checksum_bytes))?);
        if file != self.file {
            (self.file, self.file_time) = (file, None);
        }
        Ok(())
    }

    /// An event gives only the low half of its offset, and one transaction may pass 4 GiB.
    fn reach(&mut self, low_half: u32) {
        let ahead = low_half.wrapping_sub(self.offset as u32);
        if ahead <= i32::MAX as u32 || u64::from(low_half) > self.offset {
            self.offset += u64::from(ahead);
        }
    }
}

fn ends_in_checksum(raw: &RawEvent) -> bool {
    let (mut whole, mut crc) = (Vec::new(), flate2::Crc::new());
    let written = raw.write(BinlogVersion::Version4, &mut whole);
    let Some((content, checksum)) = written.ok().and(whole.split_last_chunk()) else {
        return false;
    };
    crc.update(content);
    crc.sum() == u32::from_le_bytes(*checksum)
}

fn connect(address: &Address) -> Result<Connection> {
    // A server is silent while it searches a file for a GTID.
    let mut connection = Connection::open_with_timeout(address, Some(4 * address.timeout))?;
    let period = HEARTBEAT.as_nanos();
    connection.run(&format!(
        "SET @master_heartbeat_period = {period}, @source_heartbeat_period = {period},
             @mariadb_slave_capability = 4"
    ))?;
    Ok(connection)
}

/// A server disconnects a replica when another comes with its id, so ours is random and high.
fn request<'a>() -> BinlogRequest<'a> {
    BinlogRequest::new(uuid::Uuid::new_v4().as_u128() as u32 | 1 << 31)
}

fn explain(error: mysql::Error) -> Error {
    match convert(error) {
        error if error.code() == Some(CANNOT_READ_LOG) => error
            .with_kind(ErrorKind::Gap)
            .at("there is a gap, as the server cannot send its log")
            .fix("load everything again with --reload"),
        error => error,
    }
}
