//! Tells whether two URLs lead to one database, however they are spelled.

use afterimage_model::Result;

use crate::address::Address;
use crate::wire::{Connection, Mode};

/// A promoted clone has its origin's system identifier, but not its start time.
const FINGERPRINT: &str = "
    SELECT concat_ws(' ', system_identifier, pg_catalog.pg_postmaster_start_time(), current_database())
    FROM pg_catalog.pg_control_system()";

pub fn is_same_database(first_url: &str, second_url: &str) -> Result<bool> {
    let fingerprint = |url| -> Result<String> {
        let rows = Connection::open(&Address::parse(url)?, Mode::Sql)?.execute(FINGERPRINT)?;
        Ok(rows.iter().map(|row| row.text(0)).collect())
    };
    Ok(fingerprint(first_url)? == fingerprint(second_url)?)
}
