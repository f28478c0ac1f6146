//! Exactly once, fencing, leases and the commit policy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use afterimage_engine::{CommitPolicy, Endpoints, Lease, Updates};
use afterimage_memory::{Call, Database, Fault, Server};
use afterimage_model::{ErrorKind, Event};

use crate::bank::{Bank, assert_equal, assert_transfers_were_whole, clears, rows};
use crate::pipeline::{
    Databases, OneFault, at_each_call, eager, run_once, run_supervised, wait_until, while_running,
};

const TABLES: &[&str] = &["account", "journal"];

/// A bank, and a copy that has its load and lacks this many transfers.
fn behind_by(transfers: usize) -> (Bank, Server<Database>) {
    let (mut bank, copy) = (Bank::open(1), eager("copy"));
    run_once(&Databases(&bank.server, &copy), &[]).unwrap();
    (0..transfers).for_each(|_| bank.transfer());
    (bank, copy)
}

#[test]
fn a_fault_at_any_call_to_either_end_loses_and_repeats_no_change() {
    for is_at_source in [true, false] {
        let calls = at_each_call(|call, fault| {
            let (bank, copy) = behind_by(5);
            let server = if is_at_source { &bank.server } else { &copy };
            let script = OneFault::at(server, call, fault, |_| true);
            run_supervised(&Databases(&bank.server, &copy), &[]);
            assert_equal(&bank.server, &copy, TABLES);
            assert_transfers_were_whole(&copy);
            assert_eq!(clears(&copy, "account"), 0);
            script
        });
        assert!(calls > 5, "{calls} calls cannot cover five transfers");
    }
}

#[test]
fn a_reload_is_not_repeated_when_a_later_commit_fails() {
    let commits = at_each_call(|commit, fault| {
        let (bank, copy) = behind_by(3);
        let script = OneFault::at(&copy, commit, fault, |call| call == Call::Commit);
        run_once(&Databases(&bank.server, &copy), &[("reload", "journal")]).unwrap();
        assert_equal(&bank.server, &copy, TABLES);
        let is_loaded_row = |pair: &&[Event]| matches!(pair, [Event::Begin(it), Event::Change(row)] if it.bulk && row.table.name.table == "journal" && !row.after.is_empty());
        let loads: usize = copy
            .state()
            .data
            .log
            .iter()
            .map(|it| it.windows(2).filter(is_loaded_row).count())
            .sum();
        assert_eq!(loads, 1);
        script
    });
    assert!(commits > 3, "{commits}");
}

#[test]
fn a_writer_that_was_fenced_commits_neither_rows_nor_checkpoint() {
    let (bank, copy) = behind_by(1);
    let endpoints = Databases(&bank.server, &copy);
    let mut stale = endpoints.target().unwrap();
    stale.claim().unwrap();
    run_once(&endpoints, &[]).unwrap();
    let checkpoint = copy.state().checkpoint.clone();

    stale
        .apply(&Event::clearing(
            &bank.server.state().data.tables.definitions(&Default::default())[0],
        ))
        .unwrap();
    let error = stale.commit(Updates::from([("position".to_owned(), None)])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fenced);
    assert_eq!(copy.state().checkpoint, checkpoint);
    assert_equal(&bank.server, &copy, TABLES);
}

#[test]
fn a_copy_that_is_overtaken_after_its_claim_takes_the_released_log_for_no_gap() {
    let (bank, copy) = behind_by(40);
    let endpoints = Databases(&bank.server, &copy);
    let old_checkpoint = copy.state().checkpoint.clone();
    while_running(&endpoints, || {
        wait_until(|| bank.server.state().data.purged >= 40);
        wait_until(|| rows(&copy.state().data.tables, "journal").len() == 40);
    });
    // The claim finds the old checkpoint, and the standby's work shows from the next call on.
    let mut new_checkpoint = Some(std::mem::replace(&mut copy.state().checkpoint, old_checkpoint));
    assert_eq!(run_once(&endpoints, &[]).unwrap_err().kind(), ErrorKind::Gap);
    let (server, mut has_claimed) = (copy.clone(), false);
    copy.on_call(move |call| {
        if let Some(checkpoint) = new_checkpoint.take_if(|_| has_claimed) {
            server.state().checkpoint = checkpoint;
        }
        has_claimed |= call == Call::Claim;
        None
    });
    run_once(&endpoints, &[]).unwrap();
    assert_equal(&bank.server, &copy, TABLES);
}

#[test]
fn a_second_copy_claims_nothing_until_the_lease_is_free() {
    let (bank, copy) = behind_by(2);
    let endpoints = Databases(&bank.server, &copy);
    let mut holder = endpoints.target().unwrap();
    assert_eq!(holder.lease(), Ok(Lease::Held));
    let (tries, claims) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counters = [(Call::Lease, tries.clone()), (Call::Claim, claims.clone())];
    copy.on_call(move |call| {
        counters
            .iter()
            .for_each(|(of, n)| _ = n.fetch_add(usize::from(*of == call), Ordering::Relaxed));
        None
    });
    while_running(&endpoints, || {
        wait_until(|| tries.load(Ordering::Relaxed) >= 3);
        assert_eq!(claims.load(Ordering::Relaxed), 0);
        drop(holder);
        wait_until(|| rows(&copy.state().data.tables, "journal").len() == 2);
    });
    assert_equal(&bank.server, &copy, TABLES);
}

#[test]
fn a_rejected_change_ends_the_run_and_is_not_skipped() {
    let (mut bank, copy) = behind_by(0);
    bank.add_row("journal");
    let duplicate = bank.server.state().data.log.last().unwrap().clone();
    copy.state().data.commit(duplicate).unwrap();
    bank.transfer();
    for _ in 0..2 {
        let error = run_once(&Databases(&bank.server, &copy), &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected);
        assert_eq!(rows(&copy.state().data.tables, "journal").len(), 1);
    }
}

#[test]
fn a_checkpoint_is_refused_for_another_source() {
    let (_, copy) = behind_by(0);
    let checkpoint = copy.state().checkpoint.clone();
    let error = run_once(&Databases(&Server::new("other"), &copy), &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fatal);
    assert_eq!(copy.state().checkpoint, checkpoint);
}

#[test]
fn a_server_that_is_down_at_the_start_is_an_error() {
    let (bank, copy) = behind_by(1);
    copy.on_call(|_| Some(Fault::Fail));
    let error = run_once(&Databases(&bank.server, &copy), &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Transient);
}

#[test]
fn the_target_decides_whether_an_idle_source_is_reason_to_commit() {
    for (commits_when_idle, expected_commits) in [(true, 4), (false, 1)] {
        let (mut bank, copy) = behind_by(0);
        let max_age = Duration::from_secs(3600);
        copy.state().commit_policy =
            CommitPolicy { commits_when_idle, max_age, ..CommitPolicy::default() };
        let (server, reads) = (bank.server.clone(), Arc::new(AtomicUsize::new(0)));
        let counter = reads.clone();
        server.on_call(move |call| {
            counter.fetch_add(usize::from(call == Call::Read), Ordering::Relaxed);
            None
        });
        let earlier = copy.state().data.log.len();
        while_running(&Databases(&server, &copy), || {
            for transfers in 1..=4 {
                bank.transfer();
                // By then the source has read the transfer, and has said that it is idle.
                let later = reads.load(Ordering::Relaxed) + 3;
                wait_until(|| reads.load(Ordering::Relaxed) >= later);
                let arrived = || rows(&copy.state().data.tables, "journal").len();
                wait_until(|| arrived() == if commits_when_idle { transfers } else { 0 });
            }
        });
        assert_equal(&server, &copy, TABLES);
        let commits = copy.state().data.log[earlier..].iter().filter(|it| !it.is_empty()).count();
        assert_eq!(commits, expected_commits);
    }
}

#[test]
fn a_target_that_waits_for_a_fuller_batch_still_commits_by_age() {
    let (mut bank, copy) = (Bank::open(1), Server::<Database>::new("copy"));
    let max_age = Duration::from_millis(50);
    copy.state().commit_policy =
        CommitPolicy { commits_when_idle: false, max_age, ..CommitPolicy::default() };
    let server = bank.server.clone();
    while_running(&Databases(&server, &copy), || {
        for transfers in 1..=2 {
            bank.transfer();
            wait_until(|| rows(&copy.state().data.tables, "journal").len() == transfers);
        }
    });
    assert_equal(&server, &copy, TABLES);
}
