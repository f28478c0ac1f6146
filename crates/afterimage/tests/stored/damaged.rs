//! The tests can fail. Each edit here has the effect of a binary that misreads or ignores one
//! stored thing, and the check that guards that thing must notice.

use std::fs;
use std::process::Command;

use afterimage_testbed::upgrade;
use tempfile::TempDir;

use crate::{BINARY, scenario};

const SQLITE_TARGET: &str = "target/bank.db.sql";

/// Replaces `old` with `new` in one file of a copy of the fixture, and resumes from the copy.
#[track_caller]
fn assert_noticed(name: &str, file: &str, [old, new]: [&str; 2], complaint: &str) {
    let folder = TempDir::new().unwrap();
    let original = upgrade::releases().join("0.1.0").join(name);
    assert!(
        Command::new("cp").arg("-R").args([&original, folder.path()]).status().unwrap().success()
    );
    let fixture = folder.path().join(name);
    let text = fs::read_to_string(fixture.join(file)).unwrap();
    assert!(text.contains(old), "{file} has no {old}");
    fs::write(fixture.join(file), text.replace(old, new)).unwrap();

    let error = scenario(name).resume_fixture(&fixture, BINARY.as_ref()).unwrap_err();
    assert!(format!("{error:#}").contains(complaint), "{error:#}");
}

#[test]
fn a_renamed_field_is_noticed() {
    let edit = [r#""charset":"utf8mb4","defined_at""#, r#""charset":"utf8mb4","created_at""#];
    assert_noticed("mid-load-mysql-to-sqlite", SQLITE_TARGET, edit, "exit status: 1");
}

#[test]
fn a_load_that_starts_again_is_noticed() {
    let edit = [r#""phase":"copied""#, r#""phase":"loading""#];
    assert_noticed("load-only-sqlite-to-sqlite", SQLITE_TARGET, edit, "the phases are");
}

#[test]
fn a_forgotten_position_is_noticed() {
    let (sidecar, edit) = ("target/messages.xml.afterimage", [r#""file/"#, r#""other/"#]);
    assert_noticed("streaming-file-to-file", sidecar, edit, "got transfer 0 again");
}

#[test]
fn a_forgotten_variable_is_noticed() {
    let edit = [r#""V_ENTRIES":"2""#, r#""V_ENTRIES":"0""#];
    assert_noticed("script-file-to-sqlite", SQLITE_TARGET, edit, "counted transfer 3 as 1");
}

#[test]
fn a_forgotten_selection_is_noticed() {
    let edit = ["'passed_over/", "'other/"];
    assert_noticed("streaming-trail-to-sqlite", SQLITE_TARGET, edit, "the table passed over");
}

#[test]
fn a_misread_parked_row_is_noticed() {
    let edit = [r#""cents":"102""#, r#""cents":"201""#];
    assert_noticed(
        "parked-row-postgres-to-sqlite",
        SQLITE_TARGET,
        edit,
        "the journal has [2, 201]",
    );
}
