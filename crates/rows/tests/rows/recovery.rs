//! A store that does not fit the target's checkpoint.

use std::fs;

use afterimage_engine::{Lease, Target};
use afterimage_model::ErrorKind;

use crate::bench::{Bench, stream, table};

#[track_caller]
fn assert_gap(bench: &Bench, phrase: &str) {
    let error = bench.start().err().expect("the run started");
    assert!(error.kind() == ErrorKind::Gap && error.message().contains(phrase), "{error}");
}

#[test]
fn a_missing_or_restored_store_is_a_gap_that_a_reload_closes() {
    let item = &table(&["id"], &[0]);
    for is_restored in [false, true] {
        let mut bench = Bench::loaded(item, &["1"]);
        let backup = fs::read(bench.path()).unwrap();
        bench.send([stream(item, &[">2"])]);
        fs::remove_file(bench.path()).unwrap();
        if is_restored {
            fs::write(bench.path(), backup).unwrap();
        }
        assert_gap(&bench, if is_restored { "out of step" } else { "is missing" });
        bench.config.answers_gap = true;
        assert_eq!(bench.reload(item, &["1"]), "bulk( > ) bulk( >1 )");
        bench.config.answers_gap = false;
        assert_eq!(bench.reload(item, &["1"]), "");
    }
}

#[test]
fn a_reload_is_no_answer_to_a_loss_after_its_run_has_committed() {
    let mut bench = Bench::new();
    bench.config.answers_gap = true;
    let (mut target, first) = bench.start_as("one").unwrap();
    target.commit(first).unwrap();
    drop(target);
    fs::remove_file(bench.path()).unwrap();
    assert_eq!(bench.start_as("one").err().map(|error| error.kind()), Some(ErrorKind::Gap));
}

#[test]
fn another_pipelines_store_is_never_overwritten_or_removed() {
    let item = &table(&["id"], &[0]);
    let (owner, mut intruder) = (Bench::loaded(item, &["1"]), Bench::new());
    intruder.config = owner.config.clone();
    (intruder.config.pipeline, intruder.config.answers_gap) = ("other".to_owned(), true);
    assert_gap(&intruder, "belongs to the pipeline test");
    assert!(intruder.connect().delete_checkpoint().is_err());
    let running = owner.start().unwrap();
    assert!(intruder.connect().lease().is_err());
    drop(running);
    assert_eq!(owner.reload(item, &["1"]), "");
}

#[test]
fn a_file_that_is_no_store_is_left_alone() {
    let mut bench = Bench::new();
    bench.config.answers_gap = true;
    fs::write(bench.path(), "some notes that someone would miss").unwrap();
    assert!(bench.start().err().unwrap().message().ends_with("is no row store"));
    assert_eq!(fs::read(bench.path()).unwrap(), b"some notes that someone would miss");
}

#[test]
fn a_second_copy_waits_for_the_store() {
    let bench = Bench::new();
    let (first, mut second) = (bench.start().unwrap(), bench.connect());
    assert_eq!(second.lease(), Ok(Lease::Busy));
    assert!(second.claim().is_err());
    drop(first);
    assert_eq!(second.lease(), Ok(Lease::Unavailable));
    assert!(bench.start().is_ok(), "a copy that has only asked for the lease holds the store");
}

#[test]
fn a_store_is_not_left_out_by_accident_nor_trusted_after_runs_without_it() {
    let item = &table(&["id"], &[0]);
    let mut bench = Bench::loaded(item, &["1"]);
    let path = bench.config.path.take();
    assert_gap(&bench, "now has none");
    bench.config.answers_gap = true;
    bench.send([stream(item, &[">2"])]);
    (bench.config.path, bench.config.answers_gap) = (path, false);
    assert_eq!(bench.reload(item, &["1"]), "bulk( > ) bulk( >1 )");
}
