//! A replay undoes no newer change unasked.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::unisys::{unit, whole};
use crate::support::{Afterimage, Rows, SqliteFile, rows};
use crate::{listed, parking};

/// Item 1 is `a|a` at a target that refuses the name `bad` until the replay.
struct Setup {
    folder: TempDir,
    copy: SqliteFile,
    reader: Afterimage,
    batches: u32,
}

impl Setup {
    fn new() -> Self {
        let (folder, copy) = (TempDir::new().unwrap(), SqliteFile::new());
        let trigger = |event| {
            format!(
                "CREATE TRIGGER on_{event} BEFORE {event} ON ITEM WHEN NEW.NAME = 'bad'
                 AND EXISTS (SELECT 1 FROM picky) BEGIN SELECT RAISE(ABORT, 'picky'); END;"
            )
        };
        let tables = "CREATE TABLE ITEM (ID text PRIMARY KEY, NAME text, NOTE text);
                      INSERT INTO ITEM VALUES ('1', 'a', 'a'); CREATE TABLE picky AS SELECT 1;";
        copy.connect()
            .execute_batch(&[tables, &trigger("insert"), &trigger("update")].concat())
            .unwrap();
        let reader = Afterimage::replicate(folder.path().join("feed"), copy.url());
        Self { folder, copy, reader, batches: 0 }
    }

    /// Each list of units is a transaction.
    fn send(&mut self, transactions: &[&[String]]) -> &Afterimage {
        let path = self.folder.path().join("feed");
        let mut feed = fs::File::options().append(true).create(true).open(path).unwrap();
        for units in transactions {
            self.batches += 1;
            writeln!(feed, "{}", whole(self.batches, units)).unwrap();
        }
        &self.reader
    }

    fn park(&mut self, transactions: &[&[String]]) {
        parking(self.send(transactions).clone()).catch_up();
    }

    fn replay(&self) -> Afterimage {
        self.copy.connect().execute_batch("DELETE FROM picky").unwrap();
        self.reader.parked("replay")
    }

    fn items(&self) -> Rows {
        self.copy.rows("SELECT * FROM ITEM WHERE length(ID) = 1 ORDER BY ID")
    }
}

fn update(id: u32, after: Value) -> String {
    unit("Update", &json!({ "ID": id.to_string() }).to_string(), &after.to_string())
}

fn insert(id: u32, name: &str) -> String {
    unit("Insert", "", &json!({ "ID": id.to_string(), "NAME": name, "NOTE": "new" }).to_string())
}

fn spoil() -> String {
    update(1, json!({ "NAME": "bad", "NOTE": "parked" }))
}

#[test]
fn what_a_later_change_set_stays_and_the_rest_is_applied() {
    let later = |after| vec![update(1, after)];
    for (later, expected) in [
        (later(json!({ "NAME": "b", "NOTE": "b" })), &["1|b|b", "2|new|new"][..]),
        (later(json!({ "NAME": "b" })), &["1|b|parked", "2|new|new"]),
        (vec![unit("Delete", r#"{"ID":"1"}"#, "")], &["2|new|new"]),
        (vec![insert(2, "newer")], &["1|bad|parked", "2|newer|new"]),
    ] {
        let mut setup = Setup::new();
        setup.park(&[&[spoil(), insert(2, "new")], &later]);
        setup.replay().run().succeeds();
        assert_eq!(setup.items(), rows(expected));
        let history = "SELECT count(*) FROM afterimage_checkpoint WHERE entry LIKE 'later%'";
        assert_eq!(setup.copy.rows(history), rows(&["0"]));
    }
}

#[test]
fn a_change_before_the_parked_one_is_not_taken_for_a_later_one() {
    let mut setup = Setup::new();
    setup.park(&[&[insert(2, "bad")], &[update(1, json!({ "NAME": "b" }))], &[spoil()]]);
    setup.replay().run().succeeds();
    assert_eq!(setup.items(), rows(&["1|bad|parked", "2|bad|new"]));
}

#[test]
fn a_run_that_does_not_park_still_protects_its_changes() {
    let mut setup = Setup::new();
    setup.park(&[&[spoil()]]);
    setup.send(&[&[update(1, json!({ "NAME": "b", "NOTE": "b" }))]]).catch_up();
    setup.replay().run().succeeds().says("left out 1 change");
    assert_eq!(setup.items(), rows(&["1|b|b"]));
}

#[test]
fn a_record_that_was_replayed_first_is_not_undone_by_an_older_one() {
    let mut setup = Setup::new();
    setup.park(&[&[spoil()], &[update(1, json!({ "NAME": "bad", "NOTE": "newer" }))]]);
    setup.replay().with(&["2"]).run().succeeds();
    setup.replay().run().succeeds();
    assert_eq!(setup.items(), rows(&["1|bad|newer"]));
}

#[test]
fn a_parked_row_is_followed_past_the_limit_on_other_rows() {
    let mut setup = Setup::new();
    let many = Vec::from_iter((100..10_200).map(|id| insert(id, "new")));
    setup.park(&[&[insert(2, "bad")], &many, &[spoil()], &[insert(3, "new")]]);
    setup.park(&[&[update(1, json!({ "NOTE": "b" }))]]);
    setup.replay().run().succeeds();
    assert_eq!(setup.items(), rows(&["1|bad|b", "2|bad|new", "3|new|new"]));
}

#[test]
fn a_doubt_stops_the_replay_until_it_is_told_to_overwrite() {
    let mut setup = Setup::new();
    setup.park(&[&[insert(1, "bad")], &[update(1, json!({ "NOTE": "b" }))]]);
    setup.replay().run().fails_with(&["ITEM (ID=1)", "--overwrite"]);
    assert_eq!(
        (setup.items(), listed(&setup.reader, "number")),
        (rows(&["1|a|b"]), vec!["1".into()])
    );
    setup.replay().with(&["--overwrite"]).run().succeeds().says("stale");
    assert_eq!(setup.items(), rows(&["1|bad|new"]));
}

#[test]
fn a_row_that_has_another_key_or_another_spelling_of_it_stops_the_replay() {
    let padded = unit("Insert", "", r#"{"ID":"1  ","NAME":"b"}"#);
    for (later, why) in [(update(1, json!({ "ID": "2" })), "another key"), (padded, "spelled")] {
        let mut setup = Setup::new();
        setup.park(&[&[spoil()], &[later]]);
        setup.replay().run().fails_with(&[why]);
    }
}
