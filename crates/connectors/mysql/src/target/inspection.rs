//! What `check` and `status` ask of a MySQL target.

use afterimage_model::Result;

use crate::address::Address;
use crate::connection::{Connection, lock_name};

pub fn is_leased(url: &str, pipeline_name: &str) -> Result<bool> {
    let lease = lock_name(&format!("target {pipeline_name}"));
    let mut connection = Connection::open(&Address::parse(url)?)?;
    Ok(connection.row(&format!("SELECT IS_FREE_LOCK({lease})"))?.text(0) == "0")
}
