//! `mode = "history"`

use crate::fixtures::{
    ITEMS, LARGE_NOTE, Route, STATE, assert_no_overlap, mode, on_each_route, on_each_target,
};
use crate::support::Store;

#[track_caller]
fn expect_versions(route: &Route, expected: &[&str]) {
    route.expect(
        &format!("SELECT id, name, _operation, {STATE} FROM item ORDER BY id, _valid_from"),
        expected,
    );
    assert_no_overlap(route.target, "item", "id");
}

#[test]
fn each_change_of_each_source_leaves_a_version() {
    on_each_route(|source, target| {
        let route = Route::new(source, target, &mode("history"));
        route.deliver(&[ITEMS]);
        route.deliver(&[
            "UPDATE item SET name = 'pin' WHERE id = 1",
            "UPDATE item SET name = 'peg' WHERE id = 1",
            "DELETE FROM item WHERE id = 2",
            "INSERT INTO item VALUES (2, 'cap', NULL)",
            "UPDATE item SET id = 3 WHERE id = 2",
        ]);
        expect_versions(
            &route,
            &[
                "1|bolt|load|ended",
                "1|pin|update|ended",
                "1|peg|update|open",
                "2|nut|load|ended",
                "2|nut|delete|never",
                "2|cap|insert|ended",
                "2|cap|delete|never",
                "3|cap|update|open",
            ],
        );
        route.expect("SELECT DISTINCT _operation FROM item WHERE _transaction IS NULL", &["load"]);
        route.verify();
    });
}

#[test]
fn a_version_is_whole_though_its_update_was_not() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        route.deliver(&[
            LARGE_NOTE,
            "UPDATE item SET name = 'pin' WHERE id = 1",
            "UPDATE item SET id = 7 WHERE id = 1",
            "DELETE FROM item WHERE id = 7",
        ]);
        route.expect(
            "SELECT id, name, LENGTH(note), _operation FROM item WHERE id <> 2 ORDER BY id, _valid_from",
            &[
                "1|bolt|1|load",
                "1|bolt|9000|update",
                "1|pin|9000|update",
                "1|pin|9000|delete",
                "7|pin|9000|update",
                "7|pin|9000|delete",
            ],
        );
    });
}

#[test]
fn a_transaction_leaves_one_version_of_each_row_at_its_commit_time() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        route.deliver(&[
            "UPDATE item SET name = 'x' WHERE id = 1; UPDATE item SET name = 'pin' WHERE id = 1;
             DELETE FROM item WHERE id = 2; INSERT INTO item VALUES (2, 'cap');
             INSERT INTO item VALUES (3, 'x'), (4, 'rod'); UPDATE item SET name = 'peg' WHERE id = 3;
             DELETE FROM item WHERE id = 4",
            // Two rows swap their keys.
            "UPDATE item SET id = 9 WHERE id = 1; UPDATE item SET id = 1 WHERE id = 3;
             UPDATE item SET id = 3 WHERE id = 9",
        ]);
        expect_versions(
            &route,
            &[
                "1|bolt|load|ended",
                "1|pin|update|ended",
                "1|peg|update|open",
                "2|nut|load|ended",
                "2|cap|insert|open",
                "3|peg|insert|ended",
                "3|pin|update|open",
                "4|rod|delete|never",
                "9|pin|delete|never",
            ],
        );
        route.expect(
            "SELECT COUNT(DISTINCT _valid_from), COUNT(DISTINCT _transaction) FROM item",
            &["3|2"],
        );
    });
}

#[test]
fn a_truncate_and_a_reload_end_versions_and_erase_none() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        route.deliver(&[
            "TRUNCATE item; INSERT INTO item VALUES (2, 'nut'), (3, 'pin'), (4, 'rod')",
        ]);
        route.source.execute(
            "UPDATE item SET name = 'peg' WHERE id = 3; DELETE FROM item WHERE id = 4;
             INSERT INTO item VALUES (1, 'cap')",
        );
        route.reload();
        route.reload();
        expect_versions(
            &route,
            &[
                "1|bolt|load|ended",
                "1|cap|load|open",
                "2|nut|load|ended",
                "2|nut|insert|open",
                "3|pin|insert|ended",
                "3|peg|load|open",
                "4|rod|insert|ended",
            ],
        );
    });
}

#[test]
fn verify_compares_the_current_versions_and_a_repair_adds_others() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        route.deliver(&[
            "INSERT INTO item VALUES (3, 'pin')",
            "UPDATE item SET name = 'peg' WHERE id = 3",
        ]);
        target.execute(
            "UPDATE item SET name = 'wrong' WHERE id = 1; UPDATE item SET id = 5 WHERE id = 2",
        );
        let verify = route.pipeline.verb("verify");
        let report = verify.run();
        assert_eq!(
            (report.code, report.stdout.matches("(id=").count()),
            (Some(3), 3),
            "{report:?}"
        );
        verify.with(&["--repair"]).run().succeeds();
        route.deliver(&["UPDATE item SET name = 'cap' WHERE id = 1"]);
        expect_versions(
            &route,
            &[
                "1|wrong|load|ended",
                "1|bolt|repair|ended",
                "1|cap|update|open",
                "2|nut|repair|open",
                "3|pin|insert|ended",
                "3|peg|update|open",
                "5|nut|load|ended",
                "5|nut|repair|never",
            ],
        );
    });
}

#[test]
fn a_reload_ends_a_version_that_was_opened_again_by_hand() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        route.deliver(&["UPDATE item SET name = 'pin' WHERE id = 1"]);
        target.execute("UPDATE item SET _valid_to = NULL");
        route.reload();
        route.expect("SELECT name FROM item WHERE _valid_to IS NULL ORDER BY id", &["pin", "nut"]);
    });
}

#[test]
fn a_table_with_no_key_has_a_history_of_whole_rows() {
    on_each_target(|target| {
        let route = Route::new(Store::postgres(), target, &mode("history"));
        route.deliver(&["CREATE TABLE tag (name text); ALTER TABLE tag REPLICA IDENTITY FULL;
                         INSERT INTO tag VALUES ('a'), ('a'), ('b')"]);
        route.deliver(&[
            "UPDATE tag SET name = 'c' WHERE ctid = (SELECT min(ctid) FROM tag WHERE name = 'a')",
            "DELETE FROM tag WHERE name = 'b'",
        ]);
        route.expect(
            &format!("SELECT name, _operation, {STATE} FROM tag ORDER BY 1, 3"),
            &["a|load|ended", "a|load|open", "b|load|ended", "b|delete|never", "c|update|open"],
        );
        route.reload();
        route.expect("SELECT name FROM tag WHERE _valid_to IS NULL ORDER BY 1", &["a", "c"]);
        route.expect("SELECT COUNT(*) FROM tag", &["7"]);
        route.verify();
    });
}

#[test]
fn a_new_pipeline_goes_on_after_the_versions_that_it_finds() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        route.pipeline.removal().run().succeeds();
        target.execute("UPDATE item SET _valid_from = '2090-01-01 00:00:00' WHERE id = 1");
        route.source.execute("UPDATE item SET name = 'pin' WHERE id = 1");
        route.pipeline.refuses(&["already has rows"]);
        assert!(route.reload().contains("dated just after"));
        expect_versions(&route, &["1|bolt|load|ended", "1|pin|load|open", "2|nut|load|open"]);
    });
}

#[test]
fn a_table_of_the_users_own_needs_no_index_of_ours() {
    let target = Store::postgres();
    target.execute(
        "CREATE TABLE item (version serial PRIMARY KEY, id int, name text NOT NULL, note text,
                            _valid_from timestamptz NOT NULL, _valid_to timestamptz)",
    );
    let route = Route::loaded(&target, &mode("history"));
    route.deliver(&["DELETE FROM item WHERE id = 1", "UPDATE item SET name = 'pin'"]);
    expect_versions(
        &route,
        &["1|bolt|load|ended", "1|bolt|delete|never", "2|nut|load|ended", "2|pin|update|open"],
    );
}
