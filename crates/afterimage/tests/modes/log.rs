//! `mode = "log"`

use crate::fixtures::{ITEMS, LARGE_NOTE, Route, mode, on_each_route, on_each_target};

const ROWS: &str = "SELECT _sequence, _operation, id, name FROM item ORDER BY _sequence";

#[test]
fn each_change_is_appended_in_order() {
    on_each_route(|source, target| {
        let route = Route::new(source, target, &mode("log"));
        route.deliver(&[ITEMS]);
        route.deliver(&[
            "UPDATE item SET name = 'pin' WHERE id = 1",
            "UPDATE item SET name = 'peg' WHERE id = 1",
        ]);
        route.deliver(&[
            "INSERT INTO item VALUES (3, 'cap', NULL)",
            "UPDATE item SET id = 4 WHERE id = 3",
        ]);
        route.deliver(&["DELETE FROM item WHERE id = 2"]);
        route.expect(
            "SELECT _sequence, _operation, id FROM item ORDER BY _sequence",
            &[
                "1|load|1",
                "2|load|2",
                "3|update|1",
                "4|update|1",
                "5|insert|3",
                "6|delete|3",
                "7|insert|4",
                "8|delete|2",
            ],
        );
        route.expect(
            "SELECT name FROM item WHERE _sequence IN (3, 4, 7) ORDER BY _sequence",
            &["pin", "peg", "cap"],
        );
        route.expect(
            "SELECT COUNT(_committed_at), COUNT(_transaction), COUNT(_sent_columns) FROM item",
            &["8|6|0"],
        );
    });
}

#[test]
fn a_partial_update_says_which_columns_it_has() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("log"));
        route.deliver(&[LARGE_NOTE, "UPDATE item SET name = 'pin' WHERE id = 1"]);
        route.expect(
            "SELECT LENGTH(note), _sent_columns FROM item WHERE _sequence > 2 ORDER BY _sequence",
            &["9000|NULL", r#"NULL|["id","name"]"#],
        );
    });
}

#[test]
fn a_truncate_a_reload_and_a_drop_each_leave_a_row() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("log"));
        route.deliver(&[
            "CREATE TABLE other (id int PRIMARY KEY); TRUNCATE item",
            "INSERT INTO item VALUES (3, 'pin')",
        ]);
        route.reload();
        route.pipeline.verb("verify").run().fails_with(&["no table was compared"]);
        route.deliver(&["DROP TABLE item"]);
        route.expect(
            "SELECT _operation, id FROM item ORDER BY _sequence",
            &[
                "load|1",
                "load|2",
                "truncate|NULL",
                "insert|3",
                "reload|NULL",
                "load|3",
                "truncate|NULL",
            ],
        );
    });
}

#[test]
fn a_new_pipeline_goes_on_numbering() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("log"));
        route.pipeline.removal().run().succeeds();
        route.pipeline.with(&["--load", "skip"]).catch_up();
        route.deliver(&["INSERT INTO item VALUES (3, 'pin')"]);
        route.expect(ROWS, &["1|load|1|bolt", "2|load|2|nut", "3|insert|3|pin"]);
    });
}
