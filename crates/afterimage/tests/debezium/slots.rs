//! `postgres.slot`: taking over the slot of a reader that has stopped.

use afterimage_testbed::{Database, Topic, kafka_brokers, unique};
use serde_json::Value;

use crate::fixtures::{Feed, database, replicate};
use crate::support::{Afterimage, Folder};

const GUIDE: &str = include_str!("../../../../docs/guide-leaving-debezium.md");

/// A database as a connector leaves it, having sent the first row and not the second.
struct Left {
    source: Database,
    slot: String,
}

impl Left {
    fn new() -> Self {
        let source = database(
            "CREATE TABLE item (id int PRIMARY KEY, name text); CREATE TABLE note (id int PRIMARY KEY);
             INSERT INTO item VALUES (1, 'sent'); CREATE PUBLICATION dbz_publication FOR ALL TABLES",
        );
        let left = Self { slot: make_slot(&source, "pgoutput"), source };
        left.source.execute("INSERT INTO item VALUES (2, 'unsent')");
        left
    }

    fn adopting(&self, pipeline: &Afterimage) -> Afterimage {
        pipeline.set(&format!("postgres.slot={}", self.slot))
    }

    fn slots(&self) -> String {
        self.source.value(
            "SELECT coalesce(string_agg(slot_name, ','), '') FROM pg_replication_slots
             WHERE database = current_database()",
        )
    }
}

fn make_slot(database: &Database, plugin: &str) -> String {
    let slot = unique("debezium");
    database.execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', '{plugin}')"));
    slot
}

fn outline(messages: &str) -> Vec<String> {
    let parsed = messages.lines().map(|line| line.parse::<Value>().unwrap());
    parsed.map(|it| format!("{} {}", it["op"].as_str().unwrap(), it["after"])).collect()
}

#[test]
fn the_slot_becomes_the_pipelines_and_the_publication_stays() {
    let (left, feed) = (Left::new(), Feed::new());
    left.source.execute("ALTER TABLE item ADD size int; INSERT INTO item VALUES (3, 'wider', 4)");
    left.source.execute("TRUNCATE note");
    let plain = replicate(left.source.url(), feed.path());
    assert!(left.adopting(&plain).verb("check").run().succeeds().stdout.contains("no problems"));
    left.adopting(&plain).catch_up().says("taking over the slot");
    left.source.execute("UPDATE item SET name = 'later' WHERE id = 1");
    plain.catch_up();
    let expected = [
        r#"c {"id":2,"name":"unsent"}"#,
        r#"c {"id":3,"name":"wider","size":4}"#,
        "t null",
        // The log's older definition makes the column look new, and messages cannot fill one.
        r#"r {"id":1,"name":"sent","size":null}"#,
        r#"r {"id":2,"name":"unsent","size":null}"#,
        r#"r {"id":3,"name":"wider","size":4}"#,
        r#"u {"id":1,"name":"later","size":null}"#,
    ];
    assert_eq!(outline(&feed.text()), expected);
    assert_eq!(left.slots(), left.slot);

    let status = plain.verb("status").with(&["--json"]).run().succeeds().stdout;
    assert!(status.parse::<Value>().unwrap()["retained_bytes"].is_u64(), "{status}");
    plain.set("postgres.slot=another").run().shows_wrong_usage(&[
        "reads the slot",
        &left.slot,
        "not another",
    ]);
    plain.removal().run().succeeds().says(&format!("the slot {}", left.slot));
    assert_eq!(left.slots(), "");
    assert_eq!(left.source.value("SELECT pubname FROM pg_publication"), "dbz_publication");
}

#[test]
fn a_slot_that_has_gone_back_to_its_reader_is_a_gap_and_is_not_removed() {
    let (left, feed) = (Left::new(), Feed::new());
    let pipeline = left.adopting(&replicate(left.source.url(), feed.path()));
    pipeline.catch_up();
    left.source.execute("INSERT INTO item VALUES (3, 'read by another')");
    left.source.execute(&format!(
        "SELECT pg_replication_slot_advance('{}', pg_current_wal_lsn())",
        left.slot
    ));
    pipeline.refuses(&["gap", &left.slot]);
    pipeline.removal().run().succeeds().says("is not where this pipeline left it");
    assert_eq!(left.slots(), left.slot);
}

#[test]
fn a_slot_that_cannot_be_taken_over_is_refused_and_left_alone() {
    let (left, other, feed) = (Left::new(), Database::create(), Feed::new());
    let plain = replicate(left.source.url(), feed.path());
    let naming = |slot: &str| plain.set(&format!("postgres.slot={slot}"));
    let (elsewhere, decoding) =
        (make_slot(&other, "pgoutput"), make_slot(&left.source, "test_decoding"));
    naming("missing").refuses(&["no logical slot missing", &left.slot]);
    naming(&elsewhere).refuses(&["belongs to the database", other.name()]);
    naming(&decoding).refuses(&["plugin test_decoding"]);
    assert!(naming(&decoding).verb("check").run().stdout.contains("plugin test_decoding"));
    naming("x'y").run().shows_wrong_usage(&["lower-case letters"]);
    naming("afterimage_default").run().shows_wrong_usage(&["belongs to a pipeline"]);
    left.adopting(&plain).with(&["--reload"]).run().shows_wrong_usage(&["--reload is given"]);
    left.adopting(&replicate(left.source.url(), "-")).run().shows_wrong_usage(&["no checkpoint"]);
    left.source.execute("CREATE PUBLICATION second");
    left.adopting(&plain).run().shows_wrong_usage(&["dbz_publication, second"]);
    left.adopting(&plain).removal().run();

    left.adopting(&plain).set("postgres.publication=dbz_publication").catch_up();
    assert_eq!(outline(&feed.text()), [r#"c {"id":2,"name":"unsent"}"#]);
}

#[test]
fn changes_that_were_published_under_a_partitions_name_are_not_missed_in_silence() {
    let (left, feed) = (Left::new(), Feed::new());
    left.source.execute(
        "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE sale_1 PARTITION OF sale DEFAULT; INSERT INTO sale VALUES (1)",
    );
    let pipeline = left.adopting(&replicate(left.source.url(), feed.path()));
    pipeline.refuses(&["publish_via_partition_root"]);
    left.source
        .execute("ALTER PUBLICATION dbz_publication SET (publish_via_partition_root = true)");
    pipeline.refuses(&["public.sale_1, which is a partition of public.sale"]);
    pipeline.with(&["--accept-gap"]).catch_up().says("may lack changes of");
}

#[test]
fn changes_of_a_table_that_has_gone_or_has_another_name_are_a_gap() {
    let (left, feed) = (Left::new(), Feed::new());
    left.source.execute(
        "INSERT INTO note VALUES (1); DROP TABLE note; CREATE TABLE note (id int PRIMARY KEY);
         CREATE TABLE shadow (LIKE item INCLUDING ALL); INSERT INTO shadow VALUES (9, 'shadow');
         ALTER TABLE item RENAME TO former; ALTER TABLE shadow RENAME TO item;
         
         CREATE TABLE kept (id int PRIMARY KEY); INSERT INTO kept VALUES (5)",
    );
    let pipeline = left.adopting(&replicate(left.source.url(), feed.path()));
    let strays = [
        "public.item, which is now public.former",
        "public.shadow, which is now public.item",
        "public.note, which has been dropped",
    ];
    let all = pipeline.with(&["--tables", "item,note,kept"]);
    all.refuses(&strays);
    assert!(all.verb("check").run().stdout.contains(strays[2]));
    pipeline.with(&["--tables", "kept"]).catch_up();
    assert_eq!(outline(&feed.text()), [r#"c {"id":5}"#]);
}

#[test]
fn a_publication_that_is_newer_than_the_slot_can_be_corrected() {
    let (left, feed) = (Left::new(), Feed::new());
    left.source.execute("CREATE PUBLICATION newer FOR ALL TABLES");
    let pipeline = left.adopting(&replicate(left.source.url(), feed.path()));
    pipeline.set("postgres.publication=newer").run().shows_wrong_usage(&["newer than changes"]);
    pipeline.removal().run();
    pipeline.set("postgres.publication=dbz_publication").catch_up();
    assert_eq!(outline(&feed.text()), [r#"c {"id":2,"name":"unsent"}"#]);
}

#[test]
fn a_table_that_was_published_after_the_slots_position_is_warned_of() {
    let (left, feed) = (Left::new(), Feed::new());
    left.source.execute("CREATE PUBLICATION some_tables FOR TABLE item");
    let slot = make_slot(&left.source, "pgoutput");
    left.source
        .execute("INSERT INTO note VALUES (1); ALTER PUBLICATION some_tables ADD TABLE note");
    let pipeline =
        replicate(left.source.url(), feed.path()).set("postgres.publication=some_tables");
    pipeline
        .set(&format!("postgres.slot={slot}"))
        .catch_up()
        .says("public.note; `afterimage reload`");
}

#[test]
fn the_guides_configuration_goes_on_in_topics_that_have_messages() {
    let (left, prefix, folder) = (Left::new(), unique("shop"), Folder::new());
    let topic = Topic::named(format!("{prefix}.public.item"));
    topic.create(1, &[]);
    topic.produce(0, &["Debezium's"]);
    let config = GUIDE.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
    let config = config
        .replace("postgres://carrier@db/shop", &left.source.url())
        .replace("broker:9092/shop", &format!("{}/{prefix}", kafka_brokers()))
        .replace(r#""debezium""#, &format!("{:?}", left.slot));
    let pipeline =
        Afterimage::command(&["replicate", "--config", &folder.write("shop.toml", config)]);
    let pipeline = pipeline.named(&unique("test"));
    pipeline.verb("check").run().succeeds();
    pipeline.catch_up();
    let ours: Value = topic.read_committed()[1].text().parse().unwrap();
    assert_eq!(ours["schema"]["name"], format!("{prefix}.public.item.Envelope"));
    assert_eq!(ours["payload"]["after"]["name"], "unsent");
}
