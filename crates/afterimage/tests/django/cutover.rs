//! The application moves from MariaDB to PostgreSQL, and its writes there go back.

use std::collections::BTreeMap;

use crate::history::History;
use crate::support::{Afterimage, Store};

/// How many rows each table has.
fn sizes(store: &Store) -> BTreeMap<String, usize> {
    store.contents().unwrap().into_iter().map(|(table, rows)| (table, rows.len())).collect()
}

fn count(store: &Store, rows: &str) -> usize {
    store.rows(&format!("SELECT 1 FROM {rows}")).len()
}

#[test]
fn the_application_moves_to_postgres_with_a_way_back() {
    let (source, target) = (Store::mysql(), Store::postgres());
    let Store::Mysql(database) = &source else { unreachable!() };
    let pipeline = Afterimage::replicate(source.url(), target.url());
    let mut history = History::begin(&source);
    let mut running =
        pipeline.set("copy.schema=full").set("copy.type=type:datetime*=timestamptz").start();
    while !history.is_complete() {
        history.advance();
        assert!(running.is_alive(), "the pipeline stopped");
    }

    // The cut-over waits for the application to stop.
    let mut application = History::application(&source, "", "1");
    let mut cutover =
        pipeline.verb("cutover").with(&["--reverse", "--quiet-for", "5", "--wait", "200"]).start();
    while !cutover.stderr().contains("waiting for the source to be quiet") {
        application.advance();
        assert!(cutover.is_alive(), "{}", cutover.stdout());
    }
    drop(application);
    let report = cutover.wait().succeeds().stdout;
    assert!(
        report.lines().filter(|it| it.starts_with("  the ")).all(|it| it.contains("the collation")),
        "{report}"
    );

    let schema = database.name();
    let in_mysql = |view| format!("information_schema.{view} WHERE table_schema = DATABASE()");
    let indexes = count(
        &source,
        &format!(
            "{} AND seq_in_index = 1 AND table_name NOT LIKE 'afterimage%'",
            in_mysql("statistics")
        ),
    );
    assert_eq!(count(&target, &format!("pg_indexes WHERE schemaname = '{schema}'")), indexes);
    let keys = count(
        &source,
        &format!("{} AND constraint_type = 'FOREIGN KEY'", in_mysql("table_constraints")),
    );
    assert_eq!(count(&target, "pg_constraint WHERE contype = 'f' AND convalidated"), keys);
    assert!(indexes > 50 && keys > 20);

    let command =
        report.lines().last().unwrap().split_whitespace().skip(1).map(|it| it.trim_matches('\''));
    let way_back = Afterimage::command(&Vec::from_iter(command));
    let mut back = way_back.start();
    let (before, mut application) = (sizes(&target), History::application(&target, schema, "2"));
    (0..5).for_each(|_| application.advance());
    drop(application);
    let after = sizes(&target);
    let unwritten = Vec::from_iter(
        before.iter().filter(|(table, rows)| after[*table] <= **rows).map(|(it, _)| it),
    );
    assert_eq!(unwritten, ["django_migrations"]);

    back.until("the writes are in MariaDB", || sizes(&source) == after);
    way_back.verb("verify").run().succeeds();
    pipeline.verb("verify").run().succeeds();
    assert!(running.is_alive());
}
