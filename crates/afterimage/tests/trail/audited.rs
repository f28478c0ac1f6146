//! An audited connection records what SQLite committed, and otherwise behaves as a plain one.

use afterimage::{Audit, AuditedConnection};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::fixtures::{App, NOTES, add_notes, notes};
use crate::support::{Afterimage, SqliteFile, rows};

#[test]
fn savepoints_and_failed_statements_leave_no_trace() {
    let app = App::new(NOTES);
    let mut db =
        AuditedConnection::open(app.database.path(), app.trail.path(), Audit::new()).unwrap();
    db.execute("INSERT INTO note (id) VALUES (7), (7)", &[]).unwrap_err();
    db.execute("SAVEPOINT a; INSERT INTO note (id) VALUES (1); SAVEPOINT b; SAVEPOINT A", &[])
        .unwrap();
    db.execute("INSERT INTO note (id) VALUES (2), (1)", &[]).unwrap_err();
    db.execute("RELEASE a; INSERT INTO note (id) VALUES (3); ROLLBACK TO b", &[]).unwrap();
    assert_eq!(app.trail.ids(&[]), [""; 0], "the outer savepoint is still open");
    db.execute("INSERT INTO note (id) VALUES (4); RELEASE a", &[]).unwrap();
    assert_eq!(app.trail.lines("show", &["1"], &["action", "after/id"]), ["1 1", "2 4"]);
    assert_eq!(app.trail.ids(&["--aborted"]), [""; 0]);
}

const SHOP: &str = "
    CREATE TABLE item (id INTEGER PRIMARY KEY, code TEXT UNIQUE COLLATE NOCASE, v, stamps INT DEFAULT 0);
    CREATE TABLE pair (a INT, b TEXT, v REAL, PRIMARY KEY (b, a) ON CONFLICT REPLACE) WITHOUT ROWID;
    CREATE UNIQUE INDEX pair_v ON pair (abs(v)) WHERE a > 2;
    CREATE TABLE line (item REFERENCES item ON DELETE CASCADE ON UPDATE CASCADE, v BLOB, n NUMERIC);
    CREATE TABLE typed (id INTEGER PRIMARY KEY, v INTEGER, w TEXT, twice AS (id * 2));
    CREATE TRIGGER stamp AFTER UPDATE ON typed BEGIN UPDATE typed SET w = 'replace into' WHERE id = NEW.id; END;
    CREATE TRIGGER count AFTER INSERT ON line BEGIN UPDATE item SET stamps = stamps + 1 WHERE id = NEW.item; END";

fn random_statement(random: &mut StdRng) -> String {
    let values = [
        "NULL",
        "5",
        "'5'",
        "5.0",
        "'5.0'",
        "0.1",
        "-1e300",
        "9e999",
        "x'00FF'",
        "x''",
        "''",
        "'007'",
        "'''a'''",
        "'X''AB'''",
        "'Infinity'",
        "9223372036854775807",
        "'é' || char(0) || 'x'",
    ];
    let [v, w] = [(); 2].map(|()| *values.choose(random).unwrap());
    let [a, b] = [(); 2].map(|()| random.random_range(1..8));
    let how = *["", "OR REPLACE", "OR IGNORE"].choose(random).unwrap();
    let code = *["'a'", "'A'", "'b'", "'c'", "'d'", "NULL"].choose(random).unwrap();
    match random.random_range(0..20) {
        0..3 => format!("INSERT {how} INTO item (id, code, v) VALUES ({a}, {code}, {v})"),
        3 => format!("UPDATE {how} item SET id = {b}, code = {code} WHERE id = {a}"),
        4 => {
            format!("INSERT INTO item (id, v) VALUES ({a}, {v}) ON CONFLICT DO UPDATE SET v = {w}")
        }
        5 => format!("DELETE FROM item WHERE id = {a}"),
        6..8 => format!("INSERT {how} INTO pair VALUES ({a}, {code}, {v})"),
        8 => format!("UPDATE {how} pair SET a = {b}, v = {v} WHERE a = {a}"),
        9..11 => format!("INSERT INTO line VALUES ({a}, {v}, {w})"),
        11 => format!("UPDATE line SET v = {v} WHERE item = {a}"),
        12 => format!("INSERT OR IGNORE INTO typed VALUES ({a}, {v}, {w})"),
        13 => format!("UPDATE typed SET v = replace(quote({v}), 'or replace', '') WHERE id = {a}"),
        _ => ["BEGIN", "COMMIT", "COMMIT", "ROLLBACK", "SAVEPOINT s", "RELEASE s", "ROLLBACK TO s"]
            .choose(random)
            .unwrap()
            .to_string(),
    }
}

#[test]
fn random_work_ends_as_on_a_plain_connection_and_is_copied_exactly() {
    let (app, twin) = (App::new(SHOP), SqliteFile::new());
    let plain = twin.connect();
    plain
        .execute_batch(&format!("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; {SHOP}"))
        .unwrap();
    let mut db =
        AuditedConnection::open(app.database.path(), app.trail.path(), Audit::new()).unwrap();
    db.execute("PRAGMA foreign_keys = ON; PRAGMA journal_mode = WAL", &[]).unwrap();
    let (pipeline, copy) = app.trail.reader();
    let follower = pipeline.start();
    let mut random = StdRng::seed_from_u64(5);
    for sql in (0..2000).map(|_| random_statement(&mut random)).chain(["COMMIT".to_owned()]) {
        let expected = plain.execute_batch(&sql).map(|()| plain.changes());
        assert_eq!(db.execute(&sql, &[]).ok(), expected.ok(), "{sql}");
    }
    follower.stop();
    pipeline.catch_up();
    app.assert_copied(&twin, &["item", "pair", "line", "typed"]);
    app.assert_copied(&copy, &["item", "pair", "line", "typed"]);
    app.trail.assert_sound();
}

#[test]
fn the_trails_own_writes_do_not_show_in_the_users_counts() {
    let app = App::new(NOTES);
    let sql =
        "INSERT INTO note (id) VALUES (40), (41); SELECT last_insert_rowid() AS id, changes() AS n;
               DELETE FROM note WHERE false; SELECT last_insert_rowid() AS id, changes() AS n";
    let output = app.sql(sql).with(&["--json"]).run().succeeds().stdout;
    assert_eq!(output, "{\"id\":41,\"n\":2}\n{\"id\":41,\"n\":0}\n");
}

#[test]
fn several_processes_write_beside_several_readers() {
    let app = App { database: SqliteFile::new(), trail: crate::fixtures::Trail::new() };
    let writers = [0, 1, 2, 3].map(|writer| {
        let work = (1..=25)
            .map(|n| writer * 25 + n)
            .map(|id| format!("BEGIN; {} ROLLBACK; {}", add_notes([id + 1000]), add_notes([id])));
        let sql = NOTES.replace("TABLE", "TABLE IF NOT EXISTS") + ";" + &work.collect::<String>();
        app.sql(&sql).set("trail.file_bytes=2000").start()
    });
    afterimage_testbed::wait_until("a first commit", || !notes(&app.database).is_empty());
    let readers =
        [(); 2].map(|()| app.trail.reader()).map(|(pipeline, copy)| (pipeline.start(), copy));
    writers.into_iter().for_each(|writer| _ = writer.wait().succeeds());
    for (mut reader, copy) in readers {
        reader.until("every note is copied", || notes(&copy) == Vec::from_iter(1..=100));
    }
    let mut ids = [app.trail.ids(&[]), app.trail.ids(&["--aborted"])].concat();
    ids.sort_by_key(|id| id.parse::<u32>().unwrap());
    assert_eq!(ids, Vec::from_iter((1..=201).map(|id| id.to_string())));
    app.trail.assert_sound();
}

#[test]
fn the_trail_remembers_which_tables_and_fields_are_audited() {
    let app = App::new(&format!(
        "{NOTES}; CREATE TABLE card (id INTEGER PRIMARY KEY, cents INT, pin TEXT)"
    ));
    app.sql("").with(&["--tables", "crad"]).run().fails_with(&["crad", "card, note"]);
    app.sql("").with(&["--fields", "card=cnets"]).run().fails_with(&["no column cnets"]);
    app.sql("").with(&["--tables", "c*", "--fields", "card=cents"]).run().succeeds();
    app.run(&format!(
        "{} INSERT INTO card VALUES (1, 5, 'secret'); UPDATE card SET pin = 'secret too';
                      UPDATE card SET cents = 6",
        add_notes([1])
    ));
    assert_eq!(app.trail.lines("list", &[], &["transaction_id", "table"]), ["1 card", "2 card"]);
    assert_eq!(app.trail.copy().rows("SELECT * FROM card"), rows(&["1|6"]));
    assert!(
        !String::from_utf8_lossy(&std::fs::read(app.trail.file(1)).unwrap()).contains("secret")
    );
}

#[test]
fn what_would_undo_the_audit_is_refused() {
    let app = App::new(NOTES);
    // A trigger of ours is made again at once.
    app.run(&format!(
        "DROP TRIGGER afterimage_trail_insert_0; {} VACUUM; ANALYZE; EXPLAIN BEGIN; PRAGMA synchronous = EXTRA",
        add_notes([1])
    ));
    for (sql, phrase) in [
        ("DELETE FROM transaction_notifications", "part of the audit trail"),
        ("DROP TABLE afterimage_trail_files", "part of the audit trail"),
        ("PRAGMA synchronous = OFF", "cannot set synchronous"),
        ("BEGIN; DELETE FROM note", "left a transaction open"),
    ] {
        app.sql(sql).run().fails_with(&[phrase]);
    }
    assert!(
        app.sql("INSERT INTO note VALUES (2, CAST(x'FF' AS TEXT))")
            .run()
            .stderr
            .contains("not UTF-8")
    );
    assert_eq!((notes(&app.database), notes(&app.trail.copy())), (vec![1], vec![1]));

    let other = App::new(NOTES);
    let cross = |database: &App, trail: &App| {
        Afterimage::command(&["sql", &database.database.url(), "--trail", &trail.trail.url(), ""])
            .run()
    };
    cross(&other, &app).fails_with(&["keeps its notifications in"]);
    cross(&app, &other).fails_with(&["a trail that is not in"]);
    other.run("");
    Afterimage::replicate(other.trail.url(), app.trail.url())
        .refuses(&["keeps its notifications in"]);
}

#[test]
fn a_replace_that_would_run_a_trigger_too_often_is_refused() {
    for (event, statement) in [
        ("DELETE", "REPLACE INTO note VALUES (1, 'new')"),
        ("UPDATE", "UPDATE OR REPLACE note SET body = 'new'"),
    ] {
        let trigger =
            format!("TRIGGER t AFTER {event} ON note BEGIN UPDATE note SET body = 'x'; END");
        let app = App::new(&format!("{NOTES}; {} CREATE {trigger}", add_notes([1])));
        app.sql(statement).run().fails_with(&["the trigger t"]);
        app.sql(&format!("CREATE TEMP {trigger}")).run().fails_with(&["TEMP triggers"]);
        assert_eq!(app.database.rows("SELECT body FROM note"), rows(&["note 1"]));
    }
}
