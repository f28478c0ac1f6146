//! The password file: lines of `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Address;

pub(super) fn find(path: &Path, address: &Address) -> Option<String> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is ignored because others may read it: chmod 600 it", path.display());
        return None;
    }
    let host = if address.socket().is_some() { "localhost" } else { &address.host };
    let wanted = [host, &address.port.to_string(), &address.database, &address.user];
    first_match(&std::fs::read_to_string(path).ok()?, wanted)
}

fn first_match(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).map(fields).find_map(|fields| {
        let matches = fields.iter().zip(wanted).all(|(field, want)| field == "*" || field == want);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

#[test]
fn the_first_matching_line_gives_the_password() {
    let text = "# note\nh:5432:other:u:no\n*:5432:d:u:a\\:b\\\\\nh:*:*:*:later";
    assert_eq!(first_match(text, ["h", "5432", "d", "u"]).as_deref(), Some("a:b\\"));
    assert_eq!(first_match(text, ["g", "1", "d", "u"]), None);
}
