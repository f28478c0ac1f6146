//! The password file: lines of `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::servers::{SOCKET_FOLDERS, Server};

pub(super) fn find(path: &Path, server: &Server, database: &str, user: &str) -> Option<String> {
    if path.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is ignored because others may read it: chmod 600 it", path.display());
        return None;
    }
    let (text, port) = (std::fs::read_to_string(path).ok()?, server.port.to_string());
    let for_host = |host| first_match(&text, [host, &port, database, user]);
    // libpq knows a socket by its folder, or as localhost if the folder is the one it was built
    // for.
    if SOCKET_FOLDERS.contains(&server.host.as_str()) {
        for_host("localhost").or_else(|| for_host(&server.host))
    } else {
        for_host(&server.host)
    }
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
