//! Huge messages take little more memory than themselves, and too many columns are refused.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use afterimage_testbed::wait_until;
use serde_json::{Map, Value, json};

use crate::fixtures::{Feed, replicate};
use crate::messages::create;

/// The most memory that a process has held so far.
fn peak_bytes(status_file: &str) -> Option<usize> {
    let status = std::fs::read_to_string(status_file).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(1024 * kibibytes.parse::<usize>().ok()?)
}

#[test]
fn an_array_of_millions_of_items_is_read_in_a_small_multiple_of_its_size() {
    const ITEMS: usize = 4_000_000;
    let zeros = format!("[{}0]", "0,".repeat(ITEMS - 1));
    let feed = Feed::of(&[create(json!({ "id": 1, "a": "ITEMS" }))
        .to_string()
        .replace("\"ITEMS\"", &zeros)]);
    let out = Feed::new();
    let mut run = Command::new(env!("CARGO_BIN_EXE_afterimage"));
    let mut process =
        run.args(["replicate", &feed.path(), &out.path()]).stderr(Stdio::null()).spawn().unwrap();
    let (status, mut peak) = (format!("/proc/{}/status", process.id()), 0);
    wait_until("the run has ended", || {
        peak = peak.max(peak_bytes(&status).unwrap_or(0));
        process.try_wait().unwrap().is_some()
    });
    assert!(process.wait().unwrap().success());
    assert!((zeros.len()..16 * zeros.len()).contains(&peak), "{peak} bytes");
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
