//! Arguments, settings and reports.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{Afterimage, SqliteFile, rows};

const EXAMPLE: &str = "../../examples/parts.xml";

#[test]
fn wrong_usage_has_status_2_and_touches_nothing() {
    let copy = SqliteFile::new();
    let pipeline = Afterimage::command(&["replicate", EXAMPLE, &copy.url()]);
    let cases: &[(&[&str], &str)] = &[
        (&["--set", "unisys.imagse=dmsii"], "did you mean unisys.images?"),
        (&["--set", "unisys.images"], "KEY=VALUE"),
        (&["--load", "later"], "auto, skip, only"),
        (&["--name", "../up"], "--name"),
        (&["--from", "yesterday"], "txn:ID"),
        (&["--key", "PART"], "TABLE=COLUMN"),
        (&["--schema", "absent.xsd"], "absent.xsd"),
        (&["--load", "only"], "a feed cannot be asked for a load"),
        (&["--unheard-of"], "--unheard-of"),
    ];
    for (arguments, complaint) in cases {
        pipeline.with(arguments).run().shows_wrong_usage(&[complaint]);
        assert!(!copy.path().exists(), "{arguments:?}");
    }
    Afterimage::command(&["replicate", EXAMPLE]).run().shows_wrong_usage(&["TARGET is missing"]);
    Afterimage::command(&["replicate", EXAMPLE, "copy.db"])
        .run()
        .shows_wrong_usage(&["sqlite:copy.db"]);
    Afterimage::command(&["replicate", EXAMPLE, "-", "--format", "orc"])
        .run()
        .shows_wrong_usage(&["no format named orc", "debezium"]);
}

#[test]
fn the_default_format_is_debezium() {
    let feed = Afterimage::command(&["replicate", EXAMPLE, "-"]).run().succeeds().stdout;
    let messages: Vec<Value> = feed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(
        (&messages[0]["op"], &messages[0]["source"]["table"]),
        (&json!("r"), &json!("PART"))
    );
}

#[test]
fn a_misplaced_password_is_not_echoed() {
    for arguments in [
        ["replicate", EXAMPLE, "-", "postgres://u:hunter2@h/d"],
        ["replicate", EXAMPLE, "-", "kafka.sasl.password=hunter2"],
        ["replicate", "postgers://u:hunter2@h/d", "-", "--once"],
        ["replicate", "postgres//u:hunter2@h/d", "-", "--once"],
        ["replicate", "host=h password=hunter2", "-", "--once"],
    ] {
        let said = Afterimage::command(&arguments).run().shows_wrong_usage(&[]).stderr;
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_config_file_gives_any_setting_and_flags_win() {
    let (copy, config) = (SqliteFile::new(), NamedTempFile::new().unwrap());
    let text = format!("tables = ['PART']\nsource.url = '{EXAMPLE}'\n[target]\nurl = '${{COPY}}'");
    std::fs::write(&config, text).unwrap();
    let pipeline = Afterimage::command(&["replicate", "--config", config.path().to_str().unwrap()]);
    pipeline.run().shows_wrong_usage(&["target.url", "COPY is not set"]);

    pipeline.variable("COPY", &copy.url()).with(&["--tables", "SHIPMENT"]).run().succeeds();
    let tables = "SELECT name FROM sqlite_schema WHERE name IN ('PART', 'SHIPMENT')";
    assert_eq!(copy.rows(tables), rows(&["SHIPMENT"]));
}

#[test]
fn reports_come_as_json_on_request() {
    let copy = SqliteFile::new();
    let pipeline = Afterimage::command(&["replicate", EXAMPLE, &copy.url(), "--json"]);
    let report = |command: &Afterimage| {
        serde_json::from_str::<Value>(&command.run().succeeds().stdout).unwrap()
    };
    let part = json!({
        "schema": "DEPOT", "table": "PART", "loaded": 3, "inserted": 0, "updated": 1, "deleted": 1,
        "cleared": 0, "missing_deletes": 0, "skipped_updates": 0, "partial_inserts": 0,
        "criteria_deletes": 0,
    });
    assert_eq!(report(&pipeline)["tables"][0], part);

    let query =
        "SELECT NAME, 1 AS one, NULL AS none, x'0aff' AS bytes FROM PART ORDER BY 1 LIMIT 1";
    let row = json!({ "NAME": "Hex bolt", "one": 1, "none": null, "bytes": "0AFF" });
    assert_eq!(report(&Afterimage::command(&["sql", &copy.url(), query, "--json"])), row);

    assert_eq!(report(&pipeline.removal())["removed"].as_array().unwrap().len(), 1);
    assert_eq!(report(&pipeline.removal()), json!({ "removed": [] }));
}

#[test]
fn a_secret_in_the_wrong_place_is_not_quoted() {
    let url = "postgres://ann:ZEBRA@db/shop";
    for line in [
        &["replicate", "--name", url, "sqlite:x.db"][..],
        &["replicate", "--config", url, "sqlite:x.db"],
        &["trail", "list", url],
        &["replicate", "a.xml", "b.xml", "--set", "hash.key", "ZEBRA"],
    ] {
        let said = Afterimage::command(line).run().stderr;
        assert!(said.contains("error: ") && !said.contains("ZEBRA"), "{said}");
    }
}
