//! Each guide ends with what it promises.

use afterimage_testbed::{Database, MysqlDatabase, Topic, duckdb, free_port};

use crate::shell::Shell;

#[test]
fn receiving_a_feed() {
    let (feed, events, copy) = (Topic::unique(), Topic::unique(), Database::create());
    let variables = [("FEED", feed.url()), ("EVENTS", events.url()), ("COPY", copy.url())];
    Shell::new().follow(include_str!("../../../../docs/guide-receiving.md"), &variables);
    assert!(events.read_committed()[0].text().contains(r#""ON_HAND":500"#));
}

#[test]
fn feeding_old_consumers() {
    let (shop, live) = (Database::create(), Topic::unique());
    let variables = [("SHOP", shop.url()), ("LIVE", live.url())];
    Shell::new().follow(include_str!("../../../../docs/guide-feeding.md"), &variables);
    let all: String = live.read_committed().iter().map(|record| record.text()).collect();
    assert_eq!(all.matches("<MessageUnit>").count(), 6 + 1, "the example's changes, and ours");
}

#[test]
fn a_copy_that_can_be_proved() {
    let (bank, copy) = (Database::create(), Database::create());
    let variables = [("BANK", bank.url()), ("COPY", copy.url()), ("PORT", free_port().to_string())];
    Shell::new().follow(include_str!("../../../../docs/guide-copying.md"), &variables);
    assert_eq!(bank.value("SELECT count(*) FROM pg_publication"), "0");
}

#[test]
fn from_a_copybook_to_a_copy() {
    let (feed, copy) = (Topic::unique(), Database::create());
    let variables = [("FEED", feed.url()), ("COPY", copy.url())];
    Shell::new().follow(include_str!("../../../../docs/guide-mainframe.md"), &variables);
    assert_eq!(copy.value("SELECT town FROM account WHERE acct_id = 100004"), "Malmö");
}

#[test]
fn history_and_parquet() {
    let (bank, warehouse) = (Database::create(), Database::create());
    let variables = [("BANK", bank.url()), ("WAREHOUSE", warehouse.url())];
    let shell = Shell::new().with_program(&duckdb::program().unwrap());
    shell.follow(include_str!("../../../../docs/guide-analytics.md"), &variables);
    assert_eq!(bank.value("SELECT count(*) FROM pg_publication"), "0");
}

#[test]
fn leaving_a_database() {
    let (old, new) = (MysqlDatabase::create(), Database::create());
    let client =
        format!("mysql -h 127.0.0.1 -P {} -u root -p{} {}", old.port(), old.password(), old.name());
    let variables = [("OLD", old.url()), ("NEW", new.url()), ("OLD_CLIENT", client)];
    Shell::new().follow(include_str!("../../../../docs/guide-leaving-database.md"), &variables);
    assert_eq!(new.value("SELECT count(*) FROM pg_publication"), "0");
}
