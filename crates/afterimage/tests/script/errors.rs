//! Mistakes in scripts and rules, and when they are found.

use afterimage_testbed::Database;

use crate::fixtures::{BANK, database, pipeline, script};
use crate::support::{Folder, rows};

#[test]
fn a_mistake_is_shown_under_a_caret_before_anything_is_touched() {
    let (source, folder) = (database(BANK), Folder::new());
    let script = folder.write("s.sqd", script("", "JSON", "IF amuont > 0 REPLICATE(OUT)"));
    let shown = "s.sqd:5:4: public.payment has no column amuont
  5 | IF amuont > 0 REPLICATE(OUT)
    |    ^^^^^^
  fix: did you mean amount?";
    let pipeline = pipeline(&source, &[&folder.path("feed"), "--once"]);
    pipeline.with(&["--script", &script, "--tables", "payment"]).run().shows_wrong_usage(&[shown]);

    for (rule, phrases) in [
        ("table = 'persn'", ["r.toml:2:9", "did you mean person?"]),
        (
            "table = 'person'\nfilter = 'id > 0 AND crad IS NULL'",
            ["r.toml:3:22", "did you mean card?"],
        ),
        ("table = 'person'\nmasks = {}", ["r.toml:3:1", "did you mean mask?"]),
        ("table = 'person'\ndrop = ['id']", ["drops id", "key = "]),
        ("table = 'person'\nmask = { id = '0' }", ["may collide", "HASH"]),
        ("table = 'person'\nmask = { id = 'HASH(id)' }", ["HASH has no key", "hash.key"]),
    ] {
        let rules = folder.write("r.toml", format!("[[rules]]\n{rule}"));
        pipeline.with(&["--config", &rules]).run().shows_wrong_usage(&phrases);
    }
    assert!(!std::fs::exists(folder.path("feed")).unwrap());
    assert_eq!(source.value("SELECT count(*) FROM pg_publication"), "0");
    assert_eq!(source.value("SELECT count(*) FROM pg_class WHERE relreplident = 'f'"), "0");
}

#[test]
fn a_failure_names_line_table_and_key_and_delivers_none_of_its_transaction() {
    let (source, copy, folder) = (database(BANK), Database::create(), Folder::new());
    let write = |body| folder.write("s.sqd", script("", "RELATIONAL", body));
    let script = write("IF 100 / amount > 0 REPLICATE(OUT)");
    let pipeline = pipeline(&source, &[&copy.url(), "--script", &script, "--tables", "payment"]);
    pipeline.catch_up();
    source.execute("INSERT INTO payment VALUES (7, 2, 1), (7, 3, 0)");
    let numbers = "SELECT number FROM payment ORDER BY number";
    pipeline.refuses(&["s.sqd:5:4", "public.payment (branch=7, number=3)", "division by zero"]);
    assert_eq!(copy.rows(numbers), rows(&["1"]));

    write("REPLICATE(OUT)");
    pipeline.catch_up().says("have changed");
    assert_eq!(copy.rows(numbers), rows(&["1", "2", "3"]));
}
