//! A replication client that only counts messages: the most that any reader could take.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::Duration;

use afterimage_testbed::Database;
use anyhow::{Result, bail};

/// Sleeps after a small read. Otherwise the walsender spends half its time waking its client.
struct PacedStream(TcpStream);

impl Read for PacedStream {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.0.read(buffer)?;
        if count < 64 * 1024 {
            sleep(Duration::from_millis(1));
        }
        Ok(count)
    }
}

/// The server must trust us, and have a publication named like the slot.
pub fn drain(database: &Database, slot: &str, mut changes: u64) -> Result<()> {
    let mut socket = TcpStream::connect((database.host(), database.port()))?;
    let (user, name) = (database.user(), database.name());
    let login = format!("\0\x03\0\0user\0{user}\0database\0{name}\0replication\0database\0\0");
    let start = format!(
        "START_REPLICATION SLOT {slot} LOGICAL 0/0 (proto_version '1', publication_names '{slot}')\0"
    );
    for (tag, body) in [("", login), ("Q", start)] {
        let length = u32::try_from(body.len() + 4)?.to_be_bytes();
        socket.write_all(&[tag.as_bytes(), &length, body.as_bytes()].concat())?;
    }
    let mut input = BufReader::with_capacity(1 << 20, PacedStream(socket));
    let (mut header, mut body) = ([0; 5], Vec::new());
    while changes > 0 {
        input.read_exact(&mut header)?;
        let [tag, length @ ..] = header;
        body.resize(u32::from_be_bytes(length) as usize - 4, 0);
        input.read_exact(&mut body)?;
        // Log data starts with `w`, two positions and a time.
        match (tag, body.first(), body.get(25)) {
            (b'E', ..) => bail!("PostgreSQL says: {}", String::from_utf8_lossy(&body)),
            (b'd', Some(b'w'), Some(b'I' | b'U' | b'D')) => changes -= 1,
            _ => {}
        }
    }
    Ok(())
}
