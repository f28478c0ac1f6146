//! A table that changes or goes, in order with its rows.

use afterimage_model::{Column, ColumnId, Digits, Occupancy, Type};

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT};

on_every_database!(
    older_rows_get_the_default_of_an_added_column,
    a_column_is_widened_and_keeps_its_values,
    only_what_the_pipeline_made_is_dropped,
    definitions_that_were_never_committed_are_undone,
    a_key_that_was_never_committed_is_changed_back,
);

fn older_rows_get_the_default_of_an_added_column(bench: &Bench) {
    let old = Source::new("item", &[("*id", INT)]);
    let new = Source::new("item", &[("*id", INT), ("state", TEXT), ("note", TEXT)]);
    bench.apply(&[old.insert("1"), old.alter(&new, "_|it's new|~"), new.insert("2|~|kept")]);
    assert_eq!(bench.table("item"), ["1|it's new|~", "2|~|kept"]);
}

fn a_column_is_widened_and_keeps_its_values(bench: &Bench) {
    let table = |nullable, name, amount| {
        let name = Column { nullable, ..Column::new("name", Type::Text(Some(name))) };
        Source::of("item", vec![Column::new("*id", INT), name, Column::new("amount", amount)])
    };
    let old = table(false, 2, INT);
    let new = table(true, 9, Type::Decimal(Some(Digits { precision: 30, scale: 0 })));
    bench.apply(&[old.insert("1|ab|7")]);
    let huge = "2|abcdefghi|123456789012345678901234567890";
    bench.apply(&[old.alter(&new, "_"), new.insert(huge), new.insert("3|~|~")]);
    assert_eq!(bench.table("item"), ["1|ab|7", huge, "3|~|~"]);
}

fn only_what_the_pipeline_made_is_dropped(bench: &Bench) {
    bench.execute("CREATE TABLE theirs (id int PRIMARY KEY, note text)");
    for (name, rows) in [("ours", ["1", "2"]), ("theirs", ["1|a", "2|~"])] {
        let old = Source::new(name, &[("*id", INT), ("note", TEXT)]);
        let new = Source::new(name, &[("*id", INT)]);
        bench.apply(&[old.insert("1|a")]);
        bench.apply(&[old.alter(&new, "_"), new.insert("2")]);
        assert_eq!(bench.table(name), rows);
        bench.apply(&[new.drop_table()]);
    }
    assert_eq!(bench.table_names(), ["afterimage_checkpoint", "theirs"]);
}

/// A table from a database, whose columns have ids.
fn table(name: &str, columns: &[&str]) -> Source {
    let column = |(&name, id)| Column { id: Some(ColumnId(id)), ..Column::new(name, INT) };
    Source::of(name, columns.iter().zip(1..).map(column).collect())
}

fn a_key_that_was_never_committed_is_changed_back(bench: &Bench) {
    let (by_id, by_n) = (table("item", &["*id", "n"]), table("item", &["id", "*n"]));
    bench.apply(&[by_id.insert("1|7")]);
    bench.claimed(&[]).apply(&by_n.reload(&["1|7"])).unwrap();
    bench.apply(&by_id.reload(&["1|7", "2|7"]));
    assert_eq!(bench.table("item"), ["1|7", "2|7"]);
}

fn definitions_that_were_never_committed_are_undone(bench: &Bench) {
    let versions = [
        table("item", &["*id", "a", "b"]),
        table("item", &["*id", "x", "b"]),
        table("item", &["*id", "x", "a"]),
        table("item", &["*id", "b", "a"]),
        table("part", &["*id", "b", "a"]),
        table("part", &["*id", "b", "a", "c"]),
    ];
    bench.apply(&[versions[0].insert("1|2|3")]);
    let before = bench.table_names();

    let mut events = Vec::from_iter(versions.windows(2).map(|it| it[0].alter(&it[1], "_|_|_|7")));
    events.push(table("fresh", &["*id"]).create(Occupancy::MustBeEmpty));
    bench.claimed(&[]).apply(&events).unwrap();
    for _ in 0..2 {
        bench.apply(&[]);
        assert_eq!(bench.table_names(), before);
        assert_eq!(bench.rows("SELECT a, b, item.* FROM item"), ["2|3|1|2|3"]);
    }
}
