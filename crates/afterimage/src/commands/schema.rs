//! `afterimage schema SOURCE --as KIND`

use afterimage_model::Result;
use clap::{Arg, ArgMatches, Command};

use crate::console;
use crate::job::Job;
use crate::settings::{self, SOURCE};

pub fn definition() -> Command {
    Command::new("schema")
        .about("Print the source's table definitions, as rules leave them, for a reader's --schema")
        .arg(settings::positional(&SOURCE))
        .arg(
            Arg::new("as")
                .long("as")
                .value_name("KIND")
                .value_parser(["xsd", "sql", "avro"])
                .required(true)
                .help("The kind of schema."),
        )
        .args(settings::flags(|key| matches!(key, "tables" | "key" | "script" | "param")))
        .after_help("Example:\n  afterimage schema postgres://localhost/shop --as xsd > shop.xsd")
}

pub fn run(matches: &ArgMatches, mut job: Job) -> Result<()> {
    let tables = job.target_tables()?;
    let text = match matches.get_one::<String>("as").map(String::as_str) {
        Some("sql") => afterimage_formats::write_sql(&tables)?,
        Some("avro") => afterimage_formats::write_avro_schema(&job.settings, &tables)?,
        _ => afterimage_formats::write_xsd(&tables)?,
    };
    console::print(text.trim_end())
}
