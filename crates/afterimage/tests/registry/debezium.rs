//! `debezium-avro` as output, judged by Confluent's Python client.

use afterimage_testbed::registry::Registry;
use afterimage_testbed::{Database, Topic, unique};
use serde_json::json;

use crate::avro::decoded_by_python;
use crate::fixtures::database;
use crate::support::{Afterimage, assert_same_tables};

#[test]
fn python_and_our_reader_follow_a_table_through_a_migration_and_a_truncate() {
    let source = database(
        r#"CREATE TYPE pair AS (a int, b int);
           CREATE TABLE part (id serial PRIMARY KEY, "unit price" numeric(5,2), sizes int[], span pair,
                              state text DEFAULT 'new');
           INSERT INTO part VALUES (1, 1.5, '{1,NULL}', '(1,2)', NULL)"#,
    );
    let (topic, registry, copy) = (Topic::unique(), Registry::start(), Database::create());
    let replicate = |source: &str, target: &str| {
        let pipeline = Afterimage::command(&["replicate", source, target]).named(&unique("test"));
        pipeline.set(&format!("sqdata.registry={}", registry.url()))
    };
    let writer = replicate(&source.url(), &topic.url()).set("format=debezium-avro");
    writer.verb("check").run().succeeds();
    assert_eq!(registry.get("subjects"), json!([]));
    writer.catch_up();
    // It tries the very schemas that were registered, as it must in Debezium's own subjects.
    writer.verb("check").run().succeeds();
    source.execute("TRUNCATE part");
    writer.catch_up();
    source.execute("ALTER TABLE part ADD made date");
    source.execute("INSERT INTO part (id, made) VALUES (2, '1970-01-03'), (3, NULL); DELETE FROM part WHERE id = 3");
    writer.catch_up();

    let decoded = decoded_by_python(&registry.url(), &topic);
    assert_eq!(Vec::from_iter(decoded.iter().map(|it| &it["op"])), ["r", "t", "c", "c", "d"]);
    let first =
        json!({"id": 1, "unit_price": "1.50", "sizes": [1, null], "span": "(1,2)", "state": null});
    assert_eq!(decoded[0]["after"], first);
    assert_eq!(
        decoded[2]["after"],
        json!({"id": 2, "unit_price": null, "sizes": null, "span": null, "state": "new", "made": 2})
    );
    let mut subjects = registry.get("subjects").as_array().unwrap().clone();
    subjects.sort_by_key(ToString::to_string);
    assert_eq!(subjects, ["key", "value"].map(|part| format!("{}-{part}", topic.name())));

    replicate(&topic.url(), &copy.url()).catch_up();
    copy.execute(r#"ALTER TABLE part RENAME unit_price TO "unit price""#);
    assert_same_tables(&source, &copy, &["part"]);

    source.execute("ALTER TABLE part ADD size int NOT NULL GENERATED ALWAYS AS IDENTITY; UPDATE part SET made = NULL");
    writer.refuses(&["the registry refuses a new schema", "-value"]);
}
