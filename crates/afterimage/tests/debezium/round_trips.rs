//! From PostgreSQL to a file and back.

use afterimage_testbed::Database;

use crate::fixtures::{Feed, database, replicate};
use crate::support::{Afterimage, assert_same_tables};

const SPECIAL_VALUES: &str = r#"
    INSERT INTO loaded (id, a_double, a_real, a_numeric, a_scaled, a_date, a_stamp, a_stamptz) VALUES
        (4, 'NaN', 'Infinity', '-Infinity', 'NaN', 'infinity', 'infinity', '-infinity'),
        (5, 5e-324, 'NaN', 1e-42, -0.5, '0044-03-15 BC', '-infinity', '0001-01-01 00:00+00 BC');
    INSERT INTO loaded (id, a_int8, a_jsonb, a_ints) VALUES
        (6, 9007199254740993, '{"k":98765432109876543211}', '{{1,2},{3,4}}'), (7, 0, 'null', NULL);
    CREATE TABLE streamed (LIKE loaded INCLUDING ALL);
"#;

#[test]
fn every_type_survives_the_load_and_the_stream() {
    for has_schemas in [false, true] {
        let source = database(include_str!("../postgres/every_type.sql"));
        source.execute(SPECIAL_VALUES);
        let (feed, xsd, copy) = (Feed::new(), Feed::new(), Database::create());
        let schema = Afterimage::command(&["schema", &source.url(), "--as", "xsd"]).run();
        std::fs::write(xsd.path(), schema.succeeds().stdout).unwrap();
        let writer = replicate(source.url(), feed.path());
        let writer = writer.set(&format!("debezium.schemas={has_schemas}"));
        writer.catch_up();
        source.execute("INSERT INTO streamed SELECT * FROM loaded; UPDATE loaded SET id = -id");
        writer.catch_up();

        let reader = replicate(feed.path(), copy.url());
        match has_schemas {
            true => reader.with(&["--key", "loaded=id", "--key", "streamed=id"]).catch_up(),
            false => reader.with(&["--schema", &xsd.path()]).catch_up(),
        };
        assert_same_tables(&source, &copy, &["loaded", "streamed"]);
    }
}

#[test]
fn an_unchanged_large_value_survives_a_key_change_in_a_file() {
    let source = database(
        "CREATE TABLE page (id int PRIMARY KEY, n int, body text, note text DEFAULT 'x');
         ALTER TABLE page ALTER body SET STORAGE EXTERNAL;
         INSERT INTO page VALUES (1, 0, repeat('long', 5000), NULL);",
    );
    let copy =
        database("CREATE TABLE page (id int PRIMARY KEY, n int, body text, note text DEFAULT 'x')");
    let feed = Feed::new();
    let writer = replicate(source.url(), feed.path());
    writer.catch_up();
    source.execute("UPDATE page SET n = 1; UPDATE page SET id = 2; UPDATE page SET n = 2");
    writer.catch_up();
    assert_eq!(feed.text().matches("__debezium_unavailable_value").count(), 3);
    replicate(feed.path(), copy.url()).catch_up();
    assert_same_tables(&source, &copy, &["page"]);
}
