//! What a SOURCE or TARGET argument names.

use std::path::Path;

use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};

/// It has no `Debug`, because a URL may hold a password.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint<'a> {
    Postgres(&'a str),
    MySql(&'a str),
    Kafka(&'a str),
    Jms(&'a str),
    Sqlite(&'a Path),
    Trail(&'a Path),
    /// A file or folder of messages, or `-`.
    Messages(&'a Path),
}

impl<'a> Endpoint<'a> {
    pub fn from_setting(settings: &'a Settings, setting: &Setting) -> Result<Self> {
        match settings.text(setting) {
            "" => Err(Error::usage(format!("{} is missing", setting.placeholder()))
                .fix(format!("give it as an argument, or as {} in --config", setting.key))),
            text => Self::parse(text),
        }
    }

    pub fn parse(text: &'a str) -> Result<Self> {
        let unknown = |what: String| {
            Error::usage(format!("this version has no endpoint like {what}"))
                .fix("use postgres://…, mysql://…, sqlite:PATH, kafka://…, jms://…, trail:DIR, a path or -")
        };
        let is_database = |ending| ["db", "sqlite", "sqlite3"].iter().any(|known| ending == *known);
        match text.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text)),
            Some(("mysql" | "mariadb", _)) => Ok(Self::MySql(text)),
            Some(("kafka", _)) => Ok(Self::Kafka(text)),
            Some(("jms" | "jmss", _)) => Ok(Self::Jms(text)),
            Some(("sqlite", "" | ":memory:")) => {
                Err(Error::usage("sqlite: needs a file").fix("write sqlite:copy.db"))
            }
            Some(("sqlite", path)) => {
                Ok(Self::Sqlite(Path::new(path.strip_prefix("//").unwrap_or(path))))
            }
            Some(("trail", "")) => {
                Err(Error::usage("trail: needs a folder").fix("write trail:audit"))
            }
            Some(("trail", path)) => {
                Ok(Self::Trail(Path::new(path.strip_prefix("//").unwrap_or(path))))
            }
            Some((scheme, _)) if text.contains("://") => Err(unknown(format!("{scheme}:"))),
            _ if text.contains("password=") || text.contains("dbname=") => {
                Err(unknown("KEY=VALUE".into()))
            }
            Some((_, rest)) if rest.contains('@') && !Path::new(text).exists() => {
                Err(unknown("USER:PASSWORD@HOST".into()))
            }
            _ if Path::new(text).extension().is_some_and(is_database) => Err(Error::usage(
                format!("{text} looks like a database, but a bare path holds messages"),
            )
            .fix(format!("write sqlite:{text}"))),
            _ => Ok(Self::Messages(Path::new(text))),
        }
    }

    pub fn is_database(self) -> bool {
        matches!(self, Self::Postgres(_) | Self::MySql(_) | Self::Sqlite(_))
    }

    /// The error for an endpoint whose connector is not in this build.
    pub fn left_out(self) -> Error {
        let feature = match self {
            Self::Postgres(_) => "postgres",
            Self::MySql(_) => "mysql",
            Self::Kafka(_) => "kafka",
            Self::Jms(_) => "jms",
            Self::Sqlite(_) | Self::Trail(_) | Self::Messages(_) => "default",
        };
        Error::usage(format!("this build leaves out {feature}"))
            .fix(format!("build it with --features {feature}"))
    }
}
