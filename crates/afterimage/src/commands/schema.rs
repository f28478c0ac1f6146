//! `afterimage schema SOURCE --as xsd`

use afterimage_engine::Options;
use afterimage_model::Result;
use afterimage_settings::Settings;
use clap::{Arg, Command};

use crate::settings::{self, SOURCE};
use crate::{connectors, console};

pub fn definition() -> Command {
    Command::new("schema")
        .about("Print the source's table definitions, for a reader's --schema")
        .arg(settings::positional(&SOURCE))
        .arg(
            Arg::new("as")
                .long("as")
                .value_name("KIND")
                .value_parser(["xsd"])
                .required(true)
                .help("The kind of schema."),
        )
        .args(settings::flags(|key| matches!(key, "tables" | "key")))
        .after_help("Example:\n  afterimage schema postgres://localhost/shop --as xsd > shop.xsd")
}

pub fn run(settings: &Settings) -> Result<()> {
    let tables = connectors::tables(settings, &Options::new(settings)?)?;
    console::print(afterimage_formats::write_xsd(&tables)?.trim_end())
}
