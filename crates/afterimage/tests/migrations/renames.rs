//! Renames, which keep the target's rows, indexes and grants.

use tempfile::TempDir;

use crate::migration::{KINDS, Kind, Migration, T, in_parallel};
use crate::support::{Afterimage, Store, rows};

const RENAMES: [&str; 3] = [
    "UPDATE t SET a = 5 WHERE id = 1; ALTER TABLE t RENAME COLUMN a TO b; INSERT INTO t VALUES (4, 4)",
    "ALTER TABLE t RENAME TO u; UPDATE u SET b = NULL WHERE id = 2",
    "ALTER TABLE u RENAME COLUMN id TO code; DELETE FROM u WHERE code = 3",
];

fn every_pair() -> impl Iterator<Item = (Kind, Kind)> {
    KINDS.into_iter().flat_map(|source| KINDS.map(|target| (source, target)))
}

#[test]
fn columns_and_tables_are_renamed_between_any_two_databases() {
    in_parallel(every_pair(), |(source, target)| {
        for followed in Migration::from(source, T).into(target).follows_exactly(&RENAMES) {
            assert!(!followed.said.contains("loading"), "{}", followed.said);
        }
    });
}

#[test]
fn indexes_and_grants_stay_whoever_made_the_table() {
    let made = [T.split(';').next().unwrap(), ""];
    in_parallel(made, |made| {
        let migration = Migration::from(Store::postgres, T).into_tables(made);
        let extras = "CREATE INDEX mine ON t (a); GRANT SELECT ON t TO PUBLIC";
        for followed in migration.then_at_target(extras).follows_exactly(&RENAMES) {
            let kept = "SELECT pg_get_indexdef('mine'::regclass), has_table_privilege('public', 'u', 'SELECT')";
            let index = "CREATE INDEX mine ON public.u USING btree (b)|t";
            assert_eq!(followed.pair.target.rows(kept), rows(&[index]));
        }
    });
}

#[test]
fn a_rename_that_was_made_by_hand_is_taken_as_done() {
    in_parallel(KINDS, |source| {
        let pair = Migration::from(source, T).into(Store::sqlite).loaded();
        let rename = "ALTER TABLE t RENAME COLUMN a TO b; ALTER TABLE t RENAME TO u";
        pair.target.execute(rename);
        pair.source.execute(&format!("{rename}; INSERT INTO u VALUES (4, 4)"));
        assert!(!pair.assert_catches_up().contains("loading"));

        pair.source
            .execute("UPDATE u SET b = NULL WHERE id = 1; ALTER TABLE u RENAME COLUMN b TO c");
        pair.target.execute("ALTER TABLE u RENAME COLUMN b TO c");
        pair.assert_catches_up();
    });
}

#[test]
fn names_that_pass_from_one_column_to_another_end_right() {
    let setup =
        "CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 2, 3);";
    let migrations: [&[&str]; 3] = [
        &[
            "ALTER TABLE t RENAME COLUMN a TO x; ALTER TABLE t RENAME COLUMN b TO a",
            "ALTER TABLE t RENAME COLUMN x TO b; INSERT INTO t (id, a, b) VALUES (2, 4, 5)",
        ],
        &[
            "ALTER TABLE t ADD COLUMN fresh varchar(9); UPDATE t SET fresh = 'x'",
            "ALTER TABLE t DROP COLUMN a; ALTER TABLE t RENAME COLUMN fresh TO a; UPDATE t SET b = 0",
        ],
        &[
            "ALTER TABLE t RENAME COLUMN a TO old; ALTER TABLE t ADD COLUMN a int; UPDATE t SET a = 9",
        ],
    ];
    let cases = migrations.into_iter().flat_map(|steps| KINDS.map(|source| (steps, source)));
    in_parallel(cases, |(steps, source)| {
        drop(Migration::from(source, setup).into(Store::mysql).follows(steps))
    });
}

#[test]
fn a_table_moves_to_another_schema() {
    let steps = [
        "CREATE SCHEMA archive; ALTER TABLE t SET SCHEMA archive; DELETE FROM archive.t WHERE id = 1",
    ];
    for followed in Migration::from(Store::postgres, T).follows_exactly(&steps) {
        followed.pair.target.execute("TABLE archive.t");
    }
}

#[test]
fn a_trail_passes_renames_and_new_types_on_to_its_readers() {
    let (source, copy, folder) = (Store::mysql(), Store::mysql(), TempDir::new().unwrap());
    let trail = format!("trail:{}", folder.path().display());
    let pipelines =
        [Afterimage::replicate(source.url(), &trail), Afterimage::replicate(&trail, copy.url())];
    let retype = "ALTER TABLE u MODIFY b varchar(9); UPDATE u SET b = 'x' WHERE code = 1";
    for step in [T].into_iter().chain(RENAMES).chain([retype]) {
        source.execute(step);
        pipelines.iter().for_each(|pipeline| drop(pipeline.catch_up()));
        copy.assert_equals(&source);
    }
}

#[test]
fn a_new_letter_case_is_a_rename_where_the_target_tells_them_apart() {
    in_parallel([Store::postgres, Store::mysql], |target| {
        let migration = Migration::from(Store::postgres, T).into(target);
        migration
            .follows_exactly(&[r#"ALTER TABLE t RENAME TO "T"; DELETE FROM "T" WHERE id = 1"#]);
    });
}

#[test]
fn a_name_changes_its_case_in_the_statement_that_swaps_two_others() {
    let setup = "CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int);
                 INSERT INTO t VALUES (1, 2, 3, 4)";
    in_parallel(KINDS, |target| {
        Migration::from(Store::mysql, setup).into(target).follows(&[
            "ALTER TABLE t CHANGE a A int, CHANGE b c int, CHANGE c b int",
            "INSERT INTO t VALUES (5, 6, 7, 8)",
        ]);
    });
}
