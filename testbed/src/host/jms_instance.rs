//! The files of ActiveMQ Artemis and Classic, shared or private, and the command that runs both.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::{JavaServer, QUICK_JVM, command, output_of, paths};
use crate::{free_port, unique};

/// Each listener's key in `.testbed/env`, and its URL without the port.
const LISTENERS: [(&str, &str); 5] = [
    ("ARTEMIS_URL", "jms://127.0.0.1"),
    ("ARTEMIS_TLS_URL", "jmss://localhost"),
    ("ACTIVEMQ_URL", "jms://127.0.0.1"),
    ("ACTIVEMQ_TLS_URL", "jmss://localhost"),
    ("ACTIVEMQ_OPENWIRE_URL", "tcp://127.0.0.1"),
];

pub struct JmsInstance {
    directory: PathBuf,
    ports: [u16; LISTENERS.len()],
    password: String,
    idle_limit: Duration,
    /// System properties for `Brokers.java`, each as `KEY=VALUE`.
    pub properties: Vec<String>,
}

impl JmsInstance {
    /// Makes `directory`. The brokers drop an AMQP client that has been silent for `idle_limit`.
    pub fn create(directory: &Path, idle_limit: Duration) -> Result<Self> {
        DirBuilder::new().mode(0o700).create(directory)?;
        let password = unique("secret");
        let mut openssl = command("openssl");
        openssl.current_dir(paths::certificates());
        openssl.args(["pkcs12", "-export", "-in", "server.crt", "-inkey", "server.key"]);
        openssl.args(["-passout", &format!("pass:{password}"), "-out"]);
        output_of(openssl.arg(directory.join("keystore.p12")))?;
        let ports = LISTENERS.map(|_| free_port());
        Ok(Self {
            directory: directory.to_owned(),
            ports,
            password,
            idle_limit,
            properties: Vec::new(),
        })
    }

    /// Brokers on other ports, which wait for the locks on the store of these.
    pub fn backup(&self) -> Self {
        Self {
            directory: self.directory.clone(),
            ports: LISTENERS.map(|_| free_port()),
            password: self.password.clone(),
            idle_limit: self.idle_limit,
            properties: vec!["ROLE=backup".to_owned()],
        }
    }

    /// The lines of `.testbed/env` that describe these brokers.
    pub fn env_entries(&self) -> Vec<(&'static str, String)> {
        let listeners = LISTENERS.into_iter().zip(self.ports);
        let urls = listeners.map(|((key, url), port)| (key, format!("{url}:{port}")));
        self.login().into_iter().chain(urls).collect()
    }

    fn login(&self) -> [(&'static str, String); 2] {
        [("JMS_USER", "afterimage".to_owned()), ("JMS_PASSWORD", self.password.clone())]
    }
}

impl JavaServer for JmsInstance {
    const NAME: &str = "the JMS brokers' JVM";
    const READY_LINE: &str = "brokers have started";

    fn java(&self) -> Result<Command> {
        let mut java = command("java");
        java.current_dir(&self.directory).args(QUICK_JVM).arg("-Xmx512m");
        java.args(self.login().map(|(key, value)| format!("-D{key}={value}")));
        let listeners = LISTENERS.into_iter().zip(self.ports);
        java.args(listeners.map(|((key, _), port)| format!("-D{key}={port}")));
        java.arg(format!("-DIDLE_MILLISECONDS={}", self.idle_limit.as_millis()));
        java.args(self.properties.iter().map(|property| format!("-D{property}")));
        let classes = ["jms/client", "jms/jars/*"].map(|path| paths::java().join(path));
        java.arg("-cp").arg(std::env::join_paths(classes)?).arg("Brokers");
        Ok(java)
    }
}
