//! `jms[s]://[USER:PASSWORD@]HOST[:PORT]/queue/NAME`, or `…/topic/NAME`

use std::fmt::{self, Display};
use std::time::Duration;

use afterimage_engine::ServerUrl;
use afterimage_model::{Error, Result};
use afterimage_settings::{Kind, Setting, Settings};

const CA_FILE: Setting = Setting {
    key: "jms.ca_file",
    kind: Kind::Text("FILE"),
    default: "",
    help: "Certificate authorities, as PEM, to trust for jmss:// in place of the system's.",
};

pub const SETTINGS: &[Setting] = &[CA_FILE];

/// It has no `Debug`, because it may hold a password.
#[derive(Clone)]
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
    pub login: Option<(String, String)>,
    pub uses_tls: bool,
    pub ca_file: Option<String>,
    pub destination: Destination,
    /// How long the broker may be silent.
    pub timeout: Duration,
}

#[derive(Clone)]
pub(crate) struct Destination {
    pub name: String,
    pub is_topic: bool,
}

impl Address {
    pub fn new(url: &str, settings: &Settings) -> Result<Self> {
        let ca_file = settings.is_given(&CA_FILE).then(|| settings.text(&CA_FILE).to_owned());
        Self::parse(url, ca_file, 2 * afterimage_engine::timeout(settings)).ok_or_else(|| {
            Error::usage("cannot read the JMS URL").fix(
                "write jms://[USER:PASSWORD@]HOST:PORT/queue/NAME or …/topic/NAME, \
                 with letters, digits and . _ - / in the name",
            )
        })
    }

    fn parse(url: &str, ca_file: Option<String>, timeout: Duration) -> Option<Self> {
        let ServerUrl { scheme, login, host, port, path, .. } =
            ServerUrl::parse(url).filter(|url| !url.has_empty_port)?;
        let uses_tls = scheme == "jmss";
        let login = match login.map(|login| login.map(String::from_utf8)) {
            Some([user, password]) => Some((user.ok()?, password.ok()?)),
            None => None,
        };
        let port = port.unwrap_or(if uses_tls { 5671 } else { 5672 });
        let destination = Destination::parse(path.strip_prefix('/')?)?;
        Some(Self { host, port, login, uses_tls, ca_file, destination, timeout })
    }
}

impl Destination {
    pub fn queue(name: String) -> Self {
        Self { name, is_topic: false }
    }

    /// Brokers read most punctuation as wildcards, lists or options.
    fn parse(path: &str) -> Option<Self> {
        let (kind, name) = path.split_once('/')?;
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c));
        (matches!(kind, "queue" | "topic") && is_plain && !name.is_empty())
            .then(|| Self { name: name.to_owned(), is_topic: kind == "topic" })
    }

    pub fn kind(&self) -> &'static str {
        if self.is_topic { "topic" } else { "queue" }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.uses_tls { "jmss" } else { "jms" };
        write!(f, "{scheme}://{}:{}/{}", self.host, self.port, self.destination)
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), self.name)
    }
}
