//! A purge spares what is active or needed, and never leaves a silent gap.

use crate::fixtures::{App, NOTES, add_notes, notes};

const FAR_AHEAD: [&str; 2] = ["--before", "2999-01-01"];

#[test]
fn a_purge_waits_for_known_readers_unless_forced() {
    let app = App::new(NOTES);
    let write = |ids| app.sql(&add_notes(ids)).set("trail.file_bytes=1").run().succeeds();
    let purge = |more: &[&str]| {
        app.trail.lines("purge", more, &["files", "notifications", "waiting_readers/0"])
    };
    write(1..=3);
    let ((slow, copy), (retired, _other)) = (app.trail.reader(), app.trail.reader());
    retired.with(&["--until", "txn:1"]).run().succeeds();
    slow.catch_up();
    write(4..=6);
    let times = app.trail.lines("list", &[], &["commit_time"]);

    assert_eq!(purge(&["--before", &times[0]]), ["0 0 -"]);
    assert_eq!(purge(&FAR_AHEAD), [format!("1 1 {}", retired.name)]);
    retired.removal().run().succeeds().says("removed the reader");
    assert_eq!(purge(&FAR_AHEAD), [format!("2 2 {}", slow.name)]);
    assert_eq!(purge(&[&FAR_AHEAD[..], &["--force"]].concat()), ["2 2 -"]);
    assert_eq!(Vec::from_iter((1..=6).filter(|&file| app.trail.file(file).exists())), [6]);
    assert_eq!(app.trail.ids(&[]), ["6"]);
    app.trail.assert_sound();

    slow.refuses(&["gap", "purged", "--accept-gap"]);
    slow.with(&["--accept-gap"]).catch_up();
    assert_eq!(notes(&copy), [1, 2, 3, 6]);
    app.trail.reader().0.with(&["--from", &times[4]]).refuses(&["gap", "purged"]);
    let (late, copy) = app.trail.reader();
    late.catch_up().says("the start of note was purged");
    assert_eq!(notes(&copy), [6]);
}

#[test]
fn half_a_purged_transaction_is_shown_but_never_delivered() {
    let app = App::new(&format!("{NOTES}; CREATE TABLE tag (name TEXT PRIMARY KEY)"));
    let sql = format!(
        "BEGIN; {} INSERT INTO tag VALUES ('red'); COMMIT; {}",
        add_notes([1]),
        add_notes([2])
    );
    app.sql(&sql).set("trail.file_bytes=1").run().succeeds();
    app.trail.json("purge", &FAR_AHEAD);
    app.trail.assert_sound();
    assert!(
        app.trail.command("show", &["1"]).run().says("a purge may have").stdout.contains("red")
    );

    let copy = app.trail.copy();
    assert!(notes(&copy) == [2] && copy.try_rows("SELECT * FROM tag").is_err());
    let (tags, copy) = app.trail.reader();
    tags.with(&["--tables", "tag"]).catch_up();
    assert_eq!(copy.rows("SELECT * FROM tag").len(), 1);
}
