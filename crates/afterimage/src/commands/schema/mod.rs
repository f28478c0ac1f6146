//! `afterimage schema SOURCE [TARGET] [--as KIND]`

mod column;
mod draft;
mod file;
mod key;
mod layout;
mod whole;

use std::fs;
use std::sync::Arc;

use afterimage_formats::SCHEMA;
use afterimage_model::{Error, Result, Table};
use afterimage_settings::{Choice, Settings, choices};
use clap::{Arg, ArgMatches, Command};

use self::draft::Draft;
use self::file::SchemaFile;
use crate::console;
use crate::inspectors::{FeedReader, Rules};
use crate::job::Job;
use crate::settings::{self, SOURCE, TARGET};

choices! { enum SchemaKind { Xsd = "xsd", Sql = "sql", Avro = "avro", Layout = "layout" } }

const EXAMPLES: &str = "\
Examples:
  afterimage schema postgres://localhost/shop --as xsd > shop.xsd
  afterimage schema kafka://localhost:9092/shop --as sql > shop.sql
  afterimage schema mysql://ann@localhost/shop postgres://localhost/shop
  afterimage schema shop.xsd --as sql
  afterimage schema ACCOUNT.cpy --key ACCOUNT_RECORD=ACCT_ID
  afterimage schema ACCOUNT.cpy --as layout";

pub fn definition() -> Command {
    let is_shown = |key: &str| {
        matches!(key, "tables" | "key" | "script" | "param" | "from_format" | "from" | "until")
            || matches!(key, "schema" | "nested")
    };
    Command::new("schema")
        .about("Print a database's table definitions, or draft a feed's, for a reader's --schema")
        .arg(settings::positional(&SOURCE).help("A database, a feed, a file of XSD or SQL, a copybook or a DBD."))
        .arg(settings::positional(&TARGET).help("A database. Prints what copy.schema=full would make there."))
        .arg(
            Arg::new("as")
                .long("as")
                .value_name("KIND")
                .value_parser([SchemaKind::NAMES, &whole::DIALECTS].concat())
                .help("The kind of schema. For a copybook it is sql by default, and layout places each field. A database's name gives the whole schema in its SQL."),
        )
        .args(settings::flags(is_shown))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches, mut job: Job) -> Result<()> {
    if let Some(script) = whole::script(matches, &mut job)? {
        return console::print(script.trim_end());
    }
    let source = job.endpoint(&SOURCE)?;
    let has_tables = source.capabilities.is_database || source.capabilities.framing.is_none();
    let file = if has_tables { None } else { SchemaFile::open(source.address)? };
    let kind = matches.get_one::<String>("as").and_then(|name| SchemaKind::named(name));
    let of_records = file.as_ref().filter(|it| it.describes_records()).map(|_| SchemaKind::Sql);
    let kind = kind.or(of_records).ok_or_else(|| {
        Error::usage("--as is missing").fix("name the kind of schema: --as sql, xsd or avro")
    })?;
    let write: fn(&Settings, &[Arc<Table>]) -> Result<String> = match kind {
        SchemaKind::Sql => |_, tables| afterimage_formats::write_sql(tables),
        SchemaKind::Xsd => |_, tables| afterimage_formats::write_xsd(tables),
        SchemaKind::Avro => afterimage_formats::write_avro_schema,
        SchemaKind::Layout => {
            let path = source.address;
            if !has_tables && !path.contains("://") && fs::metadata(path).is_err() {
                return Err(Error::usage(format!("there is no file {path}"))
                    .fix("check the path of the copybook or the DBD"));
            }
            return print_layout(file);
        }
    };
    let tables = if has_tables {
        job.target_tables()?.iter().map(|table| table.with_stamps().as_defined().into()).collect()
    } else if let Some(file) = file {
        let schemas = file.schemas(&job.settings)?;
        let (selection, mut tables) = (&job.options.tables, Vec::from_iter(schemas.tables()));
        if let Some(pattern) = selection.unmatched(tables.iter().map(|table| &table.name)) {
            return Err(Error::usage(format!("--tables {pattern} matches no table of the file"))
                .fix("check the name"));
        }
        if let SchemaKind::Sql = kind {
            return console::print(schemas.to_sql(selection)?.trim_end());
        }
        tables.retain(|table| selection.includes(&table.name));
        let tables = Vec::from_iter(tables.into_iter().map(Arc::new));
        if let SchemaKind::Avro = kind {
            return console::print(&schemas.to_avro(&job.settings, &tables)?);
        }
        tables
    } else {
        // A shell that sends our output to the pipeline's schema file has emptied it already.
        let has_content = |path: &&str| fs::metadata(path).is_ok_and(|file| file.len() > 0);
        if job.settings.list(&SCHEMA).iter().all(has_content) {
            job = job.with_schemas()?;
        }
        draft(&job)?
    };
    console::print(write(&job.settings, &tables)?.trim_end())
}

fn print_layout(file: Option<SchemaFile>) -> Result<()> {
    let layout = file.map(|file| file.layout()).transpose()?.flatten().ok_or_else(|| {
        Error::usage("--as layout is only for a copybook or a DBD")
            .fix("give such a file as the source, or use --as sql")
    })?;
    console::print(&layout)
}

/// `--schema` describes a feed as it comes, so the rules do not apply. Where a script describes the
/// records itself, it is the target's tables that are left to show.
fn draft(job: &Job) -> Result<Vec<Arc<Table>>> {
    let (reader, draft) = (FeedReader::new(job)?, Draft::default());
    let rules = if job.formats.is_described_by_script() { Rules::Applied } else { Rules::Ignored };
    reader.read(&draft, rules)?;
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
