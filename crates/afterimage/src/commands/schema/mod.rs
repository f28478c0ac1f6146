//! `afterimage schema SOURCE --as KIND`

mod column;
mod draft;
mod key;

use std::fs::{self, File};
use std::io::Read;
use std::sync::Arc;

use afterimage_formats::{SCHEMA, Schemas};
use afterimage_model::{Error, Result, Table};
use afterimage_settings::{Choice, choices};
use clap::{Arg, ArgMatches, Command};

use self::draft::Draft;
use crate::console;
use crate::inspectors::{FeedReader, Rules};
use crate::job::Job;
use crate::settings::{self, SOURCE};

choices! { enum SchemaKind { Xsd = "xsd", Sql = "sql", Avro = "avro" } }

const EXAMPLES: &str = "\
Examples:
  afterimage schema postgres://localhost/shop --as xsd > shop.xsd
  afterimage schema kafka://localhost:9092/shop --as sql > shop.sql
  afterimage schema shop.xsd --as sql";

pub fn definition() -> Command {
    let is_shown = |key: &str| {
        matches!(key, "tables" | "key" | "script" | "param" | "from_format" | "from" | "until")
    };
    Command::new("schema")
        .about("Print a database's table definitions, or draft a feed's, for a reader's --schema")
        .arg(settings::positional(&SOURCE).help("A database, a feed, or a file of XSD or SQL."))
        .arg(
            Arg::new("as")
                .long("as")
                .value_name("KIND")
                .value_parser(SchemaKind::NAMES.to_vec())
                .required(true)
                .help("The kind of schema."),
        )
        .args(settings::flags(is_shown))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches, mut job: Job) -> Result<()> {
    let kind = matches.get_one::<String>("as").and_then(|name| SchemaKind::named(name));
    let kind = kind.expect("clap requires one of the choices");
    let source = job.endpoint(&SOURCE)?;
    let tables = if source.capabilities.is_database || source.capabilities.framing.is_none() {
        job.target_tables()?
    } else if let Some(schemas) = schema_file(source.address)? {
        let (selection, mut tables) = (&job.options.tables, Vec::from_iter(schemas.tables()));
        if let Some(pattern) = selection.unmatched(tables.iter().map(|table| &table.name)) {
            return Err(Error::usage(format!("--tables {pattern} matches no table of the file"))
                .fix("check the name"));
        }
        if let SchemaKind::Sql = kind {
            return console::print(schemas.to_sql(selection)?.trim_end());
        }
        tables.retain(|table| selection.includes(&table.name));
        tables.into_iter().map(Arc::new).collect()
    } else {
        // A shell that sends our output to the pipeline's schema file has emptied it already.
        let has_content = |path: &&str| fs::metadata(path).is_ok_and(|file| file.len() > 0);
        if job.settings.list(&SCHEMA).iter().all(has_content) {
            job = job.with_schemas()?;
        }
        draft(&job)?
    };
    let text = match kind {
        SchemaKind::Sql => afterimage_formats::write_sql(&tables)?,
        SchemaKind::Avro => afterimage_formats::write_avro_schema(&job.settings, &tables)?,
        SchemaKind::Xsd => afterimage_formats::write_xsd(&tables)?,
    };
    console::print(text.trim_end())
}

/// `None` for anything but a file of XSD or SQL.
fn schema_file(path: &str) -> Result<Option<Schemas>> {
    const START_BYTES: u64 = 64 * 1024;
    if !fs::metadata(path).is_ok_and(|file| file.is_file()) {
        return Ok(None);
    }
    let unreadable = |error| Error::usage(format!("cannot read {path}: {error}"));
    let (mut file, mut content) = (File::open(path).map_err(unreadable)?, Vec::new());
    file.by_ref().take(START_BYTES).read_to_end(&mut content).map_err(unreadable)?;
    let name = path.to_lowercase();
    if !name.ends_with(".xsd") && !name.ends_with(".sql") && !Schemas::is_xsd(&content) {
        return Ok(None);
    }
    file.read_to_end(&mut content).map_err(unreadable)?;
    let mut schemas = Schemas::default();
    schemas.add(path, &content).map(|()| Some(schemas))
}

/// `--schema` describes a feed as it comes, so the rules do not apply.
fn draft(job: &Job) -> Result<Vec<Arc<Table>>> {
    let (reader, draft) = (FeedReader::new(job)?, Draft::default());
    reader.read(&draft, Rules::Ignored)?;
    if let count @ 1.. = reader.passed_over() {
        tracing::warn!("{count} of the feed's messages could not be read, and are left out");
    }
    let tables = draft.finish();
    if tables.is_empty() {
        return Err(Error::new("the feed shows the columns of no table")
            .fix("check the source, --tables, --from and --until"));
    }
    Ok(tables)
}
