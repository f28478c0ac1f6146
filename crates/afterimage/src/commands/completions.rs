//! `afterimage completions SHELL`

use afterimage_model::Result;
use clap::{Arg, ArgMatches, Command};
use clap_complete::Shell;

use crate::console;

const EXAMPLES: &str = "\
Examples:
  afterimage completions bash > ~/.local/share/bash-completion/completions/afterimage
  afterimage completions fish > ~/.config/fish/completions/afterimage.fish";

pub fn definition() -> Command {
    let shell = Arg::new("shell").value_name("SHELL").value_parser(["bash", "zsh", "fish"]);
    Command::new("completions")
        .about("Print a shell's completion script")
        .arg(shell.required(true).help("The shell."))
        .after_help(EXAMPLES)
}

pub fn run(matches: &ArgMatches, mut root: Command) -> Result<()> {
    let shell = match matches.get_one::<String>("shell").map(String::as_str) {
        Some("zsh") => Shell::Zsh,
        Some("fish") => Shell::Fish,
        _ => Shell::Bash,
    };
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "afterimage", &mut script);
    console::print(String::from_utf8_lossy(&script).trim_end())
}
