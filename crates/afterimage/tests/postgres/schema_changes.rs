//! Changes to tables themselves: those that are followed, and those that stop the run.

use crate::fixtures::{ENTRIES, Pair, Routes, assert_followed, assert_stops, in_parallel};
use crate::support::rows;

const PARTS: &str = "CREATE TABLE part (id int PRIMARY KEY, name varchar(5) NOT NULL, price int);
                     INSERT INTO part VALUES (1, 'bolt', 5), (2, 'gear', 70);";
const TALLY: &str = "CREATE TABLE tally AS SELECT generate_series(1, 2) AS n;
                     ALTER TABLE tally REPLICA IDENTITY FULL;";

#[test]
fn added_columns_bring_their_defaults_to_the_older_rows() {
    const ADD: &str = r"ALTER TABLE part ADD plain date, ADD sold bool NOT NULL DEFAULT true,
        ADD tags text[] DEFAULT '{a,b}', ADD seal bytea DEFAULT '\xfe', ADD at timestamptz DEFAULT now(),
        ADD blank text DEFAULT ''";
    let changes: [&[&str]; 4] = [
        &[ADD],
        &["UPDATE part SET price = 6 WHERE id = 1", ADD, "INSERT INTO part VALUES (3, 'nut')"],
        &[
            "ALTER TABLE part ADD n int DEFAULT 7; ALTER TABLE part ALTER n SET DEFAULT 8",
            "INSERT INTO part VALUES (3, 'nut')",
        ],
        &["ALTER TABLE tally ADD filled int DEFAULT 7", "UPDATE tally SET n = 3 WHERE n = 1"],
    ];
    in_parallel(changes, |steps| {
        let said = assert_followed(&format!("{PARTS} {TALLY}"), steps);
        assert!(!said.contains("sending it again"), "{said}");
    });
}

#[test]
fn dropped_and_widened_columns_are_followed() {
    let changes: [&[&str]; 6] = [
        &["ALTER TABLE part DROP name"],
        &["ALTER TABLE part DROP name, ADD size int DEFAULT 2", "INSERT INTO part VALUES (3)"],
        &["ALTER TABLE part ADD n int; UPDATE part SET n = 1", "ALTER TABLE part DROP n"],
        &["ALTER TABLE part ALTER name TYPE varchar(9)", "INSERT INTO part VALUES (3, 'sprocket')"],
        &["ALTER TABLE part ALTER name DROP NOT NULL", "INSERT INTO part VALUES (3)"],
        &[
            "ALTER TABLE part ALTER id TYPE bigint, ALTER price TYPE numeric(20, 2)",
            "INSERT INTO part VALUES (9000000000, 'nut', 0.25)",
        ],
    ];
    in_parallel(changes, |steps| drop(assert_followed(PARTS, steps)));
}

#[test]
fn tables_that_come_and_go_are_followed() {
    const NEW: &str = "CREATE TABLE bin (id int PRIMARY KEY); INSERT INTO bin VALUES (1)";
    let changes: [&[&str]; 3] = [
        &[NEW, "INSERT INTO bin VALUES (2); DELETE FROM part WHERE id = 1"],
        &["INSERT INTO part VALUES (3, 'nut')", "DROP TABLE part"],
        &["DROP TABLE part", NEW],
    ];
    in_parallel(changes, |steps| drop(assert_followed(PARTS, steps)));
}

#[test]
fn with_no_healing_a_change_that_cannot_be_followed_stops_the_run() {
    let changes = [
        ("ALTER name TYPE varchar(4)", "type of its column name"),
        ("ALTER price TYPE text", "type of its column price"),
        ("DROP price, ADD price int", "taken the name of another"),
        ("DROP CONSTRAINT part_pkey, ADD PRIMARY KEY (id, name)", "key has changed"),
    ];
    in_parallel(changes, |(change, why)| {
        let change = format!("ALTER TABLE part {change}; INSERT INTO part VALUES (3, 'nut')");
        assert_stops(PARTS, &[&change], "public.part", why);
    });
}

#[test]
fn a_new_table_is_loaded_while_others_stream_even_to_a_pipeline_that_skipped_its_load() {
    let mut pair = Pair::new("CREATE TABLE entry (id int PRIMARY KEY)");
    pair.pipeline = pair.pipeline.with(&["--load", "skip"]);
    let mut running = pair.follow();
    pair.source.execute("CREATE TABLE bin (id int PRIMARY KEY); INSERT INTO bin VALUES (0)");
    let mut id = 0;
    running.until("it is loaded, and then changed", || {
        id += 1;
        pair.source.execute(&format!(
            "INSERT INTO entry VALUES ({id}); INSERT INTO bin VALUES ({id}); DELETE FROM bin WHERE id = {id} - 2"
        ));
        pair.target.value("SELECT to_regclass('bin') IS NOT NULL") == "t"
            && pair.target.value(&format!("SELECT count(*) > 0 FROM bin WHERE id > {id} - 3")) == "t"
    });
    pair.await_delivery(&mut running);
}

#[test]
fn nothing_is_dropped_from_a_table_that_the_pipeline_did_not_make() {
    let pair = Pair::new(ENTRIES);
    pair.target.execute("CREATE TABLE entry (id int PRIMARY KEY, note text)");
    pair.pipeline.catch_up();
    pair.source.execute("ALTER TABLE entry DROP note; INSERT INTO entry VALUES (3)");
    pair.source.execute("DROP TABLE entry");
    pair.pipeline.catch_up().says("has lost note").says("the target keeps it");
    let expected = rows(&["1|one", "2|two", "3|NULL"]);
    assert_eq!(pair.target.rows("SELECT * FROM entry ORDER BY id"), expected);
}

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
fn a_key_that_is_no_longer_unique_overwrites_no_row() {
    for identity in ["DEFAULT", "FULL"] {
        let pair = Pair::new(&format!("{ENTRIES} ALTER TABLE entry REPLICA IDENTITY {identity}"));
        let mut running = pair.follow();
        pair.source.execute(
            "ALTER TABLE entry DROP CONSTRAINT entry_pkey, ADD UNIQUE (id, note);
             INSERT INTO entry VALUES (1, 'another one')",
        );
        if identity == "DEFAULT" {
            running.until_it_says("must be reloaded, and cannot be yet");
            assert_eq!(pair.target.value("SELECT note FROM entry WHERE id = 1"), "one");
            pair.source.execute("ALTER TABLE entry REPLICA IDENTITY FULL");
        }
        running.until_it_says("because its key has changed");
        pair.await_delivery(&mut running);
    }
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
fn a_keyless_table_made_meanwhile_waits_for_its_key_across_a_reconnection() {
    let pair = Pair::loaded(ENTRIES);
    let mut running = pair.pipeline.start();
    running.until_following();
    pair.source.execute("CREATE TABLE scratch (n int)");
    let slot = pair.pipeline.slot();
    pair.source.execute(&format!(
        "SELECT pg_terminate_backend(active_pid, 60000) FROM pg_replication_slots WHERE slot_name = '{slot}'"
    ));
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    running.until("the row", || pair.target.value("SELECT count(*) FROM entry") == "3");
    running.until_it_says("public.scratch is new, and is not carried yet");
    pair.source.execute("INSERT INTO scratch VALUES (1); ALTER TABLE scratch ADD PRIMARY KEY (n)");
    pair.await_delivery(&mut running);
}
