//! Runs COBOL programs with GnuCOBOL, in IBM's dialect.

use afterimage_testbed::host::{command, output_of};

use crate::support::Folder;

/// Returns what the program displays. `lines` follow its `PROGRAM-ID`, and are put in fixed form.
pub fn run_cobol(folder: &Folder, lines: &[String], options: &[&str]) -> String {
    let heading = ["IDENTIFICATION DIVISION.".to_owned(), "PROGRAM-ID. JUDGE.".to_owned()];
    let lines = heading.iter().chain(lines).flat_map(|it| it.lines());
    folder.write("judge.cob", String::from_iter(lines.map(|it| format!("       {}\n", it.trim()))));
    let mut cobc = command("timeout");
    cobc.current_dir(folder.path("")).args(["120", "cobc", "-x", "-j", "-w", "-O0", "-std=ibm"]);
    output_of(cobc.args(options).arg("judge.cob")).unwrap_or_else(|error| panic!("{error:#}"))
}
