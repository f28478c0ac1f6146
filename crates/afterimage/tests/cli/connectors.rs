//! A connector that is named only in the list of connectors reaches every command.

use serde_json::Value;

use crate::support::{Afterimage, SqliteFile};

const SAMPLE: &str = "memory:sample";

#[test]
fn a_listed_connector_is_a_source_for_every_command() {
    let copy = SqliteFile::new();
    let pipeline = Afterimage::replicate(SAMPLE, copy.url());
    let report = |verb| -> Value {
        serde_json::from_str(&pipeline.verb(verb).with(&["--json"]).run().succeeds().stdout)
            .unwrap()
    };
    assert_eq!(report("check")["sampled"][0]["rows"], 2);
    pipeline.catch_up();
    let rows = Afterimage::command(&["sql", &copy.url(), "SELECT name FROM colour ORDER BY id"]);
    assert_eq!(rows.run().succeeds().stdout, "name\nred\ngreen\n");
    assert_eq!(report("status")["tables"][0]["phase"], "following");
    pipeline.verb("verify").run().succeeds();

    let schema = Afterimage::command(&["schema", SAMPLE, "--as", "sql"]).run().succeeds().stdout;
    assert!(schema.contains("colour"), "{schema}");
    pipeline.removal().run().succeeds();
    assert_eq!(report("status")["exists"], false);
}

#[test]
fn a_listed_connector_is_a_target() {
    let pipeline = Afterimage::replicate(SAMPLE, "memory:copy");
    pipeline.verb("check").run().succeeds();
    let summary = pipeline.with(&["--json"]).catch_up().stdout;
    let summary: Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(summary["tables"][0]["loaded"], 2);
    Afterimage::replicate(SAMPLE, SAMPLE).run().shows_wrong_usage(&["the same"]);
}
