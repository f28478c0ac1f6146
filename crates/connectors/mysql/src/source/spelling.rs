//! The one spelling of times, numbers and addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

pub(super) fn without_trailing_zeros(time: &str) -> &str {
    if time.contains('.') { time.trim_end_matches('0').trim_end_matches('.') } else { time }
}

pub(super) fn without_zerofill(number: &str) -> &str {
    let whole_digits = number.find('.').unwrap_or(number.len());
    let zeros = number.len() - number.trim_start_matches('0').len();
    &number[zeros.min(whole_digits.saturating_sub(1))..]
}

/// As MariaDB prints one, which shortens even a single group of zeros.
pub(super) fn inet6(bytes: [u8; 16]) -> String {
    let groups = Ipv6Addr::from(bytes).segments();
    let zeros_from = |start: usize| groups[start..].iter().take_while(|&&group| group == 0).count();
    let start = (0..8).rev().max_by_key(|&start| zeros_from(start)).unwrap_or(0);
    let spell = |groups: &[u16]| {
        groups.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":")
    };
    let ipv4 = Ipv4Addr::new(bytes[12], bytes[13], bytes[14], bytes[15]);
    match (start, zeros_from(start)) {
        (_, 0) => spell(&groups),
        (0, 6) => format!("::{ipv4}"),
        (0, 5) if groups[5] == 0xffff => format!("::ffff:{ipv4}"),
        (_, zeros) => format!("{}::{}", spell(&groups[..start]), spell(&groups[start + zeros..])),
    }
}
