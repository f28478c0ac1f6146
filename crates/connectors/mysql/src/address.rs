//! `mysql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE`.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use percent_encoding::percent_decode_str;

const FORM: &str = "write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / \
                    and %3F for ? in a password";

#[derive(Clone)]
pub struct Address {
    pub user: String,
    pub password: Option<String>,
    pub host: String,
    pub port: u16,
    pub socket: Option<String>,
    pub database: String,
    pub tls: Tls,
    pub authority: Option<PathBuf>,
    /// See [`afterimage_engine::timeout`].
    pub timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tls {
    Disabled,
    Preferred,
    Required,
    VerifyIdentity,
}

impl Address {
    pub fn new(url: &str, settings: &Settings) -> Result<Self> {
        Ok(Self { timeout: afterimage_engine::timeout(settings), ..Self::parse(url)? })
    }

    /// No error repeats any of the URL, as a misplaced password could be anywhere in it.
    pub fn parse(url: &str) -> Result<Self> {
        let (_, rest) = url.split_once("://").ok_or_else(|| malformed("lacks ://"))?;
        let (rest, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, server) = server.rsplit_once('@').ok_or_else(|| malformed("names no user"))?;
        let (user, password) = match login.split_once(':') {
            Some((user, password)) => (user, Some(decode(password)?)),
            None => (login, std::env::var("MYSQL_PWD").ok()),
        };
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| malformed("has a bad port"))?),
            None => (server, 3306),
        };
        if database.is_empty() || database.contains('@') {
            return Err(malformed("names no database"));
        }
        let mut address = Self {
            user: decode(user)?,
            password,
            host: if host.is_empty() { "localhost" } else { host }.to_owned(),
            port,
            socket: None,
            database: decode(database)?,
            tls: Tls::Preferred,
            authority: None,
            timeout: afterimage_engine::timeout(&Settings::new(&[])),
        };
        address.take_parameters(parameters)?;
        Ok(address)
    }

    fn take_parameters(&mut self, parameters: &str) -> Result<()> {
        let mut tls = None;
        for parameter in parameters.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("socket", path)) => self.socket = Some(decode(path)?),
                Some(("ssl-ca", path)) => self.authority = Some(decode(path)?.into()),
                Some(("ssl-mode", mode)) => tls = Some(Tls::parse(mode)?),
                _ => {
                    return Err(malformed("has an unknown parameter")
                        .fix("the parameters are socket, ssl-mode and ssl-ca"));
                }
            }
        }
        self.tls = match (tls, &self.authority) {
            (None | Some(Tls::VerifyIdentity), Some(_)) => Tls::VerifyIdentity,
            (Some(_), Some(_)) => {
                return Err(malformed("has an ssl-ca that its ssl-mode would ignore")
                    .fix("use ssl-mode=verify_identity, or leave ssl-mode out"));
            }
            (tls, None) => tls.unwrap_or(Tls::Preferred),
        };
        Ok(())
    }
}

impl Tls {
    fn parse(mode: &str) -> Result<Self> {
        match mode.to_ascii_lowercase().as_str() {
            "disabled" => Ok(Tls::Disabled),
            "preferred" => Ok(Tls::Preferred),
            "required" => Ok(Tls::Required),
            "verify_identity" => Ok(Tls::VerifyIdentity),
            _ => Err(malformed("has an unknown ssl-mode")
                .fix("use disabled, preferred, required or verify_identity")),
        }
    }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| malformed("has a % escape that is not UTF-8"))
}

fn malformed(problem: &str) -> Error {
    Error::usage(format!("the MySQL URL {problem}")).fix(FORM)
}

/// With no password.
impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, host, port, database, .. } = self;
        match &self.socket {
            Some(socket) => write!(f, "mysql://{user}@/{database}?socket={socket}"),
            None => write!(f, "mysql://{user}@{host}:{port}/{database}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn a_password_is_decoded_and_never_shown() {
        let address = Address::parse("mariadb://ann:s%2Fe@cret@[::1]/shop").unwrap();
        assert_eq!(address.password.as_deref(), Some("s/e@cret"));
        assert_eq!(address.to_string(), "mysql://ann@[::1]:3306/shop");
        for url in [
            "mysql://ann:se/cret@db/shop",
            "mysql://ann:se?cret@db/shop",
            "mysql://ann:s@e/cret@db/shop",
            "mysql://ann@db:cret/shop",
            "mysql://ann:cret@db",
            "mysql://ann@db/shop?password=cret",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(!error.contains("cret"), "{error}");
        }
    }
}
