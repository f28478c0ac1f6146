//! Transactions that a format or a broker refuses.

use std::fs;

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Topic, unique};
use tempfile::TempDir;

use crate::support::unisys::{insert, whole};
use crate::support::{Afterimage, SqliteFile, rows};
use crate::{listed, parking};

/// The second transaction holds a bell, which XML cannot, and more than one piece of text.
fn parks_and_replays(target: &str) {
    let (folder, copy) = (TempDir::new().unwrap(), SqliteFile::new());
    let feed = folder.path().join("feed.xml");
    let refused = [insert(2, &"x".repeat(300_000)), insert(3, r"\u0007")];
    let messages = [whole(1, &[insert(1, "a")]), whole(2, &refused), whole(3, &[insert(4, "d")])];
    fs::write(&feed, messages.join("\n")).unwrap();
    let writer = Afterimage::command(&["replicate", feed.to_str().unwrap(), target]);
    let writer = parking(writer).with(&["--format", "connx"]).named(&unique("test"));
    writer.catch_up();
    assert_eq!(listed(&writer, "transaction_id"), ["t2"]);

    writer.parked("replay").set("connx.illegal_characters=replace").run().succeeds();
    assert_eq!(listed(&writer, "number"), [""; 0]);
    copy.connect().execute_batch("CREATE TABLE ITEM (ID text, NAME text)").unwrap();
    Afterimage::replicate(target, copy.url()).catch_up();
    assert_eq!(copy.rows("SELECT ID FROM ITEM ORDER BY rowid"), rows(&["1", "4", "2", "3"]));
    writer.removal().run().succeeds();
}

#[test]
fn in_a_file() {
    let folder = TempDir::new().unwrap();
    parks_and_replays(folder.path().join("out.xml").to_str().unwrap());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "only the messages stay");
}

#[test]
fn on_kafka() {
    parks_and_replays(&Topic::unique().url());
}

#[test]
fn on_artemis() {
    parks_and_replays(&Broker::Artemis.unique_queue().url());
}

#[test]
fn on_activemq() {
    parks_and_replays(&Broker::Classic.unique_queue().url());
}
