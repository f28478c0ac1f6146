//! Paging through a trail.

use afterimage_testbed::Database;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::{Server, audited};
use crate::support::{Afterimage, SqliteFile};

/// The items of every page, and the number of pages.
fn all(server: &Server, items: &str, query: &str, cursor: &str) -> (Vec<Value>, usize) {
    let (mut found, mut pages, mut from) = (Vec::new(), 0, String::new());
    loop {
        let page = server.json(&format!("/trail/{items}?{query}{from}"));
        found.extend(page[items].as_array().unwrap().iter().cloned());
        pages += 1;
        let Some(next) = page["next"].as_u64() else { return (found, pages) };
        from = format!("&{cursor}={next}");
    }
}

#[test]
fn pages_hold_each_notification_and_action_once() {
    let singles: String =
        (1..=30).map(|id| format!("INSERT INTO \"a & b\" VALUES ({id});")).collect();
    let (serve, _folder) = audited(&format!(
        "CREATE TABLE \"a & b\" (id INTEGER PRIMARY KEY); CREATE TABLE c (id INTEGER PRIMARY KEY);
         {singles} BEGIN; DELETE FROM \"a & b\" WHERE id = 1;
         WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 250)
         INSERT INTO c SELECT i FROM n; COMMIT"
    ));
    let server = Server::start(&serve, "0");
    let (everything, _) = all(&server, "notifications", "", "before");
    let numbers = everything.iter().rev().map(|it| it["number"].as_u64().unwrap());
    assert!(numbers.eq(1..=everything.len() as u64));
    let wanted = everything.iter().filter(|it| it["table"] == "a & b").cloned().collect();
    assert_eq!(all(&server, "notifications", "table=a+%26+b", "before"), (wanted, 2));

    assert_eq!(everything[0]["table_number"], 2);
    let (actions, pages) =
        all(&server, "actions", &format!("notification={}", everything.len()), "skip");
    assert_eq!((pages, &actions[0]["operation"]), (3, &json!("delete")));
    assert!(actions.iter().map(|it| it["action"].as_u64().unwrap()).eq(1..=251));

    for query in ["", "notification=x", "notification=0", "notification=18446744073709551615"] {
        let reply = server.get(&format!("/trail/actions?{query}"));
        assert!(reply.status == 400 && reply.body.contains("fix: "), "{}", reply.body);
    }
}

#[test]
fn a_pipeline_serves_the_trail_at_either_end() {
    let (source, folder, copy) = (Database::create(), TempDir::new().unwrap(), SqliteFile::new());
    source.execute(
        "CREATE SCHEMA sales; CREATE TABLE sales.deal (id int PRIMARY KEY);
         CREATE TABLE note (id int PRIMARY KEY); INSERT INTO sales.deal VALUES (7)",
    );
    let trail = format!("trail:{}", folder.path().join("audit").display());
    let writer = Server::start(&Afterimage::replicate(source.url(), &trail), "0");
    writer.until("the load", |it| it["tables"][1]["loaded"] == 1);
    let reader = Server::start(&Afterimage::replicate(&trail, copy.url()), "0");
    for (server, side) in [(writer, "target"), (reader, "source")] {
        assert_eq!(server.json("/status.json")["trails"], json!([side]));
        let (found, _) =
            all(&server, "notifications", &format!("side={side}&schema=sales"), "before");
        assert!(!found.is_empty() && found.iter().all(|it| it["table"] == "deal"), "{found:?}");
    }
}
