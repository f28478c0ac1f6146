//! Compatible mode, in what real Debezium is no judge of.

use afterimage_testbed::{Database, MysqlDatabase, Topic, kafka_brokers, unique};
use serde_json::{Value, json};

use crate::fixtures::{Feed, database, replicate};
use crate::support::{Afterimage, Folder, SqliteFile, assert_same_tables};

const ITEMS: &str =
    "CREATE TABLE item (id serial PRIMARY KEY, name text NOT NULL, price numeric(5,2));
                     INSERT INTO item (name, price) VALUES ('bolt', 1.5), ('nut', 2);";

fn compatible(source: &str, target: &str) -> Afterimage {
    replicate(source, target).set("debezium.compatible=true")
}

fn messages(feed: &Feed) -> Vec<Value> {
    feed.text().lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_value_that_debezium_would_lose_stops_the_run_if_asked_and_is_otherwise_warned_of() {
    let (source, feed) = (database(ITEMS), Feed::new());
    let pipeline = compatible(&source.url(), &feed.path());
    assert!(!pipeline.catch_up().stderr.contains("warning"));
    source.execute("UPDATE item SET price = 'NaN'");
    let loss = ["public.item (id=1)", "column price", "debezium.decimals=string"];
    pipeline.set("debezium.on_loss=stop").refuses(&loss);
    assert_eq!(messages(&feed).len(), 2);
    let said = pipeline.catch_up().stderr;
    assert_eq!(said.matches("sends null for a decimal").count(), 1, "{said}");
    assert_eq!(messages(&feed)[3]["after"], json!({"id": 2, "name": "nut", "price": null}));
}

#[test]
fn a_parked_row_is_replayed_under_the_same_schemas() {
    let (source, feed) = (database(ITEMS), Feed::new());
    let pipeline = compatible(&source.url(), &feed.path()).set("debezium.schemas=true");
    pipeline.catch_up();
    source.execute("UPDATE item SET price = 'NaN' WHERE id = 1");
    source.execute("UPDATE item SET price = 3 WHERE id = 2");
    pipeline.set("debezium.on_loss=stop").with(&["--on-error", "park"]).with(&["--once"]).run();
    assert!(messages(&feed)[2]["payload"]["source"]["lsn"].is_u64());
    pipeline.parked("replay").run().succeeds();
    let messages = messages(&feed);
    assert_eq!(messages[3]["payload"]["after"]["name"], "bolt");
    assert_eq!(messages[3]["schema"], messages[0]["schema"]);
}

#[test]
fn a_setting_that_would_have_no_effect_and_a_run_that_forgets_the_mode_are_refused() {
    let (source, feed) = (database(ITEMS), Feed::new());
    let plain = replicate(source.url(), feed.path());
    let pipeline = plain.set("debezium.compatible=true");
    for (run, phrase) in [
        (plain.set("debezium.flatten=true"), "without debezium.compatible=true"),
        (pipeline.set("debezium.flatten_fields=op"), "without debezium.flatten=true"),
        (pipeline.set("debezium.skipped_operations=x"), "list some of c, u, d and t"),
        (pipeline.set("debezium.outbox=item"), "this outbox has no column"),
        (
            pipeline.set("debezium.flatten=true").set("debezium.flatten_fields=file"),
            "the envelope lacks",
        ),
        (pipeline.set("debezium.outbox=iten"), "the outbox iten is none of"),
        (
            replicate("mysql://ann@localhost:1/shop", feed.path()).set("postgres.slot=a"),
            "needs PostgreSQL",
        ),
        (plain.set("format=debezium-avro"), "only to a broker"),
        (replicate(feed.path(), "kafka://localhost:1/{database}.*"), "needs a database server"),
    ] {
        run.with(&["--once"]).run().shows_wrong_usage(&[phrase]);
    }
    pipeline.catch_up();
    plain.refuses(&["debezium.compatible=true"]);
    let with_schemas = pipeline.set("debezium.schemas=true");
    with_schemas.catch_up().says("has had debezium.schemas=false until now");
    assert!(!with_schemas.catch_up().stderr.contains("warning"));
}

#[test]
fn an_outboxs_events_are_not_sent_again_after_a_migration() {
    let source = database(
        r#"CREATE TABLE event (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload jsonb);
           INSERT INTO event VALUES (1, 'order', 'a', '{"n": 1.50}')"#,
    );
    let (feed, folder) = (Feed::new(), Folder::new());
    let rules = folder.write("rules.toml", "[[rules]]\ntable = 'event'\nto_table = 'outbox'");
    let pipeline = compatible(&source.url(), &feed.path())
        .with(&["--config", &rules])
        .set("debezium.outbox=outbox")
        .set("debezium.outbox_payload=expanded");
    assert!(!pipeline.catch_up().stderr.contains("warning"));
    source.execute(
        r#"ALTER TABLE event ADD tenant text DEFAULT 'x';
           INSERT INTO event VALUES (2, 'order', 'a', '{"n": 0.1234567890123456789012}')"#,
    );
    pipeline.catch_up().says("rounds a number");
    source.execute("ALTER TABLE event ADD luck float DEFAULT random()");
    source.execute(r#"INSERT INTO event VALUES (3, 'order', 'a', '{"n": 3}')"#);
    pipeline.catch_up().says("they are not sent again");
    assert_eq!(
        messages(&feed),
        [json!({"n": 1.5}), json!({"n": 0.123_456_789_012_345_68}), json!({"n": 3})]
    );
}

#[test]
fn a_primary_key_that_the_log_lacks_is_refused() {
    let source = database(&format!(
        "{ITEMS} CREATE UNIQUE INDEX names ON item (name); ALTER TABLE item REPLICA IDENTITY USING INDEX names"
    ));
    compatible(&source.url(), &Feed::new().path())
        .refuses(&["public.item", "REPLICA IDENTITY DEFAULT"]);
}

#[test]
fn a_null_from_before_a_not_null_makes_its_field_optional() {
    let (source, feed) = (database(ITEMS), Feed::new());
    let pipeline = compatible(&source.url(), &feed.path()).set("debezium.schemas=true");
    pipeline.catch_up();
    source.execute("INSERT INTO item VALUES (3, 'gear', NULL)");
    source.execute(
        "UPDATE item SET price = 1 WHERE id = 3; ALTER TABLE item ALTER price SET NOT NULL",
    );
    pipeline.catch_up();
    let insert = &messages(&feed)[2];
    assert_eq!(insert["payload"]["after"]["price"], Value::Null);
    assert_eq!(insert["schema"]["fields"][1]["fields"][2]["optional"], true);
}

#[test]
fn keys_stay_the_same_through_rules_and_a_row_stores_reload() {
    let (source, prefix, folder) = (database(ITEMS), unique("shop"), Folder::new());
    let rules = folder.write("rules.toml", "[[rules]]\ntable = 'item'\ndrop = ['price']");
    let pipeline =
        compatible(&source.url(), &format!("kafka://{}/{prefix}.{{database}}.*", kafka_brokers()))
            .with(&["--config", &rules])
            .set("debezium.schemas=true")
            .set(&format!("rows.store={}", folder.path("rows")));
    pipeline.catch_up();
    source.execute("UPDATE item SET name = 'screw' WHERE id = 1");
    pipeline.catch_up();
    source.execute(&format!("DROP PUBLICATION {}; DELETE FROM item WHERE id = 1", pipeline.slot()));
    pipeline.with(&["--reload"]).catch_up();

    let records = Topic::named(format!("{prefix}.{}.item", source.name())).read_committed();
    let key = |id| {
        let field = r#"{"type":"int32","optional":false,"default":0,"field":"id"}"#;
        let schema =
            format!(r#""fields":[{field}],"optional":false,"name":"{prefix}.public.item.Key""#);
        Some(
            format!(r#"{{"schema":{{"type":"struct",{schema}}},"payload":{{"id":{id}}}}}"#)
                .into_bytes(),
        )
    };
    assert_eq!(Vec::from_iter(records.iter().map(|it| it.key.clone())), [1, 2, 1, 1, 1].map(key));
    let update: Value = records[2].text().parse().unwrap();
    assert_eq!(update["payload"]["after"], json!({"id": 1, "name": "screw"}));
    assert!(update["payload"]["source"]["lsn"].is_u64());
    assert_eq!(records[4].value, None);
}

#[test]
fn a_quiet_source_sends_heartbeats() {
    let (postgres, mysql) = (database(ITEMS), MysqlDatabase::create());
    mysql.execute("CREATE TABLE item (id int PRIMARY KEY)");
    for url in [postgres.url(), mysql.url()] {
        let prefix = unique("shop");
        let topics = format!("kafka://{}/{prefix}.{{schema}}.*", kafka_brokers());
        let mut running = compatible(&url, &topics).set("debezium.heartbeat_ms=50").start();
        running.until_following();
        let topic = Topic::named(format!("__debezium-heartbeat.{prefix}"));
        let before = topic.read_committed().len();
        running.until("more heartbeats come", || topic.read_committed().len() > before + 5);
        running.stop().succeeds();
        let beat = topic.read_committed().remove(0);
        assert_eq!(beat.key, Some(json!({"serverName": prefix}).to_string().into_bytes()));
        assert!(beat.text().parse::<Value>().unwrap()["ts_ms"].is_u64());
    }
}

#[test]
fn our_own_reader_makes_an_equal_copy_of_whole_or_flattened_rows() {
    for setting in ["debezium.transactions=true", "debezium.flatten=true"] {
        let (source, copy, prefix) = (database(ITEMS), Database::create(), unique("shop"));
        let topics = format!("kafka://{}/{prefix}.public.*", kafka_brokers());
        let writer = compatible(&source.url(), &topics).set("debezium.schemas=true").set(setting);
        writer.catch_up();
        source.execute(
            "UPDATE item SET id = 7, price = 3 WHERE id = 1; DELETE FROM item WHERE id = 2",
        );
        writer.catch_up();
        replicate(&topics, copy.url()).catch_up();
        assert_same_tables(&source, &copy, &["item"]);
    }
}

#[test]
fn a_source_that_debezium_lacks_gets_its_encodings_by_type() {
    let (source, feed) = (SqliteFile::new(), Feed::new());
    let setup = "CREATE TABLE part (id INTEGER PRIMARY KEY, price DECIMAL(5,2));
                 INSERT INTO part VALUES (1, 1.5)";
    source.connect().execute_batch(setup).unwrap();
    compatible(&source.url(), &feed.path()).catch_up();
    let [message] = &messages(&feed)[..] else { panic!("{}", feed.text()) };
    assert_eq!(message["after"], json!({"id": 1, "price": {"scale": 1, "value": "Dw=="}}));
    assert_eq!(message["source"]["connector"], "generic");
}
