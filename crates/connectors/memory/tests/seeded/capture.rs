//! The join of a load with the stream, while the application writes at every step.

use std::sync::{Arc, Mutex};

use afterimage_memory::{Call, Database, Fault, Server};
use afterimage_model::ErrorKind;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::bank::{ACCOUNTS, Bank, assert_equal, assert_transfers_were_whole, clears, rows};
use crate::pipeline::{
    Databases, OneFault, at_each_call, eager, run_once, run_supervised, seeded_faults, side_by_side,
};

const TABLES: &[&str] = &["account", "journal"];

#[test]
fn a_fault_at_any_call_of_a_first_load_still_joins_it_to_the_stream() {
    for is_at_source in [true, false] {
        let calls = at_each_call(|call, fault| {
            let (mut bank, copy) = (Bank::open(2), eager("copy"));
            bank.transfer();
            let server = bank.server.clone();
            let (faulty, busy) = if is_at_source { (&server, &copy) } else { (&copy, &server) };
            let script = OneFault::at(faulty, call, fault, |_| true);
            let mut transfers = 0..12;
            busy.on_call(move |_| {
                transfers.next().and_then(|_| {
                    bank.transfer();
                    None
                })
            });
            run_supervised(&Databases(&server, &copy), &[]);
            busy.on_call(|_| None);
            run_supervised(&Databases(&server, &copy), &[]);
            assert_equal(&server, &copy, TABLES);
            assert_transfers_were_whole(&copy);
            script
        });
        assert!(calls > ACCOUNTS, "{calls} calls cannot cover the load");
    }
}

#[test]
fn seeded_runs_with_new_tables_reloads_and_faults_end_equal() {
    side_by_side(0..64, |seed| {
        let (bank, copy) = (Arc::new(Mutex::new(Bank::open(seed))), eager("copy"));
        let server = bank.lock().unwrap().server.clone();
        let mut random = StdRng::seed_from_u64(seed);
        for round in 0..3 {
            let (mut faults, mut writes) = (seeded_faults(random.random()), 0..25);
            let (writer, mut choices) = (bank.clone(), StdRng::seed_from_u64(random.random()));
            server.on_call(move |call| {
                match writes.next().map(|_| choices.random_range(0..8)) {
                    Some(0) => writer.lock().unwrap().add_row(["late", "later"][round % 2]),
                    Some(1..5) => writer.lock().unwrap().transfer(),
                    _ => {}
                }
                faults(call)
            });
            copy.on_call(seeded_faults(random.random()));
            let reload = [("reload", ["", "account", "journal"][random.random_range(0..3)])];
            let reloads = round > 0 && random.random_ratio(2, 3);
            run_supervised(&Databases(&server, &copy), if reloads { &reload } else { &[] });
        }
        server.on_call(|_| None);
        run_supervised(&Databases(&server, &copy), &[]);
        assert_equal(&server, &copy, &["account", "journal", "late", "later"]);
        assert_transfers_were_whole(&copy);
    });
}

#[test]
fn an_interrupted_load_keeps_the_rows_that_it_had_sent() {
    let (mut bank, copy) = (Bank::open(3), eager("copy"));
    bank.transfer();
    let script = OneFault::at(&bank.server, ACCOUNTS, Fault::Fail, |call| call == Call::Scan);
    run_once(&Databases(&bank.server, &copy), &[]).unwrap();
    assert!(script.has_struck());
    assert_equal(&bank.server, &copy, TABLES);
    assert_eq!((clears(&copy, "account"), clears(&copy, "journal")), (0, 0));
}

/// A copy that lacks one row of the journal, which the log has lost, and one that it still has.
fn after_a_purge() -> (Server<Database>, Server<Database>) {
    let (mut bank, copy) = (Bank::open(4), eager("copy"));
    run_once(&Databases(&bank.server, &copy), &[]).unwrap();
    bank.add_row("journal");
    let end = bank.server.state().data.log.len();
    bank.server.state().data.purged = end;
    bank.add_row("journal");
    (bank.server, copy)
}

#[test]
fn a_purged_log_is_a_gap_until_every_table_is_reloaded() {
    let (bank, copy) = after_a_purge();
    for settings in [&[][..], &[("reload", "account")], &[]] {
        let error = run_once(&Databases(&bank, &copy), settings).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Gap);
        assert_eq!(rows(&copy.state().data.tables, "journal"), []);
    }
    run_once(&Databases(&bank, &copy), &[("reload", "")]).unwrap();
    assert_equal(&bank, &copy, TABLES);
}

#[test]
fn an_accepted_gap_loses_only_what_was_purged() {
    let (bank, copy) = after_a_purge();
    run_once(&Databases(&bank, &copy), &[("accept_gap", "true")]).unwrap();
    run_once(&Databases(&bank, &copy), &[]).unwrap();
    let journal = rows(&bank.state().data.tables, "journal");
    assert_eq!(rows(&copy.state().data.tables, "journal"), journal[1..]);
}

#[test]
fn a_skipped_load_stays_skipped_whichever_commit_fails() {
    let commits = at_each_call(|commit, fault| {
        let (mut bank, copy) = (Bank::open(5), eager("copy"));
        let script = OneFault::at(&copy, commit, fault, |call| call == Call::Commit);
        run_once(&Databases(&bank.server, &copy), &[("load", "skip")]).unwrap();
        bank.add_row("journal");
        run_once(&Databases(&bank.server, &copy), &[]).unwrap();
        assert_equal(&bank.server, &copy, &["journal"]);
        assert_eq!(rows(&copy.state().data.tables, "account"), []);
        script
    });
    assert!(commits > 2, "{commits}");
}
