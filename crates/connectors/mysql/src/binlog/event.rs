//! The kinds of event. MariaDB's own start at 160.

pub const QUERY: u8 = 2;
pub const ROTATE: u8 = 4;
pub const FORMAT: u8 = 15;
pub const XID: u8 = 16;
pub const LOAD_QUERY: u8 = 18;
pub const TABLE_MAP: u8 = 19;
pub const INCIDENT: u8 = 26;
pub const HEARTBEAT: u8 = 27;
pub const GTID: u8 = 33;
pub const ANONYMOUS_GTID: u8 = 34;
pub const XA_PREPARE: u8 = 38;
pub const PARTIAL_UPDATE: u8 = 39;
pub const PAYLOAD: u8 = 40;
pub const TAGGED_GTID: u8 = 42;
pub const MARIADB_GTID: u8 = 162;
pub const COMPRESSED_QUERY: u8 = 165;

/// They change no row: a stop; the context and data of a statement that follows; heartbeats;
/// annotations; lists of earlier GTIDs; group replication's views; checkpoints; encryption.
pub const INERT: [u8; 18] =
    [3, 4, 5, 9, 11, 13, 14, 15, 17, 27, 29, 35, 36, 37, 160, 161, 163, 164];

pub const HEADER_BYTES: usize = 19;

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub kind: u8,
    /// Seconds since 1970.
    pub time: u32,
    /// The id of the server where it first happened.
    pub server: u32,
    /// The low half of the offset at which it starts. A compressed event has its payload's.
    pub start: u32,
    pub body: &'a [u8],
}

impl<'a> Event<'a> {
    pub fn is_query(self) -> bool {
        matches!(self.kind, QUERY | LOAD_QUERY | COMPRESSED_QUERY)
    }

    pub fn has_rows(self) -> bool {
        matches!(self.kind, 23..=25 | 30..=32 | PARTIAL_UPDATE | 166..=171)
    }

    /// What a spool keeps beside the body.
    pub fn tag(self) -> u128 {
        let [start, server, time] = [self.start, self.server, self.time].map(u128::from);
        start << 72 | server << 40 | time << 8 | u128::from(self.kind)
    }

    pub fn tagged(tag: u128, body: &'a [u8]) -> Self {
        let [time, server, start] = [8, 40, 72].map(|bits| (tag >> bits) as u32);
        Self { kind: tag as u8, time, server, start, body }
    }
}
