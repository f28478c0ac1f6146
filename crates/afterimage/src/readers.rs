//! Makes what reads a database's rows as they stand.

use afterimage_engine::Reader;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::settings::{SOURCE, TARGET};

/// It spells values as a load into the job's target would.
pub fn source(Job { settings, options, .. }: &Job) -> Result<Box<dyn Reader>> {
    let is_to_sqlite = matches!(Endpoint::from_setting(settings, &TARGET)?, Endpoint::Sqlite(_));
    open(Endpoint::from_setting(settings, &SOURCE)?, &options.name, settings, is_to_sqlite)
}

pub fn target(Job { settings, options, .. }: &Job) -> Result<Box<dyn Reader>> {
    open(Endpoint::from_setting(settings, &TARGET)?, &options.name, settings, true)
}

pub fn open(
    endpoint: Endpoint,
    name: &str,
    settings: &Settings,
    keeps_sqlite_classes: bool,
) -> Result<Box<dyn Reader>> {
    match endpoint {
        #[cfg(feature = "postgres")]
        Endpoint::Postgres(url) => {
            Ok(afterimage_postgres::PostgresSource::connect(url, name, settings)?.into_reader())
        }
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => afterimage_mysql::reader(url, settings),
        Endpoint::Sqlite(path) => {
            afterimage_sqlite::reader(path, name, settings, keeps_sqlite_classes)
        }
        database if database.is_database() => Err(database.left_out()),
        _ => Err(Error::usage("only a database has rows to read")
            .fix("name postgres://…, mysql://… or sqlite:PATH")),
    }
}
