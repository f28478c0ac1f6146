//! A table that changes or goes, in order with its rows.

use afterimage_model::{Column, Digits, Type};

use crate::bench::Bench;
use crate::events::{INT, Source, TEXT};

on_every_database!(
    older_rows_get_the_default_of_an_added_column,
    a_column_is_widened_and_keeps_its_values,
    only_what_the_pipeline_made_is_dropped,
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
