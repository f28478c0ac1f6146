//! Mistakes in names, patterns and rules, and the report itself.

use afterimage_testbed::free_port;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::checked::{CheckedPipeline, PASSWORD, no_sql};
use crate::support::Store;

fn source() -> Store {
    let source = Store::sqlite();
    source.execute(
        "CREATE TABLE orders (id integer PRIMARY KEY, card text);
         INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, 'c' || char(0))",
    );
    source
}

#[test]
fn a_name_that_another_pipeline_has() {
    let (source, first, second) = (source(), Store::sqlite(), Store::sqlite());
    CheckedPipeline::new(&source.url(), &first.url())
        .with(&["--name", "nightly"])
        .passes_and_replicates();
    let mut pipeline =
        CheckedPipeline::new(&source.url(), &second.url()).with(&["--name", "nightly"]);
    pipeline.repair(&["has a pipeline named nightly"], no_sql);
    pipeline.passes_and_replicates();
    second.assert_equals(&source);
}

#[test]
fn an_end_that_is_down_hides_no_other_problem() {
    let (source, folder) = (source(), TempDir::new().unwrap());
    let script = folder.path().join("broken.sqd");
    std::fs::write(&script, "NONSENSE;").unwrap();
    let down = |scheme| format!("{scheme}://me:{PASSWORD}@127.0.0.1:{}/queue/x", free_port());
    let [postgres, mysql] = ["postgres", "mysql"].map(|it| down(it).replace("queue/", ""));
    CheckedPipeline::new(&source.url(), &postgres)
        .with(&["--tables", "ordres,nothing*", "--script", script.to_str().unwrap()])
        .problems(&["cannot connect", "did you mean orders?", "nothing* matches no", "broken.sqd"]);
    CheckedPipeline::new(&mysql, &down("jms"))
        .problems(&["in the source: mysql://", "in the target: cannot reach"]);
}

#[test]
fn rows_are_tried_as_the_rules_leave_them_and_as_far_as_asked() {
    let (source, target, folder) = (source(), Store::postgres(), TempDir::new().unwrap());
    let pipeline = CheckedPipeline::new(&source.url(), &target.url());
    let report = |sample| -> Value {
        let outcome = pipeline.command("check").with(&["--json", "--sample", sample]).run();
        serde_json::from_str(&outcome.stdout).unwrap()
    };
    let sampled = json!([{"schema": "", "table": "orders", "rows": 2, "is_whole": false}]);
    assert_eq!(
        report("2"),
        json!({"problems": [], "warnings": report("2")["warnings"], "sampled": sampled, "unchecked": []})
    );
    let problem = &report("all")["problems"][0];
    assert_eq!(
        (&problem["at"], &problem["options"]),
        (&json!("target"), &json!(["--set text.nul=replace"]))
    );

    let rules = folder.path().join("rules.toml");
    let pipeline = pipeline.with(&["--config", rules.to_str().unwrap()]);
    std::fs::write(&rules, "[[rules]]\ntable = \"orders\"\ndrop = [\"crad\"]").unwrap();
    pipeline.problems(&["crad"]);
    std::fs::write(&rules, "[[rules]]\ntable = \"orders\"\ndrop = [\"card\"]").unwrap();
    pipeline.passes_and_replicates();
}
