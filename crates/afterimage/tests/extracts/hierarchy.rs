//! An IMS hierarchy is loaded from an unload, follows its feed under kills, and equals a later unload.

use afterimage_testbed::Topic;
use jiff::Timestamp;
use serde_json::json;

use crate::bank::{Bank, COPYBOOK, DBD};
use crate::support::{Afterimage, Folder, Rows, Running, Store, rows};

const PARTITIONS: u32 = 3;
const KILLS: usize = 5;

fn totals(copy: &Store) -> Option<Rows> {
    let sql = r#"SELECT (SELECT count(*) FROM "CUSTOMER"), (SELECT count(*) FROM "ACCOUNT"),
        (SELECT count(*) FROM "ACCOUNT_CARD"), (SELECT count(*) FROM "POSTING"),
        (SELECT sum("CARD_NO") FROM "ACCOUNT_CARD")"#;
    let sql = if let Store::Mysql(_) = copy { sql.replace('"', "`") } else { sql.to_owned() };
    copy.try_rows(&sql).ok()
}

fn follow(copy: &Store, seed: u64) {
    let (folder, topic, mut bank) = (Folder::new(), Topic::unique(), Bank::new(2000, seed));
    topic.create(PARTITIONS as i32, &[]);
    let schemas = [folder.write("BANK.cpy", COPYBOOK), folder.write("BANKDB.dbd", DBD)];
    let pipeline = |source: &str| {
        let schemas = ["--schema", &schemas[0], "--schema", &schemas[1]];
        Afterimage::command(&["replicate", source, &copy.url()]).with(&schemas)
    };
    let extract = |name: &str, bank: &Bank| {
        let pipeline = pipeline(&folder.write(name, bank.unload())).set("from_format=cobol");
        pipeline.set("cobol.records=variable").set("cobol.segment_names=true")
    };
    let first = extract("FIRST", &bank);
    first.catch_up();
    assert_eq!(totals(copy), Some(rows(&[&bank.totals()])));

    let feed = pipeline(&topic.url());
    for _ in 0..KILLS {
        let (before, sent) = (totals(copy), bank.messages.len());
        let mut running = feed.start();
        (0..300).for_each(|_| bank.change());
        for partition in 0..PARTITIONS {
            let own = bank.messages[sent..].iter().filter(|it| it.0 % PARTITIONS == partition);
            topic.produce(partition as i32, &Vec::from_iter(own.map(|it| &it.1)));
        }
        running.until("some of the changes", || totals(copy) != before);
        running.kill();
    }
    let said = feed.catch_up().stderr;
    assert!(!said.contains("missing"), "{said}");

    assert_eq!(totals(copy), Some(rows(&[&bank.totals()])));
    extract("LATER", &bank).verb("verify").run().succeeds();
    assert_eq!(first.verb("verify").run().code, Some(3));
}

#[test]
fn into_postgres() {
    follow(&Store::postgres(), 1);
}

#[test]
fn into_mysql() {
    follow(&Store::mysql(), 2);
}

#[test]
fn into_sqlite() {
    follow(&Store::sqlite(), 3);
}

/// The first message comes late, on another partition than the second.
fn overtaken(segments: [(&str, &str); 2]) -> (Running, Topic, Folder) {
    let (folder, topic) = (Folder::new(), Topic::unique());
    topic.create(2, &[]);
    let message = |(segment, change_op): (&str, &str)| {
        let image = json!({ "cust_no": 1, "acct_code": "A1", "card_count": 0, "card": [] });
        let image = if segment == "ACCOUNT" { image } else { json!({ "cust_no": 1 }) };
        json!({
            "dbd_name": "BANKDB", "segment_name": segment, "object_name": segment,
            "change_op": change_op, "after_image": image, "parent_keys": { "cust_no": 1 },
        })
        .to_string()
    };
    let (copybook, dbd) = (folder.write("BANK.cpy", COPYBOOK), folder.write("BANKDB.dbd", DBD));
    let (target, time) =
        (format!("sqlite:{}", folder.path("db")), Timestamp::now().as_millisecond());
    topic.produce_at(0, time - 4000, message(segments[1]));
    let pipeline = Afterimage::command(&["replicate", &topic.url(), &target]);
    let mut running = pipeline.with(&["--schema", &copybook, "--schema", &dbd]).start();
    let query = Afterimage::command(&["sql", &target, "SELECT count(*) FROM ACCOUNT"]);
    running.until("the later message", || {
        std::path::Path::new(&folder.path("db")).exists() && query.run().code == Some(0)
    });
    topic.produce_at(1, time - 5000, message(segments[0]));
    (running, topic, folder)
}

#[test]
fn a_child_that_comes_after_its_parents_delete_is_noticed() {
    let (running, _topic, _folder) = overtaken([("ACCOUNT", "I"), ("CUSTOMER", "D")]);
    running.wait().fails_with(&["came after a later one"]);
}

#[test]
fn a_parents_delete_that_comes_after_a_newer_child_is_noticed() {
    let (mut running, _topic, _folder) = overtaken([("CUSTOMER", "D"), ("ACCOUNT", "I")]);
    running.until_it_says("this message is older than some that were read");
}

#[test]
fn messages_get_a_delete_of_each_dependant_from_the_row_store() {
    let (folder, copy, mut bank) = (Folder::new(), Store::sqlite(), Bank::new(200, 4));
    let (copybook, dbd) = (folder.write("BANK.cpy", COPYBOOK), folder.write("BANKDB.dbd", DBD));
    let pipeline = |source: &str, target: &str| {
        Afterimage::command(&["replicate", source, target, "--schema", &copybook, "--schema", &dbd])
            .set("cobol.records=variable")
            .set("cobol.segment_names=true")
    };
    let to_events = |source: &str| {
        let pipeline = pipeline(source, &folder.path("events")).set("partial_rows=complete");
        pipeline.set(&format!("rows.store={}", folder.path("rows")))
    };
    to_events(&folder.write("FIRST", bank.unload())).set("from_format=cobol").catch_up();
    (0..500).for_each(|_| bank.change());
    let messages = Vec::from_iter(bank.messages.iter().map(|it| &it.1));
    to_events(&folder.append("feed", &messages)).catch_up();

    pipeline(&folder.path("events"), &copy.url()).catch_up();
    let later = pipeline(&folder.write("LATER", bank.unload()), &copy.url());
    later.set("from_format=cobol").verb("verify").run().succeeds();
}

#[test]
fn check_leaves_out_the_records_that_it_would_have_to_put_together() {
    let folder = Folder::new();
    let (copybook, dbd) = (folder.write("BANK.cpy", COPYBOOK), folder.write("BANKDB.dbd", DBD));
    let (file, feed) = (folder.write("FIRST", Bank::new(9, 5).unload()), folder.path("feed"));
    let check =
        Afterimage::command(&["check", &file, &feed, "--schema", &copybook, "--schema", &dbd])
            .with(&["--from-format", "cobol", "--format", "sqdata-json"])
            .set("cobol.records=variable")
            .set("cobol.segment_names=true");
    let report = check.run().succeeds().stdout;
    assert!(report.contains("records that are made of several tables' rows"), "{report}");
}
