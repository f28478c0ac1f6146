//! What a connector sends again after a restart is dropped, and nothing else is.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{envelope, keyed};
use crate::support::{Rows, SqliteFile, rows};

fn place(connector: &str, number: u32) -> Value {
    match connector {
        "postgresql" => json!({ "lsn": number, "txId": 5 }),
        "mysql" => json!({ "file": "binlog.000001", "pos": number, "row": 0 }),
        "oracle" => json!({ "scn": number.to_string(), "txId": "0a" }),
        _ => {
            json!({ "commit_lsn": "00:01", "change_lsn": format!("00:{number}"), "event_serial_no": 1 })
        }
    }
}

/// `made_at` is when the connector made the message.
fn change(connector: &str, op: &str, number: u32, [id, n]: [i64; 2], made_at: u32) -> Value {
    let mut message = envelope(connector, op, Value::Null, json!({ "id": id, "n": n }));
    message["source"]
        .as_object_mut()
        .unwrap()
        .append(place(connector, number).as_object_mut().unwrap());
    message["source"]["snapshot"] = (op == "r").to_string().into();
    message["ts_ms"] = made_at.into();
    message
}

/// The value of `n` in each change that is passed on, when each batch is read by a run of its own.
fn passed_on(batches: &[&[String]]) -> String {
    let (feed, out) = (Feed::new(), Feed::new());
    let reader = replicate(feed.path(), out.path());
    for batch in batches {
        feed.append(batch);
        reader.catch_up();
    }
    let value = |line: &str| line.parse::<Value>().unwrap()["after"]["n"].to_string();
    out.text().lines().map(value).collect()
}

#[test]
fn changes_that_come_again_are_dropped_for_every_connector() {
    for connector in ["postgresql", "mysql", "sqlserver", "db2", "oracle"] {
        let set = |number, n, made_at| keyed(1, change(connector, "u", number, [1, n], made_at));
        let (first, again) =
            ([set(1, 1, 0), set(2, 2, 0)], [set(1, 1, 9), set(2, 2, 9), set(3, 1, 9)]);
        assert_eq!(passed_on(&[&first, &again]), "121", "{connector}");
    }
}

#[test]
fn real_changes_at_one_place_are_all_kept() {
    let copied = |id| change("postgresql", "c", 1, [id, 1], 0);
    assert_eq!(passed_on(&[&[keyed(1, copied(1)), keyed(2, copied(2))]]), "11");
    assert_eq!(passed_on(&[&[copied(1).to_string(), copied(1).to_string()]]), "11", "with no key");
    // MySQL gives every statement of a compressed transaction the same position.
    let set = |n| keyed(1, change("mysql", "u", 1, [1, n], 0));
    assert_eq!(passed_on(&[&[set(1), set(2)], &[set(1), set(2)]]), "1212");
}

#[test]
fn a_snapshot_that_is_taken_again_is_no_repeat() {
    let read = |made_at| keyed(1, change("postgresql", "r", 1, [1, made_at as i64], made_at));
    assert_eq!(passed_on(&[&[read(1), read(1), read(2)]]), "12");
}

/// The rows of a copy that has read each batch in a run of its own.
fn landed(batches: &[&[String]], settings: &[&str]) -> Rows {
    let (feed, copy) = (Feed::new(), SqliteFile::new());
    let reader = replicate(feed.path(), copy.url()).with(settings);
    for batch in batches {
        feed.append(batch);
        reader.catch_up();
    }
    copy.rows("SELECT id, n FROM item ORDER BY id")
}

#[test]
fn a_resend_may_begin_with_a_truncate_or_a_tombstone() {
    let create = |number, n| keyed(1, change("postgresql", "c", number, [1, n], 0));
    let mut truncate = change("postgresql", "t", 2, [0, 0], 0);
    truncate["after"] = Value::Null;
    for removal in [truncate.to_string(), keyed(1, Value::Null)] {
        let feed = [create(1, 1), removal, create(3, 2)];
        assert_eq!(landed(&[&feed, &feed[1..]], &[]), rows(&["1|2"]));
        assert_eq!(landed(&[&feed, &feed[1..2], &feed[2..]], &[]), rows(&["1|2"]));
    }
}

#[test]
fn a_resend_from_beyond_the_window_ends_in_the_same_rows() {
    let set = |number: u32| {
        let id = if [200, 299].contains(&number) { 1 } else { 2 };
        keyed(id, change("postgresql", "u", number, [id, number.into()], 0))
    };
    let feed = Vec::from_iter((0..400).map(set));
    for first in [150, 180, 190, 200, 250, 256] {
        let copy = landed(&[&feed, &feed[first..]], &["--set", "repeats.window=128"]);
        assert_eq!(copy, rows(&["1|299", "2|399"]), "from {first}");
    }
}
