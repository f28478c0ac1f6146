//! What is sent for each change, in and out of a load.

use std::sync::Arc;

use afterimage_model::LoadStage::{Done, Fill};
use afterimage_model::Operation::{Insert, Merge};
use afterimage_model::{Address, Event, Occupancy, Table, Topic};

use crate::bench::{Bench, bulk, reconcile, stage, stream, table};

fn item() -> Arc<Table> {
    table(&["id", "name", "note"], &[0])
}

#[test]
fn a_first_load_and_whole_changes_pass_as_they_are() {
    let (bench, item) = (Bench::new(), &item());
    let events = [
        vec![Event::Create(item.clone(), Occupancy::MustBeEmpty)],
        bulk(item, Insert, &["1|a|x", "2|b|NULL"]),
        stream(item, &["1|a|x>3|a|y", "2|b|NULL>", ">4|d|z", ">"]),
    ];
    bench.send(events.clone());
    assert_eq!(bench.topic().events, events.concat());
}

#[test]
fn omitted_cells_are_filled_in_from_the_row_last_sent() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|a|large"]);
    assert_eq!(
        bench.send([stream(item, &["1>1|b|-", "1>2|c|-"]), stream(item, &["2>", "9>9|q|-"])]),
        "( 1|a|large>1|b|large 1|b|large>2|c|large ) ( 2|c|large> 9>9|q|-? )"
    );
}

#[test]
fn a_reload_sends_only_the_differences() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|same|x", "2|old|x", "3|gone|x", "4|NULL|x"]);
    let now = ["1|same|x", "2|new|x", "4||x", "5|added|x"];
    assert_eq!(
        bench.reload(item, &now),
        "( 2|old|x>2|new|x 4|NULL|x>4||x >5|added|x ) ( 3|gone|x> )"
    );
    assert_eq!(bench.reload(item, &now), "");
    assert_eq!(bench.send([stage(item, Done)]), "");
}

#[test]
fn changes_during_a_reload_start_from_what_the_consumers_hold() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|stale|x", "2|stale|x", "3|stale|x", "4|d|x"]);
    bench.send([reconcile(item)]);
    for (change, sent) in [
        ("1|fresh|x>1|a|x", "( 1|stale|x>1|a|x )"),
        (">2|b|x", "( 2|stale|x>2|b|x )"),
        ("4>3|d|-", "( 3|stale|x> 4|d|x>3|d|x )"),
        ("7|g|x>7|h|x", "( >7|h|x )"),
        ("8>8|h|-", ""),
        ("9>", ""),
    ] {
        assert_eq!(bench.send([stream(item, &[change])]), sent);
    }
    assert_eq!(bench.send([stage(item, Done)]), "");
}

#[test]
fn a_resumed_first_load_sends_each_row_once_and_deletes_none() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|a|x", "2|b|x"]);
    let rest = bulk(item, Merge, &["2|b|x", "3|c|x"]);
    let sent = bench.send([stage(item, Fill), rest, stage(item, Fill), stage(item, Done)]);
    assert_eq!(sent, "bulk( >3|c|x )");
}

#[test]
fn a_reload_that_starts_again_forgets_what_it_had_seen() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|a|x", "2|b|x"]);
    bench.send([reconcile(item), bulk(item, Merge, &["1|a|x"])]);
    assert_eq!(bench.reload(item, &["2|b|x"]), "( 1|a|x> )");
}

#[test]
fn a_reload_that_is_called_off_deletes_nothing() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|a|x", "2|b|x"]);
    assert_eq!(bench.send([reconcile(item), stage(item, Fill), stage(item, Done)]), "");
}

#[test]
fn a_table_with_no_key_is_a_multiset() {
    let log = &table(&["name", "note"], &[]);
    let bench = Bench::loaded(log, &["a|x", "a|x", "a|x", "b|x", "c|x"]);
    bench.send([stream(log, &["c|x>d|-", ">b|x", "a|x>"])]);
    assert_eq!(bench.reload(log, &["a|x", "b|x", "b|x", "b|x", "d|x"]), "( >b|x ) ( a|x> )");
    assert_eq!(bench.reload(log, &["d|x", "b|x", "a|x", "b|x", "b|x"]), "");
}

#[test]
fn many_vanished_rows_are_deleted_in_several_transactions() {
    let (item, rows) = (&item(), Vec::from_iter((0..2500).map(|id| format!("{id}|a|x"))));
    let bench = Bench::loaded(item, &Vec::from_iter(rows.iter().map(String::as_str)));
    let sent = bench.reload(item, &["7|a|x"]);
    assert_eq!((sent.matches('>').count(), sent.matches('(').count()), (2499, 3));
}

#[test]
fn a_table_that_was_not_loaded_through_the_store_is_cleared_once() {
    let (bench, item) = (Bench::new(), &item());
    bench.send([stream(item, &[">1|a|x"])]);
    assert_eq!(bench.reload(item, &["1|a|x", "2|b|x"]), "bulk( > ) bulk( >1|a|x >2|b|x )");
    assert_eq!(bench.reload(item, &["1|a|x"]), "( 2|b|x> )");
}

#[test]
fn where_it_cannot_be_cleared_its_rows_are_merged_and_its_deletes_kept() {
    let (bench, item) = (Bench::new(), &item());
    bench.topic().is_compacted = true;
    bench.send([stream(item, &[">1|a|x", ">5|gone|x"]), reconcile(item)]);
    let (changes, rows) =
        (stream(item, &["3>", "4>2|b|-"]), bulk(item, Merge, &["1|a|x", "2|b|x"]));
    assert_eq!(
        bench.send([changes, rows, stage(item, Done)]),
        "( 3> 4> ) bulk( merge>2|b|x ) ( 5|gone|x> )"
    );
}

#[test]
fn a_clear_or_a_drop_is_a_delete_of_each_row_where_the_target_takes_none() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|a|x", "2|b|x"]);
    bench.topic().is_compacted = true;
    assert_eq!(bench.send([stream(item, &[">", ">3|c|x"])]), "( 1|a|x> 2|b|x> >3|c|x )");
    assert_eq!(bench.send([vec![Event::Drop(item.clone())]]), "( 3|c|x> )");
}

#[test]
fn a_clear_during_a_reload_leaves_nothing_to_delete() {
    let item = &item();
    let bench = Bench::loaded(item, &["1|a|x", "2|b|x"]);
    let sent = bench.send([reconcile(item), stream(item, &[">", ">1|a|x"]), stage(item, Done)]);
    assert_eq!(sent, "( > >1|a|x )");
}

fn to_topic(name: &str, mut events: Vec<Event>) -> Vec<Event> {
    let topic = Some(Arc::new(Topic { name: name.to_owned(), partition: None }));
    let address = Arc::new(Address { topic, ..Address::default() });
    for event in &mut events {
        if let Event::Change(change) = event {
            change.envelope.address = Some(address.clone());
        }
    }
    events
}

#[test]
fn each_of_a_scripts_topics_is_reloaded_by_itself() {
    let (bench, item) = (Bench::new(), &item());
    let reload = |east, west| {
        let [east, west] = [("east", east), ("west", west)]
            .map(|(topic, rows)| to_topic(topic, bulk(item, Merge, rows)));
        bench.send([reconcile(item), east, west, stage(item, Done)])
    };
    assert_eq!(
        reload(&["1|a|x"], &["1|a|x"]),
        "bulk( > ) bulk( east:> east:>1|a|x ) bulk( west:> west:>1|a|x )"
    );
    assert_eq!(reload(&["1|a|x"], &[]), "( west:1|a|x> )");
}
