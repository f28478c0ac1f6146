//! The list of connectors, and which of them an address belongs to.

use std::path::Path;

use afterimage_engine::connector::{Connector, Descriptor};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

/// In the order of help texts and of the settings' reference.
const CONNECTORS: &[&dyn Connector] = &[
    #[cfg(feature = "postgres")]
    &afterimage_postgres::Postgres,
    #[cfg(feature = "mysql")]
    &afterimage_mysql::MySql,
    &afterimage_sqlite::Sqlite,
    #[cfg(feature = "kafka")]
    &afterimage_kafka::Kafka,
    #[cfg(feature = "jms")]
    &afterimage_jms::Jms,
    &afterimage_trail::AuditTrail,
    &afterimage_file::Files,
    #[cfg(feature = "memory")]
    &afterimage_memory::Memory,
];

/// The cargo feature behind each scheme that a small build leaves out, to name in its error.
const FEATURES: &[(&str, &[&str])] = &[
    ("postgres", &["postgres", "postgresql"]),
    ("mysql", &["mysql", "mariadb"]),
    ("kafka", &["kafka"]),
    ("jms", &["jms", "jmss", "failover"]),
];

pub fn descriptors() -> impl Iterator<Item = Descriptor> {
    CONNECTORS.iter().map(|connector| connector.descriptor())
}

/// The forms of the addresses that have a scheme, for help texts.
pub fn usages() -> String {
    let usages = descriptors().map(|it| it.usage).filter(|usage| !usage.is_empty());
    Vec::from_iter(usages).join(", ")
}

pub fn find(address: &str) -> Result<&'static dyn Connector> {
    let with = |is_wanted: &dyn Fn(&[&str]) -> bool| {
        CONNECTORS.iter().copied().find(|connector| is_wanted(connector.descriptor().schemes))
    };
    let (scheme, _) = address.split_once(':').unwrap_or_default();
    if let Some(connector) = with(&|schemes| schemes.contains(&scheme)) {
        return Ok(connector);
    }
    if let Some((feature, _)) = FEATURES.iter().find(|(_, schemes)| schemes.contains(&scheme)) {
        return Err(Error::usage(format!("this build leaves out {feature}"))
            .fix(format!("build it with --features {feature}")));
    }
    check_is_path(address)?;
    with(&|schemes| schemes.is_empty()).ok_or_else(|| unknown("a path"))
}

/// Refuses what was surely not meant as a file of messages, without repeating a password.
fn check_is_path(address: &str) -> Result<()> {
    let (path, (scheme, rest)) = (Path::new(address), address.split_once(':').unwrap_or_default());
    let has_extension =
        |of: &Descriptor| path.extension().is_some_and(|it| of.extensions.iter().any(|e| it == *e));
    if address.contains("://") {
        Err(unknown(&format!("{scheme}:")))
    } else if address.contains("password=") || address.contains("dbname=") {
        Err(unknown("KEY=VALUE"))
    } else if rest.contains('@') && !path.exists() {
        Err(unknown("USER:PASSWORD@HOST"))
    } else if let Some(Descriptor { name, .. }) = descriptors().find(has_extension) {
        let message = format!("{address} looks like a database, but a bare path holds messages");
        let file = if scheme.starts_with(name) && !rest.is_empty() { rest } else { address };
        Err(Error::usage(message).fix(format!("write {name}:{file}")))
    } else {
        Ok(())
    }
}

fn unknown(what: &str) -> Error {
    Error::usage(format!("this version has no endpoint like {what}"))
        .fix(format!("use {}, a path or -", usages()))
}

pub fn names_a_log_to_take_over(settings: &Settings) -> bool {
    CONNECTORS.iter().any(|connector| connector.takes_over_log(settings))
}
