//! What a connector tells the command line about itself.
//!
//! Each connector's crate exports one value that implements [`Connector`], and the command line
//! keeps one list of them. Nothing else knows which connectors there are.

use std::sync::Arc;

use afterimage_model::message::Framers;
use afterimage_model::{Error, Result, Table, TableName, TableSelection, Topic};
use afterimage_schema::Schema;
use afterimage_settings::{Setting, Settings};

use crate::inspection::{DryRun, DryRunSink, Findings, ProposedRun, Status};
use crate::reload::OpenMailbox;
use crate::schema::SchemaReader;
use crate::transport::{ExtractFiles, MessageSource, MessageTarget};
use crate::{Checkpoint, Options, Source, TableReader, Target};

/// A kind of database, broker or file, as a source and as a target.
///
/// Only [`Connector::source`], [`Connector::target`] and [`Connector::mailbox`] may lead to a change
/// at the endpoint. The other methods
/// serve `check`, `status`, `verify` and `schema`, beside a running pipeline.
pub trait Connector: Sync {
    fn descriptor(&self) -> Descriptor;

    /// Refuses an address that is plainly wrong. It connects to nothing.
    fn capabilities(&self, address: &str) -> Result<Capabilities>;

    fn source(&self, at: &Endpoint) -> Result<Box<dyn Source>>;

    fn target(&self, at: &Endpoint) -> Result<Box<dyn Target>>;

    /// Where this target keeps the pipeline's reload requests, if it can. It connects to nothing.
    fn mailbox(&self, _at: &Endpoint) -> Result<Option<OpenMailbox>> {
        Ok(None)
    }

    /// Whether writing to `target` would change `source`. Both addresses are this connector's.
    fn overlaps(&self, source: &str, target: &str) -> Result<bool> {
        Ok(source == target)
    }

    /// The name of the database at this address, on a server that has several. It connects to nothing.
    fn database_name(&self, _address: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether a new pipeline goes on from where another reader of this source stopped, with no load.
    fn takes_over_log(&self, _settings: &Settings) -> bool {
        false
    }

    /// Fails if the source is missing, where [`Connector::source`] would not notice that yet.
    fn require_source(&self, _at: &Endpoint) -> Result<()> {
        Ok(())
    }

    /// Reads a database's rows as they stand. It writes values as a load would for the connector
    /// that `destination` names.
    fn reader(&self, _at: &Endpoint, _destination: Option<&str>) -> Result<Box<dyn TableReader>> {
        Err(Error::usage("only a database has rows to read"))
    }

    /// Reads a database's whole schema. `destination` is as for [`Connector::reader`].
    fn schema_reader(
        &self,
        _at: &Endpoint,
        _destination: Option<&str>,
    ) -> Result<Box<dyn SchemaReader>> {
        Err(Error::usage("only a database has a whole schema"))
    }

    /// The statements that make a schema in an empty database of this kind. It connects to nothing.
    fn schema_script(&self, _schema: &Schema, _settings: &Settings) -> Result<String> {
        Err(Error::usage("only a database has a whole schema"))
    }

    /// The definitions of the selected tables.
    fn tables(&self, at: &Endpoint, selection: &TableSelection) -> Result<Vec<Arc<Table>>> {
        if !at.capabilities.is_database {
            return Err(Error::usage("a feed cannot be the source of a schema")
                .fix("name the database that feeds it"));
        }
        self.reader(at, None)?.tables(selection)
    }

    /// Lists what would stop the run at this source, and says how to take a sample of it.
    fn check_source(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Sampling>;

    /// Lists what lies behind an error from [`Connector::source`].
    fn explain_source_error(
        &self,
        _at: &Endpoint,
        _run: &ProposedRun,
        error: Error,
        findings: &mut Findings,
    ) {
        findings.problem(error);
    }

    /// For a source that can hold dates which are not in the calendar: the `KEY=VALUE` for `--set`
    /// that keeps it from sending them.
    fn invalid_date_setting(&self) -> Option<&'static str> {
        None
    }

    /// As [`Connector::target`], but it lists every reason why there is no connection.
    fn check_target(&self, at: &Endpoint, findings: &mut Findings) -> Option<Box<dyn Target>> {
        findings.keep(self.target(at))
    }

    /// Checks the target itself, and returns what checks each table and row against it.
    fn dry_run(
        &self,
        at: &Endpoint,
        run: &ProposedRun,
        findings: &mut Findings,
    ) -> Result<Box<dyn DryRun>>;

    /// What the source can tell of a pipeline. There is no checkpoint if the target cannot give it.
    fn source_status(&self, at: &Endpoint, checkpoint: Option<&Checkpoint>) -> Result<Status>;

    /// Whether a process holds the pipeline's lease at this target, if that can be told.
    fn is_target_leased(&self, at: &Endpoint) -> Result<Option<bool>>;

    /// For a target where [`Target::read_checkpoint`] may give an early checkpoint, `stored`: the
    /// latest one, or `None` while a writer holds it.
    fn latest_checkpoint(&self, _at: &Endpoint, stored: Checkpoint) -> Result<Option<Checkpoint>> {
        Ok(Some(stored))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Descriptor {
    /// It labels the metrics, and names the dialect of the connector's native types.
    pub name: &'static str,
    /// What an address has before its first colon. The one connector with none takes bare paths.
    pub schemes: &'static [&'static str],
    /// The form of an address, for help texts, such as `trail:DIR`. Empty keeps it out of them.
    pub usage: &'static str,
    /// A bare path with one of these extensions was surely meant to have this connector's scheme.
    pub extensions: &'static [&'static str],
    pub settings: &'static [Setting],
}

#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// It has tables whose rows can be read, with [`Connector::reader`].
    pub is_database: bool,
    /// Its tables may have NULL in a key, which a load refuses.
    pub allows_null_keys: bool,
    /// How it holds messages, if it does.
    pub framing: Option<Framing>,
    /// A standard stream, a pipe or a device, which keeps no checkpoint.
    pub is_stream: bool,
    pub is_standard_stream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Messages follow each other in one sequence of bytes, which may start with a header.
    File,
    /// As a target, each table has many such sequences, one after another. A source reads them as files.
    Folder,
    /// Each message stands alone.
    Broker,
}

/// How `check` takes its sample of a source.
pub enum Sampling {
    /// Read the first rows of these tables.
    Tables(Vec<TableName>),
    /// Run the pipeline for a while, into a target that keeps nothing.
    Feed,
    /// Take none, since reading the messages would remove them.
    Destructive,
    /// Take none, since there is nothing to read.
    Nothing,
}

/// One end of a pipeline, with all that its connector may need. It has no `Debug`, because an
/// address may hold a password.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub connector: &'a dyn Connector,
    /// As the user gave it, with its scheme.
    pub address: &'a str,
    pub capabilities: Capabilities,
    pub settings: &'a Settings,
    pub options: &'a Options,
    pub codec: &'a dyn Codec,
    /// A script's topics, each with the table that goes there, or with none for every table.
    pub topics: &'a [(Option<String>, Topic)],
}

/// Joins a transport to the format that the user chose, so that connectors know no format.
pub trait Codec: Sync {
    fn source(&self, transport: Box<dyn MessageSource>) -> Box<dyn Source>;

    /// Whether a file holds rows, and not messages. `start` gives its first bytes.
    fn is_extract(&self, file_name: &str, start: &dyn Fn() -> Vec<u8>) -> bool;

    fn extract_source(&self, files: Box<dyn ExtractFiles>) -> Result<Box<dyn Source>>;

    fn target(
        &self,
        transport: Box<dyn MessageTarget>,
        framing: Framing,
    ) -> Result<Box<dyn Target>>;

    fn dry_run(&self, transport: Box<dyn DryRunSink>, framing: Framing) -> Box<dyn DryRun>;

    /// What the names of a folder's files end in, such as `json`.
    fn file_ending(&self) -> Result<&'static str>;

    /// Whether the format asks for [declarations](afterimage_model::declaration), which a sample
    /// for `check` must then have too.
    fn needs_declarations(&self) -> bool;

    fn framers(&self) -> Framers;

    /// Orders the messages of different partitions that have one timestamp: the lower goes first.
    fn tie_break(&self) -> fn(&[u8]) -> u64;

    /// The longest message that a reader accepts.
    fn max_message_bytes(&self) -> usize;
}

/// The path in an address such as `trail:DIR` or `trail://DIR`.
pub fn path_in(address: &str) -> &std::path::Path {
    let path = address.split_once(':').map_or(address, |(_, path)| path);
    path.strip_prefix("//").unwrap_or(path).as_ref()
}
