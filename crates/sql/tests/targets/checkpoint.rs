//! The checkpoint, the epoch and the lease.

use afterimage_engine::{Checkpoint, Lease, Updates};
use afterimage_model::Error;
use afterimage_testbed::wait_until;

use crate::bench::{Bench, commit};
use crate::events::{INT, Source};

on_every_database![
    the_checkpoint_and_the_data_commit_together,
    a_claim_fences_the_earlier_writer,
    a_fenced_writer_blames_no_row,
    a_removed_pipeline_does_not_revive_an_old_writer,
    nothing_commits_after_an_error,
    a_lease_ends_with_its_connection,
    deleting_the_checkpoint_leaves_the_data_and_other_pipelines,
];

fn updates(entries: &[(&str, Option<&str>)]) -> Updates {
    entries.iter().map(|&(key, value)| (key.to_owned(), value.map(str::to_owned))).collect()
}

fn item() -> Source {
    Source::new("item", &[("*id", INT)])
}

fn the_checkpoint_and_the_data_commit_together(bench: &Bench) {
    let mut target = bench.connect("default", &[]);
    assert_eq!(
        [target.read_checkpoint(), target.claim()],
        [Ok(Checkpoint::default()), Ok(Checkpoint::default())]
    );
    target.commit(updates(&[("a", Some("1")), ("b", Some("1"))])).unwrap();
    target.apply(&[item().insert("1")]).unwrap();
    target.commit(updates(&[("a", Some("2")), ("b", None)])).unwrap();
    target.apply(&[item().clear(), item().insert("2")]).unwrap();
    assert_eq!(bench.table("item"), ["1"]);
    let peeked = bench.connect("default", &[]).read_checkpoint().unwrap();
    drop(target);

    assert_eq!(peeked.entries().collect::<Vec<_>>(), [("a", "2")]);
    assert_eq!(bench.connect("default", &[]).claim(), Ok(peeked));
    assert_eq!(bench.table("item"), ["1"]);
}

fn a_claim_fences_the_earlier_writer(bench: &Bench) {
    let (mut old, mut new) = (bench.claimed(&[]), bench.claimed(&[]));
    assert_eq!(commit(&mut *old, &[item().insert("1")]), Err(Error::fenced()));
    bench.connect("other", &[]).claim().unwrap();
    commit(&mut *new, &[item().insert("2")]).unwrap();
    assert_eq!(bench.table("item"), ["2"]);
}

fn a_fenced_writer_blames_no_row(bench: &Bench) {
    let mut old = bench.claimed(&[]);
    commit(&mut *old, &[item().insert("1")]).unwrap();
    let moved = [item().update("1", "2")];
    bench.apply(&moved);
    assert_eq!(old.apply(&moved), Err(Error::fenced()));
}

fn a_removed_pipeline_does_not_revive_an_old_writer(bench: &Bench) {
    let mut old = bench.claimed(&[]);
    bench.connect("default", &[]).delete_checkpoint().unwrap();
    let _new = bench.claimed(&[]);
    assert_eq!(old.commit(Updates::new()), Err(Error::fenced()));
}

fn nothing_commits_after_an_error(bench: &Bench) {
    let (mut target, t) = (bench.claimed(&[]), item());
    assert!(target.apply(&[t.insert("1"), t.update("2", "3")]).is_err());
    assert!(target.commit(updates(&[("a", Some("1"))])).is_err());
    if bench.is_mysql() {
        // Its definitions cannot be undone.
        assert_eq!(bench.table("item"), [""; 0]);
    } else {
        assert_eq!(bench.table_names(), ["afterimage_checkpoint"]);
    }
    assert_eq!(bench.connect("default", &[]).read_checkpoint(), Ok(Checkpoint::default()));
}

fn a_lease_ends_with_its_connection(bench: &Bench) {
    let [mut holder, mut standby, mut other] =
        ["a/b", "a/b", "c"].map(|name| bench.connect(name, &[]));
    let leases = [&mut holder, &mut standby, &mut other].map(|target| target.lease().unwrap());
    assert_eq!(leases, [Lease::Held, Lease::Busy, Lease::Held]);
    drop(holder);
    wait_until("the standby has the lease", || standby.lease() == Ok(Lease::Held));
}

fn deleting_the_checkpoint_leaves_the_data_and_other_pipelines(bench: &Bench) {
    bench.apply(&[item().insert("1")]);
    let mut other = bench.connect("other", &[]);
    other.claim().unwrap();
    bench.connect("default", &[]).delete_checkpoint().unwrap();
    assert_eq!(bench.rows("SELECT DISTINCT pipeline FROM afterimage_checkpoint"), ["other"]);
    other.delete_checkpoint().unwrap();
    other.delete_checkpoint().unwrap();
    assert_eq!([bench.table_names(), bench.table("item")], [["item"], ["1"]]);
}
