//! SQLite, as the command line sees it.

use afterimage_engine::connector::{
    Capabilities, Connector, Descriptor, Endpoint, Sampling, path_in,
};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status, check_file};
use afterimage_engine::reload::{FolderMailbox, OpenMailbox};
use afterimage_engine::schema::SchemaReader;
use afterimage_engine::{Checkpoint, Source, TableReader, Target};
use afterimage_model::{Error, Result, TableName};
use afterimage_schema::Schema;
use afterimage_settings::Settings;

use crate::connection::resolve;
use crate::database::SqliteFile;
use crate::lease::lock_path;
use crate::{schema, source, target_inspection};

const NAME: &str = "sqlite";

pub struct Sqlite;

impl Connector for Sqlite {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: NAME,
            schemes: &[NAME],
            usage: "sqlite:PATH",
            extensions: &["db", "sqlite", "sqlite3"],
            settings: &[],
        }
    }

    fn capabilities(&self, address: &str) -> Result<Capabilities> {
        if matches!(address, "sqlite:" | "sqlite::memory:") {
            return Err(Error::usage("sqlite: needs a file").fix("write sqlite:copy.db"));
        }
        Ok(Capabilities { is_database: true, allows_null_keys: true, ..Capabilities::default() })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        source::source(path_in(at.address), &at.options.name, at.settings)
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        crate::target(path_in(at.address), &at.options.name, at.settings)
    }

    /// A row would have to wait for the write lock, which a busy pipeline seldom lets go of.
    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        let database = resolve(path_in(at.address))?;
        let folder = lock_path(&database, &at.options.name).with_extension("requests");
        Ok(Some(FolderMailbox::opener(folder, database)))
    }

    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        source::is_same_database(path_in(source), path_in(target))
    }

    fn reader(&self, at: &Endpoint, destination: Option<&str>) -> Result<Box<dyn TableReader>> {
        source::reader(
            path_in(at.address),
            &at.options.name,
            at.settings,
            destination == Some(NAME),
        )
    }

    fn schema_reader(
        &self,
        at: &Endpoint,
        destination: Option<&str>,
    ) -> Result<Box<dyn SchemaReader>> {
        schema::reader(path_in(at.address), destination == Some(NAME))
    }

    fn schema_script(&self, schema: &Schema, settings: &Settings) -> Result<String> {
        let name_of = |name: &TableName| TableName::new("", &name.table);
        afterimage_sql::schema::script(&schema::SqliteSchema, schema, settings, &name_of)
    }

    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        source::inspection::check(path_in(at.address), run, findings).map(Sampling::Tables)
    }

    fn check_target(&self, at: &Endpoint, findings: &mut Findings) -> Option<Box<dyn Target>> {
        check_file(path_in(at.address), findings).then(|| findings.keep(self.target(at)))?
    }

    fn dry_run(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>> {
        afterimage_sql::inspection::dry_run(SqliteFile::new(path_in(at.address))?, run, findings)
    }

    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        source::inspection::status(path_in(at.address), &at.options.name, checkpoint)
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        Ok(target_inspection::is_leased(path_in(at.address), &at.options.name))
    }
}
