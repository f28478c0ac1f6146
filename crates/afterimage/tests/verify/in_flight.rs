//! Changes that are on their way are no differences.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use rustix::process::Signal;

use crate::support::{Store, rows};
use crate::{Pair, on_pairs};

on_pairs! { only_the_damage_is_found_under_a_write_load:
    postgres_mysql = postgres mysql, mysql_mysql = mysql mysql, sqlite_postgres = sqlite postgres,
    postgres_sqlite = postgres sqlite,
}

const BUSY: &str = "
    CREATE TABLE account (id int PRIMARY KEY, n int, flag int);
    INSERT INTO account VALUES (1, 0, 0), (2, 0, 0), (3, 0, 0), (4, 0, 0);
    CREATE TABLE entry (n int, note varchar(9)); INSERT INTO entry VALUES (-1, 'kept')";

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn only_the_damage_is_found_under_a_write_load(source: Store, copy: Store) {
    if let Store::Sqlite(_) = source {
        source.execute("PRAGMA journal_mode = WAL");
    }
    let (pair, is_done) = (Pair::loaded(source, copy, BUSY), AtomicBool::new(false));
    let mut running = pair.pipeline.start();
    running.until_following();
    scope(|scope| {
        let _stop = StopOnDrop(&is_done);
        scope.spawn(|| {
            for n in (10..).take_while(|_| !is_done.load(Relaxed)) {
                pair.source.execute(&format!(
                    "BEGIN; UPDATE account SET n = n + 1 WHERE id = 1;
                     UPDATE account SET flag = 1 - flag WHERE id = 2;
                     INSERT INTO account VALUES ({n}, 0, 0); DELETE FROM account WHERE id = {n} - 5;
                     INSERT INTO entry VALUES ({n}, 'new'); COMMIT"
                ));
                sleep(Duration::from_millis(5));
            }
        });
        // So that many rows are in flight for certain.
        running.signal(Signal::STOP);
        sleep(Duration::from_millis(200));
        let mut verifying = pair.pipeline.verb("verify").start();
        sleep(Duration::from_secs(1));
        assert!(verifying.is_alive(), "{}", verifying.stderr());
        running.signal(Signal::CONT);
        assert_eq!(verifying.wait().succeeds().stdout, "");

        pair.damage("UPDATE account SET n = 9 WHERE id = 3");
        pair.damage("DELETE FROM entry WHERE n = -1");
        let expected = ["account different 3 [n] x1", "entry missing -1,kept [] x1"];
        assert_eq!(pair.findings(&["--repair"], 0), expected);
        pair.assert_agrees();
    });
    running.stop();
    pair.pipeline.catch_up();
    pair.copy.assert_equals(&pair.source);
}

on_pairs! { a_repair_does_not_get_ahead_of_a_stopped_pipeline:
    postgres = postgres sqlite, mysql = mysql sqlite, sqlite = sqlite sqlite,
}

fn a_repair_does_not_get_ahead_of_a_stopped_pipeline(source: Store, copy: Store) {
    let pair = Pair::loaded(source, copy, BUSY);
    pair.source.execute("INSERT INTO entry VALUES (1, 'late')");
    let verify = pair.pipeline.verb("verify");
    assert_eq!(verify.run().says("is stopped").code, Some(3));
    verify.with(&["--repair"]).run().fails_with(&["is stopped", "--once"]);
    pair.pipeline.catch_up();
    assert_eq!(pair.copy.rows("SELECT count(*) FROM entry"), rows(&["2"]));
}

#[test]
fn a_quiet_mysql_pipeline_into_its_own_server_is_not_waited_for() {
    let pair = Pair::loaded(Store::mysql(), Store::mysql(), BUSY);
    let mut running = pair.pipeline.start();
    running.until_following();
    pair.damage("DELETE FROM account WHERE id = 4");
    assert_eq!(pair.findings(&[], 3), ["account missing 4 [] x1"]);
}
