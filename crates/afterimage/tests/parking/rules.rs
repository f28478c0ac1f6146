//! Parking under rules: a message that cannot be read, and a row that a rule fails on.

use std::fs;

use afterimage_testbed::Database;
use afterimage_testbed::jms::Broker;
use tempfile::TempDir;

use crate::support::unisys::{insert, message, transaction, unit, whole};
use crate::support::{Afterimage, SqliteFile, rows};
use crate::{json_lines, listed, parking};

const DATE_RULE: &str = "[[rules]]\ntable = '*'\ncompute = { DAY = \"TO_DATE(NAME, '%d%b%y')\" }";
const MASK_RULE: &str = "[[rules]]\ntable = '*'\nmask = { NAME = \"TO_DATE(NAME, '%d%b%y')\" }";
const IDS: &str = "SELECT ID FROM ITEM ORDER BY ID + 0";

struct Setup {
    folder: TempDir,
    copy: SqliteFile,
}

impl Setup {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), copy: SqliteFile::new() }
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    }

    fn pipeline(&self, source: &str, rules: &str) -> Afterimage {
        parking(Afterimage::replicate(source, self.copy.url()))
            .with(&["--config", &self.write("rules.toml", rules)])
    }

    fn reader(&self, messages: &[String], rules: &str) -> Afterimage {
        self.pipeline(&self.write("feed.xml", &messages.join("\n")), rules)
    }
}

fn dated(id: u32) -> String {
    whole(id, &[insert(id, "01JAN18")])
}

#[test]
fn an_unreadable_message_is_parked_and_replayed_through_the_rules() {
    let setup = Setup::new();
    let reader = setup.reader(&[dated(1), whole(2, &[insert(2, "much too long")]), dated(3)], "");
    let schema =
        setup.write("item.sql", "CREATE TABLE SHOP.ITEM (ID int PRIMARY KEY, NAME varchar(7))");
    let reader = reader.set("names.case=lower");
    reader.with(&["--schema", &schema]).catch_up().says("parked: 1");
    reader.parked("replay").run().succeeds();
    assert_eq!(
        setup.copy.rows("SELECT name FROM sqlite_schema WHERE name LIKE 'item'"),
        rows(&["item"])
    );
    assert_eq!(setup.copy.rows(IDS), rows(&["1", "2", "3"]));
}

#[test]
fn only_the_transaction_that_a_rule_fails_on_is_parked() {
    let setup = Setup::new();
    // The rules have sent some of it on by the time that they fail.
    let mut units = Vec::from_iter((100..2000).map(|id| insert(id, "01JAN18")));
    units.extend([insert(2, "31FEB18"), insert(3, "01JAN18")]);
    let others = [1, 4].map(|id| transaction(&format!("t{id}"), &[insert(id, "01JAN18")]));
    let all = [others[0].clone(), transaction("bad", &units), others[1].clone()];
    let reader = setup.reader(&[message("WholeBatch", 1, 1, &all), dated(5)], DATE_RULE);
    reader.catch_up();
    assert_eq!(setup.copy.rows(IDS), rows(&["1", "4", "5"]));
    assert_eq!(listed(&reader, "transaction_id"), ["bad"]);
    assert!(listed(&reader, "reason")[0].contains("line 1"));

    reader.parked("replay").run().fails_with(&["31FEB18"]);
    setup.write(
        "rules.toml",
        &DATE_RULE.replace("TO_DATE(NAME, '%d%b%y')", "TRY(TO_DATE(NAME, '%d%b%y'))"),
    );
    reader.parked("replay").run().succeeds();
    assert_eq!(setup.copy.rows("SELECT count(*), count(DAY) FROM ITEM"), rows(&["1905|1904"]));
}

#[test]
fn a_databases_loaded_row_is_parked_alone() {
    let (setup, source) = (Setup::new(), Database::create());
    source.execute(
        r#"CREATE TABLE item (id int PRIMARY KEY, "NAME" text);
           INSERT INTO item VALUES (1, '01JAN18'), (2, '31FEB18'), (3, '01JAN18')"#,
    );
    let pipeline = setup.pipeline(&source.url(), DATE_RULE);
    pipeline.catch_up();
    source.execute("INSERT INTO item VALUES (4, '01JAN18'), (5, '31FEB18')");
    source.execute("INSERT INTO item VALUES (6, '01JAN18')");
    pipeline.catch_up();
    assert_eq!(setup.copy.rows(IDS), rows(&["1", "3", "6"]));
    assert_eq!(listed(&pipeline, "subject"), ["row", "transaction"]);
}

#[test]
fn where_rules_hide_values_only_the_place_is_parked() {
    let unreadable = whole(2, &[unit("Insert", "", "{secret")]);
    let messages = [dated(1), unreadable, whole(3, &[insert(3, "secret")]), dated(4)];
    let setup = Setup::new();
    let reader = setup.reader(&messages, MASK_RULE);
    reader.catch_up().says("parked: 2");
    assert_eq!(setup.copy.rows(IDS), rows(&["1", "4"]));
    let exported = json_lines(reader.parked("export"));
    assert!(exported[1]["place"].as_str().unwrap().ends_with("line 2"));
    assert!(!format!("{exported:?}").contains("secret"));
    reader.parked("replay").run().fails_with(&["only its place was kept"]);

    // A queue would no longer have the message.
    let (setup, queue) = (Setup::new(), Broker::Artemis.unique_queue());
    queue.send_text(&messages);
    setup.pipeline(&queue.url(), MASK_RULE).refuses(&["not parked, since", "--skip"]);
}
