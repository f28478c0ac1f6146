//! What a script remembers, and how it counts.

use afterimage_testbed::{Database, Topic};
use serde_json::Value;

use crate::fixtures::{database, json_lines, outline, pipeline, script};
use crate::support::Folder;

const ENTRY: &str = "CREATE TABLE entry (id int PRIMARY KEY, desk text, total numeric)";

#[test]
fn user_data_and_variables_outlive_each_kill() {
    const ROUNDS: usize = 3;
    const ROWS: usize = 40;
    let (source, topic, folder) = (database(ENTRY), Topic::unique(), Folder::new());
    topic.create(1, &[]);
    let text = script(
        "OPTIONS METADATA (change_op, object_name, user_data); DECLARE V_SUM 12 0;",
        "JSON",
        "V_SUM = V_SUM + id
         total = V_SUM
         IF desk IS NOT NULL CDC_SET_METADATA(user_data, desk)
         IF id > 0 REPLICATE(OUT)",
    );
    let pipeline = pipeline(&source, &[&topic.url(), "--script", &folder.write("sum.sqd", &text)]);
    pipeline.catch_up();
    // The only row that names a desk is never sent.
    source.execute("INSERT INTO entry VALUES (0, 'north')");
    for round in 0..ROUNDS {
        let mut running = pipeline.start();
        let mut ids = round * ROWS + 1..=(round + 1) * ROWS;
        let insert = |id| source.execute(&format!("INSERT INTO entry VALUES ({id})"));
        ids.by_ref().take(ROWS / 2).for_each(insert);
        running.until("some are delivered", || topic.read_committed().len() > round * ROWS);
        ids.for_each(insert);
        running.kill();
    }
    pipeline.catch_up();

    let records: Vec<Value> =
        topic.read_committed().iter().map(|it| it.text().parse().unwrap()).collect();
    let expected: Vec<_> =
        (1..=ROUNDS * ROWS).map(|id| format!("north|{id}|{}", id * (id + 1) / 2)).collect();
    assert_eq!(
        outline(&records, &["/user_data", "/after_image/id", "/after_image/total"]),
        expected
    );
}

#[test]
fn seq_skips_what_a_script_or_a_rule_drops() {
    let (source, folder) = (database(ENTRY), Folder::new());
    let script = folder.write("s.sqd", script("", "JSON", "IF id NOT IN (1, 3) REPLICATE(OUT)"));
    let rules = folder.write("r.toml", "[[rules]]\ntable = 'entry'\nfilter = 'id <> 4'");
    let pipeline =
        pipeline(&source, &[&folder.path("feed"), "--script", &script, "--config", &rules]);
    pipeline.catch_up();
    source.execute("INSERT INTO entry SELECT generate_series(1, 5)");
    source.execute("DELETE FROM entry WHERE id = 3");
    source.execute("INSERT INTO entry VALUES (6)");
    pipeline.catch_up();
    let records = json_lines(&folder.read("feed"));
    assert_eq!(outline(&records, &["/seq", "/after_image/id"]), ["2|2", "5|5", "1|6"]);
}

#[test]
fn a_pipeline_does_not_go_on_without_its_rules() {
    let (source, copy, folder) = (database(ENTRY), Database::create(), Folder::new());
    let rules = folder.write("r.toml", "[[rules]]\ntable = 'entry'\nmask = { desk = 'NULL' }");
    let bare = pipeline(&source, &[&copy.url()]);
    bare.with(&["--config", &rules]).catch_up();
    source.execute("INSERT INTO entry VALUES (1, 'secret')");
    bare.refuses(&["now has none", "--config"]);
    assert_eq!(copy.value("SELECT count(*) FROM entry"), "0");
}
