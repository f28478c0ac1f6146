//! Puts each question to the connector that the settings name.

use afterimage_engine::inspection::{Findings, Proposal, Rehearsal, check_file, check_folder};
use afterimage_engine::{Endpoints, Target};
use afterimage_file::inspection::is_stream;
use afterimage_formats::MAX_MESSAGE_BYTES;
use afterimage_model::message::Route;
use afterimage_model::{Error, Result, TableName};

use super::Report;
use super::messages::{MessageRehearsal, OneRoute};
use crate::connectors::Connectors;
use crate::endpoint::Endpoint;
use crate::job::Job;
use crate::settings::{SOURCE, TARGET};

pub(super) fn connect_to_target(
    job: &Job,
    connectors: &Connectors,
    report: &mut Report,
) -> Result<Option<Box<dyn Target>>> {
    let (endpoint, findings) =
        (Endpoint::from_setting(&job.settings, &TARGET)?, &mut report.target);
    match endpoint {
        Endpoint::Messages(path) if path == "-" => {}
        Endpoint::Messages(path) if is_stream(path) => {
            report.unchecked.push("the target, as opening a pipe may wait for its reader".into());
            return Ok(None);
        }
        Endpoint::Messages(path) | Endpoint::Sqlite(path) if !check_file(path, findings) => {
            return Ok(None);
        }
        Endpoint::Trail(folder) => check_folder(folder, findings),
        _ => {}
    }
    Ok(match (connectors.target(), endpoint) {
        #[cfg(feature = "mysql")]
        (Err(error), Endpoint::MySql(url)) => {
            use afterimage_mysql::target_inspection::explain_refusal;
            findings.problem(explain_refusal(url, &job.settings, error));
            None
        }
        (target, _) => findings.keep(target),
    })
}

#[cfg_attr(not(feature = "mysql"), expect(unused_variables))]
pub(super) fn explain_source_refusal(
    job: &Job,
    proposal: &Proposal,
    error: Error,
    findings: &mut Findings,
) -> Result<()> {
    match Endpoint::from_setting(&job.settings, &SOURCE)? {
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => {
            afterimage_mysql::source_inspection::explain_refusal(url, proposal, error, findings);
        }
        _ => findings.problem(error),
    }
    Ok(())
}

/// Returns the source's selected tables that can be read.
pub(super) fn check_database(
    job: &Job,
    proposal: &Proposal,
    findings: &mut Findings,
) -> Result<Vec<TableName>> {
    match Endpoint::from_setting(&job.settings, &SOURCE)? {
        #[cfg(feature = "postgres")]
        Endpoint::Postgres(url) => {
            afterimage_postgres::source_inspection::check(url, proposal, findings)
        }
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => afterimage_mysql::source_inspection::check(url, proposal, findings),
        Endpoint::Sqlite(path) => {
            afterimage_sqlite::source_inspection::check(path, proposal, findings)
        }
        other => Err(other.left_out()),
    }
}

/// Checks the target itself, and returns what checks each table against it.
pub(super) fn rehearsal(
    job: &Job,
    proposal: &Proposal,
    findings: &mut Findings,
) -> Result<Box<dyn Rehearsal>> {
    match Endpoint::from_setting(&job.settings, &TARGET)? {
        #[cfg(feature = "postgres")]
        Endpoint::Postgres(url) => {
            afterimage_postgres::target_inspection::rehearsal(url, proposal, findings)
        }
        #[cfg(feature = "mysql")]
        Endpoint::MySql(url) => {
            afterimage_mysql::target_inspection::rehearsal(url, proposal, findings)
        }
        #[cfg(feature = "kafka")]
        Endpoint::Kafka(url) => {
            let chosen = &job.reshaping.topics;
            let topics =
                afterimage_kafka::inspection::check_target(url, chosen, proposal, findings);
            MessageRehearsal::boxed(job, topics?)
        }
        #[cfg(feature = "jms")]
        Endpoint::Jms(_) => {
            MessageRehearsal::boxed(job, Box::new(OneRoute(afterimage_jms::inspection::route())))
        }
        Endpoint::Sqlite(path) => {
            afterimage_sqlite::target_inspection::rehearsal(path, proposal, findings)
        }
        Endpoint::Trail(folder) => Ok(afterimage_trail::inspection::rehearsal(folder)),
        Endpoint::Messages(path) => {
            if !is_stream(path) {
                afterimage_file::inspection::check_target(path, findings)?;
            }
            let size_limit = job.settings.count(&MAX_MESSAGE_BYTES);
            let route = Route { number: 0, size_limit, size_fix: "raise --max-message-bytes" };
            MessageRehearsal::boxed(job, Box::new(OneRoute(route)))
        }
        #[allow(unreachable_patterns, reason = "a build may leave out a connector")]
        other => Err(other.left_out()),
    }
}
