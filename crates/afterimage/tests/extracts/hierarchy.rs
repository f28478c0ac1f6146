//! An IMS hierarchy is loaded from an unload, follows its feed under kills, and equals a later unload.

use afterimage_testbed::Topic;

use crate::bank::{Bank, COPYBOOK, DBD};
use crate::support::{Afterimage, Folder, Rows, Store, rows};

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
