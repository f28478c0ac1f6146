//! Reads table definitions, from schema files or from the source.

use std::sync::Arc;

use afterimage_engine::Options;
use afterimage_formats::Schemas;
use afterimage_model::{Error, Result, Table};
use afterimage_settings::{Setting, Settings};

use crate::endpoint::Endpoint;
use crate::readers;
use crate::settings::SOURCE;

/// The tables in the files that `setting` lists.
pub fn in_files(settings: &Settings, setting: &Setting) -> Result<Schemas> {
    let mut schemas = Schemas::default();
    for path in settings.list(setting) {
        let unreadable =
            |error| Error::usage(format!("cannot read {} {path}: {error}", setting.label()));
        schemas.add(path, &std::fs::read(path).map_err(unreadable)?)?;
    }
    Ok(schemas)
}

/// The source's selected tables.
pub fn at_source(settings: &Settings, options: &Options) -> Result<Vec<Arc<Table>>> {
    match Endpoint::from_setting(settings, &SOURCE)? {
        Endpoint::Trail(folder) => afterimage_trail::tables(folder, &options.tables),
        database if database.is_database() => {
            readers::open(database, &options.name, settings, false)?.tables(&options.tables)
        }
        _ => Err(Error::usage("a feed cannot be the source of a schema")
            .fix("name the database that feeds it")),
    }
}
