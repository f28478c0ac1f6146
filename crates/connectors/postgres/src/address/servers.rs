//! The servers that a URL lists, and which of them it asks for.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use afterimage_model::Result;

use super::malformed;

pub(super) const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// It has no `Debug`, and its `Display` leaves out the password.
#[derive(Clone)]
pub struct Server {
    /// A name, an IP address, or the folder of a unix socket.
    pub host: String,
    pub port: u16,
    /// The password file may have another for each server.
    pub password: Option<String>,
}

/// libpq's `target_session_attrs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SessionAttributes {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

#[derive(Clone, Copy)]
pub struct ServerState {
    pub is_standby: bool,
    pub is_read_only: bool,
}

impl Server {
    /// `hosts` and `ports` are separated by commas, and one port may stand for all. The list is
    /// never empty.
    pub(super) fn list(hosts: &str, ports: &str) -> Result<Vec<Self>> {
        let ports = Vec::from_iter(ports.split(',').map(str::trim));
        if ports.len() > 1 && ports.len() != hosts.split(',').count() {
            return Err(malformed("it has more or fewer ports than hosts"));
        }
        let server = |(host, port): (&str, &&str)| {
            let port = if port.is_empty() { Ok(5432) } else { port.parse() };
            let port = port.map_err(|_| malformed("its port is no number"))?;
            let host = if host.is_empty() { default_host(port) } else { host };
            Ok(Self { host: host.to_owned(), port, password: None })
        };
        hosts.split(',').map(str::trim).zip(ports.iter().cycle()).map(server).collect()
    }

    /// The unix socket, if the host is a folder.
    pub fn socket(&self) -> Option<PathBuf> {
        self.host.starts_with('/').then(|| socket_in(&self.host, self.port))
    }
}

impl Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host.replace('/', "%2F"), self.port),
        }
    }
}

impl SessionAttributes {
    pub(super) fn parse(text: &str) -> Result<Self> {
        match text {
            "any" => Ok(Self::Any),
            "read-write" => Ok(Self::ReadWrite),
            "read-only" => Ok(Self::ReadOnly),
            "primary" => Ok(Self::Primary),
            "standby" => Ok(Self::Standby),
            "prefer-standby" => Ok(Self::PreferStandby),
            _ => Err(malformed("its target_session_attrs is unknown")
                .fix("use any, read-write, read-only, primary, standby or prefer-standby")),
        }
    }

    /// Why a server is not the one to take, if it is not. Unlike libpq we prefer a writable server
    /// even for `any`, since a pipeline can use no other.
    pub fn objection(self, server: ServerState) -> Option<&'static str> {
        match self {
            Self::Any | Self::ReadWrite | Self::Primary if server.is_standby => {
                Some("it is a standby")
            }
            Self::Any | Self::ReadWrite if server.is_read_only => Some("it is read-only"),
            Self::ReadOnly if !server.is_read_only => Some("it is not read-only"),
            Self::Standby | Self::PreferStandby if !server.is_standby => Some("it is no standby"),
            _ => None,
        }
    }

    /// Whether any server will do when there is an objection to each.
    pub fn is_only_a_preference(self) -> bool {
        matches!(self, Self::Any | Self::PreferStandby)
    }
}

fn socket_in(folder: &str, port: u16) -> PathBuf {
    Path::new(folder).join(format!(".s.PGSQL.{port}"))
}

fn default_host(port: u16) -> &'static str {
    SOCKET_FOLDERS
        .into_iter()
        .find(|folder| socket_in(folder, port).exists())
        .unwrap_or("localhost")
}
