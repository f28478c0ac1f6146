//! Records with several layouts.

use serde_json::{Value, json};

use crate::records::{Feed, delete, insert, record};
use crate::support::{Afterimage, SqliteFile, rows};

const PARTY: &str = "
       01  PARTY.
           05  PARTY-ID      PIC 9(2).
           05  KIND          PIC X.
           05  PERSON.
               10  NAME      PIC X(4).
           05  FIRM REDEFINES PERSON.
               10  NAME      PIC X(2).
               10  STAFF     PIC 9(2).
";

fn party(id: u32, kind: &str) -> Value {
    json!({"party_id": id, "kind": kind, "person": {"name": "Bo12"}, "firm": {"name": "Bo", "staff": 12}})
}

fn reader(feed: &Feed, copy: &SqliteFile, layouts: &[&str]) -> Afterimage {
    let copybook = feed.folder.write("PARTY.cpy", PARTY);
    let reader = feed.to(&copy.url()).with(&["--schema", &copybook, "--key", "*=PARTY-ID"]);
    layouts.iter().fold(reader, |reader, layout| reader.set(&format!("cobol.layout={layout}")))
}

#[test]
fn the_first_layout_is_read_unless_others_are_asked_for() {
    let feed = Feed::new();
    feed.add(&[insert("PARTY", party(1, "P"))]);
    let (first, all) = (SqliteFile::new(), SqliteFile::new());
    reader(&feed, &first, &[]).catch_up().says("PERSON is read, and not the other layout FIRM");
    assert_eq!(first.rows("SELECT * FROM PARTY"), rows(&["1|P|Bo12"]));
    reader(&feed, &all, &["*"]).catch_up();
    assert_eq!(all.rows("SELECT PERSON_NAME, FIRM_NAME, STAFF FROM PARTY"), rows(&["Bo12|Bo|12"]));
}

#[test]
fn a_condition_chooses_the_layout_and_no_record_goes_unread_in_silence() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    feed.add(&[insert("PARTY", party(1, "P")), insert("PARTY", party(2, "F"))]);
    feed.add(&[insert("PARTY", party(3, "X"))]);
    let chosen = ["PERSON WHEN KIND = 'P'", "firm when kind = 'F'"];
    reader(&feed, &SqliteFile::new(), &chosen).refuses(&["no condition", "KIND is \"X\""]);
    reader(&feed, &copy, &[chosen[0], "FIRM OTHERWISE", "SKIP WHEN PARTY-ID = 3"]).catch_up();
    let names = "SELECT PARTY_ID, ifnull(PERSON_NAME, '-'), ifnull(FIRM_NAME, '-') FROM PARTY";
    assert_eq!(copy.rows(names), rows(&["1|Bo12|-", "2|-|Bo"]));
}

#[test]
fn a_record_that_changes_its_layout_moves_to_that_layouts_table() {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let layouts = ["PERSON AS PEOPLE WHEN KIND = 'P'", "FIRM AS FIRMS WHEN KIND = 'F'"];
    let reader = reader(&feed, &copy, &layouts);
    feed.add(&[1, 2, 3].map(|id| insert("PARTY", party(id, "P"))));
    feed.add(&[record("PARTY", "U", party(1, "P"), party(1, "F")), delete("PARTY", party(3, "P"))]);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT * FROM PEOPLE"), rows(&["2|P|Bo12"]));
    assert_eq!(copy.rows("SELECT * FROM FIRMS"), rows(&["1|F|Bo|12"]));
    feed.add(&[delete("PARTY", json!({"party_id": 2}))]);
    reader.refuses(&["has no KIND, which chooses its layout"]);
}

#[test]
fn a_mistake_in_the_layouts_is_named() {
    let feed = Feed::new();
    feed.add(&[insert("PARTY", party(1, "P"))]);
    for (layouts, phrase) in [
        (&["FIRM IF KIND = 'F'"][..], "WHEN condition"),
        (&["FORM"], "no copybook has an item FORM"),
        (&["KIND"], "shares its bytes with no other item"),
        (&["FIRM WHEN KIND = 'F'", "PERSON"], "OTHERWISE"),
        (&["FIRM WHEN KINE = 'F'"], "KINE"),
        (&["FIRM", "FIRM"], "named twice"),
        (&["FIRM AS T", "PERSON AS T"], "makes a table T too"),
    ] {
        reader(&feed, &SqliteFile::new(), layouts)
            .with(&["--once"])
            .run()
            .shows_wrong_usage(&[phrase]);
    }
}
