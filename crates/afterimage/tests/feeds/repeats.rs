//! What a producer sends a second time is dropped, and what only looks like it is not.

use afterimage_testbed::jms::Broker;

use crate::fixtures::{delete, items, load, reader_of, replicate, summary, topic};
use crate::support::unisys::{insert, message, transaction, unit, update, whole};
use crate::support::{Folder, rows};

/// The repeat comes in the same run as its original, and again in a later one.
fn drops_repeats(source: &str, send: impl Fn(&[String])) {
    let (first, second) = (whole(1, &[insert(1, "new")]), whole(2, &[update(1, "changed")]));
    let (reader, copy) = reader_of(source);
    send(&[first.clone(), second, first.clone()]);
    assert_eq!(summary(&reader)["repeats"], 1);
    assert_eq!(items(&copy), rows(&["1|changed"]));
    send(&[first]);
    reader.catch_up().says("repeats dropped: 1");
    assert_eq!(items(&copy), rows(&["1|changed"]));
}

#[test]
fn on_kafka() {
    let topic = topic(1);
    drops_repeats(&topic.url(), |messages| drop(topic.produce(0, messages)));
}

#[test]
fn on_jms() {
    for broker in [Broker::Artemis, Broker::Classic] {
        let queue = broker.unique_queue();
        drops_repeats(&queue.url(), |messages| queue.send_text(messages));
    }
}

#[test]
fn in_a_file() {
    let folder = Folder::new();
    drops_repeats(&folder.path("feed"), |messages| drop(folder.append("feed", messages)));
}

/// The items after these messages, and how many of them were dropped.
fn outcome(messages: &[String], settings: &[&str]) -> (Vec<Vec<Option<String>>>, u64) {
    let folder = Folder::new();
    let (reader, copy) = reader_of(&folder.append("feed", messages));
    let repeats = summary(&reader.with(settings))["repeats"].as_u64().unwrap_or(0);
    (items(&copy), repeats)
}

#[test]
fn an_id_with_other_content_is_new() {
    let messages = [whole(1, &[insert(1, "new")]), whole(1, &[update(1, "after a restart")])];
    assert_eq!(outcome(&messages, &[]), (rows(&["1|after a restart"]), 0));
}

#[test]
fn a_load_that_is_run_again_is_new_and_a_resent_part_of_one_is_not() {
    let [one, two] = [1, 2].map(|id| load(1, id, &[insert(id, "loaded")]));
    let changes = whole(1, &[update(1, "changed"), delete(2)]);
    let resent = [one.clone(), two.clone(), changes.clone(), two.clone()];
    assert_eq!(outcome(&resent, &[]), (rows(&["1|changed"]), 1));
    let other = load(1, 3, &[insert(1, "loaded")]).replace(">ITEM<", ">OTHER<");
    let run_again = [one.clone(), two.clone(), changes, other, one, two];
    assert_eq!(outcome(&run_again, &[]), (rows(&["1|loaded", "2|loaded"]), 0));
}

#[test]
fn a_split_batch_is_dropped_whole_or_part_by_part() {
    let part =
        |kind, number| message(kind, 1, number, &[transaction("t1", &[insert(number, "new")])]);
    let [begin, middle, end] =
        [part("BeginBatch", 1), part("BatchContent", 2), part("EndBatch", 3)];
    let change = whole(2, &[update(2, "changed")]);
    let expected = rows(&["1|new", "2|changed", "3|new"]);
    for (messages, repeats) in [
        (vec![&begin, &middle, &end, &change, &begin, &middle, &end], 3),
        (vec![&begin, &middle, &middle, &end, &change], 1),
        (vec![&begin, &middle, &begin, &middle, &end, &change], 2),
        (vec![&begin, &middle, &end, &change, &middle, &end], 2),
    ] {
        let messages = Vec::from_iter(messages.into_iter().cloned());
        assert_eq!(outcome(&messages, &[]), (expected.clone(), repeats));
    }
}

#[test]
fn the_checkpoint_does_not_grow_with_the_feed() {
    let folder = Folder::new();
    let (reader, copy) = reader_of(&folder.path("feed"));
    let size_after = |ids: std::ops::Range<u32>| {
        folder.append("feed", &Vec::from_iter(ids.map(|id| whole(id, &[insert(1, "new")]))));
        reader.set("repeats.window=300").catch_up();
        let size = copy.rows("SELECT sum(length(value)) FROM afterimage_checkpoint");
        size[0][0].as_ref().unwrap().parse::<u64>().unwrap()
    };
    let (early, late) = (size_after(1..1000), size_after(1000..5000));
    assert!(late < 2 * early, "{early} bytes became {late}");
}

#[test]
fn a_repeat_from_beyond_the_window_is_reported() {
    let folder = Folder::new();
    let batches = (1..2000).chain([1]).map(|id| whole(id, &[insert(id, "new")]));
    let (reader, _copy) = reader_of(&folder.append("feed", &Vec::from_iter(batches)));
    reader.set("repeats.window=100").catch_up().says("raise repeats.window");
}

#[test]
fn a_load_is_new_after_a_clear_that_is_a_part_of_one() {
    let clear = |batch| load(1, batch, &[unit("DeleteAll", "", "")]);
    let loaded = load(2, 1, &[insert(1, "loaded")]);
    let messages = [clear(1), loaded.clone(), clear(1), clear(2), loaded];
    assert_eq!(outcome(&messages, &[]), (rows(&["1|loaded"]), 1));
}

#[test]
fn other_line_ends_do_not_make_a_message_new() {
    let first = whole(1, &[insert(1, "new")]).replace("<Header>", "\n<Header>");
    let messages = [first.clone(), whole(2, &[update(1, "changed")]), first.replace('\n', "\r\n")];
    assert_eq!(outcome(&messages, &[]), (rows(&["1|changed"]), 1));
}

#[test]
fn what_a_reload_sends_again_is_no_repeat_to_its_readers() {
    let folder = Folder::new();
    let messages = [load(1, 1, &[insert(1, "loaded")]), whole(1, &[update(1, "changed")])];
    let writer = replicate(&folder.append("feed", &messages), &folder.path("out"))
        .with(&[
            "--format",
            "sqdata-json",
            "--set",
            "sqdata.metadata=object_name,change_op,uow,seq",
        ])
        .set("sqdata.truncate=emit");
    let (reader, copy) = reader_of(&folder.path("out"));
    for arguments in [&[][..], &["--reload"], &["--reload"]] {
        writer.with(arguments).catch_up();
        reader.with(&["--key", "ITEM=ID"]).catch_up();
        assert_eq!(items(&copy), rows(&["1|changed"]));
    }
}
