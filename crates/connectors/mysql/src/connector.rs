//! MySQL and MariaDB, as the command line sees them.

use afterimage_engine::connector::{Capabilities, Connector, Descriptor, Endpoint, Sampling};
use afterimage_engine::inspection::{DryRun, Findings, ProposedRun, Status};
use afterimage_engine::reload::OpenMailbox;
use afterimage_engine::schema::SchemaReader;
use afterimage_engine::{Checkpoint, Lease, Source, TableReader, Target};
use afterimage_model::{Error, Result, TableName};
use afterimage_schema::Schema;
use afterimage_settings::Settings;

use crate::address::Address;
use crate::connection::Connection;
use crate::{schema, source, target};

pub struct MySql;

impl Connector for MySql {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "mysql",
            schemes: &["mysql", "mariadb"],
            usage: "mysql://…",
            extensions: &[],
            settings: source::SETTINGS,
        }
    }

    fn capabilities(&self, _: &str) -> Result<Capabilities> {
        Ok(Capabilities { is_database: true, ..Capabilities::default() })
    }

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>> {
        source::source(at.address, &at.options.name, at.settings)
    }

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>> {
        target::target(at.address, &at.options.name, at.settings)
    }

    fn mailbox(&self, at: &Endpoint) -> Result<Option<OpenMailbox>> {
        Ok(Some(target::mailbox(Address::new(at.address, at.settings)?, at.options.name.clone())))
    }

    fn database_name(&self, address: &str) -> Result<Option<String>> {
        Ok(Some(Address::parse(address)?.database))
    }

    /// A lock taken through one URL is busy through the other only if server and database match.
    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        let mut first = Connection::open(&Address::parse(source)?)?;
        let mut second = Connection::open(&Address::parse(target)?)?;
        let name = uuid::Uuid::new_v4().to_string();
        first.lock(&name, 0)?;
        Ok(second.lock(&name, 0)? == Lease::Busy)
    }

    fn reader(&self, at: &Endpoint, _: Option<&str>) -> Result<Box<dyn TableReader>> {
        source::reader(at.address, at.settings, at.codec.needs_declarations())
    }

    fn schema_reader(&self, at: &Endpoint, _: Option<&str>) -> Result<Box<dyn SchemaReader>> {
        schema::reader(at.address, at.settings)
    }

    fn schema_script(&self, schema: &Schema, settings: &Settings) -> Result<String> {
        let name_of = |name: &TableName| TableName::new("", &name.table);
        afterimage_sql::schema::script(&schema::MySqlSchema::default(), schema, settings, &name_of)
    }

    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling> {
        source::inspection::check(at.address, run, findings).map(Sampling::Tables)
    }

    fn explain_source_error(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        error: Error,
        findings: &mut Findings,
    ) {
        source::inspection::explain_refusal(at.address, run, error, findings);
    }

    fn invalid_date_setting(&self) -> Option<&'static str> {
        Some(schema::NULL_FOR_ZERO_DATES)
    }

    fn check_target(&self, at: &Endpoint, findings: &mut Findings) -> Option<Box<dyn Target>> {
        let explain = |error| target::inspection::explain_login_error(at, error);
        self.target(at).map_err(|error| findings.problem(explain(error))).ok()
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
