//! What `check` and `status` ask of a MySQL target.

use afterimage_model::Result;
use afterimage_settings::Settings;

use crate::address::Address;
use crate::connection::{Connection, lock_name};
use crate::lease::SEATS;

pub fn is_leased(url: &str, pipeline_name: &str, settings: &Settings) -> Result<bool> {
    let whole = format!("target {pipeline_name}");
    let seats = (0..SEATS).map(|seat| format!("{whole} seat {seat}"));
    let is_free = |name: String| format!("IS_FREE_LOCK({})", lock_name(&name));
    let are_free = Vec::from_iter(seats.chain([whole.clone()]).map(is_free)).join(" AND ");
    let mut connection = Connection::open(&Address::new(url, settings)?)?;
    Ok(connection.row(&format!("SELECT {are_free}"))?.text(0) == "0")
}
