//! MariaDB compresses events and columns with zlib, and MySQL whole transactions with zstd.

use std::io::{self, BufRead, BufReader, Read};

use afterimage_model::{Error, Result};
use flate2::read::{DeflateDecoder, ZlibDecoder};

use super::bytes::{Bytes, malformed};
use super::event::{Event, HEADER_BYTES, PAYLOAD};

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
        if kind == PAYLOAD {
            return Err(malformed("a compressed transaction inside another"));
        }
        read_body(&mut events, fields.little(4)?.saturating_sub(HEADER_BYTES as u64), &mut body)?;
        visit(Event { kind, time, server, start: 0, body: &body })?;
    }
    Ok(())
}

/// `body` grows with what arrives, since `length` may be damaged.
fn read_body(events: impl Read, length: u64, body: &mut Vec<u8>) -> Result<()> {
    body.clear();
    if events.take(length).read_to_end(body).map_err(damaged)? as u64 != length {
        return Err(malformed("an event that ends too soon"));
    }
    Ok(())
}

fn damaged(error: io::Error) -> Error {
    malformed(&format!("damaged compressed data ({error})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_reserves_no_memory() {
        let mut body = Vec::new();
        assert!(read_body(&b"short"[..], u32::MAX.into(), &mut body).is_err());
        assert!(body.capacity() < 1 << 20);
    }

    #[test]
    fn compressed_transactions_do_not_nest() {
        let uncompressed = b"\x02\x03\xfc\xff\0\0";
        let mut header = [0; HEADER_BYTES];
        header[4] = PAYLOAD;
        let error = unpack(&[&uncompressed[..], &header].concat(), |_| Ok(())).unwrap_err();
        assert!(error.message().contains("inside another"), "{error}");
    }
}
