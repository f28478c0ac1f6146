//! A feed goes on with the pipeline that an extract has loaded.

use afterimage_testbed::Topic;
use serde_json::json;

use crate::fixtures::{changes, csv, items, past_a_commit, replicate};
use crate::support::{Afterimage, Folder, Store, rows};

fn record(table: &str, change_op: &str, image: serde_json::Value) -> String {
    json!({ "object_name": table, "change_op": change_op, "after_image": image }).to_string()
}

fn feed() -> Topic {
    let topic = Topic::unique();
    topic.create(2, &[]);
    topic.produce(0, &[record("item", "U", json!({ "id": 1, "name": "big bolt" }))]);
    topic.produce(1, &[record("item", "D", json!({ "id": 2 }))]);
    topic
}

#[test]
fn the_feed_reaches_the_same_table_under_the_same_rules() {
    let (folder, copy, topic) = (Folder::new(), Store::postgres(), feed());
    let file = folder.write("item.csv", csv(&["1,bolt", "2,nut", "3,washer"]));
    let rules =
        folder.write("rules.toml", "[[rules]]\ntable = 'item'\nmask = { name = 'UPPER(name)' }");
    let [extract, bare] = [&file, &topic.url()].map(|it| replicate(&folder, it, &copy.url()));
    extract.with(&["--config", &rules]).catch_up();
    bare.refuses(&["rules"]);
    let pipeline = bare.with(&["--config", &rules]);
    pipeline.verb("check").run().succeeds();
    assert!(!pipeline.verb("status").run().succeeds().stdout.contains("gap"));
    assert!(!pipeline.catch_up().stderr.contains("warning"));
    assert_eq!(items(&copy), rows(&["1|BIG BOLT", "3|WASHER"]));
    pipeline.catch_up().says("nothing new was delivered");
    pipeline.with(&["--reload"]).refuses(&["whose rows came from an extract"]);

    let later = folder.write("later.csv", csv(&["1,big bolt", "3,washer"]));
    let proof = replicate(&folder, &later, &copy.url()).verb("verify").with(&["--config", &rules]);
    proof.run().succeeds();
}

#[test]
fn the_feed_starts_where_from_says() {
    let (folder, copy, topic) = (Folder::new(), Store::sqlite(), feed());
    let file = folder.write("item.csv", csv(&["1,bolt", "2,nut"]));
    replicate(&folder, &file, &copy.url()).catch_up();
    let pipeline = replicate(&folder, &topic.url(), &copy.url()).with(&["--from", "latest"]);
    pipeline.catch_up();
    topic.produce(0, &[record("item", "I", json!({ "id": 3, "name": "washer" }))]);
    pipeline.catch_up();
    assert_eq!(items(&copy), rows(&["1|bolt", "2|nut", "3|washer"]));
}

#[test]
fn the_row_store_completes_the_feed_from_the_extract() {
    let folder = Folder::new();
    let file = folder.write("item.csv", csv(&["1,bolt"]));
    let partial = folder.append("feed", &[record("item", "U", json!({ "id": 1 }))]);
    for source in [file, partial] {
        let pipeline = replicate(&folder, &source, &folder.path("events"));
        let store = format!("rows.store={}", folder.path("rows"));
        pipeline.set(&store).with(&["--partial-rows", "complete"]).catch_up();
    }
    assert_eq!(changes(&folder.read("events")), ["r 1 bolt", "u 1 bolt"]);
}

#[test]
fn the_feed_waits_for_the_whole_extract() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let file = folder.write("item.csv", past_a_commit() + "4001,too,wide\n");
    Afterimage::command(&["replicate", &file, &copy.url()]).refuses(&["line 4002"]);
    replicate(&folder, &feed().url(), &copy.url()).refuses(&["item.csv is only partly loaded"]);
}

#[test]
fn a_feed_that_names_the_table_otherwise_gets_a_warning() {
    let (folder, copy) = (Folder::new(), Store::postgres());
    let file = folder.write("item.csv", csv(&["1,bolt"]));
    let feed =
        folder.append("feed", &[record("SHOP.ITEM", "I", json!({ "id": 2, "name": "nut" }))]);
    replicate(&folder, &file, &copy.url()).catch_up();
    replicate(&folder, &feed, &copy.url()).catch_up().says("SHOP.ITEM is another table than item");
    let again = replicate(&folder, &file, &copy.url()).with(&["--reload"]);
    again.catch_up().says("this pipeline has also read a feed");
}

#[test]
fn a_feed_that_would_shape_the_records_otherwise_is_refused() {
    let (folder, copy) = (Folder::new(), Store::sqlite());
    let copybook = folder.write("PART.cpy", "01 PART. 05 ID PIC X(2). 05 TAG PIC X OCCURS 2.");
    let pipeline = |source: &str| {
        let options = ["--schema", &copybook, "--key", "PART=ID"];
        Afterimage::command(&["replicate", source, &copy.url()]).with(&options)
    };
    let extract = pipeline(&folder.write("parts", "A xy")).set("from_format=cobol");
    extract.set("cobol.code_page=ascii").catch_up();
    let feed = pipeline(&folder.append("feed", &[record("PART", "D", json!({ "ID": "A" }))]));
    feed.set("nested=json").refuses(&["loaded with nested=tables"]);
    feed.set("char.padding=trim").refuses(&["loaded with char.padding=keep"]);
    feed.catch_up();
    assert_eq!(copy.rows("SELECT * FROM part_tag"), rows(&[]));
}
