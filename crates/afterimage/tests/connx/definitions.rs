//! `create`, `drop` and criteria that match several rows, at every kind of database.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::{Afterimage, Store, rows};

const CREATE: &str = r#"<fields><field name="HALL" length="4" pre="9" scale="0"/>
    <field name="NUM" length="2" pre="4" scale="0"/><field name="PRICE" length="5" pre="7" scale="2"/>
    <field name="NOTE" length="4" pre="0" scale="0"/></fields>"#;

fn document(method: &str, content: &str) -> String {
    format!(
        "<CONNXdocument><method>{method}</method><tableName>seat</tableName>{content}\
         </CONNXdocument>\n"
    )
}

/// The values have `|` between them.
fn insert(values: &str) -> String {
    let fields = ["HALL", "NUM", "PRICE", "NOTE"].iter().zip(values.split('|'));
    let fields = fields.map(|(name, value)| format!(r#"<field name="{name}" value="{value}"/>"#));
    document("insert", &format!("<fields>{}</fields>", String::from_iter(fields)))
}

fn delete(criteria: &str) -> String {
    document("delete", &format!("<whereCriteria>{criteria} </whereCriteria>"))
}

struct Feed(TempDir);

impl Feed {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("feed.xml")
    }

    fn append(&self, documents: &[String]) {
        let earlier = fs::read_to_string(self.path()).unwrap_or_default();
        fs::write(self.path(), earlier + &documents.concat()).unwrap();
    }
}

fn stores() -> [Store; 3] {
    [Store::sqlite(), Store::postgres(), Store::mysql()]
}

fn seats(copy: &Store) -> Vec<String> {
    let contents = copy.contents().unwrap().remove("seat").unwrap();
    let line = |row: &Vec<Option<String>>| {
        Vec::from_iter(row.iter().map(|it| it.as_deref().unwrap_or("NULL"))).join("|")
    };
    contents[1..].iter().map(line).collect()
}

#[test]
fn a_create_types_the_columns_for_later_runs_and_a_drop_drops_the_table() {
    for copy in stores() {
        let feed = Feed::new();
        let pipeline = Afterimage::replicate(feed.path(), copy.url());
        feed.append(&[document("create", CREATE), insert("1|1|2.5|a")]);
        pipeline.catch_up();
        let types = copy.columns().unwrap().into_iter().map(|[.., ty]| ty.to_lowercase());
        let types = Vec::from_iter(types);
        assert!(types[0].starts_with("int") && types[1].contains("int"), "{types:?}");
        if !matches!(copy, Store::Sqlite(_)) {
            assert!(types[2].ends_with("(7,2)") && types[3].ends_with("(4)"), "{types:?}");
        }

        // A blank is no number, and text may outgrow a length that counted something else.
        feed.append(&[insert("02|1| |longer"), insert("3|n/a|1|b")]);
        pipeline.catch_up().says("column NOTE has a value").says("column NUM has a value");
        assert_eq!(seats(&copy), ["1|a|1|2.50", "2|longer|1|NULL", "3|b|n/a|1.00"]);
        pipeline.verb("verify").run().succeeds();

        feed.append(&[document("drop", "")]);
        pipeline.catch_up();
        assert_eq!(copy.columns().unwrap(), Vec::<[String; 3]>::new());
        feed.append(&[insert("north|1")]);
        pipeline.catch_up();
        assert_eq!(seats(&copy), ["north|1"]);
        pipeline.verb("verify").run().succeeds();
    }
}

#[test]
fn a_drop_empties_a_table_that_the_user_made() {
    for copy in stores() {
        let feed = Feed::new();
        copy.execute("CREATE TABLE seat (hall int, num int)");
        feed.append(&[insert("1|1"), document("drop", ""), insert("2|1")]);
        Afterimage::replicate(feed.path(), copy.url()).catch_up();
        assert_eq!(copy.rows("SELECT hall, num FROM seat"), rows(&["2|1"]));
    }
}

#[test]
fn a_delete_by_a_part_of_the_key_removes_every_match_and_counts_them() {
    for copy in stores() {
        let feed = Feed::new();
        feed.append(&["1|1", "1|2", "1|3", "2|1", "3|1", "3|2"].map(insert));
        feed.append(&[r#""HALL" = 1"#, r#""HALL" = 9"#, r#""HALL" = 3 AND "NUM" = 2"#].map(delete));
        feed.append(&[insert("1|4")]);
        let pipeline = Afterimage::replicate(feed.path(), copy.url());
        let pipeline = pipeline.with(&["--key", "seat=HALL,NUM"]).set("names.case=lower");
        let summary = pipeline.with(&["--json"]).catch_up().stdout;
        let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
        let counts = ["criteria_deletes", "missing_deletes"].map(|it| &summary["tables"][0][it]);
        assert_eq!(counts, [3, 1]);
        assert_eq!(seats(&copy), ["1|4", "2|1", "3|1"]);
        pipeline.verb("verify").run().succeeds();
    }
}

#[test]
fn a_part_of_a_key_that_criteria_gave_does_not_become_the_key() {
    let (feed, copy) = (Feed::new(), Store::sqlite());
    let pipeline = Afterimage::replicate(feed.path(), copy.url());
    feed.append(&["1|1|0", "1|2|0", "1|3|0", "2|1|0"].map(insert));
    feed.append(&[delete("HALL = 1 AND NUM = 3")]);
    pipeline.catch_up();
    feed.append(&[delete("HALL = 1"), insert("2|2|0")]);
    pipeline.catch_up();
    assert_eq!(seats(&copy), ["2|1|0", "2|2|0"]);
}

#[test]
fn criteria_are_never_loosened_to_fit_the_key() {
    let (feed, copy) = (Feed::new(), Store::sqlite());
    feed.append(&[insert("1|1|5"), insert("1|2|6"), delete("HALL = 1 AND PRICE = 5")]);
    let pipeline = Afterimage::replicate(feed.path(), copy.url());
    pipeline.with(&["--key", "seat=HALL,NUM"]).refuses(&["identifies no row"]);
}
