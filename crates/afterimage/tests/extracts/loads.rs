//! An extract as a bulk load.

use std::fs::File;
use std::process::Command;

use crate::fixtures::{
    SCHEMA, changes, count, csv, databases, items, numbered, past_a_commit, replicate,
};
use crate::support::{Afterimage, Folder, Store, rows};

#[test]
fn a_file_is_loaded_once_whatever_it_is_called() {
    for copy in databases() {
        let folder = Folder::new();
        let file = folder.write("in/item.csv", csv(&["1,bolt", "2,nut"]));
        let pipeline = replicate(&folder, &folder.path("in"), &copy.url());
        assert!(!pipeline.catch_up().stderr.contains("warning"));
        copy.execute("UPDATE item SET name = 'edited' WHERE id = 2");
        assert!(Command::new("gzip").arg(file).status().unwrap().success());
        pipeline.catch_up().says("nothing new was delivered");
        folder.write("in/resent.csv", csv(&["1,bolt", "2,nut"]));
        pipeline.catch_up().says("a file with the same content was loaded before");
        assert_eq!(items(&copy), rows(&["1|bolt", "2|edited"]));
    }
}

#[test]
fn a_killed_load_sends_each_row_once() {
    const ROWS: u32 = 150_000;
    let folder = Folder::new();
    let (file, events) = (folder.write("item.csv", numbered(1..=ROWS)), folder.path("events"));
    let pipeline = replicate(&folder, &file, &events);
    let sidecar = || std::fs::read(format!("{events}.afterimage")).ok();
    let mut running = pipeline.start();
    running.until("a commit", || {
        sidecar().is_some_and(|it| String::from_utf8_lossy(&it).contains("extract/"))
    });
    running.kill();
    pipeline.catch_up().says("passing over the records that were loaded before");
    let expected = Vec::from_iter((1..=ROWS).map(|id| format!("r {id} item {id}")));
    assert!(changes(&folder.read("events")) == expected);
}

#[test]
fn a_file_that_has_grown_is_continued() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let file = folder.write("notes.csv", "day,note\n1,same\n1,same\n");
    let pipeline = Afterimage::command(&["replicate", &file, &copy.url()]);
    pipeline.catch_up();
    folder.append("notes.csv", &["2,new"]);
    pipeline.catch_up().says("the records that were loaded before: 2");
    assert_eq!(copy.rows("SELECT * FROM notes"), rows(&["1|same", "1|same", "2|new"]));
}

#[test]
fn a_corrected_file_goes_on_from_the_last_commit_unless_its_start_differs() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let sound = past_a_commit();
    let file = folder.write("item.csv", sound.clone() + "4001,too,wide\n");
    let pipeline = Afterimage::command(&["replicate", &file, &copy.url()]);
    pipeline.refuses(&["item.csv, line 4002"]);
    let committed = count(&copy);
    assert!((1..=4000).contains(&committed), "{committed}");
    pipeline.verb("status").run().succeeds();
    let other = Afterimage::command(&["replicate", &folder.write("b.csv", "b\n1\n"), &copy.url()]);
    other.catch_up().says("item.csv was only partly loaded");

    folder.write("item.csv", sound.replace("\n7,", "\n0,"));
    pipeline.refuses(&["item.csv was partly loaded", "--reload"]);
    folder.write("item.csv", sound + "4001,mended\n");
    pipeline.catch_up().says(&format!("loaded before: {committed}"));
    assert_eq!(count(&copy), 4001);
}

#[test]
fn two_records_with_one_key_are_refused_and_named() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let file = folder.write("item.csv", csv(&["1,bolt", "2,nut", "01,screw"]));
    let pipeline = replicate(&folder, &file, &copy.url());
    pipeline.refuses(&["item.csv, line 4", "item (id=1)", "item.csv, line 2", "--extract merge"]);
    assert_eq!(items(&copy), rows(&[]));
    pipeline.with(&["--extract", "merge"]).catch_up();
    assert_eq!(items(&copy), rows(&["1|screw", "2|nut"]));
}

#[test]
fn keys_that_a_type_or_the_target_takes_for_one_are_refused() {
    let load = |ty: &str, keys: &str, copy: &Store| {
        let folder = Folder::new();
        let schema = folder.write("t.sql", format!("CREATE TABLE t (id {ty} PRIMARY KEY)"));
        let file = folder.write("t.csv", format!("id\n{keys}\n"));
        (Afterimage::command(&["replicate", &file, &copy.url(), "--schema", &schema]), folder)
    };
    for (ty, keys) in [("char(3)", "a\n\"a \""), ("numeric", "10\n1\n1.00")] {
        load(ty, keys, &Store::postgres()).0.refuses(&["has the same key as"]);
    }
    let ignoring_case = [
        (Store::sqlite(), "text COLLATE NOCASE"),
        (Store::mysql(), "varchar(9) COLLATE utf8mb4_general_ci"),
    ];
    for (copy, ty) in ignoring_case {
        copy.execute(&format!("CREATE TABLE t (id {ty} PRIMARY KEY)"));
        load("varchar(9)", "elm\nELM", &copy).0.refuses(&["id=ELM", "id=elm"]);
    }
    for copy in [Store::postgres(), Store::mysql()] {
        copy.execute("CREATE TABLE t (id integer PRIMARY KEY)");
        load("varchar(9)", "7\n007", &copy).0.refuses(&["would be one row"]);
    }
}

#[test]
fn the_parts_of_a_folder_may_not_share_a_key_even_in_different_runs() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    folder.write("in/part-9.csv", csv(&["1,bolt"]));
    folder.write("in/part-10.csv", csv(&["2,nut"]));
    folder.write("in/~$part-10.csv", "a spreadsheet's lock");
    let pipeline = replicate(&folder, &folder.path("in"), &copy.url());
    pipeline.catch_up();
    folder.write("in/part-11.csv", csv(&["3,washer"]));
    assert!(!pipeline.catch_up().stderr.contains("warning"));
    folder.write("in/part-12.csv", csv(&["1,screw"]));
    pipeline.refuses(&["part-12.csv, line 2", "part-9.csv, line 2", "--extract snapshot"]);
    assert_eq!(items(&copy), rows(&["1|bolt", "2|nut", "3|washer"]));
}

#[test]
fn a_table_that_has_rows_is_merged_or_replaced_only_when_asked() {
    for copy in databases() {
        copy.execute(SCHEMA);
        copy.execute("INSERT INTO item VALUES (1, 'old'), (9, 'theirs')");
        let folder = Folder::new();
        let file = folder.write("item.csv", csv(&["1,bolt", "2,nut"]));
        let pipeline = replicate(&folder, &file, &copy.url());
        pipeline.refuses(&["already has rows", "--extract merge"]);
        pipeline.with(&["--extract", "merge"]).catch_up();
        assert_eq!(items(&copy), rows(&["1|bolt", "2|nut", "9|theirs"]));
        pipeline.with(&["--reload"]).catch_up();
        assert_eq!(items(&copy), rows(&["1|bolt", "2|nut"]));
    }
}

#[test]
fn another_file_of_the_same_name_is_added_with_a_warning() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let file = folder.write("item.csv", csv(&["1,bolt", "2,nut"]));
    let pipeline = replicate(&folder, &file, &copy.url());
    pipeline.catch_up();
    folder.write("item.csv", csv(&["2,big nut"]));
    pipeline.catch_up().says("item keeps the rows of earlier files");
    assert_eq!(items(&copy), rows(&["1|bolt", "2|big nut"]));
    pipeline.set("extract=snapshot").with(&["--accept-gap"]).catch_up();
    assert_eq!(items(&copy), rows(&["2|big nut"]));
}

#[test]
fn a_bad_record_can_be_skipped_or_parked() {
    let folder = Folder::new();
    let file = folder.write("item.csv", csv(&["1,bolt", "two,nut", "3,washer"]));
    let (skipping, parking) = (Store::sqlite(), Store::sqlite());
    let place = format!("{file}, line 3");
    replicate(&folder, &file, &skipping.url()).refuses(&[&place, "--skip"]);
    replicate(&folder, &file, &skipping.url()).with(&["--skip", &place]).catch_up();
    assert_eq!(items(&skipping), rows(&["1|bolt", "3|washer"]));

    let pipeline = replicate(&folder, &file, &parking.url());
    pipeline.with(&["--on-error", "park"]).catch_up().says("parked: 1");
    assert_eq!(items(&parking), items(&skipping));
    let rule = "[[clean]]\ncolumns = ['id']\nnull_if = ['none']";
    let config = folder.write("clean.toml", rule);
    pipeline.parked("replay").with(&["--config", &config]).run().fails_with(&["line 3", "two"]);
}

#[test]
fn standard_input_is_an_extract_too() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let file = folder.write("rows", csv(&["1,bolt"]));
    let pipeline = replicate(&folder, "-", &copy.url()).with(&["--from-format", "csv"]);
    for command in [pipeline.clone(), pipeline.verb("verify")] {
        command.start_with_input(File::open(&file).unwrap()).wait().succeeds();
    }
    assert_eq!(items(&copy), rows(&["1|bolt"]));
}

#[test]
fn check_and_schema_read_an_extract_and_change_nothing() {
    let (folder, copy) = (Folder::new(), Store::postgres());
    let file = folder.write("item.csv", csv(&["1,bolt", "2,nut"]));
    replicate(&folder, &file, &copy.url()).verb("check").run().succeeds();
    assert!(copy.columns().unwrap().is_empty());
    let draft = Afterimage::command(&["schema", &file, "--as", "sql"]).run().succeeds().stdout;
    assert!(draft.contains("CREATE TABLE") && draft.contains("name"), "{draft}");
}

#[test]
fn messages_in_a_file_named_csv_are_still_messages() {
    for format in ["debezium", "unisys", "connx", "sqdata-json"] {
        let (folder, copy) = (Folder::new(), Store::sqlite());
        let (file, feed) = (folder.write("item.csv", csv(&["1,bolt"])), folder.path("feed.csv"));
        replicate(&folder, &file, &feed).with(&["--format", format]).catch_up();
        Afterimage::command(&["replicate", &feed, &copy.url()]).catch_up();
        assert_eq!(items(&copy), rows(&["1|bolt"]), "{format}");
    }
}

#[test]
fn a_value_that_moves_to_another_column_makes_another_file() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let command = ["replicate", &folder.path("c.csv"), &copy.url(), "--extract", "merge"];
    let pipeline = Afterimage::command(&command).with(&["--key", "c=id"]);
    for (content, expected) in [
        ("id,a,b\n1,x,\n", "x|NULL"),
        ("id,a,b\n1,,x\n", "NULL|x"),
        ("id,b,a\n1,,x\n", "x|NULL"),
        ("id,b,a\n1,\"\",x\n", "x|"),
    ] {
        folder.write("c.csv", content);
        pipeline.catch_up();
        assert_eq!(copy.rows("SELECT a, b FROM c"), rows(&[expected]));
    }
}

#[test]
fn other_settings_for_a_loaded_file_get_a_warning() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let file = folder.write("c.csv", "id,day\n1,03/04/2025\n");
    let schema = folder.write("c.sql", "CREATE TABLE c (id integer PRIMARY KEY, day date)");
    let pipeline = Afterimage::command(&["replicate", &file, &copy.url(), "--schema", &schema]);
    let [wrong, right] = ["dmy", "mdy"].map(|it| pipeline.set(&format!("csv.date_order={it}")));
    wrong.catch_up();
    assert!(!wrong.catch_up().stderr.contains("warning"));
    right.catch_up().says("these settings make other rows of it");
    right.with(&["--reload"]).catch_up();
    let rules = folder.write("rules.toml", "[[rules]]\ntable = 'c'\ndrop = ['day']");
    right.with(&["--config", &rules]).catch_up().says("these settings make other rows of it");
    assert_eq!(copy.rows("SELECT day FROM c"), rows(&["2025-03-04"]));
}

#[test]
fn a_key_that_the_extract_does_not_know_gets_a_warning() {
    let folder = Folder::new();
    let file = folder.write("c.csv", csv(&["1,bolt", "1,nut"]));
    for (rule, phrase) in
        [("key = ['id']", "after the rules"), ("to_table = 'item'", "at the target")]
    {
        let copy = Store::sqlite();
        copy.execute(SCHEMA);
        let rules = folder.write("rules.toml", format!("[[rules]]\ntable = 'c'\n{rule}"));
        let pipeline = Afterimage::command(&["replicate", &file, &copy.url(), "--config", &rules]);
        pipeline.catch_up().says(&format!("has a key only {phrase}"));
    }
}

#[test]
fn a_file_that_is_merged_out_of_its_order_gets_a_warning() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let pipeline = replicate(&folder, &folder.path("in"), &copy.url()).set("extract=merge");
    folder.write("in/2.csv", csv(&["1,newer"]));
    pipeline.catch_up();
    folder.write("in/1.csv", csv(&["1,older"]));
    pipeline.catch_up().says("its rows replace those of files whose names come later");
    pipeline.with(&["--reload"]).catch_up();
    assert_eq!(items(&copy), rows(&["1|newer"]));
}
