//! Gives the client library's errors their kind, their code and a remedy.

use std::fmt::Display;

use afterimage_engine::inspection::Finding;
use afterimage_model::{Error, ErrorKind};
use mysql::{DriverError, MySqlError};

use crate::connection::Flavor;

/// Too many connections, shutdowns, broken or killed sessions, lock timeouts, deadlocks, and a
/// table that was rebuilt after the snapshot.
const TRANSIENT: [u16; 14] =
    [1040, 1053, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1317, 1412, 1927, 3169, 4031];

/// Refused logins and hosts, locked accounts, expired passwords and missing privileges.
const DENIED: [u16; 12] = [1044, 1045, 1130, 1142, 1143, 1227, 1370, 1698, 1820, 1862, 3118, 4151];

pub fn convert(error: mysql::Error) -> Error {
    use ErrorKind::{Denied, Fatal, Transient};
    const CHECK_SERVER: &str = "check that the server is running, and the URL's host and port";
    let lost = |cause: &dyn Display| format!("the connection to MySQL failed: {cause}");
    let (kind, message, advice) = match &error {
        mysql::Error::MySqlError(MySqlError { code, message, .. }) => {
            let kind = match code {
                _ if TRANSIENT.contains(code) => Transient,
                _ if DENIED.contains(code) => Denied,
                _ => Fatal,
            };
            let converted =
                Error::new(format!("{message} ({code})")).with_kind(kind).with_code(code);
            return advice(*code).into_iter().fold(converted, Error::fix).with_cause(error);
        }
        mysql::Error::IoError(cause) => (Transient, lost(cause), CHECK_SERVER),
        mysql::Error::CodecError(cause) => (Transient, lost(cause), CHECK_SERVER),
        mysql::Error::TlsError(cause) => (
            // The TLS library tells of a certificate that it does not trust only in its text.
            if cause.to_string().contains("certificate") { Fatal } else { Transient },
            format!("TLS failed: {cause}"),
            "name the server's authority with ssl-ca=FILE, and use the host name in its certificate",
        ),
        mysql::Error::DriverError(cause) => {
            let (kind, advice) = match cause {
                DriverError::ConnectTimeout | DriverError::CouldNotConnect(_) => {
                    (Transient, CHECK_SERVER)
                }
                DriverError::UnknownAuthPlugin(_) => {
                    (Denied, "use an account with caching_sha2_password or mysql_native_password")
                }
                DriverError::TlsNotSupported => {
                    (Fatal, "give the server a certificate, or lower ssl-mode")
                }
                _ => (Fatal, CHECK_SERVER),
            };
            (kind, cause.to_string(), advice)
        }
        other => (Fatal, other.to_string(), CHECK_SERVER),
    };
    Error::new(message).with_kind(kind).fix(advice).with_cause(error)
}

fn advice(code: u16) -> Option<&'static str> {
    Some(match code {
        1045 | 1698 => "check the URL's user and password, and the account's host",
        1049 => "check the URL's database, or make it with CREATE DATABASE",
        1044 | 1142 | 1143 | 1227 => {
            "grant this account the privileges that docs/privileges.md lists"
        }
        _ => return None,
    })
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
