//! What each operation does.

use afterimage_engine::MismatchKind::*;

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT};

on_every_database![
    absent_null_and_empty_stay_apart,
    an_update_may_change_the_key,
    an_insert_overwrites_with_or_without_a_unique_index,
    an_overwrite_from_a_schemaless_feed_resets_columns_not_yet_seen,
    missing_rows_are_counted,
    a_partial_update_of_a_missing_row_follows_the_setting,
    a_change_that_identifies_no_row_is_refused,
    a_keyless_change_touches_one_row,
    the_targets_key_serves_a_source_that_has_none,
    a_key_that_is_not_unique_is_refused,
    a_broken_constraint_names_its_row_and_undoes_the_transaction,
    source_order_is_kept_under_foreign_keys,
];

fn item() -> Source {
    Source::new("item", &[("*id", INT), ("name", TEXT), ("note", TEXT)])
}

fn absent_null_and_empty_stay_apart(bench: &Bench) {
    bench.execute(
        "CREATE TABLE item (id integer PRIMARY KEY, name text, note text DEFAULT ('new'))",
    );
    let (t, long) = (item(), "x".repeat(20_000));
    bench.apply(&[
        t.insert("1|a|_"),
        t.insert("2|b|~"),
        t.insert("3|c|"),
        t.insert(&format!("4|d|{long}")),
    ]);
    let counts = bench.apply(&[t.update("_", "4|e|_"), t.update("1", "_|~"), t.update("3", "_")]);
    assert_eq!(bench.table("item"), ["1|~|new", "2|b|~", "3|c|", &format!("4|e|{long}")]);
    assert_eq!(counts, []);
}

fn an_update_may_change_the_key(bench: &Bench) {
    let t = Source::new("seat", &[("*hall", INT), ("*num", INT), ("guest", TEXT)]);
    bench.apply(&[t.insert("2|7|Ada"), t.insert("3|7|Bo"), t.update("2|7", "_|8")]);
    assert_eq!(bench.table("seat"), ["2|8|Ada", "3|7|Bo"]);
    bench.refuses(&[t.update("2|8", "3|7")], &["seat (hall=2, num=8)"]);
}

fn an_insert_overwrites_with_or_without_a_unique_index(bench: &Bench) {
    for key in ["PRIMARY KEY", ""] {
        bench.execute(&format!(
            "DROP TABLE IF EXISTS item;
             CREATE TABLE item (id integer {key}, name text, note text DEFAULT ('new'), ours text);
             INSERT INTO item VALUES (1, 'old', 'old', 'kept')"
        ));
        let t = item();
        let counts = bench.apply(&[t.insert("1|a|_"), t.insert("2|b|b"), t.insert("2|_|c")]);
        assert_eq!(bench.table("item"), ["1|a|new|kept", "2|~|c|~"]);
        assert_eq!(counts, []);
    }
}

fn an_overwrite_from_a_schemaless_feed_resets_columns_not_yet_seen(bench: &Bench) {
    bench.apply(&[Source::untyped("item", &["*id", "name", "note"]).insert("1|a|stale")]);
    bench.apply(&[Source::untyped("item", &["*id", "name"]).insert("1|b")]);
    assert_eq!(bench.table("item"), ["1|b|~"]);
}

fn missing_rows_are_counted(bench: &Bench) {
    let t = item();
    let counts = bench.apply(&[
        t.delete("9"),
        t.merge("1|before|before", "_|after"),
        t.merge("2", "_|partial"),
        t.whole_update("_", "3|whole|~"),
        t.merge("1", "_|_|merged"),
        t.delete("8"),
    ]);
    assert_eq!(bench.table("item"), ["1|after|merged", "2|partial|~", "3|whole|~"]);
    assert_eq!(counts, [(DeleteOfMissingRow, 2), (PartialRowInserted, 1)]);
}

fn a_partial_update_of_a_missing_row_follows_the_setting(bench: &Bench) {
    let t = item();
    let events = [t.update("7", "_|a")];
    bench.refuses(&events, &["item (id=7)", "--on-missing-row"]);
    bench.refuses(&[t.update("7", "_")], &["item (id=7)", "--on-missing-row"]);
    let skipped = bench.try_apply(&[("on_missing_row", "skip")], &events);
    assert_eq!((skipped, bench.table("item")), (Ok(vec![(UpdateSkipped, 1)]), vec![]));
    let inserted = bench.try_apply(&[("on_missing_row", "insert")], &events);
    assert_eq!(inserted, Ok(vec![(PartialRowInserted, 1)]));
    assert_eq!(bench.table("item"), ["7|a|~"]);
}

fn a_change_that_identifies_no_row_is_refused(bench: &Bench) {
    let (t, keyless) = (item(), Source::new("log", &[("line", TEXT)]));
    for event in [t.delete("_|a"), t.update("_", "_|a"), t.insert("_|a"), keyless.update("_", "a")]
    {
        bench.refuses(&[event], &["identifies no row", "--key"]);
    }
    bench.refuses(&[t.insert("~|a")], &["item (id=NULL)"]);
}

fn a_keyless_change_touches_one_row(bench: &Bench) {
    let t = Source::new("tally", &[("n", INT), ("rowid", TEXT)]);
    let rows = ["1|~", "1|~", "1|~", "1|a", "2|a", "2|a"].map(|row| t.insert(row));
    bench.apply(&rows);
    let counts =
        bench.apply(&[t.delete("1|~"), t.update("1|~", "5"), t.delete("2"), t.delete("2|~")]);
    assert_eq!(bench.table("tally"), ["1|a", "1|~", "2|a", "5|~"]);
    assert_eq!(counts, [(DeleteOfMissingRow, 1)]);
}

fn the_targets_key_serves_a_source_that_has_none(bench: &Bench) {
    bench.execute("CREATE TABLE item (id integer PRIMARY KEY, name text)");
    let t = Source::untyped("item", &["name", "id"]);
    bench.apply(&[t.insert("a|501"), t.insert("b|0501"), t.insert("c|2"), t.update("_", "d|2")]);
    assert_eq!(bench.table("item"), ["2|d", "501|b"]);
    bench.refuses(&[t.update("_", "e|3")], &["item (id=3)"]);
}

fn a_key_that_is_not_unique_is_refused(bench: &Bench) {
    bench.execute("CREATE TABLE item (id integer, name text); INSERT INTO item (id) VALUES (1), (1), (2), (3)");
    bench.refuses(&[item().delete("1")], &["item (id=1)", "2 rows"]);
    bench.refuses(&[item().update("2", "3")], &["item (id=2)", "2 rows"]);
    assert_eq!(bench.rows("SELECT id, name FROM item"), ["1|~", "1|~", "2|~", "3|~"]);
}

fn a_broken_constraint_names_its_row_and_undoes_the_transaction(bench: &Bench) {
    bench.execute("CREATE TABLE item (id integer PRIMARY KEY, name text CHECK (name <> 'n70'))");
    let t = item();
    let events: Vec<_> = (0..100).map(|id| t.insert(&format!("{id}|n{id}"))).collect();
    bench.refuses(&events, &["item (id=70)", "fix:"]);
    assert_eq!(bench.table("item"), [""; 0]);
}

fn source_order_is_kept_under_foreign_keys(bench: &Bench) {
    bench.execute(
        "CREATE TABLE parent (id integer PRIMARY KEY);
         CREATE TABLE child (id integer PRIMARY KEY, parent integer REFERENCES parent (id));
         INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1, 1)",
    );
    let parent = Source::new("parent", &[("*id", INT)]);
    let child = Source::new("child", &[("*id", INT), ("parent", INT)]);
    bench.apply(&[parent.insert("2"), child.update("1", "_|2"), parent.delete("1")]);
    bench.apply(&[parent.clear(), child.insert("2|2"), parent.insert("2")]);
    assert_eq!(bench.table("parent"), ["2"]);
    assert_eq!(bench.table("child"), ["1|2", "2|2"]);
}
