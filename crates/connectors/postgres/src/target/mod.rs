//! PostgreSQL as a target.

mod catalog;
mod column_type;
mod constraints;
pub(crate) mod dialect;
mod encode;
mod errors;
pub mod inspection;
mod lookup;
mod pipeline;
mod session;

use afterimage_engine::Target;
use afterimage_engine::reload::OpenMailbox;
use afterimage_model::Result;
use afterimage_settings::Settings;
use afterimage_sql::{SqlMailbox, SqlTarget};

use crate::address::Address;

/// Connects, and changes nothing until the pipeline is claimed.
pub fn target(url: &str, pipeline_name: &str, settings: &Settings) -> Result<Box<dyn Target>> {
    let session = session::Session::open(&Address::new(url, settings)?, pipeline_name)?;
    Ok(Box::new(SqlTarget::new(session, pipeline_name, settings)))
}

pub(crate) fn mailbox(address: Address, pipeline_name: String) -> OpenMailbox {
    Box::new(move || {
        let session = session::Session::open(&address, &pipeline_name)?;
        Ok(Box::new(SqlMailbox::new(session, &pipeline_name)))
    })
}
