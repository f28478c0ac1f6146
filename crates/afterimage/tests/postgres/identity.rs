//! How a changed row is found: keys, replica identities and partitions.

use afterimage_testbed::Database;

use crate::fixtures::{ENTRIES, Pair, Routes, footprint};
use crate::support::{Afterimage, SqliteFile, rows};

const TALLY: &str = "CREATE TABLE tally (name text, n int);
                     INSERT INTO tally VALUES ('a', 1), ('a', 1), ('b', NULL);";

#[test]
fn a_change_of_key_leaves_one_row() {
    let routes = Routes::new(
        "CREATE TABLE seat (holder text, num int, hall text, PRIMARY KEY (hall, num));
         INSERT INTO seat VALUES ('Ada', 7, 'east')",
    );
    routes.assert_catch_up(&["seat"]);
    routes.execute("UPDATE seat SET num = 8");
    routes.assert_catch_up(&["seat"]);
}

#[test]
fn a_table_with_no_identity_is_refused_before_anything_is_published() {
    for setup in [
        "",
        "DROP TABLE tally;
         CREATE TABLE tally (n int PRIMARY KEY DEFERRABLE); INSERT INTO tally VALUES (1)",
        "TRUNCATE tally; ALTER TABLE tally ADD PRIMARY KEY (n), REPLICA IDENTITY NOTHING",
    ] {
        let pair = Pair::new(&format!("{ENTRIES} {TALLY} {setup}"));
        let remedy = "ALTER TABLE public.tally REPLICA IDENTITY FULL;";
        pair.pipeline.refuses(&[remedy]);
        assert_eq!(footprint(&pair.source), 0);
        pair.source.execute("UPDATE tally SET n = 2");
        pair.source.execute(remedy);
        pair.assert_catches_up(&["entry", "tally"]);
    }
}

#[test]
fn a_keyless_table_made_later_can_still_be_updated() {
    let pair = Pair::loaded(ENTRIES);
    pair.source.execute(&format!("{TALLY} UPDATE tally SET n = 2"));
    pair.pipeline.catch_up().says("public.tally is new, and is not carried yet");
    assert_eq!(pair.source.rows("DELETE FROM tally RETURNING n"), rows(&["2", "2", "2"]));
}

#[test]
fn whole_rows_are_logged_on_request_and_one_of_two_twins_changes() {
    let pair = Pair::new(TALLY);
    pair.pipeline.set("postgres.replica_identity=full").catch_up().says("REPLICA IDENTITY FULL");
    pair.source
        .execute("UPDATE tally SET n = 2 WHERE ctid = '(0,1)'; DELETE FROM tally WHERE n IS NULL");
    pair.assert_catches_up(&["tally"]);
}

#[test]
fn a_key_given_by_the_user_becomes_the_targets() {
    let pair =
        Pair::new("CREATE TABLE tally (name text, n int); INSERT INTO tally VALUES ('a', 1)");
    let pipeline = pair.pipeline.set("postgres.replica_identity=full");
    pipeline.with(&["--key", "tally=nmae"]).run().shows_wrong_usage(&["nmae"]);
    let pipeline = pipeline.with(&["--key", "tally=name"]);
    pipeline.catch_up();
    pair.source.execute("UPDATE tally SET name = 'b'; UPDATE tally SET n = 2");
    pipeline.catch_up();
    pair.assert_equal(&["tally"]);
    let key = "SELECT pg_get_constraintdef(oid) FROM pg_constraint
               WHERE conrelid = 'tally'::regclass AND contype = 'p'";
    assert_eq!(pair.target.value(key), "PRIMARY KEY (name)");
}

#[test]
fn an_identity_index_serves_as_the_key() {
    let routes = Routes::new(
        "CREATE TABLE part (id int PRIMARY KEY, code text NOT NULL UNIQUE, n int);
         ALTER TABLE part REPLICA IDENTITY USING INDEX part_code_key;
         INSERT INTO part VALUES (1, 'a', 0), (2, 'b', 0)",
    );
    routes.assert_catch_up(&["part"]);
    routes.execute(
        "UPDATE part SET id = 3 WHERE id = 1; UPDATE part SET code = 'c' WHERE id = 3;
         DELETE FROM part WHERE id = 2",
    );
    routes.assert_catch_up(&["part"]);
}

#[test]
fn dmsii_images_ask_for_whole_rows() {
    let routes = Routes::new(ENTRIES);
    let writer = routes.writer.set("unisys.images=dmsii");
    writer.refuses(&["unisys.images", "ALTER TABLE public.entry REPLICA IDENTITY FULL;"]);
    writer.set("postgres.replica_identity=full").catch_up();
    routes.execute("UPDATE entry SET note = 'uno' WHERE id = 1");
    writer.catch_up();
    let messages = routes.messages();
    assert!(messages.contains(r#"<BeforeImage>{"id":"1","note":"one"}<"#), "{messages}");
}

#[test]
fn partitions_arrive_under_their_parents_name() {
    for identity in ["DEFAULT", "FULL"] {
        let pair = Pair::new(&format!(
            "CREATE TABLE sale (id int, year int, note text, PRIMARY KEY (id, year))
                 PARTITION BY LIST (year);
             ALTER TABLE sale REPLICA IDENTITY {identity};
             CREATE TABLE sale_1 (note text, year int NOT NULL, id int NOT NULL);
             ALTER TABLE sale ATTACH PARTITION sale_1 FOR VALUES IN (1);
             INSERT INTO sale VALUES (1, 1, 'moves'), (2, 1, 'stays'), (3, 1, 'goes')"
        ));
        let mut running = pair.follow();
        pair.source.execute("CREATE TABLE sale_2 PARTITION OF sale FOR VALUES IN (2)");
        pair.source.execute(
            "UPDATE sale SET year = 2 WHERE id = 1; DELETE FROM sale WHERE id = 3;
             UPDATE sale SET id = id + 10, note = NULL",
        );
        pair.await_delivery(&mut running);
        running.stop();
        assert!(pair.target.rows("SELECT FROM pg_tables WHERE tablename ~ '^sale_'").is_empty());
    }
}

#[test]
fn an_inheriting_table_is_carried_apart_from_its_parent() {
    let pair = Pair::loaded(&format!(
        "{ENTRIES} CREATE TABLE late (PRIMARY KEY (id)) INHERITS (entry);
         INSERT INTO late VALUES (3, 'three')"
    ));
    pair.source.execute("UPDATE entry SET note = 'all'");
    pair.assert_catches_up(&["ONLY entry", "late"]);
}

#[test]
fn a_child_moves_to_a_new_parent_under_the_targets_foreign_key() {
    let tables = "CREATE TABLE parent (id int PRIMARY KEY);
                  CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent);";
    let routes = Routes::new(&format!(
        "{tables} INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1, 1)"
    ));
    for target in [&routes.direct.target, &routes.relayed] {
        // Keeps the foreign key in force although the pipeline writes as a replica.
        target.execute(&format!(
            "{tables} DO $$ DECLARE t record; BEGIN
                 FOR t IN SELECT tgrelid::regclass AS rel, tgname FROM pg_trigger LOOP
                     EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', t.rel, t.tgname);
                 END LOOP;
             END $$"
        ));
    }
    routes.assert_catch_up(&["parent", "child"]);
    routes.execute(
        "INSERT INTO parent VALUES (2); UPDATE child SET parent = 2; DELETE FROM parent WHERE id = 1",
    );
    routes.assert_catch_up(&["parent", "child"]);
}

#[test]
fn sqlite_follows_keys_that_trade_places() {
    let (source, copy) = (Database::create(), SqliteFile::new());
    source.execute(ENTRIES);
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    source.execute(
        "UPDATE entry SET id = 0 WHERE id = 1; UPDATE entry SET id = 1 WHERE id = 2;
         UPDATE entry SET id = 2 WHERE id = 0",
    );
    pipeline.catch_up();
    assert_eq!(copy.rows("SELECT * FROM entry ORDER BY id"), rows(&["1|two", "2|one"]));
}
