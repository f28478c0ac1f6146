//! Changes to tables themselves: those that are followed, and those that stop the run.

use crate::fixtures::{ENTRIES, Pair, Routes};
use crate::support::rows;

#[test]
fn a_truncate_takes_its_place_in_its_transaction() {
    let routes = Routes::new(&format!(
        "{ENTRIES} CREATE TABLE line (id int PRIMARY KEY REFERENCES entry); INSERT INTO line VALUES (1)"
    ));
    routes.assert_catch_up(&["entry", "line"]);
    routes.execute(
        "INSERT INTO entry VALUES (3, 'before'); TRUNCATE entry CASCADE;
         INSERT INTO entry VALUES (4, 'after')",
    );
    routes.assert_catch_up(&["entry", "line"]);
}

#[test]
fn a_column_added_while_running_is_added_at_the_target() {
    let pair = Pair::new(ENTRIES);
    let mut running = pair.follow();
    pair.source.execute(
        "INSERT INTO entry VALUES (3, 'narrow'); ALTER TABLE entry ADD amount numeric(9, 2);
         INSERT INTO entry VALUES (4, 'wide', 1.50)",
    );
    pair.await_delivery(&mut running);
    running.stop().says("has gained amount");
    assert_eq!(pair.target.value("SELECT sum(amount) FROM entry"), "1.50");
}

#[test]
fn columns_added_while_stopped_and_behind_keep_each_value_in_its_column() {
    let routes = Routes::new(ENTRIES);
    routes.assert_catch_up(&["entry"]);
    for sql in [
        "INSERT INTO entry VALUES (3, 'narrow')",
        "ALTER TABLE entry ADD due date; INSERT INTO entry VALUES (4, 'wider', '2024-02-29')",
        "ALTER TABLE entry ADD n int; UPDATE entry SET n = 5 WHERE id = 1",
    ] {
        routes.execute(sql);
    }
    routes.assert_catch_up(&["entry"]);
}

#[test]
fn a_dropped_column_stays_at_the_target_which_must_let_it_be_null() {
    let pair = Pair::loaded(&format!("{ENTRIES} ALTER TABLE entry ALTER note SET NOT NULL"));
    pair.source.execute("ALTER TABLE entry DROP note; INSERT INTO entry VALUES (3)");
    pair.pipeline.refuses(&["note", "DROP NOT NULL"]);
    pair.target.execute("ALTER TABLE entry ALTER note DROP NOT NULL");
    pair.pipeline.catch_up().says("has lost note");
    let expected = rows(&["1|one", "2|two", "3|NULL"]);
    assert_eq!(pair.target.rows("SELECT * FROM entry ORDER BY id"), expected);
}

#[test]
fn a_change_that_cannot_be_followed_stops_the_run_until_a_reload() {
    for (change, why) in [
        ("ALTER note TYPE int USING length(note)", "type of its column note"),
        ("RENAME note TO remark", "rename"),
        ("DROP CONSTRAINT entry_pkey, ADD PRIMARY KEY (id, note)", "key has changed"),
    ] {
        let pair = Pair::loaded(ENTRIES);
        let change = format!("ALTER TABLE entry {change}");
        pair.source.execute("INSERT INTO entry VALUES (3, 'before')");
        pair.source.execute(&format!("{change}; INSERT INTO entry VALUES (4, '5')"));
        pair.pipeline.refuses(&["public.entry", why, "--reload public.entry"]);
        assert_eq!(pair.target.value("SELECT max(id) FROM entry"), "3");

        pair.target.execute(&change);
        pair.pipeline.with(&["--reload", "public.entry"]).catch_up();
        pair.source.execute("UPDATE entry SET id = id + 10");
        pair.assert_catches_up(&["entry"]);
    }
}

#[test]
fn a_key_that_is_no_longer_unique_overwrites_no_row() {
    for identity in ["DEFAULT", "FULL"] {
        let pair = Pair::new(&format!("{ENTRIES} ALTER TABLE entry REPLICA IDENTITY {identity}"));
        let running = pair.follow();
        pair.source.execute(
            "ALTER TABLE entry DROP CONSTRAINT entry_pkey, ADD UNIQUE (id, note);
             INSERT INTO entry VALUES (1, 'another one')",
        );
        running.wait().fails_with(&["key has changed", "--reload public.entry"]);
        assert_eq!(pair.target.value("SELECT note FROM entry WHERE id = 1"), "one");
    }
}

#[test]
fn a_default_added_to_a_keyless_table_duplicates_no_row() {
    let pair = Pair::loaded(
        "CREATE TABLE tally AS SELECT 1 AS n; ALTER TABLE tally REPLICA IDENTITY FULL",
    );
    pair.source.execute("ALTER TABLE tally ADD plain int; UPDATE tally SET n = 2");
    pair.assert_catches_up(&["tally"]);
    pair.source.execute("ALTER TABLE tally ADD filled int DEFAULT 7; UPDATE tally SET n = 3");
    pair.pipeline.refuses(&["filled", "default", "--reload public.tally"]);
    pair.pipeline.with(&["--reload", "public.tally"]).catch_up();
    pair.assert_equal(&["tally"]);
}

#[test]
fn a_renamed_table_is_loaded_under_its_new_name() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute("ALTER TABLE entry RENAME TO item; INSERT INTO item VALUES (3, 'three')");
    pair.assert_catches_up(&["item"]);
    assert_eq!(pair.target.value("SELECT count(*) FROM entry"), "2");
}

#[test]
fn the_last_changes_to_a_dropped_table_still_arrive() {
    let pair = Pair::loaded(&format!("{ENTRIES} CREATE TABLE other (id int PRIMARY KEY)"));
    pair.source.execute("INSERT INTO other VALUES (1)");
    pair.source.execute("DROP TABLE other");
    pair.pipeline.catch_up().says("dropped");
    assert_eq!(pair.target.value("SELECT id FROM other"), "1");
}

#[test]
fn odd_names_are_kept_exactly() {
    let tables = [r#""Odd. Schema"."a ""b""; DROP --'\é""#, r#""select""#, r#""Select""#];
    let columns = r#"("the ""key""" int PRIMARY KEY, "from" text, "From" text, "<a&b> $1 ?" text)"#;
    let each = |sql: &str| tables.map(|table| sql.replace("TABLE_NAME", table)).join(";");
    let routes = Routes::new(&format!(
        r#"CREATE SCHEMA "Odd. Schema"; {}"#,
        each(&format!(
            "CREATE TABLE TABLE_NAME {columns}; INSERT INTO TABLE_NAME VALUES (1, 'a', 'b', 'c')"
        ))
    ));
    routes.assert_catch_up(&tables);
    routes.execute(&each(
        r#"UPDATE TABLE_NAME SET "the ""key""" = 2, "From" = 'd'; INSERT INTO TABLE_NAME VALUES (1)"#,
    ));
    routes.assert_catch_up(&tables);
}

#[test]
fn a_column_that_takes_anothers_name_stops_the_run() {
    let pair = Pair::loaded(
        "CREATE TABLE part (id int PRIMARY KEY, price int); INSERT INTO part VALUES (1, 5)",
    );
    pair.source.execute("ALTER TABLE part ADD cents int; UPDATE part SET cents = price * 100");
    pair.pipeline.catch_up();
    pair.source.execute(
        "ALTER TABLE part DROP price; ALTER TABLE part RENAME cents TO price; INSERT INTO part VALUES (2, 600)",
    );
    pair.pipeline.refuses(&["taken the name price", "--reload"]);
}

#[test]
fn a_keyless_table_made_meanwhile_does_not_end_a_reconnecting_pipeline() {
    let pair = Pair::loaded(ENTRIES);
    let mut running = pair.pipeline.start();
    running.until_it_says("following");
    pair.source.execute("CREATE TABLE scratch (n int)");
    let slot = pair.pipeline.slot();
    pair.source.execute(&format!(
        "SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots WHERE slot_name = '{slot}'"
    ));
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    running.until("the row", || pair.target.value("SELECT count(*) FROM entry") == "3");
    running.stop().says("public.scratch is new");
}
