//! The stored format: as documented, and readable by every later release.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::fixtures::{App, NOTES, Trail};
use crate::support::rows;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/trail");

/// As a reader that shares no code with the product finds them.
pub fn segments(file: &Path) -> Vec<Value> {
    let reader = Path::new(HERE).join("read_sequence_file.py");
    let output = Command::new("python3").arg(reader).arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The trail in `format_1`, which must never be made again.
fn first_format() -> Trail {
    let trail = Trail::new();
    for entry in fs::read_dir(Path::new(HERE).join("format_1")).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), trail.path().join(entry.file_name())).unwrap();
    }
    let dump = fs::read_to_string(trail.path().join("app.sql")).unwrap();
    rusqlite::Connection::open(trail.path().join("app.db")).unwrap().execute_batch(&dump).unwrap();
    trail
}

#[test]
fn a_trail_of_format_1_is_read_and_continued() {
    let trail = first_format();
    trail.assert_sound();
    let members = ["status", "user", "session", "action", "table", "operation", "before", "after"];
    let shown: Vec<_> =
        ["1", "2", "3"].iter().flat_map(|id| trail.lines("show", &[id], &members)).collect();
    assert_eq!(shown, include_str!("format_1/shown.txt").lines().collect::<Vec<_>>());

    let database = format!("sqlite:{}", trail.path().join("app.db").display());
    let more = "INSERT INTO part (id, name) VALUES (3, 'new')";
    crate::support::Afterimage::command(&["sql", &database, "--trail", &trail.url(), more])
        .run()
        .says("committed transaction 4");
    let parts = trail.copy().rows("SELECT id, name, photo, weight, bin FROM part ORDER BY id");
    assert_eq!(parts, rows(&[r"1|Zürich|\x00ff|0.1|7", "3|new|NULL|NULL|7"]));
}

#[test]
fn a_later_format_is_refused() {
    let trail = first_format();
    let manifest = trail.path().join("trail.json");
    fs::write(&manifest, r#"{"format":2,"shape":"unknown"}"#).unwrap();
    trail.command("list", &[]).run().fails_with(&["trail.json has format 2"]);
}

#[test]
fn a_large_transaction_lies_in_one_file_in_linked_segments() {
    let app = App::new(NOTES);
    let many = "WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
                INSERT INTO note SELECT i, hex(randomblob(500)) FROM n;
                INSERT INTO note VALUES (0, hex(randomblob(200000)))";
    app.sql(many).set("trail.file_bytes=1000").run().succeeds();
    let links: Vec<_> = segments(&app.trail.file(1)).iter().map(|it| it["link"].clone()).collect();
    let (last, rest) = links.split_last().unwrap();
    assert!(*last == 0 && rest.len() > 50 && rest.iter().all(|link| *link == 1), "{links:?}");
    assert_eq!(app.trail.lines("list", &[], &["transaction_id", "file"]), ["1 1", "2 2"]);
    app.assert_copied(&app.trail.copy(), &["note"]);
}
