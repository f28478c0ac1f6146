//! PostgreSQL, as the command line sees it.

use std::thread;

use afterimage_engine::connector::{Capabilities, Connector, Descriptor, Endpoint, Sampling};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status};
use afterimage_engine::reload::OpenMailbox;
use afterimage_engine::schema::SchemaReader;
use afterimage_engine::{Checkpoint, Source, TableReader, Target};
use afterimage_model::{Result, TableName};
use afterimage_schema::Schema;
use afterimage_settings::Settings;

use crate::address::Address;
use crate::source::{self, PostgresSource};
use crate::wire::{Connection, Mode};
use crate::{DIALECT, origin, schema, target};

pub struct Postgres;

impl Connector for Postgres {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: DIALECT,
            schemes: &["postgres", "postgresql"],
            usage: "postgres://…",
            extensions: &[],
            settings: source::SETTINGS,
        }
    }

    fn capabilities(&self, _: &str) -> Result<Capabilities> {
        Ok(Capabilities { is_database: true, ..Capabilities::default() })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        Ok(Box::new(PostgresSource::connect(at.address, &at.options.name, at.settings)?))
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        target::target(at.address, &at.options.name, at.settings)
    }

    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        Ok(Some(target::mailbox(Address::new(at.address, at.settings)?, at.options.name.clone())))
    }

    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        let fingerprint =
            |url| origin::fingerprint(&mut Connection::open(&Address::parse(url)?, Mode::Sql)?);
        thread::scope(|scope| {
            let (asking, source) = (scope.spawn(|| fingerprint(target)), fingerprint(source)?);
            Ok(source == asking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
        })
    }

    fn database_name(&self, address: &str) -> Result<Option<String>> {
        Ok(Some(Address::parse(address)?.database))
    }

    fn takes_over_log(&self, settings: &Settings) -> bool {
        !settings.text(&source::SLOT).is_empty()
    }

    fn reader(&self, at: &Endpoint, _: Option<&str>) -> Result<Box<dyn TableReader>> {
        let source = PostgresSource::connect(at.address, &at.options.name, at.settings)?;
        Ok(source.into_reader(at.codec.needs_declarations()))
    }

    fn schema_reader(
        &self,
        at: &Endpoint,
        destination: Option<&str>,
    ) -> Result<Box<dyn SchemaReader>> {
        schema::reader(&Address::new(at.address, at.settings)?, destination == Some(DIALECT))
    }

    fn schema_script(&self, schema: &Schema, settings: &Settings) -> Result<String> {
        let name_of = |name: &TableName| match &*name.schema {
            "" => TableName::new("public", &name.table),
            _ => name.clone(),
        };
        afterimage_sql::schema::script(&schema::PostgresSchema, schema, settings, &name_of)
    }

    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        source::inspection::check(at.address, run, findings).map(Sampling::Tables)
    }

    fn dry_run(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>> {
        target::inspection::dry_run(at, run, findings)
    }

    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status> {
        source::inspection::status(at.address, &at.options.name, at.settings, checkpoint)
    }

    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>> {
        target::inspection::is_leased(at).map(Some)
    }
}
