//! The child tables that CONNX makes of an Adabas file's multiple-value fields and periodic groups.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use afterimage_testbed::unique;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Afterimage, Store, rows};

const COLUMNS: [&str; 3] = ["isn_12_4", "cnxarraycolumn", "cnxarraycolumn_2"];

/// A file of documents about the table `lang`.
struct Feed(TempDir);

impl Feed {
    fn of(documents: &[String]) -> Self {
        let feed = Self(TempDir::new().unwrap());
        feed.append(documents);
        feed
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn append(&self, documents: &[String]) {
        let file = OpenOptions::new().create(true).append(true).open(self.path("feed.xml"));
        file.unwrap().write_all(documents.concat().as_bytes()).unwrap();
    }

    fn to(&self, target: &str) -> Afterimage {
        let source = self.path("feed.xml");
        Afterimage::command(&["replicate", source.to_str().unwrap(), target]).named(&unique("test"))
    }

    fn to_file(&self, format: &str) -> Afterimage {
        self.to(self.path(format).with_extension("txt").to_str().unwrap())
            .with(&["--format", format])
    }

    fn written(&self, format: &str) -> String {
        fs::read_to_string(self.path(format).with_extension("txt")).unwrap()
    }
}

fn document(method: &str, content: &str) -> String {
    format!(
        "<CONNXdocument><method>{method}</method><tableName>lang</tableName>{content}</CONNXdocument>\n"
    )
}

fn fields(key: &[u8], value: &str) -> String {
    let key =
        COLUMNS.iter().zip(key).map(|(name, it)| format!(r#"<field name="{name}" value="{it}"/>"#));
    format!(r#"<fields>{}<field name="v" value="{value}"/></fields>"#, String::from_iter(key))
}

fn criteria(key: &[u8]) -> String {
    let tests = COLUMNS.iter().zip(key).map(|(name, value)| format!(r#""{name}" = {value} "#));
    format!("<whereCriteria>{}</whereCriteria>", Vec::from_iter(tests).join("AND "))
}

fn insert(key: &[u8], value: &str) -> String {
    document("insert", &fields(key, value))
}

fn delete(key: &[u8]) -> String {
    document("delete", &criteria(key))
}

fn two_records() -> [String; 4] {
    [insert(&[1, 0], "ENG"), insert(&[1, 1], "FRE"), insert(&[2, 0], "GER"), insert(&[2, 1], "SPA")]
}

fn stores() -> [Store; 3] {
    [Store::sqlite(), Store::postgres(), Store::mysql()]
}

#[test]
fn criteria_on_the_isn_alone_delete_all_of_a_records_rows_and_are_not_the_key() {
    for store in stores() {
        for key in [&[][..], &["--key", "lang=isn_12_4,cnxarraycolumn"]] {
            let feed = Feed::of(&two_records());
            let pipeline = feed.to(&store.url()).with(key);
            pipeline.catch_up();
            // The next run starts with the delete, before any row has shown it the other columns.
            let update = |tested| document("update", &(criteria(tested) + &fields(&[2, 1], "ITA")));
            feed.append(&[delete(&[1]), insert(&[1, 0], "DAN"), insert(&[1, 1], "NOR")]);
            feed.append(&[update(&[2, 1]), update(&[2]), delete(&[1, 0])]);
            let outcome = pipeline.catch_up();
            assert!(!outcome.stderr.contains("--key"), "{}", outcome.stderr);
            let stored = store.rows("SELECT isn_12_4, cnxarraycolumn, v FROM lang ORDER BY 1, 2");
            assert_eq!(stored, rows(&["1|1|NOR", "2|0|GER", "2|1|ITA"]));
            pipeline.verb("verify").run().succeeds();
            pipeline.removal().run().succeeds();
            store.execute("DROP TABLE lang");
        }
    }
}

#[test]
fn a_field_within_a_periodic_group_is_deleted_by_any_start_of_its_key() {
    for store in stores() {
        let keys = [[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1], [2, 0, 0], [2, 1, 0]];
        let feed = Feed::of(&keys.map(|key| insert(&key, "x")));
        let pipeline = feed.to(&store.url());
        pipeline.catch_up();
        feed.append(&[delete(&[1, 0]), delete(&[2]), delete(&[1, 1, 0])]);
        pipeline.catch_up();
        assert_eq!(
            store.rows(&format!("SELECT {} FROM lang", COLUMNS.join(", "))),
            rows(&["1|1|1"])
        );
    }
}

#[test]
fn a_feed_that_starts_with_a_delete_finds_all_the_rows_that_were_loaded_before() {
    for store in stores() {
        store.execute(
            "CREATE TABLE lang (isn_12_4 int, cnxarraycolumn int, v text, PRIMARY KEY (isn_12_4, cnxarraycolumn))",
        );
        store.execute("INSERT INTO lang VALUES (1, 0, 'a'), (1, 1, 'b'), (1, 2, 'c'), (2, 0, 'd')");
        let feed = Feed::of(&[delete(&[1]), insert(&[1, 0], "e"), insert(&[1, 1], "f")]);
        feed.to(&store.url()).catch_up();
        assert_eq!(store.rows("SELECT v FROM lang ORDER BY 1"), rows(&["d", "e", "f"]));
    }
}

#[test]
fn a_table_that_is_made_for_a_delete_needs_its_key_given() {
    for store in stores() {
        let feed = Feed::of(&[delete(&[1])]);
        let unkeyed = feed.to(&store.url());
        unkeyed.catch_up().says("give the key with --key");
        feed.append(&two_records());
        unkeyed.refuses(&["cnxarraycolumn=1"]);
        unkeyed.removal().run().succeeds();
        store.execute("DROP TABLE lang");

        feed.to(&store.url()).with(&["--key", "lang=isn_12_4,cnxarraycolumn"]).catch_up();
        assert_eq!(
            store.rows("SELECT v FROM lang ORDER BY 1"),
            rows(&["ENG", "FRE", "GER", "SPA"])
        );
    }
}

#[test]
fn an_update_of_no_particular_occurrence_stops_the_run() {
    let feed = Feed::of(&two_records());
    feed.append(&[document("update", &(criteria(&[1]) + &fields(&[1], "ITA")))]);
    let store = Store::sqlite();
    feed.to(&store.url()).refuses(&["the update has no cnxarraycolumn"]);
}

#[test]
fn connx_passes_the_criteria_on_and_other_formats_get_a_delete_of_each_row() {
    let feed = Feed::of(&two_records());
    feed.append(&[delete(&[1])]);
    feed.to_file("connx").catch_up();
    assert!(feed.written("connx").lines().last().unwrap().contains(&criteria(&[1])));

    feed.to_file("sqdata-json").refuses(&["deletes by a part of the key", "rows.store"]);

    feed.to(&format!("trail:{}", feed.path("trail").display())).refuses(&["a part of the key"]);

    let store = format!("rows.store={}", feed.path("rows").display());
    feed.to_file("debezium").set("partial_rows=complete").set(&store).catch_up();
    let written = feed.written("debezium");
    let messages = written.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let deleted = messages.filter(|it| it["op"] == "d").map(|it| it["before"]["v"].to_string());
    let mut deleted = Vec::from_iter(deleted);
    deleted.sort();
    assert_eq!(deleted, [r#""ENG""#, r#""FRE""#]);
}

#[test]
fn a_child_table_goes_through_connx_with_its_key() {
    let (source, copy, feed) = (Store::postgres(), Store::sqlite(), Feed::of(&[]));
    source.execute(
        "CREATE TABLE lang (isn_12_4 int, cnxarraycolumn int, v text, PRIMARY KEY (isn_12_4, cnxarraycolumn));
         ALTER TABLE lang REPLICA IDENTITY FULL;
         INSERT INTO lang VALUES (1, 0, 'a'), (1, 1, 'b'), (2, 0, 'c'), (2, 1, 'd')",
    );
    let file = feed.path("feed.xml");
    let writer = ["replicate", &source.url(), file.to_str().unwrap(), "--format", "connx"];
    let writer = Afterimage::command(&writer).named(&unique("test"));
    writer.catch_up();
    source.execute("DELETE FROM lang WHERE v IN ('a', 'b', 'd'); UPDATE lang SET v = 'e'");
    writer.catch_up();
    feed.to(&copy.url()).catch_up();
    assert_eq!(copy.rows("SELECT * FROM lang"), rows(&["2|0|e"]));
    let key = copy.rows("SELECT name FROM pragma_table_info('lang') WHERE pk > 0 ORDER BY pk");
    assert_eq!(key, rows(&COLUMNS[..2]));
}
