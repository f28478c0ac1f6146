//! A reload brings a table that the pipeline made up to date with its source.

use afterimage_model::LoadStage::Reconcile;
use afterimage_model::{Column, Occupancy, Type};

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT};

on_every_database![
    columns_are_loosened_renamed_and_dropped,
    a_column_takes_its_new_type_and_keeps_the_values_that_convert,
    a_new_key_keeps_the_rows_that_fit_it,
    what_a_user_made_is_left_alone,
];

fn required(name: &str, ty: Type) -> Column {
    Column { nullable: false, ..Column::new(name, ty) }
}

/// Begins a reload, and returns what a reader sees before the first row has come.
fn begin_reload(bench: &Bench, source: &Source, columns: &str) -> Vec<String> {
    bench.apply(&[source.create(Occupancy::Any)]);
    bench.apply(&[source.load(Reconcile)]);
    bench.rows(&format!("SELECT {columns} FROM item"))
}

fn columns_are_loosened_renamed_and_dropped(bench: &Bench) {
    let old = ["*id", "name", "old", "gone"].map(|name| required(name, Type::Text(Some(9))));
    bench.apply(&[Source::of("item", old.into()).insert("1|a|b|c")]);
    let new = Source::new("item", &["*code", "name", "new"].map(|it| (it, Type::Text(Some(9)))));
    assert_eq!(begin_reload(bench, &new, "*"), ["1|a|~"]);
    bench.apply(&new.reload(&["1|a|b"]));
    bench.apply(&[new.insert("2|~|~")]);
    assert_eq!(bench.rows("SELECT code, name, new FROM item"), ["1|a|b", "2|~|~"]);
}

fn a_column_takes_its_new_type_and_keeps_the_values_that_convert(bench: &Bench) {
    let item = |key, ty| Source::of("item", vec![required("*id", key), required("n", ty)]);
    bench.apply(&[item(INT, INT).insert("1|7")]);
    bench.execute("CREATE VIEW counted AS SELECT count(*) AS n FROM item");
    assert_eq!(begin_reload(bench, &item(TEXT, TEXT), "*"), ["1|7"]);
    bench.apply(&item(TEXT, TEXT).reload(&["1|seven", "02|007"]));
    assert_eq!(bench.table("item"), ["02|007", "1|seven"]);

    assert_eq!(begin_reload(bench, &item(TEXT, INT), "id"), ["02", "1"]);
    bench.apply(&item(TEXT, INT).reload(&["1|10", "x|9"]));
    assert_eq!(bench.rows("SELECT max(n) FROM item"), ["10"]);
    bench.apply(&item(INT, INT).reload(&["10|1", "9|1"]));
    assert_eq!(bench.rows("SELECT max(id) FROM item"), ["10"]);
    assert_eq!(bench.table("counted"), ["2"]);
}

fn a_new_key_keeps_the_rows_that_fit_it(bench: &Bench) {
    let item = |a, b| Source::new("item", &[(a, INT), (b, TEXT)]);
    bench.apply(&["1|x", "2|y"].map(|row| item("*a", "b").insert(row)));
    bench.execute("CREATE INDEX by_a ON item (a)");
    for (source, seen, rows) in [
        (item("a", "*b"), &["1|x", "2|y"][..], &["1|x", "1|y", "~|z"][..]),
        (item("*a", "*b"), &[], &["1|x", "1|y"]),
        (item("*a", "b"), &[], &["1|x"]),
        (item("a", "b"), &[], &["1|x", "1|x"]),
    ] {
        assert_eq!(begin_reload(bench, &source, "*"), seen);
        bench.apply(&source.reload(rows));
        assert_eq!(bench.table("item"), rows);
    }
    bench.execute(if bench.is_mysql() { "DROP INDEX by_a ON item" } else { "DROP INDEX by_a" });
}

fn what_a_user_made_is_left_alone(bench: &Bench) {
    let item = Source::new("item", &[("*id", INT), ("n", INT)]);
    bench.apply(&[item.insert("1|1")]);
    bench.execute(
        "ALTER TABLE item DROP COLUMN n; ALTER TABLE item ADD COLUMN n text;
         ALTER TABLE item ADD COLUMN note text; UPDATE item SET note = 'mine'",
    );
    bench.apply(&item.reload(&["1|9", "2|10"]));
    assert_eq!(bench.rows("SELECT max(n), max(note) FROM item"), ["9|mine"]);

    bench.execute("CREATE TABLE theirs (id int PRIMARY KEY, name text NOT NULL, old text)");
    let old = Source::new("theirs", &[("*id", INT), ("name", TEXT), ("old", TEXT)]);
    bench.apply(&[old.insert("1|a|b")]);
    let new = Source::new("theirs", &[("*id", INT), ("name", TEXT)]);
    bench.apply(&new.reload(&["1|c"]));
    assert_eq!(bench.table("theirs"), ["1|c|b"]);
    bench.refuses(&[new.insert("2|~")], &["theirs (id=2)"]);
}
