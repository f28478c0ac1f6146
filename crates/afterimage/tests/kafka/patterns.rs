//! A target's topic that depends on the table, and tables whose topics would be the same.

use std::fs;

use afterimage_testbed::{Compression, Database, Delivery, Message, Topic, unique};
use tempfile::TempDir;

use crate::fixtures::{check_says, checkpoint_topic, topic_with};
use crate::support::Afterimage;
use crate::support::unisys::{insert, whole};

/// A database with the schemas `a` and `b`, and topics under a prefix of their own.
struct Shop {
    source: Database,
    prefix: String,
}

impl Shop {
    fn with(tables: &[&str]) -> Self {
        let shop = Self { source: Database::create(), prefix: unique("shop") };
        shop.source.execute("CREATE SCHEMA a; CREATE SCHEMA b");
        tables.iter().for_each(|table| shop.add(table));
        shop
    }

    fn add(&self, table: &str) {
        let create = format!("CREATE TABLE {table} (id int PRIMARY KEY)");
        self.source.execute(&format!("{create}; INSERT INTO {table} VALUES (1)"));
    }

    fn topic(&self, rest: &str) -> Topic {
        Topic::named(format!("{}.{rest}", self.prefix))
    }

    fn pipeline(&self, pattern: &str) -> Afterimage {
        let (source, target) = (self.source.url(), self.topic(pattern).url());
        Afterimage::command(&["replicate", &source, &target]).named(&self.prefix)
    }

    fn messages(&self, rest: &str) -> usize {
        let topic = self.topic(rest);
        if topic.exists() { topic.read_committed().len() } else { 0 }
    }
}

#[track_caller]
fn assert_refused(pipeline: &Afterimage, phrases: &[&str]) {
    check_says(pipeline, 1, phrases);
    pipeline.refuses(phrases);
}

/// Leaves the checkpoint as a version that kept no record of the topics would have.
fn forget_topics(pipeline: &Afterimage) {
    let checkpoint = checkpoint_topic(pipeline);
    let keys = checkpoint.read_committed().into_iter().filter_map(|record| record.key);
    let ours = keys.filter(|key| key.starts_with(b"topic"));
    let tombstones = Vec::from_iter(ours.map(|key| Message { key: Some(key), value: None }));
    checkpoint.produce_with(0, &tombstones, Delivery::Plain, Compression::None);
}

#[test]
fn one_name_in_two_schemas_is_refused_until_the_topic_has_the_schema() {
    let shop = Shop::with(&["a.orders", "b.orders"]);
    let remedy = format!("{}.{{schema}}.*", shop.prefix);
    assert_refused(&shop.pipeline("*"), &["a.orders and b.orders", &remedy, "to_table"]);
    assert_eq!(shop.messages("orders"), 0);

    shop.pipeline("{schema}.*").catch_up();
    assert_eq!([shop.messages("a.orders"), shop.messages("b.orders")], [1, 1]);
}

#[test]
fn names_that_a_topic_cannot_spell_are_refused_until_a_rule_renames_one() {
    let shop = Shop::with(&["注文", "顧客"]);
    let pipeline = shop.pipeline("*");
    assert_refused(&pipeline, &["注文", "顧客", "to_table"]);

    let folder = TempDir::new().unwrap();
    let rules = folder.path().join("rules.toml");
    fs::write(&rules, "[[rules]]\ntable = \"顧客\"\nto_table = \"customer\"").unwrap();
    pipeline.with(&["--config", rules.to_str().unwrap()]).catch_up();
    assert_eq!([shop.messages("__"), shop.messages("customer")], [1, 1]);
}

#[test]
fn a_table_that_appears_later_is_refused_unless_the_mix_is_accepted() {
    let shop = Shop::with(&["a.orders"]);
    let pipeline = shop.pipeline("*");
    pipeline.catch_up();
    shop.add("b.orders");
    assert_refused(&pipeline, &["a.orders and b.orders"]);
    assert_eq!(shop.messages("orders"), 1);
    assert!(!pipeline.set("kafka.mix_tables=true").catch_up().stderr.contains("warning"));
    assert_eq!(shop.messages("orders"), 2);
}

#[test]
fn a_table_of_a_feed_is_refused_the_topic_that_an_earlier_run_gave_to_another() {
    let source = topic_with(&[whole(1, &[insert(1, "new")])]);
    let target = Topic::named(format!("{}.*", unique("shop")));
    let pipeline = Afterimage::replicate(source.url(), target.url());
    pipeline.catch_up();
    source.produce(0, &[whole(2, &[insert(1, "new").replace("SHOP", "DEPOT")])]);
    assert_refused(&pipeline, &["SHOP.ITEM and DEPOT.ITEM"]);

    forget_topics(&pipeline);
    source.produce(0, &[whole(3, &[insert(2, "new")])]);
    check_says(&pipeline, 0, &["DEPOT.ITEM and SHOP.ITEM"]);
    pipeline.catch_up().says("warning: DEPOT.ITEM and SHOP.ITEM");
}

#[test]
fn a_pipeline_that_has_always_mixed_tables_is_warned_and_is_refused_only_a_new_one() {
    let shop = Shop::with(&["a.orders", "b.orders", "a.items"]);
    let pipeline = shop.pipeline("*");
    pipeline.set("kafka.mix_tables=true").catch_up();
    forget_topics(&pipeline);
    for id in 2..=3 {
        shop.source.execute(&format!("INSERT INTO a.orders VALUES ({id})"));
        check_says(&pipeline, 0, &["warning", "a.orders and b.orders"]);
        pipeline.catch_up().says("warning: a.orders and b.orders");
    }
    assert_eq!(shop.messages("orders"), 4);
    shop.add("b.items");
    assert_refused(&pipeline, &["a.items and b.items"]);
}

#[test]
fn a_table_that_moves_to_another_schema_keeps_its_topic() {
    let folder = TempDir::new().unwrap();
    let store = format!("rows.store={}", folder.path().join("rows").display());
    for is_compacted in [false, true] {
        let shop = Shop::with(&["a.orders"]);
        let mut pipeline = shop.pipeline("*");
        if is_compacted {
            shop.topic("orders").create(1, &[("cleanup.policy", "compact")]);
            pipeline = pipeline.set(&store);
        }
        pipeline.catch_up();
        shop.source.execute("ALTER TABLE a.orders SET SCHEMA b");
        pipeline.catch_up();
        let last = shop.topic("orders").read_committed().pop().unwrap();
        assert!(last.text().contains(r#""schema":"b""#), "{}", last.text());
    }
}

#[test]
fn topics_that_differ_only_in_dots_and_underscores_are_refused_by_name() {
    let shop = Shop::with(&[r#""order.line""#, "order_line"]);
    assert_refused(&shop.pipeline("*"), &[".order.line", ".order_line", "to_table"]);

    let shop = Shop::with(&["orders"]);
    let twin = Topic::named(format!("{}_orders", shop.prefix));
    twin.create(1, &[]);
    assert_refused(&shop.pipeline("*"), &[shop.topic("orders").name(), twin.name()]);
}

#[test]
fn names_that_differ_in_case_have_topics_of_their_own() {
    let shop = Shop::with(&["orders", r#""Orders""#]);
    shop.pipeline("*").catch_up();
    assert_eq!([shop.messages("orders"), shop.messages("Orders")], [1, 1]);
}

#[test]
fn the_schema_alone_gives_each_schema_a_topic_and_is_no_source() {
    let shop = Shop::with(&["a.orders", "a.items", "b.orders"]);
    shop.pipeline("{schema}").catch_up();
    assert_eq!([shop.messages("a"), shop.messages("b")], [2, 1]);
    let reader = Afterimage::replicate(shop.topic("{schema}").url(), "-");
    reader.run().shows_wrong_usage(&["{schema} means nothing"]);
}
