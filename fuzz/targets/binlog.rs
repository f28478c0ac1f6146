//! MySQL's and MariaDB's binary log. The first byte says what follows:
//!
//! - `s`: a byte that chooses the SQL mode, and a statement.
//! - `j`: a value of binary JSON.
//! - `a`: MariaDB's events, each a kind and a body.
//! - Any other: MySQL's events.

#![no_main]

use afterimage_fuzz::{check, limit_memory, pieces};
use afterimage_model::{Event, Result};
use afterimage_mysql::fuzzing::{read_log, read_text};

/// `REAL_AS_FLOAT`, `ANSI_QUOTES`, `ORACLE` and `NO_BACKSLASH_ESCAPES`.
const SQL_MODES: [u64; 4] = [1, 1 << 2, 1 << 9, 1 << 20];

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let _ = run(input);
});

fn run(input: &[u8]) -> Result<()> {
    let check = |change| check(&Event::Change(change));
    match input {
        [b's', choice, sql @ ..] => {
            let modes = (0..).zip(SQL_MODES).map(|(bit, mode)| mode * u64::from(choice >> bit & 1));
            read_text(&String::from_utf8_lossy(sql), modes.sum());
            Ok(())
        }
        [b'j', json @ ..] => {
            let map = b"\x01\0\0\0\0\0\0\0\x01s\0\x01t\0\x01\xf5\x01\x04\x01\x04\x02\x01j";
            let length = (json.len() as u32).to_le_bytes();
            let row = [b"\x01\0\0\0\0\0\0\0\x01\x01\0", &length[..], json].concat();
            let (start, table_map, insert, commit) = (34, 19, 23, 16);
            let events = [(start, &[][..]), (table_map, map), (insert, &row), (commit, &[])];
            read_log(false, events.into_iter(), check)
        }
        [flavor, events @ ..] => {
            let events = pieces(events).filter_map(<[u8]>::split_first);
            read_log(*flavor == b'a', events.map(|(kind, body)| (*kind, body)), check)
        }
        [] => Ok(()),
    }
}
