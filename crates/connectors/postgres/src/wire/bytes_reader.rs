//! Reads the fields of a message, and fails rather than panics where it is too short.

use afterimage_model::{Error, Result};

pub struct BytesReader<'a>(pub &'a [u8]);

impl<'a> BytesReader<'a> {
    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(malformed)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    #[inline]
    pub fn text(&mut self, length: usize) -> Result<&'a str> {
        str::from_utf8(self.bytes(length)?).map_err(|_| malformed())
    }

    /// Bytes up to a NUL.
    pub fn terminated(&mut self) -> Result<&'a [u8]> {
        let length = memchr::memchr(0, self.0).ok_or_else(malformed)?;
        Ok(&self.bytes(length + 1)?[..length])
    }

    pub fn name(&mut self) -> Result<&'a str> {
        str::from_utf8(self.terminated()?).map_err(|_| malformed())
    }
}

#[cold]
fn malformed() -> Error {
    Error::new("PostgreSQL sent a malformed message")
        .fix("check that the URL leads to PostgreSQL 14 or later, and not to a proxy")
}
