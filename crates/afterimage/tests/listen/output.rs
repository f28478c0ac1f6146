//! JSON logs, and a closed standard output.

use std::process::Command;

use afterimage_testbed::Database;
use serde_json::Value;

use crate::fixtures::{audited, sqlite_with};
use crate::support::{Afterimage, SqliteFile, rows};

const EXAMPLE: &str = "../../examples/parts.xml";

fn log_of(arguments: &[&str], code: i32) -> Vec<Value> {
    let outcome = Afterimage::command(arguments).run();
    assert_eq!(outcome.code, Some(code), "{}", outcome.stderr);
    let read = |line| {
        let entry: Value = serde_json::from_str(line).unwrap();
        entry["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(entry["level"].is_string() && entry["message"].is_string(), "{line}");
        entry
    };
    outcome.stderr.lines().map(read).collect()
}

#[test]
fn every_line_of_a_json_log_is_an_object() {
    let copy = SqliteFile::new();
    let log = log_of(&["replicate", EXAMPLE, &copy.url(), "--log-format", "json"], 0);
    assert!(log.iter().any(|it| it["level"] == "info" && it.to_string().contains("starting")));

    let log = log_of(&["--log-format=json", "replicate", "absent.xml", "-"], 1);
    assert!(log[0]["level"] == "error" && log[0]["fix"] == "check the path", "{log:?}");
    let log = log_of(&["trail", "list", "--log-format", "json", "--unheard-of"], 2);
    assert!(log.len() == 1 && log[0]["level"] == "error", "{log:?}");
}

#[track_caller]
fn assert_quiet_with_no_reader(arguments: &[&str]) {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_afterimage"));
    let outcome = command.args(arguments).stdout(writer).output().unwrap();
    let said = String::from_utf8_lossy(&outcome.stderr);
    assert_eq!(outcome.status.code(), Some(0), "{arguments:?}: {said}");
    assert!(!said.contains("error") && !said.contains("pipe:"), "{arguments:?}: {said}");
}

#[test]
fn a_closed_pipe_ends_each_command_quietly() {
    let sql = "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)";
    let (source, copy, (_, folder)) = (sqlite_with(sql), SqliteFile::new(), audited(sql));
    let (source, copy, trail) = (&source.url(), &copy.url(), folder.path().join("audit"));
    let commands: &[&[&str]] = &[
        &["--help"],
        &["man"],
        &["completions", "bash"],
        &["replicate", EXAMPLE, "-"],
        &["replicate", source, copy, "--once", "--json"],
        &["status", source, copy, "--json"],
        &["verify", source, copy, "--json"],
        &["remove", source, copy, "--json"],
        &["schema", source, "--as", "sql"],
        &["sql", source, "SELECT * FROM t"],
        &["trail", "list", trail.to_str().unwrap()],
    ];
    commands.iter().for_each(|arguments| assert_quiet_with_no_reader(arguments));
}

#[test]
fn a_closed_pipe_does_not_cut_a_script_short() {
    let file = sqlite_with("CREATE TABLE t (id INTEGER PRIMARY KEY)");
    assert_quiet_with_no_reader(&[
        "sql",
        &file.url(),
        "--json",
        "SELECT 1; INSERT INTO t VALUES (7)",
    ]);
    assert_eq!(file.rows("SELECT id FROM t"), rows(&["7"]));
}

#[test]
fn a_closed_pipe_leaves_nothing_at_the_source() {
    let sql = "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)";
    let file = sqlite_with(sql);
    assert_quiet_with_no_reader(&["replicate", &file.url(), "-"]);
    assert_eq!(file.rows("SELECT name FROM sqlite_schema WHERE type = 'trigger'"), rows(&[]));

    let database = Database::create();
    database.execute(sql);
    let name = afterimage_testbed::unique("test");
    assert_quiet_with_no_reader(&["replicate", &database.url(), "-", "--name", &name]);
    assert_eq!(database.value("SELECT count(*) FROM pg_publication"), "0");
}
