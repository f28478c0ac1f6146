//! A message that cannot be read stops the run at its place.

use crate::fixtures::{item, landed, reader_of, split_batch, topic_with};
use crate::support::Afterimage;
use crate::support::unisys::{insert, unit, whole};

/// Puts `messages` between two good ones. The one at `offset` is bad.
fn assert_stops_at(offset: u32, messages: &[String], why: &str) {
    let topic = topic_with(&[&[item(1)], messages, &[item(9)]].concat());
    let (reader, copy) = reader_of(&topic);
    let place = format!("topic {}, partition 0, offset {offset}", topic.name());
    for _ in 0..2 {
        reader.refuses(&[&place, why]);
        assert_eq!(landed(&copy), [1]);
    }
}

#[test]
fn nothing_of_a_message_that_is_cut_short_is_applied() {
    let mut cut = whole(2, &[insert(2, "new"), insert(3, "new")]);
    cut.truncate(cut.rfind("<MessagePayload>").unwrap());
    assert_stops_at(1, &[cut], "cut short");
}

#[test]
fn nothing_of_a_message_with_bad_json_is_applied() {
    let bad = whole(2, &[insert(2, "new"), unit("Insert", "", r#"{"ID":"3","NAME":}"#)]);
    assert_stops_at(1, &[bad], "JSON");
}

#[test]
fn nothing_of_a_batch_with_a_bad_part_is_applied() {
    let [begin, middle, end] = split_batch(2);
    assert_stops_at(2, &[begin, middle.replace(r#""new""#, ""), end], "JSON");
}

#[test]
fn a_new_pipeline_can_go_on_past_a_bad_message() {
    let topic = topic_with(&[item(1), "<DEKafkaMessage><Header>".to_owned(), item(3)]);
    let (reader, copy) = reader_of(&topic);
    reader.refuses(&["offset 1"]);
    Afterimage::replicate(topic.url(), copy.url()).with(&["--from", "2"]).catch_up();
    assert_eq!(landed(&copy), [1, 3]);
}
