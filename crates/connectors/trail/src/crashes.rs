//! Kills a writer at each step of a commit, and of the recovery that follows. Only this crate's
//! own tests are built with it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use afterimage_engine::{Key, KeyOwner, Target, Updates};
use afterimage_model::{Cell, Change, Column, Event, Table, TableName, Transaction, Type};
use rustix::process::{Signal, getpid, kill_process};
use tempfile::TempDir;

use crate::target::TrailTarget;
use crate::write::Step;
use crate::{Audit, AuditedConnection, Filter, Status, Trail, sql_error};

/// How many steps are left before the crash. At zero there is none.
static STEPS_LEFT: AtomicUsize = AtomicUsize::new(0);
const VICTIM: &str = "AFTERIMAGE_VICTIM";

pub(crate) fn reached(step: Step) {
    let burn = |left: usize| left.checked_sub(1);
    if STEPS_LEFT.fetch_update(Ordering::SeqCst, Ordering::SeqCst, burn) == Ok(1) {
        eprint!("{step:?}");
        kill_process(getpid(), Signal::KILL).unwrap();
    }
}

/// Does this process's part, if [`crash`] started it.
fn as_victim(work: impl FnOnce(&Path)) {
    if let Ok(orders) = std::env::var(VICTIM) {
        let (steps, folder) = orders.split_once(' ').unwrap();
        STEPS_LEFT.store(steps.parse().unwrap(), Ordering::SeqCst);
        work(Path::new(folder));
        std::process::exit(0);
    }
}

/// Runs the calling test in another process. Returns the step where it died, if it did.
fn crash(folder: &Path, steps: usize) -> Option<String> {
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(VICTIM, format!("{steps} {}", folder.display()))
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() || output.status.signal() == Some(9), "{said}");
    Some(said).filter(|_| !output.status.success())
}

fn audited(folder: &Path, sql: &str) {
    let (database, trail) = (folder.join("app.db"), folder.join("trail"));
    let execute = &mut |it: &mut rusqlite::Statement| it.execute([]).map(drop).map_err(sql_error);
    let connection = AuditedConnection::open(&database, &trail, Audit::default()).unwrap();
    connection.run(sql, execute, &mut |_| {}).unwrap();
}

/// The first cell of each row that was inserted, in order, by status. The trail must be sound.
fn inserted(folder: &Path, status: Status) -> Vec<String> {
    let trail = Trail::open(&folder.join("trail")).unwrap();
    let (mut ids, mut values) = (Vec::new(), Vec::new());
    let note = &mut |it: &crate::Notification| {
        ids.push(it.transaction_id.clone());
        Ok(())
    };
    match status {
        Status::Aborted => trail.list_aborted(&Filter::default(), note).unwrap(),
        _ => trail.list(&Filter::default(), note).unwrap(),
    }
    ids.dedup();
    for id in ids {
        let shown = trail.show(&id, &mut |recorded| {
            assert_eq!(recorded.status, status);
            if let Event::Change(change) = recorded.action.event {
                values.push(change.after.get(0).value().unwrap().to_owned());
            }
            Ok(())
        });
        shown.unwrap();
    }
    assert_eq!(trail.check().unwrap().problems, [""; 0]);
    values
}

fn assert_nothing_is_prepared(folder: &Path) {
    let trail = Trail::open(&folder.join("trail")).unwrap();
    for number in trail.folder.sequence_files().unwrap() {
        let mut file = trail.file(number).unwrap();
        let mut offset = file.start;
        while !file.ends_at(offset).unwrap() {
            let (item, end) = file.item(offset).unwrap().unwrap();
            assert!(!matches!(item, crate::format::Item::Run(Status::Prepared)), "in {number}");
            offset = end;
        }
    }
}

#[test]
fn a_users_transaction_is_in_the_trail_exactly_if_it_is_in_the_database() {
    // The table a has a file already, and b gets its first.
    as_victim(|folder| {
        audited(folder, "BEGIN; INSERT INTO a VALUES (2); INSERT INTO b VALUES (3); COMMIT")
    });
    let mut steps = Vec::new();
    for steps_left in 1.. {
        let folder = TempDir::new().unwrap();
        let folder = folder.path();
        let plain = rusqlite::Connection::open(folder.join("app.db")).unwrap();
        plain.execute_batch("CREATE TABLE a (n INTEGER); CREATE TABLE b (n INTEGER)").unwrap();
        audited(folder, "INSERT INTO a VALUES (1)");
        let Some(step) = crash(folder, steps_left) else { break };
        let has_committed = matches!(step.as_str(), "Committed" | "FileMarked");
        if step == "Prepared" {
            assert_eq!(crash(folder, 1).unwrap(), "TailMarked");
            assert_eq!(crash(folder, 2).unwrap(), "TailMarked");
            assert_eq!(inserted(folder, Status::Aborted), ["2", "3"]);
        }
        audited(folder, "INSERT INTO b VALUES (4)");

        let sql =
            "SELECT group_concat(n ORDER BY n) FROM (SELECT n FROM a UNION ALL SELECT n FROM b)";
        let stored: String = plain.query_row(sql, [], |row| row.get(0)).unwrap();
        assert_eq!(stored, if has_committed { "1,2,3,4" } else { "1,4" }, "after {step}");
        assert_nothing_is_prepared(folder);
        assert_eq!(inserted(folder, Status::Committed).join(","), stored, "after {step}");
        steps.push(step);
    }
    let all = "FileCreated FileWritten FileWritten Prepared Committed FileMarked FileMarked";
    assert_eq!(steps.join(" "), all);
}

/// Delivers the transactions 1 to 3 that the checkpoint lacks, in one commit.
fn deliver(folder: &Path) {
    let mut target = TrailTarget::new(&folder.join("trail"), "default", 1).unwrap();
    let position: Key<u32> = Key::new(KeyOwner { name: "the test", version: 1 }, "position");
    let done = target.claim().unwrap().read(&position).unwrap().unwrap_or(0);
    let (name, columns) = (TableName::new("", "a"), vec![Column::new("n", Type::Integer)]);
    let table = Table::new(name, columns, vec![0], jiff::Timestamp::UNIX_EPOCH);
    for n in (done + 1..=3).map(|n| n.to_string()) {
        let row = [Cell::Value(&n)].into_iter().collect();
        let change = Event::Change(Change::insert(table.clone().into(), row));
        let begin = Event::Begin(Transaction { id: Some(n), ..Transaction::default() });
        target.apply(&[begin, change, Event::End]).unwrap();
    }
    target.commit(Updates::from([position.set(&3)])).unwrap();
}

#[test]
fn a_pipeline_resumes_with_each_transaction_once() {
    as_victim(deliver);
    let mut steps = Vec::new();
    for steps_left in 1.. {
        let folder = TempDir::new().unwrap();
        let Some(step) = crash(folder.path(), steps_left) else { break };
        deliver(folder.path());
        assert_nothing_is_prepared(folder.path());
        assert_eq!(inserted(folder.path(), Status::Committed), ["1", "2", "3"], "after {step}");
        steps.push(step);
    }
    steps.dedup();
    assert_eq!(steps, ["FileCreated", "FileWritten", "Prepared", "Committed", "FileMarked"]);
}
