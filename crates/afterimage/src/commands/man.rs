//! `afterimage man`

use std::io::{self, Write};

use afterimage_model::{Error, Result};
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::console;

const EXIT_STATUS: &str = "\
.SH \"EXIT STATUS\"
0 when done, 1 after a failure, 2 for wrong usage, and 3 when verify finds differences.";

pub fn definition() -> Command {
    Command::new("man")
        .about("Print the man page")
        .after_help("Example:\n  afterimage man | man -l -")
}

pub fn run(root: Command) -> Result<()> {
    let page =
        page(root).map_err(|error| Error::new(format!("cannot make the man page: {error}")))?;
    // Plain troff reads its input as Latin-1.
    let escape =
        |c: char| if c.is_ascii() { c.into() } else { format!("\\[u{:04X}]", u32::from(c)) };
    console::print(&(page.chars().map(escape).collect::<String>() + EXIT_STATUS))
}

/// One page, with a section for each command.
fn page(root: Command) -> io::Result<String> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let (man, mut page) = (Man::new(root.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    write_examples(&root, &mut page)?;
    write_subcommands(&root, &mut page)?;
    Ok(String::from_utf8_lossy(&page).into_owned())
}

fn write_subcommands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|it| !it.is_hide_set()) {
        let title = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        Roff::new().control("SH", [title.as_str()]).text([roman(about)]).to_writer(page)?;
        if command.has_subcommands() {
            write_subcommands(command, page)?;
            continue;
        }
        let (man, mut parts) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut parts)?;
        man.render_options_section(&mut parts)?;
        write_examples(command, &mut parts)?;
        page.write_all(String::from_utf8_lossy(&parts).replace("\n.SH ", "\n.SS ").as_bytes())?;
    }
    Ok(())
}

fn write_examples(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let Some(text) = command.get_after_help().map(ToString::to_string) else { return Ok(()) };
    let mut roff = Roff::new();
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in text.lines().filter(|line| !line.starts_with("Example")) {
        roff.text([roman(line.trim_start())]);
    }
    roff.control("fi", []).to_writer(page)
}
