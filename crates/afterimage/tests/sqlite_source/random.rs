//! Python's `sqlite3`, with its own build of SQLite, writes at random while we replicate.

use std::process::{Child, Command, Stdio};

use crate::pair::Pair;
use crate::support::rows;

fn application(pair: &Pair, seed: u64, operations: u32) -> Child {
    Command::new("python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sqlite_source/application.py"))
        .arg(pair.source.path())
        .args([seed.to_string(), operations.to_string()])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Returns how many of its operations changed a row.
fn finish(application: Child) -> u32 {
    let output = application.wait_with_output().unwrap();
    assert!(output.status.success(), "the application failed");
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

#[test]
fn twenty_thousand_random_operations_and_kills_end_in_an_equal_copy() {
    let seed: u64 =
        std::env::var("SEED").map_or_else(|_| rand::random(), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let pair = Pair::new("");
    finish(application(&pair, !seed, 1_000));
    let mut running = pair.follow();
    let mut writer = application(&pair, seed, 20_000);

    let moves = || pair.copy.rows("SELECT sum(moves), sum(balance) FROM account").remove(0);
    let (mut seen, mut batches, mut log) = (moves(), 0, String::new());
    while writer.try_wait().unwrap().is_none() {
        let now = moves();
        assert_eq!(now[1].as_deref(), Some("0"), "a transaction was split");
        if now != std::mem::replace(&mut seen, now.clone()) {
            batches += 1;
            if batches % 3 == 0 {
                log += &running.kill().stderr;
                running = pair.pipeline.start();
            }
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert!(finish(writer) > 8_000, "too few operations found a row");
    assert!(batches > 0, "nothing arrived while the application ran");
    pair.await_delivery(&mut running);
    log += &running.kill().stderr;
    assert!(!log.contains("that the target lacks"), "{log}");

    // A migration has each table compared with the sum of its images, before images too.
    pair.execute("CREATE TABLE scratch (a); DROP TABLE scratch");
    pair.catch_up_to_equal();
    assert_eq!(pair.source.rows(&format!("SELECT count(*) FROM {}", pair.log())), rows(&["1"]));
}
