//! `REPLACE` deletes rows without firing a delete trigger.

use crate::pair::Pair;

/// With `recursive_triggers` off, and on.
#[track_caller]
fn replicates(setup: &str, changes: &str) {
    for recursive in [false, true] {
        let pair = Pair::loaded(setup);
        pair.execute(&format!("PRAGMA recursive_triggers = {recursive}; {changes}"));
        pair.catch_up_to_equal();
    }
}

#[test]
fn one_row_may_replace_several() {
    replicates(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, a UNIQUE ON CONFLICT REPLACE, b, c, UNIQUE (b, c));
         INSERT INTO t VALUES (-1, 0, 0, 0), (1, 1, 1, 1), (2, 2, 2, 2), (3, 3, 3, 3), (4, 4, 4, 4);",
        "INSERT OR IGNORE INTO t VALUES (4, 0, 0, 0);
         REPLACE INTO t VALUES (1, 2, 3, 3);
         INSERT INTO t (a) VALUES (4);
         UPDATE OR REPLACE t SET b = 3, c = 3 WHERE a = 4;",
    );
}

#[test]
fn indexes_of_every_kind_say_what_is_replaced() {
    replicates(
        r#"CREATE TABLE "new" (id INTEGER PRIMARY KEY, mail TEXT, state TEXT, seat INT,
               "od""d" TEXT NOT NULL DEFAULT 'plain', twice AS (seat * 2) STORED);
           CREATE UNIQUE INDEX "by (mail" ON "new" (lower(/* ), */ substr(mail, 1, 9)) DESC, -- ,
               [state] COLLATE NOCASE) WHERE "new".state <> "closed";
           CREATE UNIQUE INDEX by_twice ON "new" (twice);
           CREATE UNIQUE INDEX by_odd ON "new" ("od""d");
           INSERT INTO "new" VALUES (1, 'A@x', 'open', 1, 'a'), (2, 'b@x', 'closed', 2, 'b'),
               (3, 'c@x', 'open', 3, 'c'), (4, 'd@x', 'open', 4, 'plain');"#,
        r#"REPLACE INTO "new" VALUES (5, 'a@X', 'OPEN', 5, 'e'), (6, 'b@x', 'closed', 6, 'f'),
               (7, 'g@x', 'open', 3, 'g'), (8, 'h@x', 'open', 8, NULL);"#,
    );
}

#[test]
fn a_replaced_row_may_set_off_foreign_keys() {
    replicates(
        "CREATE TABLE node (id INTEGER PRIMARY KEY, name UNIQUE,
             parent REFERENCES node ON DELETE SET NULL);
         CREATE TABLE leaf (id INTEGER PRIMARY KEY, node REFERENCES node ON DELETE CASCADE);
         INSERT INTO node VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 2), (4, 'd', NULL);
         INSERT INTO leaf VALUES (1, 1), (2, 2), (3, 3);",
        "PRAGMA foreign_keys = ON;
         REPLACE INTO node VALUES (5, 'a', NULL);
         PRAGMA recursive_triggers = OFF;
         UPDATE OR REPLACE node SET name = 'b' WHERE id = 4;",
    );
}

#[test]
fn an_index_made_while_we_are_stopped_is_a_gap_only_if_it_hid_a_delete() {
    let setup = "CREATE TABLE t (id INTEGER PRIMARY KEY, a); INSERT INTO t VALUES (1, 1), (2, 2)";
    let (index, replace) = ("CREATE UNIQUE INDEX i ON t (a);", "REPLACE INTO t VALUES (3, 1);");
    let pair = Pair::loaded(setup);
    pair.execute(index);
    pair.catch_up_to_equal();
    pair.execute(replace);
    pair.catch_up_to_equal();

    let pair = Pair::loaded(setup);
    pair.execute(&[index, replace].concat());
    for _ in 0..2 {
        pair.pipeline.set("on_doubt=stop").refuses(&["gap", "triggers did not see", "--reload t"]);
    }
    pair.catch_up_to_equal();
}
