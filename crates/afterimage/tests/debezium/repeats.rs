//! What a connector sends again after a restart is dropped, and nothing else is.

use serde_json::{Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::{envelope, keyed};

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
