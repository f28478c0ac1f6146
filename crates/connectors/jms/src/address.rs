//! The URL of a queue or a topic, on one broker or on a failover list:
//!
//! - `jms[s]://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]…]/queue/NAME`, or `…/topic/NAME`
//! - `failover:(amqp[s]://[USER:PASSWORD@]HOST[:PORT],…)/queue/NAME`, as Qpid JMS writes a list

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

pub const SETTINGS: &[Setting] = &[CA_FILE, crate::queue_marker::SETTING];

/// It has no `Debug`, because it may hold a password.
#[derive(Clone)]
pub(crate) struct Address {
    /// One or more, sorted, so that the order in which they were written does not matter.
    pub brokers: Vec<Server>,
    pub login: Option<Login>,
    pub uses_tls: bool,
    pub ca_file: Option<String>,
    pub destination: Destination,
    /// How long the broker may be silent.
    pub timeout: Duration,
}

type Login = (String, String);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Server {
    pub host: String,
    pub port: u16,
}

#[derive(Clone)]
pub(crate) struct Destination {
    pub name: String,
    pub is_topic: bool,
}

impl Address {
    pub fn new(url: &str, settings: &Settings) -> Result<Self> {
        let ca_file = settings.is_given(&CA_FILE).then(|| settings.text(&CA_FILE).to_owned());
        let (parts, form) = match url.strip_prefix("failover:") {
            Some(list) => (
                split_failover(list),
                "failover:(amqp://[USER:PASSWORD@]HOST:PORT,amqp://HOST:PORT)/queue/NAME or \
                 …/topic/NAME, with AMQP ports, one login, no options, TLS for all or none, and",
            ),
            None => (
                split_hosts(url),
                "jms://[USER:PASSWORD@]HOST:PORT/queue/NAME or …/topic/NAME, with",
            ),
        };
        let timeout = 2 * afterimage_engine::timeout(settings);
        parts.and_then(|(urls, path)| Self::parse(&urls, path, ca_file, timeout)).ok_or_else(|| {
            Error::usage("cannot read the JMS URL")
                .fix(format!("write {form} letters, digits and . _ - / in the name"))
        })
    }

    fn parse(
        urls: &[String],
        path: &str,
        ca_file: Option<String>,
        timeout: Duration,
    ) -> Option<Self> {
        let (mut brokers, mut common_login, mut common_tls) = (Vec::new(), None, None);
        for url in urls {
            let ServerUrl { scheme, login, host, port, .. } =
                ServerUrl::parse(url).filter(|url| !url.has_empty_port && url.path.is_empty())?;
            let uses_tls = match scheme {
                "jms" | "amqp" => false,
                "jmss" | "amqps" => true,
                _ => return None,
            };
            if *common_tls.get_or_insert(uses_tls) != uses_tls || host.contains([',', '?']) {
                return None;
            }
            if let Some([user, password]) = login.map(|login| login.map(String::from_utf8)) {
                let login = (user.ok()?, password.ok()?);
                if *common_login.get_or_insert_with(|| login.clone()) != login {
                    return None;
                }
            }
            brokers.push(Server { host, port: port.unwrap_or(if uses_tls { 5671 } else { 5672 }) });
        }
        brokers.sort();
        brokers.dedup();
        let (login, destination) = (common_login, Destination::parse(path)?);
        Some(Self { brokers, login, uses_tls: common_tls?, ca_file, destination, timeout })
    }

    /// The same destination, on one broker of the list.
    pub fn on(&self, broker: &Server) -> Self {
        Self { brokers: vec![broker.clone()], ..self.clone() }
    }
}

/// Gives a URL for each broker of `jms://LOGIN@A,B/PATH`, and the path.
fn split_hosts(url: &str) -> Option<(Vec<String>, &str)> {
    let start = url.rfind('@').map_or(url.find("://")? + 3, |at| at + 1);
    let (scheme_and_login, rest) = url.split_at(start);
    let (hosts, path) = rest.split_once('/')?;
    Some((
        hosts.split(',').map(|host| format!("{scheme_and_login}{}", host.trim())).collect(),
        path,
    ))
}

/// Gives the URLs in `(A,B)/PATH`, and the path.
fn split_failover(list: &str) -> Option<(Vec<String>, &str)> {
    let (inner, path) = list.trim_start_matches("//").strip_prefix('(')?.rsplit_once(")/")?;
    let mut urls = Vec::<String>::new();
    for piece in inner.split(',') {
        match urls.last_mut() {
            // That comma was part of a password.
            Some(last) if !piece.contains("://") => last.extend([",", piece]),
            _ => urls.push(piece.trim_start().to_owned()),
        }
    }
    Some((urls, path))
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
        let brokers = Vec::from_iter(self.brokers.iter().map(Server::to_string)).join(",");
        write!(f, "{scheme}://{brokers}/{}", self.destination)
    }
}

impl Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> Result<Address> {
        Address::new(url, &Settings::new(&[SETTINGS, afterimage_engine::SETTINGS].concat()))
    }

    #[test]
    fn every_spelling_and_order_of_a_list_is_one_address() {
        for url in [
            "jms://ada:p,w)/@a,[::1]:61616/queue/q",
            "jms://ada:p%2Cw)%2F@[::1]:61616,a:5672,a/queue/q",
            "failover:(amqp://ada:p,w)/@a:5672,amqp://[::1]:61616)/queue/q",
            "failover://(jms://[::1]:61616, jms://ada:p,w)/@a)/queue/q",
        ] {
            let address = read(url).unwrap();
            assert_eq!(address.to_string(), "jms://[::1]:61616,a:5672/queue/q", "{url}");
            assert_eq!(address.login, Some(("ada".into(), "p,w)/".into())), "{url}");
        }
        let secure = read("failover:(amqps://b,amqps://a)/topic/t").unwrap();
        assert_eq!(secure.to_string(), "jmss://a:5671,b:5671/topic/t");
    }

    #[test]
    fn a_list_that_cannot_be_followed_as_written_is_refused() {
        for url in [
            "jms://a,/queue/q",
            "jms://a,b:/queue/q",
            "failover:()/queue/q",
            "failover:(amqp://a,amqp://b)",
            "failover:(amqp://a,b)/queue/q",
            "failover:(tcp://a:61616,tcp://b:61616)/queue/q",
            "failover:(amqp://a,amqps://b)/queue/q",
            "failover:(amqp://u:1@a,amqp://u:2@b)/queue/q",
            "failover:(amqp://a?amqp.idleTimeout=1,amqp://b)/queue/q",
            "failover:(amqp://a,amqp://b)/queue/q?failover.randomize=true",
        ] {
            assert!(read(url).is_err(), "{url}");
        }
    }
}
