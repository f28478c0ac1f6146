//! The copy is compared with what the rules make of the source.

use tempfile::NamedTempFile;

use crate::Pair;
use crate::support::{Store, rows};

const PEOPLE: &str = "
    CREATE TABLE person (id int PRIMARY KEY, land text, card text, secret text);
    INSERT INTO person VALUES (1, 'DE', '11112222', 'x'), (2, 'FR', '33334444', 'y'),
                              (3, 'DE', '55556666', 'z')";

fn with_rules(rules: &str) -> (Pair, NamedTempFile) {
    let (mut pair, file) =
        (Pair::new(Store::postgres(), Store::sqlite(), PEOPLE), NamedTempFile::new().unwrap());
    std::fs::write(&file, format!("[[rules]]\ntable = 'person'\n{rules}")).unwrap();
    pair.pipeline = pair.pipeline.with(&["--config", file.path().to_str().unwrap()]);
    pair.pipeline.catch_up();
    (pair, file)
}

#[test]
fn a_repair_filters_masks_and_renames_as_the_pipeline_does() {
    let (pair, _file) = with_rules(
        r#"filter = "land = 'DE'"
           drop = ["secret"]
           mask = { card = "RIGHT(card, 4)", id = "id + 100" }
           rename = { id = "no" }
           key = ["no"]
           to_table = "client""#,
    );
    pair.assert_agrees();
    let mut running = pair.pipeline.start();
    running.until_following();
    pair.damage("DELETE FROM client WHERE no = 101; INSERT INTO client VALUES (102, 'FR', '4444')");
    assert_eq!(
        pair.findings(&["--repair"], 0),
        ["client extra 102 [] x1", "client missing 101 [] x1"]
    );
    let all = pair.copy.rows("SELECT * FROM client ORDER BY 1");
    assert_eq!(all, rows(&["101|DE|2222", "103|DE|6666"]));
}

#[test]
fn without_the_pipelines_rules_nothing_is_compared() {
    let (pair, file) = with_rules(r#"mask = { card = "RIGHT(card, 4)" }"#);
    std::fs::write(&file, "").unwrap();
    let outcome = pair.pipeline.verb("verify").with(&["--repair"]).run();
    assert_eq!(outcome.shows_wrong_usage(&["rules", "--config"]).stdout, "");
}

#[test]
fn an_archive_keeps_the_rows_that_the_source_deleted() {
    let (pair, _file) = with_rules("ignore = ['delete']");
    pair.source.execute("DELETE FROM person");
    pair.pipeline.catch_up();
    pair.pipeline
        .verb("verify")
        .with(&["--repair"])
        .run()
        .fails_with(&["no table"])
        .says("past changes");
    assert_eq!(pair.copy.rows("SELECT count(*) FROM person"), rows(&["3"]));
}
