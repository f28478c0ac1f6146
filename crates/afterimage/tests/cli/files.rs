//! Files, folders and standard streams.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::unisys::{insert, message, transaction, unit, update, whole};
use crate::support::{Afterimage, Rows, SqliteFile, rows};

struct Desk {
    folder: TempDir,
    copy: SqliteFile,
}

impl Desk {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), copy: SqliteFile::new() }
    }

    fn write(&self, name: &str, messages: &[String]) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, messages.join("\n") + "\n").unwrap();
        path
    }

    fn apply(&self, source: impl Into<PathBuf>) -> Afterimage {
        Afterimage::command(&["replicate", source.into().to_str().unwrap(), &self.copy.url()])
    }

    fn items(&self) -> Rows {
        self.copy.rows("SELECT ID, NAME FROM ITEM ORDER BY ID")
    }

    /// Shows whether a row is written again.
    fn scribble(&self) {
        self.copy.connect().execute("UPDATE ITEM SET NAME = 'scribbled'", []).unwrap();
    }
}

fn inserting(id: u32) -> String {
    whole(id, &[insert(id, "new")])
}

#[test]
fn a_file_is_remembered_by_its_content() {
    let desk = Desk::new();
    desk.apply(desk.write("a.xml", &[inserting(1)])).run().succeeds();
    desk.scribble();
    desk.apply(desk.write("renamed.xml", &[inserting(1)])).run().succeeds().says("nothing new");

    desk.apply(desk.write("a.xml", &[inserting(1), inserting(2)])).run().succeeds();
    desk.apply(desk.write("older.xml", &[inserting(1)])).run().succeeds();
    assert_eq!(desk.items(), rows(&["1|scribbled", "2|new"]));

    desk.scribble();
    desk.apply(desk.write("a.xml", &[inserting(2), inserting(3)]))
        .run()
        .succeeds()
        .says("repeats dropped: 1");
    assert_eq!(desk.items(), rows(&["1|scribbled", "2|scribbled", "3|new"]));
}

#[test]
fn a_folder_is_read_in_natural_order_and_may_be_compressed() {
    let desk = Desk::new();
    let part =
        |kind, number, name| message(kind, 2, number, &[transaction("t", &[update(1, name)])]);
    desk.write("day-08.xml", &[inserting(1), part("BeginBatch", 1, "eighth")]);
    desk.write(".notes", &["not a message".to_owned()]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(part("BatchContent", 2, "ninth").as_bytes()).unwrap();
    fs::write(desk.folder.path().join("day-9.xml.gz"), gzip.finish().unwrap()).unwrap();
    let zstd = zstd::encode_all(part("EndBatch", 3, "tenth").as_bytes(), 1).unwrap();
    fs::write(desk.folder.path().join("day-10.xml.zst"), zstd).unwrap();

    desk.apply(desk.folder.path()).run().succeeds();
    assert_eq!(desk.items(), rows(&["1|tenth"]));
}

#[test]
fn a_bad_message_is_named_by_line_and_loses_nothing() {
    let good = whole(2, &[insert(2, "new"), insert(3, "new")]);
    let bad_json = whole(2, &[insert(2, "new"), unit("Insert", "", r#"{"ID":"3",}"#)]);
    for (bad, complaint) in [(good[..good.len() - 30].to_owned(), "cut short"), (bad_json, "JSON")]
    {
        let desk = Desk::new();
        let pipeline = desk.apply(desk.write("feed.xml", &[inserting(1), bad, inserting(4)]));
        pipeline.run().fails_with(&["feed.xml, line 2", complaint]);
        assert_eq!(desk.items(), rows(&["1|new"]));

        desk.scribble();
        desk.write("feed.xml", &[inserting(1), good.clone(), inserting(4)]);
        pipeline.run().succeeds();
        assert_eq!(desk.items(), rows(&["1|scribbled", "2|new", "3|new", "4|new"]));
    }
}

#[test]
fn a_batch_without_its_end_waits_for_the_file_to_grow() {
    let desk = Desk::new();
    let begin = message("BeginBatch", 2, 1, &[transaction("t", &[insert(2, "new")])]);
    let pipeline = desk.apply(desk.write("feed.xml", &[inserting(1), begin.clone()]));
    pipeline.run().fails_with(&["line 2", "ends inside the batch"]);
    assert_eq!(desk.items(), rows(&["1|new"]));

    desk.write("feed.xml", &[inserting(1), begin, message("EndBatch", 2, 2, &[])]);
    pipeline.run().succeeds();
    assert_eq!(desk.items(), rows(&["1|new", "2|new"]));
}

#[test]
fn standard_input_is_applied_as_it_comes_and_a_signal_ends_it_cleanly() {
    let desk = Desk::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut running = desk.apply("-").start_with_input(reader);
    write!(writer, "{}\n{}", inserting(1), &inserting(2)[..200]).unwrap();
    running.until("the first row", || {
        desk.copy.try_rows("SELECT ID FROM ITEM").ok() == Some(rows(&["1"]))
    });
    running.stop().says("SHOP.ITEM");
    assert_eq!(desk.items(), rows(&["1|new"]));
}

#[test]
fn standard_output_holds_only_messages() {
    let desk = Desk::new();
    let feed = desk.write("feed.xml", &[inserting(1), inserting(2)]);
    let pipeline = Afterimage::replicate(feed, "-").set("unisys.transmission=transaction");
    let outcome = pipeline.with(&["--json"]).run().succeeds().says(r#""inserted":2"#);
    let checked: Vec<_> =
        outcome.stdout.lines().map(afterimage_testbed::xmllint::well_formed).collect();
    assert_eq!(checked, [Ok(()), Ok(())]);
}

#[test]
fn a_file_target_drops_what_was_not_committed_and_so_does_its_reader() {
    let desk = Desk::new();
    let (feed, out) = (desk.write("feed.xml", &[inserting(1)]), desk.folder.path().join("out.xml"));
    let pipeline = Afterimage::replicate(&feed, &out);
    pipeline.run().succeeds();
    let committed = fs::read_to_string(&out).unwrap();
    fs::write(&out, format!("{committed}{}\n<DEKafka", inserting(9))).unwrap();
    desk.apply(&out).run().succeeds();
    assert_eq!(desk.items(), rows(&["1|new"]));

    desk.write("feed.xml", &[inserting(1), inserting(2)]);
    pipeline.run().succeeds();
    desk.apply(&out).run().succeeds();
    assert_eq!(desk.items(), rows(&["1|new", "2|new"]));

    fs::write(&out, &committed).unwrap();
    pipeline.run().fails_with(&["out.xml has", "committed"]);
    fs::write(&out, committed.repeat(3)).unwrap();
    pipeline.run().fails_with(&["no longer holds"]);
    pipeline.removal().run().succeeds();
    assert_eq!(fs::read_to_string(&out).unwrap(), committed.repeat(3));
    Afterimage::replicate(desk.folder.path(), &out).run().shows_wrong_usage(&["overlap"]);
}

#[test]
fn a_file_that_is_not_the_pipelines_is_left_alone() {
    let desk = Desk::new();
    let (feed, theirs) =
        (desk.write("feed.xml", &[inserting(1)]), desk.write("theirs.xml", &["keep".into()]));
    Afterimage::replicate(&feed, &theirs).run().fails_with(&["did not make it"]);
    assert_eq!(fs::read_to_string(theirs).unwrap(), "keep\n");

    let out = desk.folder.path().join("out.xml");
    let first = Afterimage::replicate(&feed, &out);
    first.run().succeeds();
    Afterimage::replicate(&feed, &out).run().fails_with(&[&first.name, "--name"]);
    first.removal().run().succeeds().says("removed the checkpoint");
    assert_eq!(fs::read_dir(&desk.folder).unwrap().count(), 3);
}

#[test]
fn a_table_that_was_passed_over_cannot_be_taken_up_in_silence() {
    let desk = Desk::new();
    let other = |id| insert(id, "new").replace(">ITEM<", ">OTHER<");
    let pipeline = desk.apply(desk.write("feed.xml", &[whole(1, &[insert(1, "new"), other(1)])]));
    pipeline.with(&["--tables", "it*"]).run().succeeds();
    assert_eq!(desk.items(), rows(&["1|new"]));
    assert!(desk.copy.try_rows("SELECT * FROM OTHER").is_err());

    pipeline.run().fails_with(&["SHOP.OTHER", "--accept-gap"]);
    pipeline
        .named("typo")
        .with(&["--tables", "itme"])
        .run()
        .fails_with(&["itme matched no table", "SHOP.ITEM"]);
}

#[test]
fn stopping_inside_one_file_takes_nothing_from_another() {
    let desk = Desk::new();
    let pair = |a: u32, b: u32| {
        message(
            "WholeBatch",
            a,
            1,
            &[a, b].map(|id| transaction(&format!("t{id}"), &[insert(id, "new")])),
        )
    };
    let first = desk.apply(desk.write("a.xml", &[pair(1, 2)]));
    first.with(&["--until", "txn:t1"]).run().succeeds();
    desk.scribble();
    desk.apply(desk.write("b.xml", &[pair(3, 4)])).run().succeeds();
    first.run().succeeds();
    assert_eq!(desk.items(), rows(&["1|scribbled", "2|new", "3|new", "4|new"]));
}

#[test]
fn a_batch_whose_thread_died_holds_back_others_only_until_it_is_dropped() {
    let desk = Desk::new();
    let begin = message("BeginBatch", 1, 1, &[transaction("t", &[insert(1, "new")])]);
    let feed = [begin.replace("<ThreadId>0", "<ThreadId>1"), inserting(2)];
    let pipeline = desk.apply(desk.write("feed.xml", &feed));
    pipeline.refuses(&["line 1", "holds back", "--accept-gap"]);
    pipeline.with(&["--accept-gap"]).run().succeeds();
    pipeline.run().succeeds().says("nothing new");
    assert_eq!(desk.items(), rows(&["2|new"]));
}
