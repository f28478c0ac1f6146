//! What keeps a repair from doing harm.

use crate::Pair;
use crate::support::{Afterimage, Running, Store, rows};

const TWO: &str = "
    CREATE TABLE a (id int PRIMARY KEY, code text); INSERT INTO a VALUES (1, 'x'), (2, 'y');
    CREATE TABLE b (n int); INSERT INTO b VALUES (1)";

fn loaded() -> Pair {
    Pair::loaded(Store::postgres(), Store::postgres(), TWO)
}

/// Holds each transaction that inserts into `a` at its commit, until `gate` has a row.
fn hold_commits(pair: &Pair) {
    pair.damage(
        "CREATE TABLE gate (); CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE NOT EXISTS (SELECT FROM public.gate) LOOP PERFORM pg_sleep(0.02); END LOOP;
           RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON a INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION hold();
         ALTER TABLE a ENABLE ALWAYS TRIGGER hold",
    );
}

fn until_it_has_a_row(running: &mut Running, store: &Store, query: &str) {
    running.until(query, || !store.rows(query).is_empty());
}

const HELD: &str =
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";

#[test]
fn another_name_or_another_source_takes_force() {
    let (pair, staging) = (loaded(), Store::postgres());
    staging.execute(&format!("{TWO}; DELETE FROM a"));
    let stranger = Afterimage::replicate(staging.url(), pair.copy.url()).verb("verify");
    stranger.with(&["--repair"]).run().shows_wrong_usage(&["other pipelines", "--name"]);
    let named = stranger.named(pair.pipeline.name()).with(&["--repair"]);
    named.run().shows_wrong_usage(&["does not read this source", "--force"]);
    pair.assert_agrees();

    stranger.with(&["--repair", "--force"]).run().succeeds();
    assert_eq!(pair.copy.rows("SELECT count(*) FROM a"), rows(&["0"]));
}

#[test]
fn a_row_deleted_as_its_repair_commits_does_not_come_back() {
    let pair = loaded();
    let mut running = pair.pipeline.start();
    running.until_following();
    pair.damage("DELETE FROM a WHERE id = 1");
    hold_commits(&pair);
    let mut repairing = pair.pipeline.verb("verify").with(&["--repair"]).start();
    until_it_has_a_row(&mut repairing, &pair.copy, HELD);
    pair.source.execute("DELETE FROM a WHERE id = 1; INSERT INTO b VALUES (2)");
    until_it_has_a_row(&mut repairing, &pair.copy, "SELECT 1 FROM b WHERE n = 2");
    pair.damage("INSERT INTO gate DEFAULT VALUES");
    repairing.wait().succeeds();
    assert_eq!(pair.copy.rows("SELECT id FROM a"), rows(&["2"]));
}

#[test]
fn a_write_during_the_repair_is_left_to_the_stopped_pipeline() {
    let pair = loaded();
    pair.damage("DELETE FROM a WHERE id = 1");
    hold_commits(&pair);
    let mut repairing = pair.pipeline.verb("verify").with(&["--repair"]).start();
    until_it_has_a_row(&mut repairing, &pair.copy, HELD);
    pair.source.execute("INSERT INTO b VALUES (7)");
    pair.damage("INSERT INTO gate DEFAULT VALUES");
    repairing.wait().fails_with(&["is stopped", "--once"]);
    pair.pipeline.catch_up();
    assert_eq!(pair.copy.rows("SELECT n FROM b ORDER BY n"), rows(&["1", "7"]));
}

#[test]
fn rows_that_the_target_refuses_are_reported_and_the_next_table_is_repaired() {
    let pair = loaded();
    pair.damage("UPDATE a SET code = 'z'; ALTER TABLE a ADD CHECK (code = 'z'); DELETE FROM b");
    let outcome = pair.pipeline.verb("verify").with(&["--repair"]).run();
    assert_eq!(outcome.says("2 rows are not repaired").code, Some(3));
    assert_eq!(pair.findings(&[], 3), ["a different 1 [code] x1", "a different 2 [code] x1"]);
}

#[test]
fn tables_that_came_or_went_while_the_pipeline_was_stopped_are_named() {
    let pair = loaded();
    pair.source.execute("DROP TABLE b; CREATE TABLE c (n int)");
    let outcome = pair.pipeline.verb("verify").run();
    outcome.says("public.b was not compared").says("public.c was not compared");
}

#[test]
fn a_repair_waits_for_parked_transactions() {
    let pair = loaded();
    pair.damage("ALTER TABLE b ADD CONSTRAINT small CHECK (n < 5)");
    pair.source.execute("INSERT INTO b VALUES (7)");
    pair.pipeline.with(&["--on-error", "park", "--once"]).run();
    pair.damage("ALTER TABLE b DROP CONSTRAINT small");
    pair.pipeline.verb("verify").with(&["--repair"]).run().fails_with(&["parked transactions"]);
    assert_eq!(pair.copy.rows("SELECT n FROM b"), rows(&["1"]));
}

#[test]
fn a_copy_that_is_not_followed_is_repaired() {
    let pair = Pair::new(Store::postgres(), Store::postgres(), TWO);
    pair.pipeline.with(&["--load", "only"]).run().succeeds();
    pair.source.execute("INSERT INTO b VALUES (7)");
    assert_eq!(pair.findings(&["--repair"], 0), ["b missing 7 [] x1"]);
    pair.assert_agrees();
}
