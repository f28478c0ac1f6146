//! The statements by which `copy.schema=full` makes a database's schema in another.

use afterimage_engine::Endpoints;
use afterimage_engine::schema::SourceCatalog;
use afterimage_model::{Error, Result};
use afterimage_sql::schema::SCHEMA;
use clap::ArgMatches;

use crate::connectors;
use crate::job::Job;
use crate::settings::{SOURCE, TARGET};

/// The kinds that stand for a database which need not exist yet. The first is the default.
pub const DIALECTS: [&str; 3] = ["postgres", "mysql", "sqlite"];

/// `None` if the command asks for something else.
pub fn script(matches: &ArgMatches, job: &mut Job) -> Result<Option<String>> {
    let kind = matches.get_one::<String>("as").map(String::as_str);
    let dialect = kind.filter(|it| DIALECTS.contains(it));
    let has_target = job.endpoint(&TARGET).is_ok_and(|it| it.capabilities.is_database);
    let is_sql = matches!(kind, None | Some("sql"));
    if matches.contains_id(TARGET.key) && !(has_target && (is_sql || dialect.is_some())) {
        return Err(Error::usage("TARGET is only for the SQL that would be run in a database")
            .fix("leave it out, or name a database and leave --as out"));
    }
    let is_asked_for = matches.contains_id(TARGET.key) || job.settings.text(&SCHEMA) == "full";
    if dialect.is_none() && !(is_sql && is_asked_for) {
        return Ok(None);
    } else if !job.endpoint(&SOURCE)?.capabilities.is_database {
        return Err(
            Error::usage("only a database has a whole schema").fix("use --as sql, with no TARGET")
        );
    }
    job.settings.add(SCHEMA.key, "full")?;
    job.target_tables()?;
    if has_target && dialect.is_none() {
        return job.target()?.schema_target().map(|it| it.script()).transpose();
    }
    let connector = connectors::find(&format!("{}://", dialect.unwrap_or(DIALECTS[0])))?;
    let schema = job.source_catalog(connector.descriptor().name).schema()?;
    connector.schema_script(&schema, &job.settings).map(Some)
}
