//! Where and how to connect: libpq's URL, its `PG*` variables and its password file.
//!
//! The URL is split by hand, because it must mean what it means to `psql`. No library has libpq's
//! parameters and defaults, and a general URL parser refuses forms such as `postgres://ann@/shop`.

mod passfile;
mod servers;

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::Duration;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use percent_encoding::percent_decode_str;

pub use self::servers::{Server, ServerState, SessionAttributes};

/// The URL's parameters, each with the variable that stands in for it.
const PARAMETERS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("application_name", "PGAPPNAME"),
    ("options", "PGOPTIONS"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
];

/// It has no `Debug`, and its `Display` leaves out the password.
#[derive(Clone)]
pub struct Address {
    /// The one to connect to: the first of `listed`, until another is chosen.
    pub server: Server,
    pub listed: Vec<Server>,
    pub session_attributes: SessionAttributes,
    /// Whether `server` has been chosen and found fit. All of a run's connections must go to it.
    pub is_chosen: bool,
    pub database: String,
    pub user: String,
    pub ssl_mode: SslMode,
    pub authorities: Authorities,
    /// A certificate and its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    pub channel_binding: Preference,
    pub connect_timeout: Duration,
    /// See [`afterimage_engine::timeout`].
    pub timeout: Duration,
    pub application_name: String,
    pub options: String,
}

/// Who must have signed the server's certificate.
#[derive(Clone, PartialEq, Eq)]
pub enum Authorities {
    /// The certificate is not checked.
    Any,
    System,
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preference {
    Disable,
    Prefer,
    Require,
}

impl Address {
    pub fn new(url: &str, settings: &Settings) -> Result<Self> {
        Ok(Self { timeout: afterimage_engine::timeout(settings), ..Self::parse(url)? })
    }

    pub fn parse(url: &str) -> Result<Self> {
        Self::parse_with(url, &|name| std::env::var(name).ok())
    }

    fn parse_with(url: &str, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut given = split_url(url)?;
        for (parameter, name) in PARAMETERS {
            if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
                given.entry(parameter).or_insert(value);
            }
        }
        let text =
            |parameter, default: &str| given.get(parameter).map_or(default, |v| v).to_owned();
        let file = |parameter, in_home: &str| {
            let usual = || Some(Path::new(&variable("HOME")?).join(in_home)).filter(|p| p.exists());
            given.get(parameter).map(PathBuf::from).or_else(usual)
        };

        let user = text("user", &variable("USER").unwrap_or_else(|| "postgres".to_owned()));
        let seconds = text("connect_timeout", "10").parse::<u32>();
        let seconds = seconds.map_err(|_| malformed("its connect_timeout is no number"))?;
        let system_roots = text("sslrootcert", "") == "system";
        let ssl_mode = text("sslmode", if system_roots { "verify-full" } else { "prefer" });
        let ssl_mode = parse_ssl_mode(&ssl_mode)?;
        let authorities = match file("sslrootcert", ".postgresql/root.crt") {
            _ if system_roots => Authorities::System,
            Some(path) => Authorities::File(path),
            None if ssl_mode >= SslMode::VerifyCa => Authorities::System,
            None => Authorities::Any,
        };
        let (database, passfile) = (text("dbname", &user), file("passfile", ".pgpass"));
        let mut listed = Server::list(&text("host", ""), &text("port", ""))?;
        for server in &mut listed {
            let from_file = || passfile::find(passfile.as_ref()?, server, &database, &user);
            server.password = given.get("password").cloned().or_else(from_file);
        }
        Ok(Self {
            server: listed[0].clone(),
            listed,
            session_attributes: SessionAttributes::parse(&text("target_session_attrs", "any"))?,
            is_chosen: false,
            database,
            user,
            ssl_mode,
            authorities,
            client_certificate: file("sslcert", ".postgresql/postgresql.crt")
                .zip(file("sslkey", ".postgresql/postgresql.key")),
            channel_binding: parse_channel_binding(&text("channel_binding", "prefer"))?,
            connect_timeout: Duration::from_secs(if seconds == 0 { 3600 } else { seconds.into() }),
            timeout: afterimage_engine::timeout(&Settings::new(&[])),
            application_name: text("application_name", "afterimage"),
            options: text("options", ""),
        })
    }

    /// This address, for each of the listed servers in turn.
    pub fn each_server(&self) -> impl Iterator<Item = Self> {
        let only =
            |server: &Server| Self { server: server.clone(), is_chosen: true, ..self.clone() };
        self.listed.iter().map(only)
    }
}

/// It names every listed server, so it is the same after a failover.
impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = Vec::from_iter(self.listed.iter().map(Server::to_string)).join(",");
        write!(f, "postgres://{}@{servers}/{}", self.user, self.database)
    }
}

/// No error here quotes the URL: in a malformed one, any part may be the password.
fn split_url(url: &str) -> Result<HashMap<&'static str, String>> {
    let (_, rest) = url.split_once("://").ok_or_else(|| malformed("it lacks ://"))?;
    let login_end = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@');
    let (login, rest) = login_end.map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err(malformed("it has a / before its @"));
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = server.split(',').map(split_server).unzip();
    let (host, port) = (hosts.join(","), ports.join(","));

    let mut parts = vec![
        ("user", user),
        ("password", password),
        ("host", &host),
        ("port", if ports.concat().is_empty() { "" } else { &port }),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let Some((known, _)) = PARAMETERS.iter().find(|(known, _)| *known == name) else {
            let names: Vec<_> = PARAMETERS.iter().map(|(name, _)| *name).collect();
            return Err(malformed("it has a parameter that is not supported")
                .fix(format!("use only {}", names.join(", "))));
        };
        parts.push((known, value));
    }
    let decode = |(name, value)| match percent_decode_str(value).decode_utf8() {
        Ok(value) if !value.contains('\0') => Ok((name, value.into_owned())),
        _ => Err(malformed("its %-escapes are not text")),
    };
    parts.into_iter().filter(|(_, value)| !value.is_empty()).map(decode).collect()
}

fn split_server(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.trim_start_matches(':')),
        None => server.rsplit_once(':').unwrap_or((server, "")),
    }
}

fn parse_ssl_mode(text: &str) -> Result<SslMode> {
    match text {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" => Ok(SslMode::Require),
        "verify-ca" => Ok(SslMode::VerifyCa),
        "verify-full" => Ok(SslMode::VerifyFull),
        _ => Err(malformed("its sslmode is unknown")
            .fix("use disable, allow, prefer, require, verify-ca or verify-full")),
    }
}

fn parse_channel_binding(text: &str) -> Result<Preference> {
    match text {
        "disable" => Ok(Preference::Disable),
        "prefer" => Ok(Preference::Prefer),
        "require" => Ok(Preference::Require),
        _ => Err(malformed("its channel_binding is unknown").fix("use disable, prefer or require")),
    }
}

fn malformed(why: &str) -> Error {
    Error::usage(format!("cannot read the PostgreSQL URL: {why}")).fix(
        "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with %-escapes for / ? @ in the password",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address> {
        let variables =
            [("PGUSER", "fallback"), ("PGHOST", "db.example"), ("PGSSLMODE", "require")];
        Address::parse_with(url, &|name| {
            variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn the_url_wins_over_variables() {
        for (url, shown) in [
            ("postgres://", "postgres://fallback@db.example:5432/fallback"),
            ("postgresql://u:p@[::1]:6000/my%20db", "postgres://u@[::1]:6000/my db"),
            ("postgres:///shop?host=/run/pg&user=u", "postgres://u@%2Frun%2Fpg:5432/shop"),
            ("postgres://u@a:1,[::1],b:3/d", "postgres://u@a:1,[::1]:5432,b:3/d"),
            ("postgres://u@/d?host=a,b&port=7", "postgres://u@a:7,b:7/d"),
        ] {
            assert_eq!(parse(url).unwrap().to_string(), shown);
        }
        let address = parse("postgres://u:p%2F@ss@h/d?sslmode=verify-ca").unwrap();
        assert_eq!(address.server.password.as_deref(), Some("p/@ss"));
        assert_eq!(address.ssl_mode, SslMode::VerifyCa);
    }

    #[test]
    fn a_malformed_url_is_never_quoted() {
        for url in ["postgres://u:12/secret@h/d", "postgres://u:secret", "postgres://h/d?secret"] {
            let complaint = parse(url).err().unwrap().to_string();
            assert!(!complaint.contains("secret"), "{complaint}");
        }
    }
}
