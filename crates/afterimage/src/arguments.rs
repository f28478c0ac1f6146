//! Care of the raw command line.

use std::ffi::OsString;

use afterimage_model::Result;

use crate::settings;

/// `--reload` may stand alone, and then must not take the source for its list of tables.
pub fn from_environment() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    for next in 1..arguments.len() {
        if arguments[next - 1] == "--reload" && arguments[next].as_encoded_bytes().contains(&b':') {
            arguments[next - 1].push("=");
        }
    }
    arguments
}

/// Read ahead of the parser, whose own complaints are logged too.
pub fn ask_for_json_logs(arguments: &[OsString]) -> bool {
    arguments.iter().any(|argument| argument == "--log-format=json")
        || arguments.windows(2).any(|pair| pair == ["--log-format", "json"])
}

/// After `--set KEY`, a value that was meant for it would be quoted as a stray argument.
pub fn check_pairs(arguments: &[OsString]) -> Result<()> {
    match arguments
        .windows(2)
        .any(|it| it[0] == "--set" && !it[1].as_encoded_bytes().contains(&b'='))
    {
        true => Err(settings::unpaired()),
        false => Ok(()),
    }
}

/// The parser quotes a stray argument whole, be it a URL or a `KEY=VALUE`.
pub fn without_passwords(complaint: &str) -> String {
    let words = complaint.split_inclusive([' ', '\n']).map(|word| {
        let secret_starts = word.find("://").map(|at| at + 3).or(word.find('=').map(|at| at + 1));
        match secret_starts.filter(|_| word.starts_with('\'')) {
            Some(start) => format!("{}…'{}", &word[..start], &word[word.trim_end().len()..]),
            None => word.to_owned(),
        }
    });
    words.collect()
}
