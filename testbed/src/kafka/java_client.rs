//! Talks to `TestbedClient.java`, which describes the protocol.
//!
//! One JVM for each broker serves the whole test process, a request at a time, and exits when its input closes.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail};

use super::kafka_brokers;
use crate::host::{QUICK_JVM, SERVICES_FIX, command, paths};
use crate::or_panic;

static JVMS: Mutex<BTreeMap<String, Child>> = Mutex::new(BTreeMap::new());

pub struct Request {
    command: &'static str,
    line: String,
    private_brokers: Option<String>,
}

impl Request {
    pub fn new(command: &'static str) -> Self {
        Self { command, line: to_hex(command.as_bytes()), private_brokers: None }
    }

    /// `None` is the shared broker.
    pub fn to(self, private_brokers: Option<String>) -> Self {
        Self { private_brokers, ..self }
    }

    pub fn text(self, field: impl ToString) -> Self {
        self.bytes(Some(field.to_string().as_bytes()))
    }

    pub fn pairs(self, pairs: &[(&str, &str)]) -> Self {
        pairs.iter().fold(self, |request, (name, value)| request.text(name).text(value))
    }

    pub fn bytes(mut self, field: Option<&[u8]>) -> Self {
        self.line.push(' ');
        self.line.push_str(&field.map_or_else(|| "-".to_owned(), to_hex));
        self
    }

    #[track_caller]
    pub fn send(self) -> Vec<Row> {
        let reply = self.exchange(&self.private_brokers.clone().unwrap_or_else(kafka_brokers));
        let reply = or_panic(reply.with_context(|| {
            format!("Kafka's client broke; see .testbed/logs/kafka-client.log ({SERVICES_FIX})")
        }));
        or_panic(reply.map_err(|refusal| anyhow!("Kafka `{}` failed: {refusal}", self.command)))
    }

    /// Sends a request whose reply is one field.
    #[track_caller]
    pub fn ask<T: FromStr<Err: Debug>>(self) -> T {
        self.send().remove(0).parsed()
    }

    fn exchange(&self, brokers: &str) -> Result<Result<Vec<Row>, String>> {
        let mut jvms = JVMS.lock().unwrap_or_else(PoisonError::into_inner);
        // Put back only after a whole reply, so that no request reads the remains of another's.
        let mut jvm = jvms.remove(brokers).map_or_else(|| start_jvm(brokers), Ok)?;
        writeln!(jvm.stdin.as_mut().context("no input pipe")?, "{}", self.line)?;
        let reply = read_reply(BufReader::new(jvm.stdout.as_mut().context("no output pipe")?))?;
        jvms.insert(brokers.to_owned(), jvm);
        Ok(reply)
    }
}

/// The fields of one result, taken in order.
pub struct Row(std::vec::IntoIter<Option<Vec<u8>>>);

impl Row {
    pub fn bytes(&mut self) -> Option<Vec<u8>> {
        self.0.next().expect("Kafka's client sent too few fields")
    }

    pub fn parsed<T: FromStr<Err: Debug>>(&mut self) -> T {
        let field = self.bytes().expect("Kafka's client sent a null");
        String::from_utf8_lossy(&field).parse().expect("Kafka's client sent a malformed field")
    }
}

/// Ends the client of a private broker.
pub fn dismiss(brokers: &str) {
    if let Some(mut jvm) = JVMS.lock().unwrap_or_else(PoisonError::into_inner).remove(brokers) {
        let _ = jvm.kill().and_then(|()| jvm.wait());
    }
}

fn start_jvm(brokers: &str) -> Result<Child> {
    let log = paths::logs().join("kafka-client.log");
    Ok(command("java")
        .current_dir(paths::java())
        .args(QUICK_JVM)
        // The JVM's own warnings go to standard output unless redirected.
        .args(["-Xlog:disable", "-Xlog:all=warning:stderr"])
        .args(["-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"])
        .args(["-cp", "client:jars/*", "TestbedClient", brokers])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(File::options().create(true).append(true).open(log)?)
        .spawn()?)
}

fn read_reply(output: impl BufRead) -> Result<Result<Vec<Row>, String>> {
    let mut rows = Vec::new();
    for line in output.lines() {
        let line = line?;
        match line.split_once(' ') {
            Some(("row", fields)) => {
                let decode = |field| (field != "-").then(|| from_hex(field)).transpose();
                let fields = fields.split(' ').map(decode).collect::<Result<Vec<_>>>()?;
                rows.push(Row(fields.into_iter()));
            }
            Some(("error", reason)) => return Ok(Err(String::from_utf8(from_hex(reason)?)?)),
            None if line == "ok" => return Ok(Ok(rows)),
            _ => bail!("unexpected output: {line}"),
        }
    }
    bail!("the JVM exited")
}

fn to_hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 0xf)]).collect()
}

fn from_hex(hex: &str) -> Result<Vec<u8>> {
    hex.as_bytes()
        .chunks(2)
        .map(|pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?))
        .collect()
}
