//! Tables that are made, altered and dropped travel in order with their rows.

use afterimage::{Audit, AuditedConnection};

use crate::fixtures::{App, NOTES, Trail, add_notes};
use crate::support::{Afterimage, SqliteFile};

fn tables(database: &SqliteFile) -> String {
    let sql = "SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema
               WHERE type = 'table' AND name NOT GLOB 'afterimage*'";
    database.rows(sql).remove(0).remove(0).unwrap_or_default()
}

#[test]
fn an_alteration_inside_a_transaction_spans_two_files() {
    let app = App::new(NOTES);
    app.run(&format!(
        "BEGIN; {} ALTER TABLE note ADD COLUMN stars INT DEFAULT 3; INSERT INTO note VALUES (2, 'b', 5);
         ALTER TABLE note DROP COLUMN body; CREATE TABLE empty (id INT); COMMIT",
        add_notes([1])
    ));
    assert_eq!(app.trail.lines("list", &[], &["table", "file"]), ["note 1", "empty 4"]);
    let expected = ["insert 1 -", "alter 2 3", "insert 2 5", "alter 3 -", "create 4 -"];
    let members = ["operation", "file", "after/stars"];
    assert_eq!(app.trail.lines("show", &["1"], &members), expected);
    app.trail.assert_sound();

    // A second trail is written from events alone, as by any pipeline.
    let second = Trail::new();
    Afterimage::replicate(app.trail.url(), second.url()).catch_up();
    assert_eq!(second.lines("show", &["1"], &members), expected[..4]);
    app.assert_copied(&second.copy(), &["note", "empty"]);
    let schema =
        Afterimage::command(&["schema", &second.url(), "--as", "sql"]).run().succeeds().stdout;
    assert!(schema.contains("stars") && !schema.contains("body"), "{schema}");
}

#[test]
fn a_copy_follows_renames_rebuilds_and_rollbacks() {
    let app = App::new("");
    let (pipeline, copy) = app.trail.reader();
    for (sql, names) in [
        (&*format!("{NOTES}; {}", add_notes(1..=3)), "note"),
        ("ALTER TABLE note RENAME COLUMN body TO words; UPDATE note SET words = '' WHERE id = 1", "note"),
        ("BEGIN; ALTER TABLE note ADD x; DROP TABLE note; ROLLBACK; DELETE FROM note WHERE id = 2", "note"),
        ("BEGIN; SAVEPOINT s; ALTER TABLE note ADD y; ROLLBACK TO s; INSERT INTO note VALUES (4, 'd'); COMMIT", "note"),
        ("CREATE TABLE twin AS SELECT * FROM note", "note twin"),
        (
            "BEGIN; CREATE TABLE new (id TEXT PRIMARY KEY, words); INSERT INTO new SELECT * FROM note;
             DROP TABLE note; ALTER TABLE new RENAME TO note; INSERT INTO note VALUES ('x', 1.5); COMMIT",
            "note twin",
        ),
        ("DROP TABLE twin", "note"),
    ] {
        app.run(sql);
        pipeline.catch_up();
        assert_eq!(tables(&copy), names, "after {sql}");
        app.assert_copied(&copy, &Vec::from_iter(names.split(' ')));
    }
    app.assert_copied(&app.trail.copy(), &["note"]);
    app.trail.assert_sound();
}

#[test]
fn an_open_connection_follows_what_another_does_to_the_schema() {
    let app = App::new(NOTES);
    let mut db =
        AuditedConnection::open(app.database.path(), app.trail.path(), Audit::new()).unwrap();
    db.execute(&add_notes([1]), &[]).unwrap();
    app.database
        .connect()
        .execute_batch("ALTER TABLE note DROP body; ALTER TABLE note ADD n INT DEFAULT 2")
        .unwrap();
    db.execute("INSERT INTO note VALUES (2, 3)", &[]).unwrap();
    app.assert_copied(&app.trail.copy(), &["note"]);

    app.run("DROP TABLE note");
    db.execute(
        &format!("{NOTES}; BEGIN; ALTER TABLE note ADD z; ROLLBACK; {}", add_notes([7])),
        &[],
    )
    .unwrap();
    let id = db.last_transaction_id().unwrap();
    assert_eq!(app.trail.lines("show", &[id], &["operation", "after/id"]), ["insert 7"]);
    app.assert_copied(&app.trail.copy(), &["note"]);
}

#[test]
fn a_table_that_went_unaudited_or_was_renamed_by_another_is_recorded_whole() {
    let app = App::new(&format!("{NOTES}; CREATE TABLE tag (id INTEGER PRIMARY KEY)"));
    app.run(&format!("{} INSERT INTO tag VALUES (1), (2)", add_notes([1])));
    app.sql("DELETE FROM tag WHERE id = 1").with(&["--tables", "note"]).run().succeeds();
    app.sql("").with(&["--tables", "*"]).run().succeeds();
    app.assert_copied(&app.trail.copy(), &["note", "tag"]);
    app.database.connect().execute_batch("ALTER TABLE note RENAME TO memo").unwrap();
    app.run("");
    app.assert_copied(&app.trail.copy(), &["memo", "tag"]);
}

#[test]
fn a_reload_under_a_new_definition_replaces_the_readers_table() {
    let app = App::new(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n INT NOT NULL); INSERT INTO t VALUES (1, 2)",
    );
    let capture = Afterimage::replicate(app.database.url(), app.trail.url());
    capture.catch_up();
    app.database.connect().execute_batch("ALTER TABLE t RENAME n TO m").unwrap();
    capture.with(&["--reload", "t"]).catch_up();
    app.assert_copied(&app.trail.copy(), &["t"]);
}
