//! `afterimage schema SOURCE --as KIND`

use afterimage_model::Result;
use afterimage_settings::{Choice, choices};
use clap::{Arg, ArgMatches, Command};

use crate::console;
use crate::job::Job;
use crate::settings::{self, SOURCE};

choices! { enum SchemaKind { Xsd = "xsd", Sql = "sql", Avro = "avro" } }

pub fn definition() -> Command {
    Command::new("schema")
        .about("Print the source's table definitions, as rules leave them, for a reader's --schema")
        .arg(settings::positional(&SOURCE))
        .arg(
            Arg::new("as")
                .long("as")
                .value_name("KIND")
                .value_parser(SchemaKind::NAMES.to_vec())
                .required(true)
                .help("The kind of schema."),
        )
        .args(settings::flags(|key| matches!(key, "tables" | "key" | "script" | "param")))
        .after_help("Example:\n  afterimage schema postgres://localhost/shop --as xsd > shop.xsd")
}

pub fn run(matches: &ArgMatches, mut job: Job) -> Result<()> {
    let tables = job.target_tables()?;
    let kind = matches.get_one::<String>("as").and_then(|name| SchemaKind::named(name));
    let text = match kind.expect("clap requires one of the choices") {
        SchemaKind::Sql => afterimage_formats::write_sql(&tables)?,
        SchemaKind::Avro => afterimage_formats::write_avro_schema(&job.settings, &tables)?,
        SchemaKind::Xsd => afterimage_formats::write_xsd(&tables)?,
    };
    console::print(text.trim_end())
}
