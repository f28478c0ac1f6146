//! What a notification promises: only for committed work, one for each table, leading to its actions.

use serde_json::{Value, json};

use crate::fixtures::{App, NOTES, notes};
use crate::format::segments;
use crate::support::Afterimage;

#[test]
fn only_the_committed_transaction_has_a_notification_and_is_replicated() {
    let app = App::new(&format!(
        "{NOTES}; CREATE TABLE tag (note REFERENCES note DEFERRABLE INITIALLY DEFERRED)"
    ));
    let a =
        app.sql("INSERT INTO note VALUES (1, 'A')").with(&["--user", "ada", "--session", "pay"]);
    a.run().succeeds().says("committed transaction 1");
    app.run("BEGIN; INSERT INTO note VALUES (2, 'B'); ROLLBACK").says("aborted transaction 2");
    // This one is Prepared, and then the database refuses to commit it.
    app.sql("PRAGMA foreign_keys = ON; BEGIN; INSERT INTO note VALUES (3, 'C'); INSERT INTO tag VALUES (9); COMMIT")
        .run()
        .says("aborted transaction 3\nerror: FOREIGN KEY");

    let stored = r#"SELECT transaction_id, "table", table_number, user, session FROM transaction_notifications"#;
    assert_eq!(app.database.rows(stored), crate::support::rows(&["1|note|1|ada|pay"]));
    assert_eq!(app.trail.ids(&[]), ["1"]);
    assert_eq!(app.trail.ids(&["--aborted"]), ["2", "3"]);
    let show = |id| app.trail.lines("show", &[id], &["status", "table", "after/body"]);
    assert_eq!(show("1"), ["Committed note A"]);
    assert_eq!(show("2"), ["Aborted note B"]);
    assert_eq!(show("3"), ["Aborted note C", "Aborted tag -"]);
    assert!(app.trail.command("show", &["2"]).run().stdout.starts_with("transaction 2: Aborted"));
    let marks: Vec<_> =
        segments(&app.trail.file(1)).iter().map(|it| it["status"].clone()).collect();
    assert_eq!(marks, ["C", "A", "A"]);
    assert_eq!((notes(&app.database), notes(&app.trail.copy())), (vec![1], vec![1]));
    app.trail.assert_sound();
}

#[test]
fn a_transaction_on_a_a_b_a_has_two_notifications_and_replays_in_order() {
    let app = App::new(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, v TEXT); CREATE TABLE b (id INTEGER PRIMARY KEY, v TEXT)",
    );
    app.run("INSERT INTO b (id) VALUES (1); INSERT INTO a (id) VALUES (1), (2), (3)");
    app.run(
        "BEGIN; UPDATE a SET v = 'first' WHERE id = 1; UPDATE a SET v = 'second' WHERE id = 2;
         UPDATE b SET v = 'third'; UPDATE a SET v = 'fourth' WHERE id = 3; COMMIT",
    );

    let notifications = app.trail.json("list", &["--from", "txn:3"]);
    let found: Vec<_> = notifications
        .iter()
        .map(|it| {
            let segments = segments(&app.trail.file(it["file"].as_u64().unwrap()));
            let segment =
                segments.iter().find(|segment| segment["offset"] == it["offset"]).unwrap();
            json!([it["transaction_id"], it["table"], it["table_number"], segment["actions"]])
        })
        .collect();
    let update = |number, id, value| json!([number, "u", [id, null], [id, value]]);
    let in_a = [update(1, "1", "first"), update(2, "2", "second"), update(4, "3", "fourth")];
    assert_eq!(
        found,
        [json!(["3", "a", 1, in_a]), json!(["3", "b", 2, [update(3, "1", "third")]])]
    );

    let replay = Afterimage::command(&["replicate", &app.trail.url(), "-", "--from", "txn:3"]);
    let messages = replay.catch_up().stdout;
    let replayed = messages.lines().filter_map(|line| {
        let message: Value = serde_json::from_str(line).unwrap();
        let change = message.get("payload").unwrap_or(&message);
        Some(format!("{} {}", change["source"]["table"].as_str()?, change["after"]["v"].as_str()?))
    });
    assert_eq!(replayed.collect::<Vec<_>>(), ["a first", "a second", "b third", "a fourth"]);
}
