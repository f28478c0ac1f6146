//! Feeds that would cost more than their size.

use crate::fixtures::{event, items, load_part, reader_of};
use crate::support::unisys::insert;
use crate::support::{Folder, rows};

#[test]
fn files_that_begin_with_the_same_heartbeat_are_each_read_without_a_warning() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("in")).unwrap();
    for id in 1..=500 {
        folder.append(&format!("in/{id:03}.json"), &[r#"{"ts_ms":1}"#, &event("c", id, "new")]);
    }
    let (reader, copy) = reader_of(&folder.path("in"));
    let reader = reader.with(&["--key", "ITEM=ID"]);
    for _ in 0..2 {
        let said = reader.catch_up().stderr;
        assert!(!said.contains("warning"), "{said}");
        assert_eq!(items(&copy).len(), 500);
    }
}

#[test]
fn open_batches_share_one_spool() {
    let (folder, name, threads) = (Folder::new(), "x".repeat(20_000), 1..=500);
    for (kind, number) in [("BeginBatch", 1), ("EndBatch", 2)] {
        let part =
            |thread| load_part(kind, thread, 1, number, &[insert(thread * 2 + number, &name)]);
        folder.append("feed", &Vec::from_iter(threads.clone().map(part)));
    }
    let (reader, copy) = reader_of(&folder.path("feed"));
    reader.catch_up();
    assert_eq!(copy.rows("SELECT count(*), min(length(NAME)) FROM ITEM"), rows(&["1000|20000"]));
}

#[test]
fn too_many_open_batches_are_refused() {
    let folder = Folder::new();
    let begins = (1..=10_001).map(|thread| load_part("BeginBatch", thread, 1, 1, &[]));
    let (reader, _copy) = reader_of(&folder.append("feed", &Vec::from_iter(begins)));
    reader.refuses(&["more than 10000 batches are open"]);
}
