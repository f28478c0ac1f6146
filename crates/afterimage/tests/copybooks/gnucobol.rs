//! Runs COBOL programs with GnuCOBOL, in IBM's dialect.

use afterimage_testbed::host::{command, output_of};

use crate::support::Folder;

/// Returns what the program displays. `lines` follow its `PROGRAM-ID`, and are put in fixed form.
pub fn run_cobol(folder: &Folder, lines: &[String], options: &[&str]) -> String {
    let heading = ["IDENTIFICATION DIVISION.".to_owned(), "PROGRAM-ID. JUDGE.".to_owned()];
    let lines = heading.iter().chain(lines).flat_map(|it| it.lines());
    folder.write("judge.cob", String::from_iter(lines.map(in_its_area)));
    let mut cobc = command("timeout");
    // conda-forge's build names a C compiler that only its builder has.
    cobc.env("COB_CC", "gcc");
    cobc.current_dir(folder.path("")).args(["120", "cobc", "-x", "-j", "-w", "-O0", "-std=ibm"]);
    output_of(cobc.args(options).arg("judge.cob")).unwrap_or_else(|error| panic!("{error:#}"))
}

/// The option that lets a redefinition be longer than its object, which version 3.2 renamed.
pub fn larger_redefines() -> &'static str {
    let help = output_of(command("cobc").arg("--help")).unwrap_or_else(|error| panic!("{error:#}"));
    if help.contains("-flarger-redefines-ok") {
        "-flarger-redefines-ok"
    } else {
        "-flarger-redefines=ok"
    }
}

/// Headers and records start in column 8, and all else in column 12.
fn in_its_area(line: &str) -> String {
    let line = line.trim();
    let first_word = line.split(' ').next().unwrap_or_default();
    let is_header =
        first_word.ends_with('.') || line.contains("DIVISION.") || line.contains("SECTION.");
    let indent = if is_header || matches!(first_word, "01" | "FD") { 7 } else { 11 };
    format!("{:indent$}{line}\n", "")
}
