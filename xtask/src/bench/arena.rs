//! The servers, the release binary and the peers' programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use afterimage_testbed::host::{command, env_file, output_of, paths};
use afterimage_testbed::{Database, PostgresServer, unique};
use anyhow::Result;
use tempfile::TempDir;

/// The servers commit durably, and do no vacuum or checkpoint during a run.
const SETTINGS: &[(&str, &str)] = &[
    ("fsync", "on"),
    ("ssl", "off"),
    ("shared_buffers", "2GB"),
    ("autovacuum", "off"),
    ("max_wal_size", "20GB"),
    ("checkpoint_timeout", "1h"),
    ("max_replication_slots", "200"),
    ("track_commit_timestamp", "on"),
    ("wal_sender_timeout", "0"),
    ("wal_retrieve_retry_interval", "10ms"),
];

pub struct Arena {
    binary: PathBuf,
    pub source: PostgresServer,
    /// The target is another server, so that what one run writes is not in the next one's log.
    pub target: PostgresServer,
    folder: TempDir,
}

impl Arena {
    pub fn new(binary: &Path) -> Result<Self> {
        let [source, target] = [(); 2].map(|()| {
            let server = PostgresServer::start(SETTINGS);
            server.replace_hba("host all all 127.0.0.1/32 trust");
            server
        });
        Ok(Self {
            binary: binary.to_owned(),
            source,
            target,
            folder: TempDir::new_in(paths::state())?,
        })
    }

    pub fn new_path(&self) -> PathBuf {
        self.folder.path().join(unique("run"))
    }

    /// Makes a new database from `template`, which must be on the target's server.
    pub fn copy_of(&self, template: &Database) -> Database {
        let name = template.name();
        self.target.database().execute(&format!(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
        ));
        self.target.database_with(&format!("TEMPLATE {name} STRATEGY file_copy"))
    }

    pub fn afterimage(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments);
        command
    }

    /// A pipeline that has made its slot, and will drain it when run again.
    pub fn pipeline(&self, source: &Database, target: &str, options: &[&str]) -> Result<Command> {
        let mut command =
            self.afterimage(&["replicate", &source.url(), target, "--name", &unique("bench")]);
        command.args(["--once", "--load", "skip", "--partial-rows", "allow"]).args(options);
        output_of(Command::new(&self.binary).args(command.get_args()))?;
        Ok(command)
    }
}

/// Makes a slot for a peer, and a publication of the same name, and returns that name.
pub fn peer_slot(source: &Database) -> String {
    let slot = unique("peer");
    source.execute(&format!("CREATE PUBLICATION {slot} FOR ALL TABLES"));
    source.execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    slot
}

pub fn postgres_program(name: &str) -> Result<PathBuf> {
    Ok(Path::new(&env_file::get("POSTGRES_BIN")?).join(name))
}

/// Debezium's engine, which exits after that many `events`. `sink` is a path or a Kafka URL.
pub fn debezium(
    source: &Database,
    slot: &str,
    snapshot: &str,
    events: u64,
    sink: &str,
) -> Result<Command> {
    let mut java = command("java");
    java.current_dir(crate::services::java::debezium_peer()?);
    java.args(["-XX:+UseSerialGC", "-Xmx256m", "-cp", "client:jars/*", "DebeziumPeer"]);
    java.args([
        &source.port().to_string(),
        source.name(),
        slot,
        snapshot,
        &events.to_string(),
        sink,
    ]);
    Ok(java)
}
