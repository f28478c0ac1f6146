//! `mysql://USER:PASSWORD@HOST:PORT[,HOST:PORT…]/DATABASE?NAME=VALUE`.

use std::env;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use afterimage_engine::ServerUrl;
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

const FORM: &str = "write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for @, %2F for / \
                    and %3F for ? in a password";

#[derive(Clone)]
pub struct Address {
    pub user: String,
    pub password: Option<String>,
    /// The one to connect to: the first of `listed`, until another is chosen.
    pub server: Server,
    pub listed: Vec<Server>,
    /// Whether `server` has been chosen. All of a run's connections must go to it.
    pub is_chosen: bool,
    pub socket: Option<String>,
    pub database: String,
    pub tls: Tls,
    pub authority: Option<PathBuf>,
    /// See [`afterimage_engine::timeout`].
    pub timeout: Duration,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Server {
    pub host: String,
    pub port: u16,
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
    pub fn parse(text: &str) -> Result<Self> {
        let (_, rest) = text.split_once("://").ok_or_else(|| malformed("lacks ://"))?;
        let (rest, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.rsplit_once('@').ok_or_else(|| malformed("names no user"))?;
        if login.contains('/') {
            return Err(malformed("has a / before its @"));
        }
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let urls = Vec::from_iter(servers.split(',').map(|server| {
            // A standard URL that has a user must have a host too.
            let lacks_host =
                servers.is_empty() || server.starts_with(':') && !server.starts_with("::");
            format!("mysql://{login}@{}{server}/", if lacks_host { "localhost" } else { "" })
        }));
        let urls = urls.iter().map(|url| ServerUrl::parse(url).filter(|url| !url.has_empty_port));
        let urls = urls.collect::<Option<Vec<_>>>();
        let urls = urls.ok_or_else(|| malformed("has a bad host or port"))?;
        let server =
            |url: &ServerUrl| Server { host: url.host.clone(), port: url.port.unwrap_or(3306) };
        let database = Some(database).filter(|database| !database.is_empty());
        let [user, password] = urls[0].login.clone().unwrap_or_default().map(text_of);
        let mut address = Self {
            user: user?,
            password: if login.contains(':') {
                Some(password?)
            } else {
                env::var("MYSQL_PWD").ok()
            },
            server: server(&urls[0]),
            listed: urls.iter().map(server).collect(),
            is_chosen: urls.len() == 1,
            socket: None,
            database: decode(database.ok_or_else(|| malformed("names no database"))?)?,
            tls: Tls::Preferred,
            authority: None,
            timeout: afterimage_engine::timeout(&Settings::new(&[])),
        };
        address.take_parameters(parameters)?;
        if address.socket.is_some() && address.is_list() {
            return Err(malformed("has a socket as well as several hosts"));
        }
        Ok(address)
    }

    pub fn is_list(&self) -> bool {
        self.listed.len() > 1
    }

    /// This address, for each of the listed servers in turn.
    pub fn each_server(&self) -> impl Iterator<Item = Self> {
        let only =
            |server: &Server| Self { server: server.clone(), is_chosen: true, ..self.clone() };
        self.listed.iter().map(only)
    }

    fn take_parameters(&mut self, parameters: &str) -> Result<()> {
        // A form's decoder would replace what is not UTF-8, and read a `+` in a path as a space.
        decode(parameters)?;
        let mut tls = None;
        for (name, value) in form_urlencoded::parse(parameters.replace('+', "%2B").as_bytes()) {
            match &*name {
                "socket" | "ssl-ca" if value.is_empty() => {
                    return Err(malformed(&format!("gives its {name} no value"))
                        .fix(format!("write {name}=PATH, or leave it out")));
                }
                "socket" => self.socket = Some(value.into()),
                "ssl-ca" => self.authority = Some(PathBuf::from(&*value)),
                "ssl-mode" => tls = Some(Tls::parse(&value)?),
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
    text_of(percent_decode_str(text).collect())
}

fn text_of(decoded: Vec<u8>) -> Result<String> {
    String::from_utf8(decoded).map_err(|_| malformed("has a % escape that is not UTF-8"))
}

fn malformed(problem: &str) -> Error {
    Error::usage(format!("the MySQL URL {problem}")).fix(FORM)
}

impl Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// It has no password. It names every listed server, so it is the same after a failover.
impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, listed, database, .. } = self;
        let servers = Vec::from_iter(listed.iter().map(Server::to_string)).join(",");
        match &self.socket {
            Some(socket) => write!(f, "mysql://{user}@/{database}?socket={socket}"),
            None => write!(f, "mysql://{user}@{servers}/{database}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn each_part_means_what_is_written() {
        for (url, password, shown) in [
            ("mysql://ann:@db/shop", "", "mysql://ann@db:3306/shop"),
            ("mysql://:p@DB.Example:+03307/shop", "p", "mysql://@DB.Example:3307/shop"),
            ("mysql://a@b:c:d@e@:7/shop", "c:d@e", "mysql://a@b@localhost:7/shop"),
            ("mysql://é: #+\t%zz[\\@bücher/a#b+ ", " #+\t%zz[\\", "mysql://é@bücher:3306/a#b+ "),
            ("mysql://ann:p@[0:0::01]:1/.", "p", "mysql://ann@[0:0::01]:1/."),
            ("mysql://ann:p@::1:3306/a/../b%40", "p", "mysql://ann@::1:3306/a/../b@"),
            ("mysql://ann:p,q@a,[::1]:7/s,t", "p,q", "mysql://ann@a:3306,[::1]:7/s,t"),
            ("mysql://ann:p@/s?&socket=/a+b/#=?%26", "p", "mysql://ann@/s?socket=/a+b/#=?&"),
        ] {
            let address = Address::parse(url).unwrap();
            assert_eq!(address.password.as_deref(), Some(password), "{url}");
            assert_eq!(address.to_string(), shown);
        }
    }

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
            "mysql://ann:cret@db,/shop",
            "mysql://ann:cret@db:65536/shop",
            "mysql://ann:cret%FF@db/shop",
            "mysql://ann:cret@db/shop?socket=%FF",
            "mysql://ann:cret@db/shop?socket",
            "mysql://ann:cret@db/shop?ssl-ca=",
            "mysql://ann@db/shop?password=cret",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(!error.contains("cret"), "{error}");
        }
    }
}
