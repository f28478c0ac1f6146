//! Messages whose timestamps tie, or that reach the broker after later ones were applied.

use afterimage_testbed::Topic;
use jiff::Timestamp;

use crate::fixtures::{items, load, reader_of, topic};
use crate::support::unisys::{insert, update, whole};
use crate::support::{Afterimage, Running, SqliteFile, rows};

fn a_while_ago() -> i64 {
    Timestamp::now().as_millisecond() - 5000
}

#[test]
fn within_a_millisecond_the_batch_numbers_decide() {
    let (topic, time) = (topic(3), a_while_ago());
    topic.produce_at(2, time, load(1, 7, &[insert(1, "loaded")]));
    topic.produce_at(1, time, whole(1, &[update(1, "first")]));
    topic.produce_at(0, time, whole(2, &[update(1, "second")]));
    let (reader, copy) = reader_of(&topic.url());
    reader.catch_up();
    assert_eq!(items(&copy), rows(&["1|second"]));
}

/// Items 1 and 2 are loaded, and a reader has applied a change of item 1 when `late` comes.
fn overtaken(late: &[String], settings: &[&str]) -> (Running, Afterimage, SqliteFile, Topic) {
    let (topic, time) = (topic(2), a_while_ago());
    topic.produce_at(0, time, load(1, 1, &[insert(1, "loaded"), insert(2, "loaded")]));
    topic.produce_at(0, time + 20, whole(2, &[update(1, "newer")]));
    let (reader, copy) = reader_of(&topic.url());
    let reader = reader.with(settings);
    let mut running = reader.start();
    running.until("the newer change", || items(&copy) == rows(&["1|newer", "2|loaded"]));
    topic.produce_at(1, time + 10, whole(1, late));
    (running, reader, copy, topic)
}

#[test]
fn a_late_change_of_another_row_is_just_applied() {
    let (mut running, _, copy, _topic) = overtaken(&[update(2, "late")], &[]);
    running.until("the late change", || items(&copy) == rows(&["1|newer", "2|late"]));
    assert!(!running.stop().stderr.contains("warning"));
}

#[test]
fn a_late_change_of_the_same_row_has_its_table_read_again() {
    let late = [update(1, "older").replace(r#""older""#, r#""older","NOTE":"late""#)];
    let (mut running, _, copy, _topic) = overtaken(&late, &[]);
    let found = || copy.try_rows("SELECT NAME, NOTE FROM ITEM ORDER BY ID").unwrap_or_default();
    running.until("both changes", || found() == rows(&["newer|late", "loaded|NULL"]));
    running.stop().says("clearing and reading the table again");
}

#[test]
fn on_doubt_stop_leaves_that_to_a_person() {
    let late = [update(1, "older"), update(2, "late")];
    let (running, reader, copy, _topic) = overtaken(&late, &["--on-doubt", "stop"]);
    running.wait().fails_with(&["partition 1, offset 0", "--reload SHOP.ITEM"]);
    reader.refuses(&["came after a later one"]);
    reader.with(&["--reload", "SHOP.ITEM"]).catch_up();
    assert_eq!(items(&copy), rows(&["1|newer", "2|late"]));
}

#[test]
fn a_table_is_not_read_again_unasked_once_this_run_has_parked() {
    let (topic, time) = (topic(2), a_while_ago());
    topic.produce_at(0, time, load(1, 1, &[insert(1, "loaded")]));
    topic.produce_at(0, time + 5, "<not a message>");
    topic.produce_at(0, time + 20, whole(2, &[update(1, "newer")]));
    let (reader, copy) = reader_of(&topic.url());
    let mut running = reader.with(&["--on-error", "park"]).start();
    running.until("the newer change", || items(&copy) == rows(&["1|newer"]));
    topic.produce_at(1, time + 10, whole(1, &[update(1, "older")]));
    running.wait().fails_with(&["came after a later one", "--reload SHOP.ITEM"]);
}

#[test]
fn a_message_from_before_the_last_run_ended_is_reported() {
    let (topic, time) = (topic(2), a_while_ago());
    topic.produce_at(0, time + 20, whole(2, &[insert(1, "newer")]));
    let (reader, _copy) = reader_of(&topic.url());
    reader.catch_up();
    topic.produce_at(1, time + 10, whole(1, &[insert(2, "late")]));
    reader.catch_up().says("this message is older than some that were read");
}
