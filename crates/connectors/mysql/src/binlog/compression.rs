//! MariaDB compresses events and columns with zlib, and MySQL whole transactions with zstd.

use std::io::{self, BufRead, BufReader, Read};

use afterimage_model::{Error, Result};
use flate2::read::{DeflateDecoder, ZlibDecoder};

use super::bytes::{Bytes, malformed};
use super::event::{Event, HEADER_BYTES};

const ALGORITHM_FIELD: usize = 2;
const ZSTD: usize = 0;
const UNCOMPRESSED: usize = 255;

/// A heading that gives the length, and then the data.
pub fn inflate(packed: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Bytes(packed);
    let heading = packed.byte()?;
    let (length, mut plain) = (packed.big(usize::from(heading & 7))?, Vec::new());
    let read = match heading >> 3 {
        0b10000 => ZlibDecoder::new(packed.0).take(length + 1).read_to_end(&mut plain),
        0b10001 => DeflateDecoder::new(packed.0).take(length + 1).read_to_end(&mut plain),
        _ => return Err(malformed("data in an unknown compression")),
    };
    if read.map_err(damaged)? as u64 != length {
        return Err(malformed("compressed data of the wrong length"));
    }
    Ok(plain)
}

/// Visits the events of a compressed transaction, holding one at a time.
pub fn unpack(payload: &[u8], mut visit: impl FnMut(Event) -> Result<()>) -> Result<()> {
    let (mut payload, mut algorithm) = (Bytes(payload), ZSTD);
    while let field @ 1.. = payload.packed()? {
        let mut value = Bytes(payload.field()?);
        if field == ALGORITHM_FIELD {
            algorithm = value.packed()?;
        }
    }
    let mut events: Box<dyn BufRead> = match algorithm {
        ZSTD => Box::new(BufReader::new(zstd::Decoder::with_buffer(payload.0).map_err(damaged)?)),
        UNCOMPRESSED => Box::new(payload.0),
        _ => return Err(malformed("a transaction in an unknown compression")),
    };
    let (mut header, mut body) = ([0; HEADER_BYTES], Vec::new());
    while !events.fill_buf().map_err(damaged)?.is_empty() {
        events.read_exact(&mut header).map_err(damaged)?;
        let mut fields = Bytes(&header);
        let (time, kind, server) =
            (fields.little(4)? as u32, fields.byte()?, fields.little(4)? as u32);
        body.resize((fields.little(4)? as usize).saturating_sub(HEADER_BYTES), 0);
        events.read_exact(&mut body).map_err(damaged)?;
        visit(Event { kind, time, server, body: &body })?;
    }
    Ok(())
}

fn damaged(error: io::Error) -> Error {
    malformed(&format!("damaged compressed data ({error})"))
}
