//! Stored rows through changes to their table's definition.

use std::sync::Arc;

use afterimage_model::{Alteration, Digits, Event, Occupancy, Table, Type};

use crate::bench::{Bench, row, stream, table};

fn alter(old: &Arc<Table>, new: &Arc<Table>, filling: &str) -> Vec<Event> {
    let alteration = Alteration { old: old.clone(), new: new.clone(), filling: row(filling) };
    vec![Event::Alter(Arc::new(alteration))]
}

#[test]
fn a_dropped_column_does_not_come_back_with_its_name() {
    let [first, second] = &[table(&["id", "a", "b"], &[0]), table(&["id", "b"], &[0])];
    let (bench, third) = (Bench::loaded(first, &["1|old|kept"]), &table(&["a", "id", "b"], &[1]));
    bench.send([alter(first, second, ""), alter(second, third, "NULL")]);
    assert_eq!(bench.reload(third, &["NULL|1|kept"]), "");
    assert_eq!(bench.send([stream(third, &["-|1>new|1|-"])]), "( NULL|1|kept>new|1|kept )");
}

#[test]
fn a_reload_sends_the_default_that_no_message_gave_to_older_rows() {
    let [old, new] = &[table(&["id"], &[0]), table(&["id", "size"], &[0])];
    let bench = Bench::loaded(old, &["1"]);
    bench.send([alter(old, new, "-|7"), stream(new, &[">2|7"])]);
    assert_eq!(bench.reload(new, &["1|7", "2|7"]), "( 1|->1|7 )");
}

#[test]
fn numbers_take_a_widened_scale() {
    let [old, new] = &[1, 3].map(|scale| {
        let mut priced = (*table(&["id", "price"], &[0])).clone();
        priced.columns[1].ty = Type::Decimal(Some(Digits { precision: 5 + scale, scale }));
        Arc::new(priced)
    });
    let bench = Bench::loaded(old, &["1|2.5"]);
    bench.send([alter(old, new, "")]);
    assert_eq!(bench.reload(new, &["1|2.500"]), "");
}

#[test]
fn a_reload_under_another_key_first_removes_the_rows_of_the_old() {
    let [old, new] = &[table(&["id", "code"], &[0]), table(&["id", "code"], &[1])];
    for (is_compacted, sent) in [(false, "bulk( > ) bulk( >1|a )"), (true, "( 1|a> ) ( >1|a )")] {
        let bench = Bench::loaded(old, &["1|a"]);
        bench.topic().is_compacted = is_compacted;
        assert_eq!(bench.reload(new, &["1|a"]), sent);
    }
}

#[test]
fn a_trail_gets_every_row_again_when_its_readers_must_remake_the_table() {
    let [old, new] = &[table(&["id", "a"], &[0]), table(&["id"], &[0])];
    let mut bench = Bench::loaded(old, &["1|a"]);
    bench.config.carries_definitions = true;
    assert_eq!(bench.reload(old, &["1|a"]), "");
    bench.send([vec![Event::Create(new.clone(), Occupancy::Any)]]);
    assert_eq!(bench.reload(new, &["1"]), "drop create bulk( >1 )");
}

#[test]
fn a_feed_that_has_not_shown_every_column_again_loses_none() {
    let [whole, part] = &[table(&["id", "a", "b"], &[0]), table(&["id", "b"], &[0])];
    let bench = Bench::loaded(whole, &["1|a|b"]);
    let mut update = stream(part, &["1>1|c"]);
    let Event::Change(change) = &mut update[1] else { unreachable!() };
    change.whole_row = false;
    assert_eq!(bench.send([update]), "( 1|b>1|c? )");
    assert_eq!(bench.send([stream(whole, &["1>1|-|-"])]), "( 1|a|c>1|a|c )");
}

#[test]
fn a_change_that_names_no_row_ends_all_trust_in_the_stored_ones() {
    let item = &table(&["id", "a"], &[0]);
    let bench = Bench::loaded(item, &["1|a"]);
    bench.send([stream(item, &["-|a>-|b"])]);
    assert_eq!(bench.send([stream(item, &["1>1|-"])]), "( 1>1|-? )");
}
