//! `mode = "soft_delete"`

use crate::fixtures::{ITEMS, LARGE_NOTE, Route, mode, on_each_route, on_each_target};

const ROWS: &str = "SELECT id, name, CASE WHEN _deleted_at IS NULL THEN 'live' ELSE 'deleted' END
                    FROM item ORDER BY id";

#[test]
fn a_deleted_row_stays_until_an_insert_revives_it() {
    on_each_route(|source, target| {
        let route = Route::new(source, target, &mode("soft_delete"));
        route.deliver(&[ITEMS]);
        route.deliver(&["UPDATE item SET name = 'pin' WHERE id = 1", "DELETE FROM item"]);
        route.expect(ROWS, &["1|pin|deleted", "2|nut|deleted"]);
        route.deliver(&["INSERT INTO item VALUES (2, 'cap', NULL)"]);
        route.expect(ROWS, &["1|pin|deleted", "2|cap|live"]);
        route.expect("SELECT note FROM item ORDER BY id", &["a", "NULL"]);
        route.verify();
    });
}

#[test]
fn a_new_key_leaves_the_old_one_deleted_and_takes_the_whole_row() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("soft_delete"));
        route.deliver(&[LARGE_NOTE, "DELETE FROM item WHERE id = 2", "UPDATE item SET id = 2"]);
        route.expect(ROWS, &["1|bolt|deleted", "2|bolt|live"]);
        route.expect("SELECT LENGTH(note) FROM item", &["9000", "9000"]);
    });
}

#[test]
fn a_truncate_a_reload_and_a_repair_mark_rows_and_keep_earlier_marks() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("soft_delete"));
        route.deliver(&["DELETE FROM item WHERE id = 1"]);
        let first_delete = || target.rows("SELECT _deleted_at FROM item WHERE id = 1");
        let deleted_at = first_delete();
        route.deliver(&["TRUNCATE item", "INSERT INTO item VALUES (3, 'pin'), (4, 'rod')"]);
        route.expect(ROWS, &["1|bolt|deleted", "2|nut|deleted", "3|pin|live", "4|rod|live"]);

        route
            .source
            .execute("INSERT INTO item VALUES (2, 'nut', 'b'); DELETE FROM item WHERE id = 3");
        route.reload();
        route.expect(ROWS, &["1|bolt|deleted", "2|nut|live", "3|pin|deleted", "4|rod|live"]);

        target.execute("UPDATE item SET id = 7 - id WHERE id = 2; DELETE FROM item WHERE id = 4");
        route.pipeline.verb("verify").with(&["--repair"]).run().succeeds();
        route.expect(
            ROWS,
            &["1|bolt|deleted", "2|nut|live", "3|pin|deleted", "4|rod|live", "5|nut|deleted"],
        );
        assert_eq!(first_delete(), deleted_at);
    });
}

#[test]
fn a_mirror_can_begin_to_keep_its_deleted_rows_but_not_end() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("mirror"));
        route.change_rules(&mode("soft_delete"));
        route.deliver(&["DELETE FROM item WHERE id = 1"]);
        route.expect(ROWS, &["1|bolt|deleted", "2|nut|live"]);
        route.change_rules(&mode("mirror"));
        route.pipeline.with(&["--reload"]).refuses(&["has the mode soft_delete", "to_table"]);
    });
}
