//! SQLite as a source and a target, and ad hoc queries of what landed there.

mod catalog;
mod connection;
mod connector;
mod database;
mod dialect;
mod lease;
pub mod mixed;
mod query;
mod rebuild;
mod schema;
mod source;
mod target_inspection;
mod values;

use std::path::Path;

use afterimage_engine::Target;
use afterimage_model::Result;
use afterimage_settings::Settings;
use afterimage_sql::SqlTarget;

pub use connector::Sqlite;
pub use query::{RowSink, Value, query, run_statement};
pub use values::declared_type;

/// The file is made when the pipeline is claimed, and not before.
pub fn target(path: &Path, pipeline_name: &str, settings: &Settings) -> Result<Box<dyn Target>> {
    Ok(Box::new(SqlTarget::new(database::SqliteFile::new(path)?, pipeline_name, settings)))
}
