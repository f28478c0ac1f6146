//! Finds the members that a copybook's `COPY` statements name.

use std::fs;
use std::path::{Path, PathBuf};

use afterimage_model::{Error, Result};

/// In the order in which they are tried.
const ENDINGS: &[&str] = &["", ".cpy", ".cbl", ".cob", ".copy", ".cobol", ".copybook", ".txt"];

/// The path and the text of a member that lies beside `copybook`.
pub fn read(copybook: &Path, member: &str) -> Result<(String, String)> {
    let wanted = copybook.with_file_name(member);
    let path = find(&wanted).ok_or_else(|| {
        Error::usage(format!("cannot find the member {member}")).fix(format!(
            "put it beside {}, named {member} or {member}.cpy in any letter case",
            copybook.display()
        ))
    })?;
    let name = path.display().to_string();
    let content =
        fs::read(&path).map_err(|error| Error::usage(format!("cannot read {name}: {error}")))?;
    let text = afterimage_formats::decode_text(&name, &content)?;
    Ok((name, text))
}

/// The file as it is spelled, or else in another letter case.
fn find(wanted: &Path) -> Option<PathBuf> {
    let (directory, stem) = (wanted.parent()?, wanted.file_name()?.to_str()?);
    let entries = fs::read_dir(Path::new(".").join(directory)).ok()?;
    let mut names = Vec::from_iter(entries.flatten().map(|entry| entry.file_name()));
    names.sort();
    ENDINGS.iter().find_map(|ending| {
        let name = format!("{stem}{ending}");
        let alike = names.iter().filter(|it| it.eq_ignore_ascii_case(&name));
        let paths = [directory.join(&name)].into_iter().chain(alike.map(|it| directory.join(it)));
        paths.into_iter().find(|path| path.is_file())
    })
}
