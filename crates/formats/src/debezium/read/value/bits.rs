//! Debezium's `Bits`: bytes with the lowest first, perhaps without the highest ones that are zero.

/// PostgreSQL's own limit.
const MOST_BITS: usize = 83_886_080;

pub fn are_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| matches!(digit, b'0' | b'1'))
}

/// The bits from the highest, with zeros in front to make up `length`. `None` if they are more.
pub fn string(bytes: &[u8], length: Option<usize>) -> Option<String> {
    let highest = bytes.iter().rposition(|&byte| byte != 0);
    let significant = highest.map_or(1, |at| 8 * (at + 1) - bytes[at].leading_zeros() as usize);
    let length = length.unwrap_or(significant);
    let is_set = |bit: usize| bytes.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1);
    let digits = (0..length).rev().map(|bit| if is_set(bit) { '1' } else { '0' });
    (significant..=MOST_BITS).contains(&length).then(|| digits.collect())
}

pub fn number(bytes: &[u8]) -> Option<u64> {
    bytes.iter().rev().try_fold(0_u64, |sum, &byte| Some(sum.checked_mul(256)? + u64::from(byte)))
}
