//! Debezium's own connectors, which send each record to the shared broker in three encodings.
//!
//! A table's topics are `ENCODING.PREFIX.SCHEMA.TABLE`, where the encoding is `schemas` or `bare` for
//! JSON with and without its schema, or `avro`. Each database needs a table `zz_marker` with one row.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

use crate::host::{JavaServer, PrivateJvm, QUICK_JVM, command, java_program, poll};
use crate::registry::Registry;
use crate::{Database, MysqlDatabase, kafka_brokers, or_panic, unique};

/// One connector's configuration.
pub struct Connector {
    pub prefix: String,
    properties: String,
}

/// Running connectors. They are killed on drop.
pub struct Debezium(PrivateJvm<Engines>);

struct Engines {
    program: PathBuf,
    registry: String,
    files: Vec<PathBuf>,
}

impl Connector {
    /// Its slot stays, so the server must be the test's own.
    pub fn postgres(database: &Database) -> Self {
        let connector = Self::new("postgresql.PostgresConnector", database.port());
        let (name, user, password) = (database.name(), database.user(), database.password());
        let slot = connector.prefix.clone();
        connector.with(&format!(
            "database.dbname={name} database.user={user} database.password={password} \
             plugin.name=pgoutput slot.name={slot} publication.name={slot}"
        ))
    }

    /// Each connector of a server needs its own `replica_id`.
    pub fn mysql(database: &MysqlDatabase, replica_id: usize) -> Self {
        let class =
            if database.is_mariadb() { "mariadb.MariaDbConnector" } else { "mysql.MySqlConnector" };
        let (name, password) = (database.name(), database.password());
        Self::new(class, database.port()).with(&format!(
            "database.include.list={name} database.user=root database.password={password} \
             database.server.id={replica_id} snapshot.locking.mode=none include.schema.changes=false \
             schema.history.internal=io.debezium.relational.history.MemorySchemaHistory \
             schema.history.internal.store.only.captured.databases.ddl=true"
        ))
    }

    fn new(class: &str, port: u16) -> Self {
        let prefix = unique("dbz");
        let own = format!(
            "name={prefix} topic.prefix={prefix} connector.class=io.debezium.connector.{class} \
             database.hostname=127.0.0.1 database.port={port} bootstrap.servers={} \
             record.processing.threads=1 \
             offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            kafka_brokers()
        );
        Self { prefix, properties: String::new() }.with(&own)
    }

    /// Adds properties, with spaces between them.
    #[must_use]
    pub fn with(mut self, properties: &str) -> Self {
        self.properties.extend(properties.split_whitespace().flat_map(|it| [it, "\n"]));
        self
    }

    /// Sends each record in one encoding, and the rows of `zz_marker` too. With the property
    /// `testbed.strings=true`, its keys and any values that are strings go through `StringConverter`.
    #[must_use]
    pub fn only(self, encoding: &str) -> Self {
        self.with(&format!("testbed.encoding={encoding}"))
    }

    /// The URL of all its topics in one encoding.
    pub fn topics(&self, encoding: &str) -> String {
        format!("kafka://{}/{encoding}.{}.*", kafka_brokers(), self.prefix)
    }
}

impl Debezium {
    /// Returns once every connector has sent its snapshot.
    #[track_caller]
    pub fn start<'a>(
        connectors: impl IntoIterator<Item = &'a Connector>,
        registry: &Registry,
    ) -> Self {
        let create = |folder: &Path| {
            fs::create_dir_all(folder)?;
            let mut files = Vec::new();
            for Connector { prefix, properties } in connectors {
                fs::write(folder.join(prefix), properties)?;
                files.push(folder.join(prefix));
            }
            Ok(Engines {
                program: java_program(
                    "debezium-connectors",
                    "Capture.java",
                    "debezium-connectors",
                )?,
                registry: format!("http://127.0.0.1:{}/apis/registry/v2", registry.port()),
                files,
            })
        };
        let debezium = Self(or_panic(PrivateJvm::start(create)));
        debezium.wait_for_marker(1);
        debezium
    }

    /// Waits until every connector has sent all that came before this row of `zz_marker`, from 1.
    /// It waits longer for as long as the connectors make progress.
    #[track_caller]
    pub fn wait_for_marker(&self, number: usize) {
        let log = || fs::read_to_string(self.0.log_file()).unwrap_or_default();
        let has_come = |log: &str| log.lines().any(|line| line == format!("marker {number}"));
        let mut seen = log();
        while !has_come(&seen) {
            or_panic(poll("Debezium sends more", || match log() {
                log if log.contains("has failed") => bail!("{log}"),
                log => Ok(log != seen),
            }));
            seen = log();
        }
    }
}

impl JavaServer for Engines {
    const NAME: &str = "Debezium";
    const READY_LINE: &str = "started";

    fn java(&self) -> Result<Command> {
        let mut java = command("java");
        java.current_dir(&self.program).args(QUICK_JVM);
        java.args(["-Xmx768m", "-Duser.timezone=UTC", "-cp", ".:jars/*", "Capture"]);
        java.arg(kafka_brokers()).arg(&self.registry).args(&self.files);
        Ok(java)
    }
}
