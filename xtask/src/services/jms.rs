//! The shared JMS brokers: ActiveMQ Artemis and ActiveMQ Classic.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;

use afterimage_testbed::host::{QUICK_JVM, command, output_of, paths, poll};
use afterimage_testbed::{free_port, unique};
use anyhow::{Result, bail};
use rustix::process::Signal;

use super::daemon::Daemon;

pub const DAEMON: Daemon = Daemon { name: "jms", stop_signal: Signal::KILL };

/// Each listener's key in `.testbed/env`, and its URL without the port.
const LISTENERS: [(&str, &str); 5] = [
    ("ARTEMIS_URL", "jms://127.0.0.1"),
    ("ARTEMIS_TLS_URL", "jmss://localhost"),
    ("ACTIVEMQ_URL", "jms://127.0.0.1"),
    ("ACTIVEMQ_TLS_URL", "jmss://localhost"),
    ("ACTIVEMQ_OPENWIRE_URL", "tcp://127.0.0.1"),
];

/// Returns the brokers' lines of `.testbed/env`.
pub fn start() -> Result<Vec<(&'static str, String)>> {
    eprintln!("Starting the JMS brokers");
    let directory = paths::run().join("jms");
    DirBuilder::new().mode(0o700).create(&directory)?;
    let password = unique("secret");
    let mut openssl = command("openssl");
    openssl.current_dir(paths::certificates());
    openssl.args(["pkcs12", "-export", "-in", "server.crt", "-inkey", "server.key"]);
    openssl.args(["-passout", &format!("pass:{password}"), "-out"]);
    output_of(openssl.arg(directory.join("keystore.p12")))?;

    let mut entries = vec![("JMS_USER", "afterimage".to_owned()), ("JMS_PASSWORD", password)];
    let mut java = command("java");
    java.current_dir(directory).args(QUICK_JVM).arg("-Xmx512m");
    java.args(entries.iter().map(|(key, value)| format!("-D{key}={value}")));
    for (key, url) in LISTENERS {
        let port = free_port();
        java.arg(format!("-D{key}={port}"));
        entries.push((key, format!("{url}:{port}")));
    }
    let classes = ["jms/client", "jms/jars/*"].map(|path| paths::java().join(path));
    java.arg("-cp").arg(std::env::join_paths(classes)?).arg("Brokers");

    let log = File::create(DAEMON.log_file())?;
    let mut server = DAEMON.spawn(java.stdout(log.try_clone()?).stderr(log))?;
    poll("the JMS brokers have started (see .testbed/logs/jms.log)", || {
        if let Some(status) = server.try_wait()? {
            bail!("the JMS brokers ended with {status}; see .testbed/logs/jms.log");
        }
        Ok(String::from_utf8_lossy(&fs::read(DAEMON.log_file())?).contains("brokers have started"))
    })?;
    Ok(entries)
}
