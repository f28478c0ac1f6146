//! Reads table definitions, from schema files or from the source.

use std::sync::Arc;

use afterimage_engine::Options;
use afterimage_formats::Schemas;
use afterimage_model::{Error, Result, Table};
use afterimage_settings::{Setting, Settings};

use crate::endpoint::Endpoint;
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
        #[cfg(feature = "postgres")]
        Endpoint::Postgres(url) => {
            afterimage_postgres::PostgresSource::connect(url, &options.name, settings)?
                .tables(&options.tables)
        }
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => afterimage_mysql::tables(url, &options.tables, settings),
        Endpoint::Sqlite(path) => afterimage_sqlite::tables(path, &options.tables, settings),
        Endpoint::Trail(folder) => afterimage_trail::tables(folder, &options.tables),
        database if database.is_database() => Err(database.left_out()),
        _ => Err(Error::usage("a feed cannot be the source of a schema")
            .fix("name the database that feeds it")),
    }
}
