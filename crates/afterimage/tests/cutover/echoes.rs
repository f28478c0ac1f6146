//! Two pipelines that are opposed, and chains.

use crate::fixtures::{Move, library, on_routes, ready, write};
use crate::routes::way_back;
use crate::support::{Afterimage, Folder, Store, rows};

const COUNTERS: &str = "CREATE TABLE counter (id int PRIMARY KEY, total int);
                        INSERT INTO counter VALUES (1, 0), (2, 0)";

/// How many rows a run has inserted, updated and deleted.
fn changes(pipeline: &Afterimage) -> u64 {
    let summary = pipeline.with(&["--json"]).catch_up().stdout;
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    let of_table = |table: &serde_json::Value| {
        ["inserted", "updated", "deleted"].map(|it| table[it].as_u64().unwrap()).iter().sum::<u64>()
    };
    summary["tables"].as_array().unwrap().iter().map(of_table).sum()
}

/// A MySQL database's tables go to a PostgreSQL schema of its name.
fn counter_in(store: &Store, origin: &Store) -> String {
    match (store, origin) {
        (Store::Postgres(_), Store::Mysql(database)) => format!("{}.counter", database.name()),
        _ => "counter".to_owned(),
    }
}

#[test]
fn a_change_goes_to_the_other_database_and_never_comes_back() {
    on_routes(&[(0, 0), (1, 0), (1, 1), (2, 1), (2, 2), (0, 2)], |a, b| {
        let (a, b) = (a(), b());
        a.execute(COUNTERS);
        let there = Afterimage::replicate(a.url(), b.url());
        there.catch_up();
        let folder = Folder::new();
        let rule = folder.write("back.toml", "[[rules]]\ntable = \"*\"\nto_schema = \"public\"\n");
        let back = Afterimage::replicate(b.url(), a.url()).with(&["--config", &rule]);
        back.with(&["--load", "skip"]).catch_up();
        let in_b = counter_in(&b, &a);

        (0..3).for_each(|_| a.execute("UPDATE counter SET total = total + 1 WHERE id = 1"));
        b.execute(&format!("UPDATE {in_b} SET total = 7 WHERE id = 2"));
        b.execute(&format!("INSERT INTO {in_b} VALUES (3, 9)"));

        assert_eq!([&there, &back, &there, &back].map(changes), [3, 2, 0, 0]);
        for (store, table) in [(&a, "counter"), (&b, &in_b)] {
            let found = store.rows(&format!("SELECT id, total FROM {table} ORDER BY id"));
            assert_eq!(found, rows(&["1|3", "2|7", "3|9"]));
        }
    });
}

#[test]
fn a_chain_carries_what_a_pipeline_wrote() {
    on_routes(&[(0, 0), (1, 1), (2, 2)], |kind, _| {
        let [a, b, c] = [kind(), kind(), kind()];
        a.execute(COUNTERS);
        let hops = [(&a, &b), (&b, &c)].map(|(x, y)| Afterimage::replicate(x.url(), y.url()));
        hops.iter().for_each(|hop| _ = hop.catch_up());
        a.execute("UPDATE counter SET total = 5 WHERE id = 1");
        assert_eq!(hops.each_ref().map(changes), [1, 1]);
        c.assert_equals(&a);
    });
}

#[test]
fn what_a_trigger_makes_of_a_row_in_another_table_is_carried() {
    let (a, b) = (Store::sqlite(), Store::mysql());
    let audit = "CREATE TABLE audit (total int PRIMARY KEY)";
    a.execute(&format!("{COUNTERS}; {audit}"));
    let there = Afterimage::replicate(a.url(), b.url());
    there.catch_up();
    b.execute(
        "CREATE TRIGGER audited AFTER UPDATE ON counter FOR EACH ROW INSERT INTO audit VALUES (NEW.total)",
    );
    let back = Afterimage::replicate(b.url(), a.url());
    back.with(&["--load", "skip"]).catch_up();

    a.execute("UPDATE counter SET total = 5 WHERE id = 1");
    assert_eq!([&there, &back, &there].map(changes), [1, 1, 0]);
    assert_eq!(a.rows("SELECT total FROM audit"), rows(&["5"]));
}

#[test]
fn the_old_pipeline_undoes_nothing_after_the_cutover() {
    let it = Move::loaded(library(Store::mysql), Store::postgres());
    let back = way_back(&ready(&it.cutover().with(&["--reverse"])));
    let write = |sql| write(&it.target, sql).unwrap();

    // The column reaches the source, and from there comes back as a new one.
    write("ALTER TABLE shelf ADD floor int; UPDATE shelf SET floor = 1");
    back.catch_up();
    write("UPDATE shelf SET floor = 2 WHERE id = 2");
    it.pipeline.catch_up();
    assert_eq!(it.target.rows("SELECT floor FROM shelf ORDER BY id"), rows(&["1", "2"]));

    it.pipeline
        .with(&["--reload", "shelf"])
        .refuses(&["the target has taken over", "remove this pipeline"]);
    back.catch_up();
    back.removal().run().succeeds();
    it.pipeline.with(&["--reload", "shelf"]).catch_up();
    it.verify();
}
