//! No change to a source's definition erases the past.

use crate::fixtures::{ITEMS, Route, STATE, assert_no_overlap, mode, on_each_target};
use crate::support::Store;

/// Each of these steps is delivered by itself.
fn migrate(route: &Route, steps: &[&str]) -> String {
    steps.iter().map(|step| route.deliver(&[step])).collect()
}

#[test]
fn a_column_is_added_renamed_widened_and_dropped() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        migrate(
            &route,
            &[
                "UPDATE item SET note = 'c' WHERE id = 1",
                "ALTER TABLE item ADD size int DEFAULT 5",
                "ALTER TABLE item RENAME note TO remark",
                "ALTER TABLE item ALTER size TYPE bigint",
                "ALTER TABLE item DROP name",
                "UPDATE item SET size = 5000000000 WHERE id = 1",
                "ALTER TABLE item RENAME TO part",
                "DELETE FROM part WHERE id = 2",
            ],
        );
        route.expect(
            &format!("SELECT id, name, remark, size, {STATE} FROM part ORDER BY id, _valid_from"),
            &[
                "1|bolt|a|NULL|ended",
                "1|bolt|c|5|ended",
                "1|NULL|c|5000000000|open",
                "2|nut|b|5|ended",
                "2|NULL|b|5|never",
            ],
        );
        route.verify();
    });
}

#[test]
fn a_new_column_with_an_old_name_does_not_overwrite_the_old_values() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        migrate(
            &route,
            &[
                "ALTER TABLE item DROP note; DELETE FROM item WHERE id = 2",
                "ALTER TABLE item ADD note text DEFAULT 'new'; INSERT INTO item VALUES (3, 'pin')",
            ],
        );
        route.expect(
            &format!("SELECT note, {STATE} FROM item WHERE id = 1 ORDER BY _valid_from"),
            &["a|ended", "new|open"],
        );
        route.verify();
    });
}

#[test]
fn a_column_that_cannot_hold_its_new_type_is_kept_under_another_name() {
    on_each_target(|target| {
        for (name, live) in [("history", "_valid_to"), ("soft_delete", "_deleted_at")] {
            let route = Route::new(Store::postgres(), target, &mode(name));
            let log = migrate(
                &route,
                &[
                    &format!(
                        "CREATE TABLE {name} (id int PRIMARY KEY, size int NOT NULL); INSERT INTO {name} VALUES (1, 10), (2, 20)"
                    ),
                    &format!("DELETE FROM {name} WHERE id = 2"),
                    &format!("ALTER TABLE {name} ALTER size TYPE bytea USING int4send(size)"),
                ],
            );
            assert!(log.contains("its earlier values are kept in size_old"), "{log}");
            route.expect(
                &format!("SELECT DISTINCT id, size_old FROM {name} WHERE size_old > 0 ORDER BY id"),
                &["1|10", "2|20"],
            );
            route.expect(
                &format!("SELECT id, LENGTH(size) FROM {name} WHERE {live} IS NULL"),
                &["1|4"],
            );
            route.verify();
        }
    });
}

#[test]
fn a_new_key_begins_a_new_table() {
    on_each_target(|target| {
        let route = Route::loaded(target, &mode("history"));
        let log = migrate(
            &route,
            &[
                "ALTER TABLE item DROP CONSTRAINT item_pkey, ADD PRIMARY KEY (name)",
                "UPDATE item SET id = 1",
            ],
        );
        assert!(log.contains("item_old"), "{log}");
        route.expect(
            &format!("SELECT id, {STATE} FROM item_old ORDER BY id"),
            &["1|ended", "2|ended"],
        );
        route.expect(
            "SELECT name, id FROM item WHERE _valid_to IS NULL ORDER BY name",
            &["bolt|1", "nut|1"],
        );
        assert_no_overlap(target, "item", "name");
        route.verify();
    });
}

#[test]
fn a_dropped_table_keeps_its_past_and_its_namesake_goes_on_with_it() {
    on_each_target(|target| {
        for (name, end) in [("history", "_valid_to"), ("soft_delete", "_deleted_at")] {
            let route = Route::new(Store::postgres(), target, &mode(name));
            let create = format!("CREATE TABLE {name} (id int PRIMARY KEY, n int)");
            let live = format!("SELECT id, n FROM {name} WHERE {end} IS NULL");
            migrate(
                &route,
                &[
                    &format!(
                        "CREATE TABLE stays_{name} (id int PRIMARY KEY); {create}; INSERT INTO {name} VALUES (1, 1), (2, 2)"
                    ),
                    &format!("DROP TABLE {name}"),
                ],
            );
            route.expect(&live, &[]);
            migrate(&route, &[&format!("{create}; INSERT INTO {name} VALUES (2, 3)")]);
            route.expect(&live, &["2|3"]);
            route.expect(&format!("SELECT n FROM {name} WHERE id = 1"), &["1"]);
            route.verify();
        }
    });
}

#[test]
fn a_dropped_partition_ends_only_its_own_rows() {
    on_each_target(|target| {
        let rules = mode("history") + &mode("log") + "to_table = \"*_log\"";
        let route = Route::new(Store::postgres(), target, &rules);
        migrate(
            &route,
            &[
                "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
                 CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (10);
                 CREATE TABLE late PARTITION OF sale FOR VALUES FROM (10) TO (20);
                 INSERT INTO sale VALUES (1), (11)",
                "DROP TABLE early",
            ],
        );
        route.expect(&format!("SELECT id, {STATE} FROM sale ORDER BY id"), &["1|ended", "11|open"]);
        route.expect(
            "SELECT _operation, id FROM sale_log ORDER BY _sequence",
            &["load|1", "load|11", "reload|NULL", "load|11"],
        );
    });
}

#[test]
fn a_table_that_is_renamed_into_a_rule_is_loaded_in_that_mode() {
    let target = Store::postgres();
    let rules = "[[rules]]\ntable = \"p*\"\nmode = \"history\"\nto_table = \"*_past\"";
    let route = Route::new(Store::postgres(), &target, rules);
    route.source.execute("CREATE TABLE pin (id int PRIMARY KEY)");
    migrate(&route, &[ITEMS, "ALTER TABLE item RENAME TO part"]);
    route.expect("SELECT id, _operation FROM part_past ORDER BY id", &["1|load", "2|load"]);
}

#[test]
fn a_new_column_spares_a_retired_one_and_one_that_an_earlier_pipeline_kept() {
    on_each_target(|target| {
        let route = Route::new(Store::postgres(), target, &mode("log"));
        migrate(
            &route,
            &[
                "CREATE TABLE t (id int PRIMARY KEY, a int, b text); INSERT INTO t VALUES (1, 11, 'kept')",
                "ALTER TABLE t ALTER a TYPE bytea USING int4send(a)",
                "ALTER TABLE t ADD a_old int DEFAULT 5, DROP b; INSERT INTO t VALUES (2)",
            ],
        );
        route.pipeline.removal().run().succeeds();
        route.reload();
        migrate(&route, &["ALTER TABLE t ADD b text; INSERT INTO t VALUES (3)"]);
        route.expect("SELECT a_old, b FROM t WHERE _sequence = 1", &["11|kept"]);
    });
}

#[test]
fn a_swap_that_passes_over_changes_says_that_the_history_has_a_gap() {
    let target = Store::postgres();
    let route = Route::loaded(&target, &mode("history"));
    let log = route.deliver(&[
        "UPDATE item SET name = 'pin' WHERE id = 1",
        "CREATE TABLE next (LIKE item INCLUDING ALL); INSERT INTO next SELECT * FROM item;
         DROP TABLE item; ALTER TABLE next RENAME TO item",
    ]);
    assert!(log.contains("the history or log of public.item has a gap"), "{log}");
    route.expect("SELECT name FROM item ORDER BY id, _valid_from", &["bolt", "pin", "nut"]);
}

#[test]
fn a_change_that_the_target_refuses_is_no_reason_to_drop_a_history() {
    let target = Store::postgres();
    let route = Route::loaded(&target, &mode("history"));
    target.execute("CREATE VIEW names AS SELECT name FROM item");
    route.source.execute("ALTER TABLE item ALTER name TYPE varchar(30); DELETE FROM item");
    assert!(
        !route.pipeline.refuses(&["keeping the table's rows"]).stderr.contains("drop the table")
    );
}
