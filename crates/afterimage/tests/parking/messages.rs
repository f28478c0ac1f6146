//! Messages that cannot be read.

use std::fs;

use tempfile::TempDir;

use crate::support::unisys::{insert, message, transaction, unit, whole};
use crate::support::{Afterimage, SqliteFile, rows};
use crate::{json_lines, listed, parking};

const IDS: &str = "SELECT ID FROM ITEM ORDER BY ID";

fn reader_of(messages: &[String]) -> (Afterimage, SqliteFile, TempDir) {
    let (folder, copy) = (TempDir::new().unwrap(), SqliteFile::new());
    let feed = folder.path().join("feed.xml");
    fs::write(&feed, messages.join("\n")).unwrap();
    (parking(Afterimage::replicate(&feed, copy.url())), copy, folder)
}

fn item(id: u32) -> String {
    whole(id, &[insert(id, "new")])
}

#[test]
fn a_message_is_kept_as_it_came_until_it_is_discarded() {
    let bad = whole(2, &[insert(2, "new"), unit("Insert", "", "{not json")]);
    let (reader, copy, _folder) = reader_of(&[item(1), bad.clone(), item(3)]);
    reader.catch_up();
    reader.catch_up();
    assert_eq!(copy.rows(IDS), rows(&["1", "3"]));
    assert!(matches!(&listed(&reader, "reason")[..], [reason] if reason.contains("line 2")));
    assert_eq!(json_lines(reader.parked("export"))[1]["message"]["body"], bad);

    reader.parked("discard").with(&["2"]).run().fails_with(&["nothing is parked as number 2"]);
    reader.parked("discard").with(&["1"]).run().succeeds();
    reader.parked("list").run().succeeds().says("nothing is parked");
}

#[test]
fn a_split_batch_is_parked_with_its_bad_part() {
    let part = |kind, number, unit| message(kind, 2, number, &[transaction("t2", &[unit])]);
    let (reader, copy, _folder) = reader_of(&[
        item(1),
        part("BeginBatch", 1, insert(2, "new")),
        part("EndBatch", 2, unit("Insert", "", "{not json")),
        item(3),
    ]);
    reader.catch_up();
    assert_eq!(copy.rows(IDS), rows(&["1", "3"]));
    let exported = json_lines(reader.parked("export"));
    assert_eq!(exported.iter().filter(|line| line["message"].is_object()).count(), 2);
}

#[test]
fn a_message_is_read_again_with_the_replays_settings() {
    let (reader, copy, folder) = reader_of(&[item(1), whole(2, &[insert(2, "too long")])]);
    let schema = folder.path().join("item.sql");
    fs::write(&schema, "CREATE TABLE SHOP.ITEM (ID int PRIMARY KEY, NAME date)").unwrap();
    reader.with(&["--schema", schema.to_str().unwrap()]).catch_up();
    assert_eq!(listed(&reader, "subject"), ["message", "message"]);
    reader.parked("replay").with(&["2"]).run().succeeds();
    assert_eq!(copy.rows("SELECT * FROM ITEM"), rows(&["2|too long"]));
    assert_eq!(listed(&reader, "number"), ["1"]);
}

#[test]
fn standard_output_has_nowhere_to_park() {
    let pipeline = parking(Afterimage::replicate("-", "-"));
    pipeline.run().shows_wrong_usage(&["nothing can be parked"]);
}

#[test]
fn a_file_that_ends_inside_a_message_is_continued_and_not_parked() {
    let last = item(2);
    let (reader, copy, folder) = reader_of(&[item(1), last[..last.len() / 2].to_owned()]);
    reader.refuses(&["line 2", "cut short"]);
    copy.connect().execute_batch("DELETE FROM ITEM").unwrap();
    fs::write(folder.path().join("feed.xml"), [item(1), last].join("\n")).unwrap();
    reader.catch_up();
    assert_eq!((copy.rows(IDS), listed(&reader, "number")), (rows(&["2"]), vec![]));
}

#[test]
fn a_file_that_was_repaired_in_place_is_not_applied_again() {
    let bad = whole(2, &[unit("Insert", "", "{not json")]);
    let (reader, copy, folder) = reader_of(&[item(1), bad, item(3)]);
    reader.catch_up();
    fs::write(folder.path().join("feed.xml"), [1, 2, 3].map(item).join("\n")).unwrap();
    reader.refuses(&["feed.xml", "and then differs"]);
    assert_eq!(copy.rows(IDS), rows(&["1", "3"]));
}

#[test]
fn a_parked_message_does_not_open_the_feed_to_another_format() {
    let stray = r#"{"after":{"ID":"9"},"source":{"table":"ITEM"},"op":"c"}"#.to_owned();
    let (reader, copy, _folder) = reader_of(&[item(1), stray.clone(), stray, item(4)]);
    reader.catch_up().says("looks like debezium, and is read as unisys");
    assert_eq!(copy.rows(IDS), rows(&["1", "4"]));
}
