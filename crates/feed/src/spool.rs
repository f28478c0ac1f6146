//! Messages that must wait: in memory while they are few, then in a file that has no name.

use std::io::{BufReader, Read, Seek, Write};
use std::sync::Arc;

use afterimage_engine::scratch_failure as failed;
use afterimage_engine::transport::Location;
use afterimage_model::Result;
use afterimage_model::message::Message;
use tempfile::SpooledTempFile;

const MEMORY_BYTES: usize = 4 * 1024 * 1024;

pub(crate) struct Spool {
    /// Numbers, and byte strings after their lengths.
    file: SpooledTempFile,
    prefixes: Vec<Arc<str>>,
    messages: u64,
    pub bytes: usize,
}

impl Spool {
    pub fn new() -> Self {
        Self {
            file: SpooledTempFile::new(MEMORY_BYTES),
            prefixes: Vec::new(),
            messages: 0,
            bytes: 0,
        }
    }

    pub fn push(&mut self, message: Message, place: &Location) -> Result<()> {
        if self.prefixes.last() != Some(&place.prefix) {
            self.prefixes.push(place.prefix.clone());
        }
        let Message { key, headers, body, .. } = message;
        let numbers = [
            self.prefixes.len() as u64 - 1,
            place.number,
            key.is_some().into(),
            headers.len() as u64,
        ];
        let mut record = numbers.map(u64::to_le_bytes).concat();
        let headers = headers.iter().flat_map(|(name, value)| [name.as_bytes(), value]);
        for bytes in key.into_iter().chain(headers).chain([body]) {
            record.extend((bytes.len() as u64).to_le_bytes());
            record.extend(bytes);
        }
        (self.messages, self.bytes) = (self.messages + 1, self.bytes + record.len());
        self.file.write_all(&record).map_err(failed)
    }

    pub fn replay(
        &mut self,
        mut visit: impl FnMut(Message, &Location) -> Result<()>,
    ) -> Result<()> {
        self.file.rewind().map_err(failed)?;
        let file = &mut BufReader::new(&mut self.file);
        for _ in 0..self.messages {
            let place = Location {
                prefix: self.prefixes[number(file)? as usize].clone(),
                number: number(file)?,
            };
            let (has_key, header_count) = (number(file)? == 1, number(file)?);
            let key = has_key.then(|| bytes(file)).transpose()?;
            let header =
                |_| Ok((String::from_utf8_lossy(&bytes(file)?).into_owned(), bytes(file)?));
            let headers = (0..header_count).map(header).collect::<Result<Vec<_>>>()?;
            visit(
                Message { key: key.as_deref(), headers: &headers, ..bytes(file)?[..].into() },
                &place,
            )?;
        }
        Ok(())
    }
}

fn number(file: &mut impl Read) -> Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes).map_err(failed)?;
    Ok(u64::from_le_bytes(bytes))
}

fn bytes(file: &mut impl Read) -> Result<Vec<u8>> {
    let mut bytes = vec![0; number(file)? as usize];
    file.read_exact(&mut bytes).map_err(failed)?;
    Ok(bytes)
}
