//! The files of one Kafka broker, shared or private, and the command that runs it.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{JavaServer, QUICK_JVM, command, output_of, paths};
use crate::{SecureKafka, free_port, unique};

const PROPERTIES: &str = include_str!("../../kafka/server.properties");
const USER: &str = "afterimage";

pub struct KafkaInstance {
    directory: PathBuf,
    plain_port: u16,
    secure_port: u16,
    password: String,
}

impl KafkaInstance {
    /// Makes `directory` and formats it. The lines of `overrides` beat the testbed's properties.
    pub fn create(directory: &Path, overrides: &str) -> Result<Self> {
        Self::create_in(&Self::new_cluster_id(), directory, overrides)
    }

    /// A cluster id is 16 bytes in base64: 22 characters.
    pub(crate) fn new_cluster_id() -> String {
        format!("{}A", unique("testbed0"))
    }

    /// As [`KafkaInstance::create`], for one node of a cluster.
    pub(crate) fn create_in(cluster_id: &str, directory: &Path, overrides: &str) -> Result<Self> {
        DirBuilder::new().mode(0o700).create(directory)?;
        let (plain_port, secure_port, password) = (free_port(), free_port(), unique("secret"));
        let properties = (PROPERTIES.to_owned() + overrides)
            .replace("{plain_port}", &plain_port.to_string())
            .replace("{secure_port}", &secure_port.to_string())
            .replace("{controller_port}", &free_port().to_string())
            .replace("{user}", USER)
            .replace("{password}", &password);
        fs::write(directory.join("server.properties"), properties)?;
        let pem = |name| fs::read(paths::certificates().join(name));
        let keystore = [pem("server.key")?, pem("server.crt")?].concat();
        fs::write(directory.join("keystore.pem"), keystore)?;
        let instance = Self { directory: directory.to_owned(), plain_port, secure_port, password };
        instance.format_storage(cluster_id)?;
        Ok(instance)
    }

    /// The plaintext listener.
    pub fn brokers(&self) -> String {
        format!("127.0.0.1:{}", self.plain_port)
    }

    /// The lines of `.testbed/env` that describe this broker.
    pub fn env_entries(&self) -> Vec<(&'static str, String)> {
        let SecureKafka { brokers, user, password, .. } = self.secure_login();
        vec![
            ("KAFKA_BROKERS", self.brokers()),
            ("KAFKA_SASL_SSL_BROKERS", brokers),
            ("KAFKA_USER", user),
            ("KAFKA_PASSWORD", password),
        ]
    }

    pub(crate) fn secure_login(&self) -> SecureKafka {
        SecureKafka {
            brokers: format!("localhost:{}", self.secure_port),
            user: USER.to_owned(),
            password: self.password.clone(),
            ca_file: paths::certificates().join("ca.crt"),
        }
    }

    fn format_storage(&self, cluster_id: &str) -> Result<()> {
        let mut storage_tool = self.jvm();
        storage_tool.arg("kafka.tools.StorageTool");
        storage_tool.args(["format", "--config", "server.properties", "--cluster-id", cluster_id]);
        let credential = format!("SCRAM-SHA-256=[name={USER},password={}]", self.password);
        output_of(storage_tool.args(["--add-scram", &credential])).map(drop)
    }

    /// Lacks only the main class and its arguments.
    pub(crate) fn jvm(&self) -> Command {
        let mut java = command("java");
        java.current_dir(&self.directory).args(QUICK_JVM).args(["-Xms256m", "-Xmx768m"]);
        java.arg("-Dorg.slf4j.simpleLogger.showDateTime=true");
        java.arg("-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS");
        java.arg("-cp").arg(format!("{0}/client:{0}/jars/*", paths::java().display()));
        java
    }
}

impl JavaServer for KafkaInstance {
    const NAME: &str = "Kafka";
    const READY_LINE: &str = "Kafka Server started";

    fn java(&self) -> Result<Command> {
        let mut server = self.jvm();
        server.args(["kafka.Kafka", "server.properties"]);
        Ok(server)
    }
}
