//! What `check` and `status` ask of a PostgreSQL target.

use afterimage_model::Result;
use afterimage_settings::Settings;

use super::database::LEASE_LOCK;
use crate::address::Address;
use crate::wire::{Connection, Mode};

pub fn is_leased(url: &str, pipeline_name: &str, settings: &Settings) -> Result<bool> {
    let sql = format!(
        "SELECT FROM pg_catalog.pg_locks JOIN pg_catalog.pg_database d ON d.oid = database
         WHERE locktype = 'advisory' AND granted AND datname = current_database()
           AND classid = {LEASE_LOCK} AND objid = pg_catalog.hashtext($1)::oid"
    );
    let mut connection = Connection::open(&Address::new(url, settings)?, Mode::Sql)?;
    Ok(!connection.query(&sql, &[pipeline_name])?.is_empty())
}
