//! Torn writes, flipped bytes, full disks and mismatched backups. Crashes at each step of a commit
//! are tested inside the trail's own crate.

use std::fs;
use std::process::Command;

use crate::fixtures::{App, NOTES, add_notes, notes};
use crate::format::segments;
use crate::support::Afterimage;

/// Its one file holds the notes 1 to 3, and where each starts.
fn three_notes() -> (App, Vec<usize>) {
    let app = App::new(NOTES);
    app.run(&add_notes(1..=3));
    let offsets = app.trail.lines("list", &[], &["offset"]);
    (app, offsets.iter().map(|offset| offset.parse().unwrap()).collect())
}

#[test]
fn a_write_torn_at_any_byte_is_cut_off() {
    let (app, offsets) = three_notes();
    let sound = fs::read(app.trail.file(1)).unwrap();
    // What a writer that died while appending would leave: a Prepared run, or a part of one.
    let run = [b"RP", &sound[offsets[2]..]].concat();
    let tails = (1..run.len()).map(|length| run[..length].to_vec());
    let zeroed = [&run[..20], &vec![0; run.len() - 20]].concat();
    for tail in tails.chain([zeroed, vec![0; 4096]]) {
        fs::write(app.trail.file(1), [&sound[..], &tail].concat()).unwrap();
        afterimage::AuditedConnection::open(
            app.database.path(),
            app.trail.path(),
            Default::default(),
        )
        .unwrap();
        assert_eq!(fs::read(app.trail.file(1)).unwrap(), sound, "after {} bytes", tail.len());
    }

    fs::write(app.trail.file(1), [&sound[..], &run[..30]].concat()).unwrap();
    fs::write(app.trail.file(2), &sound[..40]).unwrap();
    assert_eq!(notes(&app.trail.copy()), [1, 2, 3], "before any recovery");
    app.sql(&add_notes(4..=5)).set("trail.file_bytes=1").run().succeeds();
    assert_eq!(notes(&app.trail.copy()), [1, 2, 3, 4, 5]);
    app.trail.assert_sound();
}

#[test]
fn any_flipped_byte_is_reported_by_file_and_offset() {
    let (app, offsets) = three_notes();
    let sound = fs::read(app.trail.file(1)).unwrap();
    // Each byte's own frame: the magic, the version, the header, then each run and its segment.
    let runs = offsets.iter().flat_map(|&offset| [offset - 2, offset]);
    let starts: Vec<_> = [0, 8, 12].into_iter().chain(runs).collect();
    for at in (0..30).chain(offsets[0] - 10..offsets[1]).chain([sound.len() - 1]) {
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << (at % 8);
        fs::write(app.trail.file(1), bytes).unwrap();
        let report = app.trail.command("check", &[]).run().fails_with(&["damaged"]).stdout;
        let start = starts.iter().rfind(|&&start| start <= at).unwrap();
        let is_named = |offset| report.contains(&format!("at offset {offset}:"));
        assert!(is_named(*start) || is_named(at), "byte {at}: {report}");
        assert!(report.contains("00000001.seq") && report.lines().count() == 1, "{report}");
    }
}

#[test]
fn a_flipped_byte_is_never_delivered() {
    let app = App::new(&format!("{NOTES}; CREATE TABLE tag (name TEXT PRIMARY KEY)"));
    app.run(&add_notes([1]));
    app.run(&format!(
        "BEGIN; {} INSERT INTO tag VALUES ('red'); COMMIT; {}",
        add_notes([2]),
        add_notes([3])
    ));
    let sound = fs::read(app.trail.file(2)).unwrap();
    fs::write(app.trail.file(2), [&sound[..sound.len() - 1], b"f"].concat()).unwrap();

    let place = format!("00000002.seq is damaged at offset {}", segments_offset(&app));
    let (pipeline, copy) = app.trail.reader();
    pipeline.refuses(&[&place, "checksum"]);
    assert_eq!(notes(&copy), [1], "nothing of the damaged transaction, nor after it");
    app.trail.command("show", &["2"]).run().fails_with(&[&place]);

    fs::write(app.trail.file(2), sound).unwrap();
    pipeline.catch_up();
    app.assert_copied(&copy, &["note", "tag"]);
}

fn segments_offset(app: &App) -> String {
    app.trail.lines("list", &["--tables", "tag"], &["offset"]).remove(0)
}

#[test]
fn committed_bytes_that_are_lost_stop_writers_and_readers() {
    let (app, offsets) = three_notes();
    let sound = fs::read(app.trail.file(1)).unwrap();
    fs::write(app.trail.file(1), &sound[..sound.len() - 3]).unwrap();
    app.sql(&add_notes([4])).run().fails_with(&["00000001.seq", "cut short"]);
    assert_eq!(notes(&app.database), [1, 2, 3]);
    app.trail.reader().0.refuses(&[&format!("offset {}", offsets[2]), "cut short"]);
}

#[test]
fn a_notification_that_is_lost_or_changed_is_noticed() {
    for (tampering, phrase) in [
        ("DELETE FROM transaction_notifications WHERE number = 2", "notification 2 is missing"),
        ("DELETE FROM transaction_notifications WHERE number = 3", "notification 3 is missing"),
        (
            "UPDATE transaction_notifications SET user = 'eve' WHERE number = 2",
            "disagrees with notification 2",
        ),
    ] {
        let (app, _) = three_notes();
        app.database.connect().execute_batch(tampering).unwrap();
        app.trail.reader().0.refuses(&[phrase]);
        assert!(app.trail.command("check", &[]).run().fails_with(&[]).stdout.contains(phrase));
    }
}

#[test]
fn a_restored_database_is_a_gap_for_writers_and_readers() {
    let (app, _) = three_notes();
    let backup = [app.database.path(), app.trail.file(1)].map(|path| fs::read(path).unwrap());
    app.run(&add_notes([4]));
    let (pipeline, _copy) = app.trail.reader();
    pipeline.catch_up();

    fs::write(app.database.path(), &backup[0]).unwrap();
    app.sql(&add_notes([5])).run().fails_with(&["older than the trail"]);
    fs::write(app.trail.file(1), &backup[1]).unwrap();
    app.run(&add_notes([5, 6]));
    pipeline.refuses(&["gap", "restored"]);
}

/// Runs with no file able to grow past 256 KiB, so that a write is cut short and the next fails.
fn on_a_full_disk(arguments: &[&str]) -> String {
    let output = Command::new("bash")
        .args([
            "-c",
            r#"trap "" XFSZ; ulimit -f 256; exec "$0" "$@""#,
            env!("CARGO_BIN_EXE_afterimage"),
        ])
        .args(arguments)
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{said}");
    said
}

#[test]
fn a_full_disk_fails_the_users_transaction_cleanly() {
    let app = App::new(&format!("{NOTES}; CREATE TABLE tag (name TEXT)"));
    // The trail grows by 240 kB, and the database does not.
    app.run(&format!(
        "INSERT INTO note VALUES (1, ''); {}",
        "UPDATE note SET body = hex(randomblob(10000));".repeat(6)
    ));
    let before = fs::read(app.trail.file(1)).unwrap();
    let sql = "BEGIN; INSERT INTO tag VALUES ('x'); INSERT INTO note VALUES (2, hex(randomblob(30000))); COMMIT";
    let said = on_a_full_disk(&["sql", &app.database.url(), "--trail", &app.trail.url(), sql]);
    assert!(
        said.contains("rolled back: cannot write") && said.contains("fix: free some space"),
        "{said}"
    );
    assert!(fs::read(app.trail.file(1)).unwrap() == before && !app.trail.file(2).exists());

    // Now it is the database that has no room for the notifications.
    let many = "INSERT INTO tag VALUES ('y');".repeat(500);
    let said =
        app.sql(&format!("PRAGMA max_page_count = 1; {many}")).run().fails_with(&["full"]).stderr;
    let committed = said.matches("committed transaction").count().to_string();
    assert_eq!(app.database.rows("SELECT count(*) FROM tag"), [[Some(committed)]]);

    app.run(&add_notes([3]));
    assert_eq!(notes(&app.database), [1, 3]);
    app.assert_copied(&app.trail.copy(), &["note", "tag"]);
    app.trail.assert_sound();
}

#[test]
fn a_pipeline_resumes_after_a_full_disk() {
    let (app, second) = (App::new(NOTES), crate::fixtures::Trail::new());
    app.run(&format!("{} UPDATE note SET body = hex(randomblob(100000))", add_notes(1..=3)));
    let arguments = ["replicate", &app.trail.url(), &second.url(), "--once"];
    assert!(on_a_full_disk(&arguments).contains("fix: free some space"));
    Afterimage::command(&arguments).run().succeeds();
    assert_eq!(second.ids(&[]), ["1", "2", "3", "4"]);
    assert!(segments(&second.file(1)).iter().all(|segment| segment["status"] == "C"));
    app.assert_copied(&second.copy(), &["note"]);
}
