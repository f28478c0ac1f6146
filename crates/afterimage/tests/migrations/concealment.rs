//! What a rule hides stays hidden through a migration.

use std::fs;

use tempfile::TempDir;

use crate::migration::{KINDS, Kind, in_parallel};
use crate::support::{Afterimage, Store};

const CLIENT: &str = "CREATE TABLE t (id int PRIMARY KEY, secret varchar(9), note varchar(9));
                      INSERT INTO t VALUES (1, 'SECRET', 'shown')";

struct Ruled {
    source: Store,
    folder: TempDir,
    /// To a file of messages, and to a database.
    pipelines: [Afterimage; 2],
    copy: Store,
}

impl Ruled {
    fn new(source: Kind) -> Self {
        let (source, copy, folder) = (source(), Store::sqlite(), TempDir::new().unwrap());
        source.execute(CLIENT);
        let [feed, config] = ["feed.xml", "rules.toml"].map(|name| folder.path().join(name));
        let targets = [feed.display().to_string(), copy.url()];
        let pipelines = targets.map(|target| {
            Afterimage::replicate(source.url(), target)
                .with(&["--config", config.to_str().unwrap()])
        });
        let ruled = Self { source, folder, pipelines, copy };
        ruled.hide("t", "secret");
        ruled.pipelines.iter().for_each(|pipeline| drop(pipeline.catch_up()));
        ruled
    }

    fn hide(&self, table: &str, column: &str) {
        let rule = format!("[[rules]]\ntable = '{table}'\ndrop = ['{column}']");
        fs::write(self.folder.path().join("rules.toml"), rule).unwrap();
    }

    /// Each pipeline may go on or stop, and its exit codes are returned.
    fn run(&self, options: &[&str]) -> [Option<i32>; 2] {
        let run = |pipeline: &Afterimage| pipeline.with(options).with(&["--once"]).run().code;
        let codes = self.pipelines.each_ref().map(run);
        self.assert_hidden();
        codes
    }

    #[track_caller]
    fn assert_hidden(&self) {
        let messages = fs::read_to_string(self.folder.path().join("feed.xml")).unwrap();
        for sent in [messages, format!("{:?}", self.copy.contents())] {
            assert!(sent.contains("shown") && !sent.contains("SECRET"), "{sent}");
        }
    }
}

#[test]
fn a_rule_that_names_a_renamed_column_stops_until_it_is_mended() {
    in_parallel(KINDS, |source| {
        let ruled = Ruled::new(source);
        let mut running = ruled.pipelines.each_ref().map(Afterimage::start);
        running.iter_mut().for_each(|running| running.until_following());
        ruled.source.execute(
            "ALTER TABLE t RENAME COLUMN secret TO code; INSERT INTO t VALUES (2, 'SECRET', 'a')",
        );
        running.into_iter().for_each(|running| drop(running.wait().fails_with(&["secret"])));
        assert_eq!(ruled.run(&[]), [Some(2); 2]);
        ruled.hide("t", "code");
        assert_eq!(ruled.run(&[]), [Some(0); 2]);
        assert_eq!(ruled.copy.rows("SELECT * FROM t").len(), 2);
    });
}

#[test]
fn changes_from_before_a_rename_stay_hidden_under_the_mended_rule() {
    let renames = [("RENAME COLUMN secret TO code", "t", "code"), ("RENAME TO u", "u", "secret")];
    let cases = renames.into_iter().flat_map(|rename| KINDS.map(|source| (rename, source)));
    in_parallel(cases, |((rename, table, column), source)| {
        let ruled = Ruled::new(source);
        ruled
            .source
            .execute(&format!("INSERT INTO t VALUES (2, 'SECRET', 'a'); ALTER TABLE t {rename}"));
        ruled.hide(table, column);
        ruled.run(&["--accept-gap"]);
        assert_eq!(ruled.run(&["--reload"]), [Some(0); 2]);
        assert_eq!(ruled.copy.rows(&format!("SELECT * FROM {table}")).len(), 2);
    });
}

#[test]
fn a_hidden_column_stays_hidden_when_another_takes_its_name() {
    let add = "ALTER TABLE t RENAME COLUMN secret TO x; ALTER TABLE t ADD COLUMN secret int";
    let swap =
        "ALTER TABLE t RENAME COLUMN secret TO x; ALTER TABLE t RENAME COLUMN note TO secret;
                ALTER TABLE t RENAME COLUMN x TO note";
    let cases = [add, swap].into_iter().flat_map(|change| KINDS.map(|source| (change, source)));
    in_parallel(cases, |(change, source)| {
        let ruled = Ruled::new(source);
        ruled.source.execute(&format!("{change}; UPDATE t SET id = 2"));
        for _ in 0..2 {
            assert_eq!(ruled.run(&[]), [Some(1); 2], "after {change}");
        }
    });
}

#[test]
fn a_hidden_value_is_sent_through_no_other_table() {
    let ruled = Ruled::new(Store::postgres);
    let mut running = ruled.pipelines.each_ref().map(Afterimage::start);
    running.iter_mut().for_each(|running| running.until_following());
    // What pg_repack makes, and then a table that is taken on by the same poll or a later one.
    ruled.source.execute(
        "CREATE SCHEMA repack; CREATE TABLE repack.log_1 (id bigserial PRIMARY KEY, row public.t);
         CREATE TABLE repack.table_1 (LIKE t INCLUDING ALL); INSERT INTO repack.table_1 TABLE t;
         INSERT INTO repack.log_1 (row) SELECT t FROM t; CREATE TABLE later (id int PRIMARY KEY)",
    );
    running[1].until("the later table", || ruled.copy.try_rows("SELECT * FROM later").is_ok());
    running.into_iter().for_each(|running| drop(running.stop()));
    assert_eq!(ruled.run(&[]), [Some(0); 2]);

    ruled.source.execute(
        "CREATE TYPE change AS (rows t[]); CREATE TABLE history (id int PRIMARY KEY, was change);
         INSERT INTO history SELECT 1, ROW(ARRAY[t])::change FROM t",
    );
    ruled.pipelines.iter().for_each(|it| drop(it.refuses(&["was", "whole rows of public.t"])));
    ruled.assert_hidden();
}

#[test]
fn a_table_that_is_swapped_aside_is_withheld_until_it_is_asked_for() {
    let swap = format!("ALTER TABLE t RENAME TO aside; {CLIENT}");
    let swaps = [&swap, "CREATE TABLE aside LIKE t; INSERT INTO aside SELECT * FROM t", &swap];
    in_parallel(KINDS.into_iter().zip(swaps), |(source, swap)| {
        let ruled = Ruled::new(source);
        ruled.source.execute(swap);
        // Messages get past a replaced table only with a clear.
        assert_eq!(ruled.run(&["--reload", "t"]), [Some(0); 2]);
        ruled.source.execute("INSERT INTO aside VALUES (2, 'SECRET', 'a')");
        assert_eq!(ruled.run(&[]), [Some(0); 2]);
        ruled.pipelines[1].catch_up().says("aside is not sent");

        ruled.hide("*", "secret");
        assert_eq!(ruled.run(&["--reload", "aside"]), [Some(0); 2]);
        assert_eq!(ruled.copy.rows("SELECT * FROM aside").len(), 2);
    });
}

#[test]
fn a_copy_that_renames_a_hidden_column_is_refused() {
    let fill =
        "CREATE TABLE _t_new (id int PRIMARY KEY, was varchar(9), note varchar(9), secret int);
                INSERT INTO _t_new SELECT t.*, NULL FROM t";
    let replace = "DROP TABLE t; ALTER TABLE _t_new RENAME TO t";
    let swaps = [replace, "RENAME TABLE t TO _t_old, _t_new TO t", replace];
    in_parallel(KINDS.into_iter().zip(swaps), |(source, swap)| {
        let ruled = Ruled::new(source);
        ruled.source.execute(&format!("{fill}; {swap}"));
        ruled.pipelines[1].refuses(&["rebuilt with was in the place of secret"]);
        assert_eq!(ruled.run(&[]), [Some(1); 2]);
        ruled.source.execute("UPDATE t SET was = NULL");
        assert_eq!(ruled.run(&["--reload", "t"]), [Some(0); 2]);
    });
}
