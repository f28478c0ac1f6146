//! A file's bytes as UTF-8, a block at a time.

use std::io::Read;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use encoding_rs::{Decoder, Encoding};

use crate::csv::settings::ENCODING;
use crate::encoding::convert;

const BLOCK_BYTES: u64 = 64 * 1024;
/// DOS and mainframe transfer programs end a file with it.
const CTRL_Z: u8 = 0x1A;

pub struct Text {
    bytes: Box<dyn Read + Send>,
    decoder: Decoder,
    block: Vec<u8>,
    converted: Vec<u8>,
    consumed: usize,
    /// Why nothing follows what is converted, once that is so.
    end: Option<End>,
}

#[derive(Clone, Copy)]
enum End {
    OfFile,
    Malformed,
}

/// The encoding of a file that has no byte-order mark.
pub fn encoding(settings: &Settings) -> Result<&'static Encoding> {
    let label = settings.text(&ENCODING);
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::usage(format!("{} cannot be {label:?}", ENCODING.key))
            .fix("use a name of the WHATWG Encoding Standard, such as windows-1252 or utf-16le")
    })
}

impl Text {
    pub fn new(bytes: Box<dyn Read + Send>, decoder: Decoder) -> Self {
        Self { bytes, decoder, block: Vec::new(), converted: Vec::new(), consumed: 0, end: None }
    }

    /// The next bytes, which are none only at the end. What cannot be converted is an error only
    /// when it is reached, so that the caller can say where it is.
    #[inline]
    pub fn peek(&mut self) -> Result<&[u8]> {
        while self.unread().is_empty() {
            match self.end {
                None => self.convert_block()?,
                Some(End::OfFile) => break,
                Some(End::Malformed) => return Err(self.malformed()),
            }
        }
        Ok(self.unread())
    }

    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    /// A Ctrl-Z is held back until something follows it.
    #[inline]
    fn unread(&self) -> &[u8] {
        let unread = &self.converted[self.consumed..];
        unread.strip_suffix(&[CTRL_Z]).unwrap_or(unread)
    }

    fn convert_block(&mut self) -> Result<()> {
        self.converted.drain(..std::mem::take(&mut self.consumed));
        self.block.clear();
        (&mut self.bytes).take(BLOCK_BYTES).read_to_end(&mut self.block).map_err(|error| {
            Error::new(format!("cannot read the file: {error}")).with_cause(error)
        })?;
        let is_last = self.block.is_empty();
        self.end = match convert(&mut self.decoder, &self.block, is_last, &mut self.converted) {
            Ok(()) => is_last.then_some(End::OfFile),
            Err(_) => Some(End::Malformed),
        };
        Ok(())
    }

    fn malformed(&self) -> Error {
        let name = self.decoder.encoding().name();
        Error::new(format!("the text is not valid {name}, or is cut short")).fix(format!(
            "name the file's encoding, as with --set {}=windows-1252, or save it as CSV in UTF-8",
            ENCODING.key
        ))
    }
}
