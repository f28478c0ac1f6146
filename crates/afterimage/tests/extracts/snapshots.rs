//! `extract=snapshot`: each later file is its table's whole new state.

use std::fmt::Write;
use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::fixtures::{changes, count, csv, databases, items, numbered, snapshot};
use crate::support::{Afterimage, Folder, Store, rows};

const MONDAY: [&str; 3] = ["1,bolt", "2,nut", "3,washer"];
const TUESDAY: [&str; 3] = ["4,screw", "2,big nut", "1,bolt"];

#[test]
fn a_database_follows_a_file_that_is_overwritten() {
    for copy in databases() {
        let folder = Folder::new();
        let pipeline = snapshot(&folder, &folder.path("item.csv"), &copy.url());
        for day in [MONDAY, TUESDAY, MONDAY] {
            folder.write("item.csv", csv(&day));
            assert!(!pipeline.catch_up().stderr.contains("warning"));
            let mut expected = day.map(|line| line.replace(',', "|"));
            expected.sort();
            assert_eq!(items(&copy), rows(&expected.each_ref().map(String::as_str)));
            pipeline.verb("verify").run().succeeds();
        }
    }
}

/// `EXTRACT_TEST_ROWS=1000000` runs it at full size.
#[test]
fn two_extracts_that_differ_in_a_hundred_records_give_a_hundred_changes() {
    let size: u32 = std::env::var("EXTRACT_TEST_ROWS").map_or(20_000, |it| it.parse().unwrap());
    let (folder, copy) = (Folder::new(), Store::postgres());
    let (mut later, mut expected) = (csv(&[]), Vec::new());
    for id in 1..=size {
        let difference = id.is_multiple_of(size / 100).then(|| id / (size / 100) % 3);
        let (lines, change) = match difference {
            None => (format!("{id},item {id}\n"), None),
            Some(0) => (String::new(), Some(format!("d {id} -"))),
            Some(1) => (format!("{id},changed\n"), Some(format!("u {id} changed"))),
            Some(_) => (format!("{id},item {id}\n-{id},new\n"), Some(format!("c -{id} new"))),
        };
        write!(later, "{lines}").unwrap();
        expected.extend(change);
    }
    let store = format!("rows.store={}", folder.path("rows"));
    let to_file = snapshot(&folder, &folder.path("in"), &folder.path("events")).set(&store);
    let to_database = snapshot(&folder, &folder.path("in"), &copy.url());
    folder.write("in/1.csv", numbered(1..=size));
    to_file.catch_up();
    to_database.catch_up();
    copy.execute(
        "CREATE TABLE written (operation text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN INSERT INTO public.written VALUES (TG_OP); RETURN NULL; END';
         CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON item
           FOR EACH ROW EXECUTE FUNCTION note();
         ALTER TABLE item ENABLE ALWAYS TRIGGER note",
    );
    folder.write("in/2.csv", later);
    to_file.catch_up();
    to_database.catch_up();

    let mut sent = changes(&folder.read("events")).split_off(size as usize);
    sent.sort();
    expected.sort();
    assert_eq!((sent.len(), sent), (100, expected));
    let written = copy.rows("SELECT operation, count(*) FROM written GROUP BY 1 ORDER BY 1");
    assert_eq!(written, rows(&["DELETE|33", "INSERT|33", "UPDATE|34"]));
}

#[test]
fn messages_get_the_differences_from_either_kind_of_row_store() {
    for partial_rows in ["refuse", "complete"] {
        let folder = Folder::new();
        folder.write("in/1.csv", csv(&MONDAY));
        folder.write("in/2.csv", csv(&TUESDAY));
        let pipeline = snapshot(&folder, &folder.path("in"), &folder.path("events"));
        pipeline.run().shows_wrong_usage(&["--extract snapshot needs rows.store"]);
        let pipeline = pipeline.set(&format!("rows.store={}", folder.path("rows")));
        let pipeline = pipeline.with(&["--partial-rows", partial_rows]);
        pipeline.catch_up();
        pipeline.catch_up().says("nothing new was delivered");
        let sent = changes(&folder.read("events")).split_off(3);
        assert_eq!(sent[0][1..], *" 4 screw");
        assert_eq!(sent[1..], ["u 2 big nut", "d 3 -"]);
    }
}

#[test]
fn rows_that_a_store_finds_unchanged_stay_in_a_database() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    folder.write("in/1.csv", csv(&MONDAY));
    folder.write("in/2.csv", csv(&TUESDAY));
    let rules =
        folder.write("rules.toml", "[[rules]]\ntable = 'item'\nfilter = \"name <> 'screw'\"");
    let pipeline = snapshot(&folder, &folder.path("in"), &copy.url())
        .with(&["--partial-rows", "complete", "--config", &rules])
        .set(&format!("rows.store={}", folder.path("rows")));
    pipeline.catch_up();
    assert_eq!(items(&copy), rows(&["1|bolt", "2|big nut"]));
    pipeline.verb("verify").run().succeeds();
}

#[test]
fn a_table_with_no_key_is_compared_row_by_row() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    folder.write("in/1.csv", csv(&["1,same", "1,same", "2,nut"]));
    folder.write("in/2.csv", csv(&["1,same", "2,nut", "3,new"]));
    let pipeline = |target: &str| {
        let command = ["replicate", &folder.path("in"), target, "--extract", "snapshot"];
        Afterimage::command(&command).set("csv.table=item")
    };
    pipeline(&copy.url()).catch_up();
    assert_eq!(items(&copy), rows(&["1|same", "2|nut", "3|new"]));
    let store = format!("rows.store={}", folder.path("rows"));
    pipeline(&folder.path("events")).set(&store).catch_up();
    assert_eq!(changes(&folder.read("events"))[3..], [r#"c "3" new"#, r#"d "1" -"#]);
}

#[test]
fn an_empty_or_short_or_damaged_file_changes_nothing() {
    for copy in databases() {
        let folder = Folder::new();
        let file = folder.write("item.csv", numbered(1..=100));
        let pipeline = snapshot(&folder, &file, &copy.url());
        pipeline.catch_up();
        let before = items(&copy);
        let changed = |last| numbered(1..=last).replace("item 1", "changed");
        for (content, phrase) in [
            (String::new(), "item.csv"),
            (csv(&[]), "it has no records, and would empty item"),
            (changed(50), "it has 50 records for item, where there were 100"),
            (changed(99) + "x,bad\n", "line 101"),
            (changed(99) + "99,twice\n", "has the same key"),
        ] {
            folder.write("item.csv", content);
            pipeline.refuses(&[phrase]);
            assert_eq!(items(&copy), before);
        }
        folder.write("item.csv", numbered(1..=80));
        pipeline.catch_up().says("it has 80 rows for item, where there were 100");
        folder.write("item.csv", numbered(1..=10));
        pipeline.set("snapshot.max_loss=90").catch_up();
        folder.write("item.csv", csv(&[]));
        pipeline.with(&["--accept-gap"]).catch_up();
        assert_eq!(count(&copy), 0);
    }
}

#[test]
fn a_parked_record_keeps_its_old_row() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    folder.write("in/1.csv", csv(&MONDAY));
    folder.write("in/2.csv", csv(&["1,big bolt", "2?,nut", "3,washer"]));
    let pipeline = snapshot(&folder, &folder.path("in"), &copy.url()).with(&["--on-error", "park"]);
    pipeline.catch_up().says("item keeps the rows that the file lacks");
    assert_eq!(items(&copy), rows(&["1|big bolt", "2|nut", "3|washer"]));
}

#[test]
fn an_older_file_does_not_undo_a_newer() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let monday = folder.write("in/1.csv", csv(&MONDAY));
    folder.write("in/3.csv", csv(&TUESDAY));
    let pipeline = snapshot(&folder, &folder.path("in"), &copy.url());
    pipeline.catch_up();
    let newest = items(&copy);
    folder.write("in/2.csv", csv(&["1,late", "2,late", "3,late"]));
    pipeline.catch_up().says("an extract whose name comes later was applied");
    snapshot(&folder, &monday, &copy.url()).catch_up().says("a later extract has replaced it");
    assert_eq!(items(&copy), newest);

    copy.execute("DELETE FROM item");
    pipeline.with(&["--reload", "item"]).catch_up();
    assert_eq!(items(&copy), newest);
    let verified = snapshot(&folder, &monday, &copy.url()).verb("verify").run();
    assert_eq!(verified.code, Some(3));
    assert!(verified.stdout.contains("item (id=3): missing at the target"), "{verified:?}");
}

#[test]
fn names_that_do_not_sort_in_the_order_of_time_get_a_warning() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let december = File::open(folder.write("in/31-12-2025.csv", csv(&MONDAY))).unwrap();
    december.set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap();
    folder.write("in/01-01-2026.csv", csv(&TUESDAY));
    let pipeline = snapshot(&folder, &folder.path("in"), &copy.url());
    pipeline.catch_up().says("31-12-2025.csv is older than");
}
