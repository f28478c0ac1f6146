//! Choosing what to read, as a pipeline and as a person.

use crate::fixtures::{App, NOTES, add_notes, notes};
use crate::support::Afterimage;

#[test]
fn from_and_until_take_ids_and_times() {
    let app = App::new(NOTES);
    app.run(&add_notes(1..=9));
    let times = app.trail.lines("list", &[], &["commit_time"]);
    for (bounds, expected) in [
        (&["--from", "txn:3", "--until", "txn:5"][..], vec![3, 4, 5]),
        (&["--from", "8", "--until", "latest"], vec![8, 9]),
        (&["--from", &times[1], "--until", &times[3]], vec![2, 3, 4]),
        (&["--from", "2000-01-01", "--until", &times[0]], vec![1]),
        (&["--until", "2000-01-01"], vec![]),
    ] {
        let (pipeline, copy) = app.trail.reader();
        pipeline.with(bounds).run().succeeds();
        assert_eq!(notes(&copy), expected, "{bounds:?}");
        assert_eq!(app.trail.ids(bounds), Vec::from_iter(expected.iter().map(u32::to_string)));
    }

    let (pipeline, copy) = app.trail.reader();
    pipeline.with(&["--until", "txn:99"]).refuses(&["no committed transaction \"99\""]);
    pipeline.with(&["--from", "latest"]).catch_up();
    app.run(&add_notes([10]));
    pipeline.with(&["--from", "latest"]).catch_up();
    assert_eq!(notes(&copy), [10]);
}

#[test]
fn a_reader_is_refused_what_would_leave_a_gap() {
    let app = App::new(&format!("{NOTES}; CREATE TABLE tag (name TEXT PRIMARY KEY)"));
    app.run(&format!("BEGIN; INSERT INTO tag VALUES ('red'); {} COMMIT", add_notes([1])));
    let (pipeline, copy) = app.trail.reader();
    pipeline.with(&["--tables", "nope"]).refuses(&["nope matches no table", "note, tag"]);
    pipeline.with(&["--tables", "note"]).catch_up();
    assert!(notes(&copy) == [1] && copy.try_rows("SELECT * FROM tag").is_err());
    pipeline.refuses(&["passed over tag"]);
    pipeline.with(&["--reload"]).run().shows_wrong_usage(&["replays the loads"]);
    app.trail.reader().0.named(&pipeline.name).refuses(&["--name"]);
    Afterimage::replicate("trail:/nowhere/at/all", "-").refuses(&["there is no trail"]);
}

#[test]
fn people_can_ask_who_changed_a_row() {
    let app = App::new(NOTES);
    for (user, sql) in [
        ("ada", &*add_notes(1..=2)),
        ("bob", "UPDATE note SET body = 'new, and' || char(10) || 'odd'"),
        ("ada", "UPDATE note SET id = 3 WHERE id = 1; DELETE FROM note"),
    ] {
        app.sql(sql).with(&["--user", user, "--session", "desk"]).run().succeeds();
    }
    assert_eq!(app.trail.ids(&["--user", "bob", "--session", "desk", "--schema", ""]), ["3"]);
    for filter in ["--user", "--session", "--schema"] {
        assert_eq!(app.trail.ids(&[filter, "other"]), [""; 0]);
    }
    let history = app.trail.command("history", &["note", "id=1"]).run().succeeds().stdout;
    let after_the_time = history.lines().map(|line| &line[29..]).collect::<Vec<_>>();
    let expected = [
        "transaction_id  user  session  operation  values",
        r#"1               ada   desk     insert     id=1, body="note 1""#,
        r#"3               bob   desk     update     id=1, body: "note 1" -> "new, and\nodd""#,
        "4               ada   desk     update     id: 1 -> 3",
    ];
    assert_eq!(after_the_time, expected);
    assert_eq!(app.trail.lines("history", &["note", "id=3"], &["operation"]), ["update", "delete"]);

    let times = app.trail.lines("history", &["note", "id=1"], &["commit_time"]);
    let within = |range: &[&str]| {
        app.trail.lines(
            "history",
            &[&["note", "id=1"], range].concat(),
            &["transaction_id", "before/body"],
        )
    };
    assert_eq!(within(&["--from", &times[1], "--until", &times[1]]), ["3 note 1"]);
    assert_eq!(within(&["--until", "txn:2"]), ["1 -"]);
    assert_eq!(within(&["--from", "2099-01-01"]), [""; 0]);

    app.trail.command("history", &["note", "key=1"]).run().fails_with(&["no column key"]);
    app.trail.command("history", &["note", "1"]).run().shows_wrong_usage(&["COL=VALUE"]);
    app.trail.command("show", &["77"]).run().fails_with(&["no transaction \"77\""]);
}
