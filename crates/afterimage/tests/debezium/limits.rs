//! Huge messages take little more memory than themselves, and too many columns are refused.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::create;

#[test]
fn an_array_of_millions_of_items_is_read_in_a_small_multiple_of_its_size() {
    const ITEMS: usize = 4_000_000;
    let zeros = format!("[{}0]", "0,".repeat(ITEMS - 1));
    let feed = Feed::of(&[create(json!({ "id": 1, "a": "ITEMS" }))
        .to_string()
        .replace("\"ITEMS\"", &zeros)]);
    let out = Feed::new();
    let limited = format!(r#"ulimit -d {}; exec "$0" "$@""#, 20 * zeros.len() / 1024);
    let mut run = Command::new("sh");
    run.args([
        "-c",
        &limited,
        env!("CARGO_BIN_EXE_afterimage"),
        "replicate",
        &feed.path(),
        &out.path(),
    ]);
    let output = run.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(out.text().contains(&zeros.replace('[', "{").replace(']', "}")));
}

#[test]
fn too_many_columns_are_refused_quickly_at_once_or_one_by_one() {
    let column = |number| (format!("c{number}"), Value::from(1));
    let at_once = [create(Map::from_iter((0..100_000).map(column)).into()).to_string()];
    let one_by_one =
        (0..10_000).map(|number| create(Map::from_iter([column(number)]).into()).to_string());
    for (messages, complaint) in [
        (at_once.to_vec(), ["line 1", "more than 4096"]),
        (one_by_one.collect(), ["line 1001", "more than 1000 messages"]),
    ] {
        let (feed, out, started) = (Feed::of(&messages), Feed::new(), Instant::now());
        replicate(feed.path(), out.path()).refuses(&complaint);
        assert!(started.elapsed() < Duration::from_secs(60));
    }
}
