//! A cursor over an event's bytes, for which running out is an error.

use afterimage_model::{Error, Result};

#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

pub fn malformed(what: &str) -> Error {
    Error::new(format!("the binary log holds {what}")).fix("start after it with --reload")
}

impl<'a> Bytes<'a> {
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| malformed("an event that ends too soon"))
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.take(count).map(drop)
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// An unsigned number of up to eight bytes, lowest first.
    #[inline]
    pub fn little(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// An unsigned number of up to eight bytes, highest first.
    #[inline]
    pub fn big(&mut self, width: usize) -> Result<u64> {
        Ok(self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// A number whose first byte says how long it is.
    pub fn packed(&mut self) -> Result<usize> {
        Ok(match self.byte()? {
            252 => self.little(2)?,
            253 => self.little(3)?,
            254 => self.little(8)?,
            small => small.into(),
        } as usize)
    }

    /// Bytes that follow their length, which takes `width` bytes.
    #[inline]
    pub fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        let length = self.little(width)?;
        self.take(length as usize)
    }

    /// Bytes that follow their [packed](Self::packed) length.
    pub fn field(&mut self) -> Result<&'a [u8]> {
        let length = self.packed()?;
        self.take(length)
    }

    /// Reads items until nothing is left.
    pub fn all<T>(mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| (!self.0.is_empty()).then(|| item(&mut self))).collect()
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn bit(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}
