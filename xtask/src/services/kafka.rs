//! The shared Kafka broker.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Command;

use afterimage_testbed::host::{QUICK_JVM, command, output_of, paths, poll};
use afterimage_testbed::{free_port, unique};
use anyhow::{Result, bail};
use rustix::process::Signal;

use super::daemon::Daemon;

/// Its data is about to be deleted, so there is no point in a slow, clean shutdown.
pub const DAEMON: Daemon = Daemon { name: "kafka", stop_signal: Signal::KILL };

const PROPERTIES: &str = include_str!("../../../testbed/kafka/server.properties");
const USER: &str = "afterimage";

/// Returns the broker's lines of `.testbed/env`.
pub fn start() -> Result<Vec<(&'static str, String)>> {
    eprintln!("Starting Kafka");
    let directory = paths::run().join("kafka");
    DirBuilder::new().mode(0o700).create(&directory)?;
    let (plain_port, secure_port) = (free_port(), free_port());
    let (hidden_port, proxy_port) = (free_port(), free_port());
    let password = unique("secret");
    let properties = PROPERTIES
        .replace("{plain_port}", &plain_port.to_string())
        .replace("{secure_port}", &secure_port.to_string())
        .replace("{hidden_port}", &hidden_port.to_string())
        .replace("{proxy_port}", &proxy_port.to_string())
        .replace("{controller_port}", &free_port().to_string())
        .replace("{user}", USER)
        .replace("{password}", &password);
    fs::write(directory.join("server.properties"), properties)?;
    let pem = |name| fs::read(paths::certificates().join(name));
    fs::write(directory.join("keystore.pem"), [pem("server.key")?, pem("server.crt")?].concat())?;

    format_storage(&directory, &password)?;
    launch(&directory)?;
    Ok(vec![
        ("KAFKA_BROKERS", format!("127.0.0.1:{plain_port}")),
        ("KAFKA_SASL_SSL_BROKERS", format!("localhost:{secure_port}")),
        ("KAFKA_PROXY", format!("127.0.0.1:{proxy_port}")),
        ("KAFKA_BEHIND_PROXY", format!("127.0.0.1:{hidden_port}")),
        ("KAFKA_USER", USER.to_owned()),
        ("KAFKA_PASSWORD", password),
    ])
}

fn format_storage(directory: &Path, password: &str) -> Result<()> {
    // A cluster id is 16 bytes in base64: 22 characters.
    let cluster_id = format!("{}A", unique("testbed0"));
    let mut storage_tool = java(directory, "kafka.tools.StorageTool");
    storage_tool.args(["format", "--config", "server.properties", "--cluster-id", &cluster_id]);
    let credential = format!("SCRAM-SHA-256=[name={USER},password={password}]");
    output_of(storage_tool.args(["--add-scram", &credential])).map(drop)
}

fn launch(directory: &Path) -> Result<()> {
    let log = File::create(DAEMON.log_file())?;
    let mut server = java(directory, "kafka.Kafka");
    server.arg("server.properties").stdout(log.try_clone()?).stderr(log);
    let mut server = DAEMON.spawn(&mut server)?;
    // The ports open well before the broker can serve requests.
    poll("Kafka has started (see .testbed/logs/kafka.log)", || {
        if let Some(status) = server.try_wait()? {
            bail!("Kafka ended with {status}; see .testbed/logs/kafka.log");
        }
        Ok(String::from_utf8_lossy(&fs::read(DAEMON.log_file())?).contains("Kafka Server started"))
    })
}

fn java(directory: &Path, main_class: &str) -> Command {
    let mut java = command("java");
    java.current_dir(directory).args(QUICK_JVM).args(["-Xms256m", "-Xmx768m"]);
    java.arg("-Dorg.slf4j.simpleLogger.showDateTime=true");
    java.arg("-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS");
    java.arg("-cp").arg(paths::java().join("jars/*")).arg(main_class);
    java
}
