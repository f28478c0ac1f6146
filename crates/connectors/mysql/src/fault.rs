//! Gives the client library's errors their kind, their code and a remedy.

use afterimage_engine::inspection::Finding;
use afterimage_model::{Error, ErrorKind};
use mysql::DriverError;

use crate::connection::Flavor;

/// Too many connections, shutdowns, broken or killed sessions, lock timeouts, deadlocks, and a
/// table that was rebuilt after the snapshot.
const TRANSIENT: [u16; 14] =
    [1040, 1053, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1317, 1412, 1927, 3169, 4031];

/// Refused logins and hosts, locked accounts, expired passwords and missing privileges.
const DENIED: [u16; 12] = [1044, 1045, 1130, 1142, 1143, 1227, 1370, 1698, 1820, 1862, 3118, 4151];

#[derive(Debug)]
pub struct Fault(Box<mysql::Error>);

impl Fault {
    /// The server's number for the error, or 0 if it did not come from the server.
    pub fn code(&self) -> u16 {
        match &*self.0 {
            mysql::Error::MySqlError(server) => server.code,
            _ => 0,
        }
    }

    pub fn is_transient(&self) -> bool {
        match &*self.0 {
            mysql::Error::MySqlError(server) => TRANSIENT.contains(&server.code),
            mysql::Error::IoError(_) | mysql::Error::CodecError(_) => true,
            // The TLS library tells of a certificate that it does not trust only in its text.
            mysql::Error::TlsError(error) => !error.to_string().contains("certificate"),
            mysql::Error::DriverError(driver) => {
                matches!(driver, DriverError::ConnectTimeout | DriverError::CouldNotConnect(_))
            }
            _ => false,
        }
    }

    pub fn lacks_tls(&self) -> bool {
        matches!(*self.0, mysql::Error::DriverError(DriverError::TlsNotSupported))
    }

    fn message(&self) -> String {
        match &*self.0 {
            mysql::Error::MySqlError(server) => format!("{} ({})", server.message, server.code),
            mysql::Error::IoError(error) => format!("the connection to MySQL failed: {error}"),
            mysql::Error::CodecError(error) => format!("the connection to MySQL failed: {error}"),
            mysql::Error::TlsError(error) => format!("TLS failed: {error}"),
            mysql::Error::DriverError(error) => error.to_string(),
            other => other.to_string(),
        }
    }

    fn remedy(&self) -> Option<&'static str> {
        Some(match (&*self.0, self.code()) {
            (mysql::Error::TlsError(_), _) => {
                "name the server's authority with ssl-ca=FILE, and use the host name in its certificate"
            }
            (mysql::Error::DriverError(DriverError::UnknownAuthPlugin(_)), _) => {
                "use an account with caching_sha2_password or mysql_native_password"
            }
            _ if self.lacks_tls() => "give the server a certificate, or lower ssl-mode",
            (_, 0) => "check that the server is running, and the URL's host and port",
            (_, 1045 | 1698) => "check the URL's user and password, and the account's host",
            (_, 1049) => "check the URL's database, or make it with CREATE DATABASE",
            (_, 1044 | 1142 | 1143 | 1227) => {
                "grant this account the privileges that docs/privileges.md lists"
            }
            _ => return None,
        })
    }
}

impl From<mysql::Error> for Fault {
    fn from(error: mysql::Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = match fault.code() {
            _ if fault.is_transient() => ErrorKind::Transient,
            code if DENIED.contains(&code) => ErrorKind::Denied,
            _ => ErrorKind::Fatal,
        };
        let mut error = Error::new(fault.message()).with_kind(kind);
        if fault.code() != 0 {
            error = error.with_code(fault.code());
        }
        fault.remedy().into_iter().fold(error, Error::fix).with_cause(*fault.0)
    }
}

/// Adds the statement that sets a server's variable.
pub fn with_setting(finding: Finding, flavor: Flavor, name: &str, value: &str) -> Finding {
    match flavor {
        Flavor::MySql => finding.sql(format!("SET PERSIST {name} = {value};")),
        Flavor::MariaDb => finding
            .sql(format!("SET GLOBAL {name} = {value};"))
            .advice("and the same in the server's configuration"),
    }
}
