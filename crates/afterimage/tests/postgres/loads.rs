//! The bulk load, and how it joins the stream.

use afterimage_testbed::{Database, PostgresServer, unique, wait_until};
use rustix::process::Signal;

use crate::fixtures::{ENTRIES, Gate, Pair, footprint};
use crate::support::{Afterimage, Store, rows};

const OTHERS: &str = "CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1);";

#[test]
fn a_load_killed_midway_under_a_writer_keeps_finished_tables_and_ends_equal() {
    let tables = "CREATE TABLE early (id int); ALTER TABLE early REPLICA IDENTITY FULL;
                  CREATE TABLE large (id int, note text); ALTER TABLE large REPLICA IDENTITY FULL;";
    let server = PostgresServer::start(&[]);
    let pair = Pair::on(&server, tables);
    pair.source.execute(
        "INSERT INTO early VALUES (0);
         INSERT INTO large SELECT n, repeat('x', 200) FROM generate_series(1, 20000) n",
    );
    // The pause outlasts a batch, so part of the table is committed before the gate.
    pair.target.execute(&format!(
        "{tables} CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(0.6); RETURN NEW; END';
         CREATE TRIGGER pause BEFORE INSERT ON large
             FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION pause();
         ALTER TABLE large ENABLE ALWAYS TRIGGER pause"
    ));
    let first_row = "SELECT xmin FROM early WHERE id = 0";
    std::thread::scope(|scope| {
        let loads = scope.spawn(|| {
            Gate::before(&pair.target, "large", 19_000).kill_on_arrival(pair.pipeline.start());
            assert_eq!(pair.target.value("SELECT count(*) BETWEEN 1 AND 18999 FROM large"), "t");
            let written_by = pair.target.value(first_row);
            pair.pipeline.catch_up().says("loading 1 table");
            assert_eq!(pair.target.value(first_row), written_by);
        });
        while !loads.is_finished() {
            pair.source.execute(
                "INSERT INTO early VALUES (1); INSERT INTO large VALUES (-1); SELECT pg_sleep(0.005)",
            );
        }
    });
    pair.assert_catches_up(&["early", "large"]);
}

#[test]
fn a_table_rewritten_after_the_snapshot_is_not_loaded_as_empty() {
    assert_load_notices("ALTER TABLE entry ALTER id TYPE bigint");
}

#[test]
fn a_column_renamed_after_the_snapshot_is_not_read_from_its_namesake() {
    assert_load_notices("ALTER TABLE entry RENAME note TO former; ALTER TABLE entry ADD note text");
}

fn assert_load_notices(alteration: &str) {
    let server = PostgresServer::start(&[]);
    // More than the pipeline queues, so that the next table is not read until the gate opens.
    let bulky = "CREATE TABLE bulky (id int PRIMARY KEY, note text);";
    let pair = Pair::on(&server, &format!("{bulky} {ENTRIES}"));
    pair.source
        .execute("INSERT INTO bulky SELECT n, repeat('x', 100000) FROM generate_series(1, 500) n");
    pair.target.execute(bulky);
    let gate = Gate::before(&pair.target, "bulky", 1);
    let mut running = pair.pipeline.with(&["--once"]).set("load.workers=1").start();
    gate.await_arrival(&mut running);
    pair.source.execute(&format!("SET lock_timeout = '30s'; {alteration}"));
    drop(gate);
    running.wait().succeeds().says("public.entry was altered");
    let rows = "SELECT to_jsonb(entry) FROM entry ORDER BY id";
    assert_eq!(pair.target.rows(rows), pair.source.rows(rows));
    assert_eq!(pair.target.value("SELECT count(*) FROM bulky"), "500");
}

#[test]
fn a_new_table_waits_only_for_the_transactions_that_write_to_it() {
    let (pair, elsewhere) = (Pair::new(ENTRIES), Database::create());
    let mut running = pair.pipeline.start();
    running.until_following();
    let mut bystander = elsewhere.client();
    bystander.batch_execute("BEGIN; CREATE TABLE held (id int)").unwrap();
    let has = |table: &str, count: i64| {
        let counted = pair.target.client().query_one(&format!("SELECT count(*) FROM {table}"), &[]);
        counted.is_ok_and(|row| row.get::<_, i64>(0) == count)
    };
    pair.source.execute(OTHERS);
    running.until("the new table is loaded", || has("other", 1));

    // This row is written before its table is published, so the log will never have it.
    running.signal(Signal::STOP);
    pair.source.execute("CREATE TABLE busy (id int PRIMARY KEY)");
    let mut writer = pair.source.client();
    writer.batch_execute("BEGIN; INSERT INTO busy VALUES (1)").unwrap();
    running.signal(Signal::CONT);
    running.until_it_says("the load of public.busy waits for a transaction");
    pair.source.execute("INSERT INTO other VALUES (2)");
    running.until("the other tables flow", || has("other", 2));
    writer
        .batch_execute("INSERT INTO busy VALUES (2); COMMIT; INSERT INTO busy VALUES (3)")
        .unwrap();
    running.until("the busy table is loaded", || has("busy", 3));
    running.stop().succeeds();
}

#[test]
fn the_work_at_the_source_grows_in_step_with_the_number_of_tables() {
    let rows_read_for = |tables: u32| {
        let (source, copy) = (Database::create(), Store::sqlite());
        let table =
            |at| format!("CREATE TABLE t{at} (id int PRIMARY KEY); INSERT INTO t{at} VALUES (1);");
        source.execute(&String::from_iter((0..tables).map(table)));
        Afterimage::replicate(source.url(), copy.url()).with(&["--load", "only"]).run().succeeds();
        let others = "SELECT FROM pg_stat_activity
                      WHERE datname = current_database() AND pid <> pg_backend_pid()";
        wait_until("the sessions have reported", || source.rows(others).is_empty());
        let read = "SELECT tup_returned FROM pg_stat_database WHERE datname = current_database()";
        source.value(read).parse::<u64>().unwrap()
    };
    let [few, many] = [100, 800].map(rows_read_for);
    assert!(many < 10 * few, "{few} rows were read for 100 tables, and {many} for 800");
}

#[test]
fn a_copy_needs_select_on_a_partitioned_table_and_not_on_its_partitions() {
    let (source, copy, role) = (Database::create(), Store::sqlite(), unique("reader"));
    source.execute(&format!(
        "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY HASH (id);
         CREATE TABLE even PARTITION OF sale FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE odd PARTITION OF sale FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO sale SELECT generate_series(1, 3000);
         CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT SELECT ON sale TO {role}"
    ));
    let url =
        format!("postgres://{role}:secret@{}:{}/{}", source.host(), source.port(), source.name());
    Afterimage::replicate(url, copy.url()).with(&["--load", "only"]).run().succeeds();
    assert_eq!(copy.rows("SELECT count(*) FROM sale"), rows(&["3000"]));
}

#[test]
fn text_that_is_not_utf8_is_named_and_a_reload_gets_past_it() {
    let source = Database::create_with("ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0");
    let copy = Store::sqlite();
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    source.execute(OTHERS);
    source.execute(
        r"CREATE TABLE menu (id int PRIMARY KEY, dish text); INSERT INTO menu VALUES (1, E'caf\xe9')",
    );
    pipeline.refuses(&["public.menu", "--reload"]);
    source.execute("UPDATE menu SET dish = 'café'");
    pipeline.catch_up();

    source.execute(r"INSERT INTO other VALUES (2); INSERT INTO menu VALUES (2, E'th\xe9')");
    pipeline.refuses(&["public.menu", "column dish", "not UTF-8", "--reload"]);
    source.execute("UPDATE menu SET dish = 'thé' WHERE id = 2; INSERT INTO other VALUES (3)");
    pipeline.with(&["--reload", "menu"]).catch_up();
    assert_eq!(copy.rows("SELECT dish FROM menu ORDER BY id"), rows(&["café", "thé"]));
    assert_eq!(copy.rows("SELECT count(*) FROM other"), rows(&["3"]));
}

#[test]
fn a_target_table_that_has_rows_is_refused_until_the_user_chooses() {
    let pair = Pair::new(ENTRIES);
    pair.target.execute(&format!("{ENTRIES} INSERT INTO entry VALUES (9, 'theirs')"));
    pair.pipeline.refuses(&["public.entry", "already has rows", "--reload"]);
    assert_eq!(pair.target.value("SELECT count(*) FROM entry"), "3");
    assert_eq!(footprint(&pair.source), 0);
    pair.pipeline.with(&["--reload", "public.entry"]).catch_up();
    pair.assert_equal(&["entry"]);
}

#[test]
fn a_skipped_load_carries_only_later_changes() {
    let pair = Pair::new(ENTRIES);
    pair.pipeline.with(&["--load", "skip"]).catch_up();
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT * FROM entry"), rows(&["3|three"]));
}

#[test]
fn a_load_alone_makes_nothing_at_the_source_and_cannot_be_followed() {
    let pair = Pair::new(&format!("{ENTRIES} CREATE TABLE keyless AS SELECT 1 AS n"));
    for _ in 0..2 {
        pair.pipeline.with(&["--load", "only"]).run().succeeds();
        pair.assert_equal(&["entry", "keyless"]);
    }
    assert_eq!(footprint(&pair.source), 0);
    pair.source.execute("DROP TABLE keyless; DELETE FROM entry WHERE id = 1");
    pair.pipeline.refuses(&["--load only", "--reload"]);
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal(&["entry"]);
}

#[test]
fn a_reload_replaces_only_the_tables_named_and_the_rest_miss_nothing() {
    let pair = Pair::loaded(&format!("{ENTRIES} {OTHERS}"));
    pair.target.execute("INSERT INTO entry VALUES (9, 'stray'); INSERT INTO other VALUES (9)");
    pair.source.execute("UPDATE entry SET id = id + 2; INSERT INTO other VALUES (2)");
    pair.pipeline.with(&["--reload", "entry"]).catch_up();
    pair.assert_equal(&["entry"]);
    assert_eq!(pair.target.rows("SELECT * FROM other ORDER BY 1"), rows(&["1", "2", "9"]));
    pair.pipeline.with(&["--reload"]).catch_up();
    pair.assert_equal(&["entry", "other"]);
    assert_eq!(footprint(&pair.source), 2);
}

#[test]
fn a_table_selected_later_is_loaded_and_followed() {
    let pair = Pair::new(&format!("{ENTRIES} {OTHERS}"));
    pair.pipeline.with(&["--tables", "entry,absent"]).refuses(&["absent", "matches no table"]);
    pair.pipeline.with(&["--tables", "entry"]).catch_up();
    assert!(pair.target.rows("SELECT FROM pg_tables WHERE tablename = 'other'").is_empty());
    let both = pair.pipeline.with(&["--tables", "entry,oth*"]);
    for id in [3, 4] {
        pair.source
            .execute(&format!("INSERT INTO entry VALUES ({id}); INSERT INTO other VALUES ({id})"));
        both.catch_up();
        pair.assert_equal(&["entry", "other"]);
    }
}

#[test]
fn a_table_that_leaves_and_returns_must_be_reloaded() {
    let pair = Pair::loaded(&format!("{ENTRIES} {OTHERS}"));
    pair.source.execute("INSERT INTO other VALUES (2)");
    pair.pipeline.with(&["--tables", "entry"]).catch_up().says("no longer carried");
    pair.pipeline.refuses(&["--reload public.other"]);
    pair.pipeline.with(&["--reload", "public.other"]).catch_up();
    pair.assert_equal(&["other"]);
}

#[test]
fn a_table_dropped_at_the_target_is_not_made_again_without_its_rows() {
    let pair = Pair::loaded(&format!("{ENTRIES} {OTHERS}"));
    pair.target.execute("DROP TABLE entry");
    pair.source.execute("INSERT INTO entry VALUES (3, 'three')");
    pair.pipeline.refuses(&["gone from the target", "--reload public.entry"]);
    pair.pipeline.with(&["--tables", "entry", "--reload"]).refuses(&["stop carrying public.other"]);
    pair.pipeline.with(&["--reload", "public.entry"]).catch_up();
    pair.assert_equal(&["entry"]);
}
