//! The bulk load, and the options that steer it.

use crate::pair::{ENTRIES, Pair};
use crate::support::{Afterimage, SqliteFile, rows};

pub const MANY: &str = "
    CREATE TABLE many (id INTEGER PRIMARY KEY, body TEXT);
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 15000)
    INSERT INTO many SELECT i, printf('%.2000c', 'x') FROM n;";

#[test]
fn a_killed_load_is_done_again_and_joins_the_log() {
    let pair = Pair::new(&format!("{ENTRIES} {MANY}"));
    let mut running = pair.pipeline.start();
    running.until_loading();
    pair.execute("UPDATE entry SET note = 'changed'; DELETE FROM many WHERE id % 100 = 0");
    assert!(!running.kill().stderr.contains("following changes"));
    pair.execute("UPDATE many SET id = -id WHERE id % 50 = 0");
    pair.pipeline.catch_up();
    let digest =
        "SELECT count(*), sum(id), sum(length(body)), (SELECT max(note) FROM entry) FROM many";
    assert_eq!(pair.copy.rows(digest), pair.source.rows(digest));
}

#[test]
fn a_filled_target_is_refused_before_the_source_is_touched() {
    let pair = Pair::new(ENTRIES);
    pair.copy.connect().execute_batch(&ENTRIES.replace("one", "other")).unwrap();
    pair.pipeline.refuses(&["already has rows", "--reload entry"]);
    assert_eq!(pair.source.rows("SELECT name FROM sqlite_schema"), rows(&["entry"]));
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal();
}

#[test]
fn load_only_makes_nothing_at_the_source_so_following_it_is_a_gap() {
    let pair = Pair::in_mode("DELETE", ENTRIES);
    pair.pipeline.with(&["--load", "only"]).run().succeeds();
    pair.assert_equal();
    assert_eq!(pair.source.rows("SELECT name FROM sqlite_schema"), rows(&["entry"]));
    pair.pipeline.refuses(&["gap", "--load only"]);
}

#[test]
fn load_skip_carries_only_later_changes_and_a_later_table_whole() {
    let pair = Pair::new(ENTRIES);
    let mut running = pair.pipeline.with(&["--load", "skip"]).start();
    running.until_following();
    pair.execute("INSERT INTO entry VALUES (3, 'three'); CREATE TABLE later AS SELECT 7 AS a");
    running.until("both arrive", || {
        pair.copy.try_rows("SELECT * FROM later").is_ok_and(|it| it.len() == 1)
    });
    assert_eq!(pair.copy.rows("SELECT id FROM entry"), rows(&["3"]));
}

#[test]
fn tables_may_join_and_leave() {
    let pair =
        Pair::new(&format!("{ENTRIES} CREATE TABLE other (a); INSERT INTO other VALUES (1)"));
    let watched = "SELECT DISTINCT tbl_name FROM sqlite_schema WHERE type = 'trigger'";
    pair.pipeline.with(&["--tables", "nothing"]).refuses(&["--tables nothing matches no table"]);
    for table in ["entry", "other"] {
        pair.pipeline.with(&["--tables", table]).catch_up();
        assert_eq!(pair.source.rows(watched), rows(&[table]));
    }
    pair.assert_equal();
}

#[test]
fn key_names_the_key_of_a_table_that_has_none() {
    let pair = Pair::new("CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2)");
    pair.pipeline.with(&["--key", "t=c"]).run().shows_wrong_usage(&["t has no column c"]);
    pair.pipeline.with(&["--key", "t=b"]).catch_up();
    assert_eq!(pair.copy.rows("SELECT name FROM pragma_table_info('t') WHERE pk"), rows(&["b"]));
}

#[test]
fn what_cannot_be_carried_is_named() {
    let pair =
        Pair::new("CREATE VIRTUAL TABLE words USING fts5 (a); CREATE TABLE t (a, b AS (a + 1))");
    pair.pipeline.catch_up().says("leaving out words").says("leaving out b");
}

#[test]
fn a_source_that_is_missing_or_no_database_or_the_target_is_refused() {
    let (pair, other) = (Pair::new(ENTRIES), SqliteFile::new());
    let from_other = Afterimage::replicate(other.url(), pair.copy.url());
    from_other.refuses(&["there is no database"]);
    std::fs::write(other.path(), "not a database, though long enough to be read").unwrap();
    from_other.refuses(&["not a database"]);
    std::fs::hard_link(pair.source.path(), pair.copy.path()).unwrap();
    pair.pipeline.run().shows_wrong_usage(&["are the same"]);
}

#[test]
fn an_accepted_gap_does_not_cover_one_that_opens_during_a_load() {
    let pair = Pair::loaded(ENTRIES);
    pair.execute(MANY);
    let mut running = pair.pipeline.set("on_doubt=stop").with(&["--accept-gap", "--once"]).start();
    running.until_loading();
    pair.execute(
        "BEGIN; CREATE TABLE rebuilt (id INTEGER PRIMARY KEY, note TEXT);
         INSERT INTO rebuilt VALUES (7, 'new');
         DROP TABLE entry; ALTER TABLE rebuilt RENAME TO entry; COMMIT",
    );
    running.wait().fails_with(&["gap", "entry"]);
}
