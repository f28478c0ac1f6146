//! Kafka Connect's decimals: the digits as one two's-complement integer, in base64.

use base64::prelude::{BASE64_STANDARD, Engine};
use num_bigint::BigInt;

use crate::decimal;

/// Conversion takes quadratic time, so the length is limited. PostgreSQL's longest numeric fits.
const LONGEST_BASE64: usize = 100_000;

/// Appends a finite decimal's unscaled value. `None` for `NaN` and the infinities.
pub fn push_unscaled(out: &mut String, cell: &str) -> Option<()> {
    BASE64_STANDARD.encode_string(decimal::unscaled(cell)?.to_signed_bytes_be(), out);
    Some(())
}

pub fn scale_of(cell: &str) -> usize {
    cell.split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

pub fn from_unscaled(base64: &str, scale: i32) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    if bytes.is_empty() || base64.len() > LONGEST_BASE64 {
        return None;
    }
    decimal::from_unscaled(&BigInt::from_signed_bytes_be(&bytes), scale)
}
