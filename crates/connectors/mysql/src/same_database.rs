//! Tells whether two URLs lead to one database, however they are spelled.

use afterimage_engine::Lease;
use afterimage_model::Result;

use crate::address::Address;
use crate::connection::Connection;

/// A lock taken through one URL is busy through the other only if both server and database match.
pub fn is_same_database(first_url: &str, second_url: &str) -> Result<bool> {
    let mut first = Connection::open(&Address::parse(first_url)?)?;
    let mut second = Connection::open(&Address::parse(second_url)?)?;
    let name = uuid::Uuid::new_v4().to_string();
    first.lock(&name, 0)?;
    Ok(second.lock(&name, 0)? == Lease::Busy)
}
