//! Tables that appear in the database, and are not for the pipeline to take on.

use afterimage_testbed::{Database, unique};

use crate::migration::{KINDS, Migration, T, in_parallel};
use crate::support::{Afterimage, Running, Store, rows};

/// The pipeline warns of the `stranger`, makes nothing for it, and carries `t` as before.
fn assert_passed_over(pipeline: &Afterimage, source: &Store, copy: &Store, stranger: &str) {
    let is_delivered =
        |id: u32| !copy.rows(&format!("SELECT id FROM t WHERE id = {id}")).is_empty();
    let mut running: Running = pipeline.start();
    running.until_following();
    source.execute(stranger);
    running.until_it_says("stranger is new, and is not carried yet");
    source.execute("INSERT INTO t VALUES (4, 4)");
    running.until("the row arrives", || is_delivered(4));
    running.stop();

    source.execute("INSERT INTO t VALUES (5, 5); INSERT INTO stranger VALUES (1)");
    pipeline.catch_up().says("stranger is new, and is not carried yet");
    assert!(is_delivered(5));
    assert_eq!(Vec::from_iter(copy.contents().unwrap().into_keys()), ["t"]);
}

#[test]
fn a_table_of_another_role_is_passed_over_until_it_can_be_published() {
    let (database, role) = (Database::create(), unique("carrier"));
    database.execute(&format!(
        "CREATE ROLE {role} LOGIN REPLICATION PASSWORD 'x'; GRANT CREATE ON DATABASE {} TO {role};
         {T} ALTER TABLE t OWNER TO {role}",
        database.name()
    ));
    let url =
        format!("postgres://{role}:x@{}:{}/{}", database.host(), database.port(), database.name());
    let (source, copy) = (Store::Postgres(database.into()), Store::sqlite());
    let pipeline = Afterimage::replicate(url, copy.url());
    pipeline.catch_up();
    assert_passed_over(&pipeline, &source, &copy, "CREATE TABLE stranger (id int PRIMARY KEY)");
    source.execute(&format!("ALTER TABLE stranger OWNER TO {role}"));
    pipeline.catch_up();
    copy.assert_equals(&source);
}

#[test]
fn a_memory_table_is_passed_over_until_it_has_transactions() {
    let pair = Migration::from(Store::mysql, T).loaded();
    let stranger = "CREATE TABLE stranger (id int PRIMARY KEY) ENGINE = MEMORY";
    assert_passed_over(&pair.pipeline, &pair.source, &pair.target, stranger);
    let mut running = pair.pipeline.start();
    running.until_following();
    pair.source.execute("ALTER TABLE stranger ENGINE = InnoDB");
    running.until("it is loaded", || {
        pair.target.try_rows("SELECT id FROM stranger") == Ok(rows(&["1"]))
    });
}

#[test]
fn the_work_tables_of_a_migration_tool_are_not_taken_on() {
    let tools = [
        (Store::mysql as fn() -> Store, "_t_gho"),
        (Store::mysql, "_t_new"),
        (Store::sqlite, "_alembic_tmp_t"),
    ];
    for (source, table) in tools {
        let pair = Migration::from(source, T).into(Store::sqlite).loaded();
        pair.source.execute(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1)"
        ));
        pair.pipeline.catch_up();
        assert_eq!(Vec::from_iter(pair.target.contents().unwrap().into_keys()), ["t"]);
    }
}

#[test]
fn a_table_that_is_carried_stays_so_though_it_is_named_like_a_work_table() {
    in_parallel(KINDS.into_iter().zip(["pgosc_t", "_t_old", "new__t"]), |(source, name)| {
        let (source, copy) = (source(), Store::sqlite());
        source.execute(&T.replace(" t ", &format!(" {name} ")));
        let pipeline = Afterimage::replicate(source.url(), copy.url());
        pipeline.with(&["--tables", name]).catch_up();
        source.execute(&format!("DELETE FROM {name} WHERE id = 1"));
        pipeline.catch_up();
        copy.assert_equals(&source);
    });
}
