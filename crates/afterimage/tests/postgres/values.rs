//! Values arrive exactly, by the load and by the stream, directly and through messages.

use afterimage_testbed::Database;

use crate::fixtures::Routes;
use crate::support::{Afterimage, SqliteFile, rows};

const STREAMED: &str = "CREATE TABLE streamed (LIKE loaded INCLUDING ALL);";
const STREAM: &str = "INSERT INTO streamed SELECT * FROM loaded";

const SPECIAL_VALUES: &str = "
    CREATE TABLE loaded (id int PRIMARY KEY, f float8, n numeric, scaled numeric(9, 2),
                         ts timestamp, tz timestamptz, d date, t time, grid int[]);
    INSERT INTO loaded VALUES
        (1, 'NaN', 'NaN', 'NaN', 'infinity', 'infinity', '0044-03-15 BC', '24:00:00', '{{1,2},{3,4}}'),
        (2, 'Infinity', 'Infinity', 0, '-infinity', '-infinity', 'infinity', '00:00', '{}'),
        (3, '-Infinity', '-Infinity', 1, '0044-03-15 12:00 BC', '0044-03-15 12:00+00 BC',
         '-infinity', NULL, NULL);";

const LONG_NUMBERS: &str = r#"
    CREATE TABLE loaded (id bigint PRIMARY KEY, n numeric, f float8, j jsonb);
    INSERT INTO loaded VALUES
        (9007199254740992, 0.123456789012345678901234567890123456789012, '5e-324',
         '{"k":98765432109876543211}'),
        (9007199254740993, 1, 0.1, 'null'),
        (1, NULL, NULL, NULL);"#;

/// `setup` makes and fills the table `loaded`.
#[track_caller]
fn carry(source: Database, setup: &str) -> Routes {
    let routes = Routes::of(source, &format!("{setup} {STREAMED}"));
    routes.assert_catch_up(&["loaded"]);
    routes.execute(STREAM);
    routes.assert_catch_up(&["loaded", "streamed"]);
    routes
}

#[track_caller]
fn carry_to_sqlite(setup: &str) -> SqliteFile {
    let (source, copy) = (Database::create(), SqliteFile::new());
    source.execute(&format!("{setup} {STREAMED}"));
    let pipeline = Afterimage::replicate(source.url(), copy.url());
    pipeline.catch_up();
    source.execute(STREAM);
    pipeline.catch_up();
    let [loaded, streamed] = ["loaded", "streamed"]
        .map(|table| copy.rows(&format!("SELECT * FROM {table} ORDER BY id")));
    assert_eq!(loaded, streamed);
    copy
}

#[test]
fn every_type_arrives_with_its_extreme_values() {
    let routes = carry(Database::create(), include_str!("every_type.sql"));
    routes.execute("UPDATE streamed SET id = id + 10");
    routes.assert_catch_up(&["streamed"]);
}

#[test]
fn every_type_finds_its_row_in_a_table_with_no_key() {
    let routes = Routes::new(&format!(
        "{} ALTER TABLE loaded DROP CONSTRAINT loaded_pkey, REPLICA IDENTITY FULL; {}",
        include_str!("every_type.sql"),
        "INSERT INTO loaded SELECT * FROM loaded",
    ));
    routes.assert_catch_up(&["loaded"]);
    routes.execute(
        "DELETE FROM loaded WHERE ctid IN (SELECT min(ctid) FROM loaded GROUP BY id);
         UPDATE loaded SET id = id + 10",
    );
    routes.assert_catch_up(&["loaded"]);
}

#[test]
fn every_type_reaches_sqlite_alike_by_load_and_stream() {
    let copy = carry_to_sqlite(include_str!("every_type.sql"));
    assert_eq!(
        copy.rows("SELECT a_bool, a_int8, a_bytea, a_numeric, a_fare FROM streamed WHERE id = 2"),
        rows(&["1|9223372036854775807|\\x00ff5c0a|1.500|0.5000"])
    );
}

#[test]
fn special_values_are_exact_and_their_images_are_valid_json() {
    let messages = carry(Database::create(), SPECIAL_VALUES).messages();
    let images = messages.split("<AfterImage>").skip(1);
    let images = images.map(|rest| rest.split_once("</AfterImage>").unwrap().0);
    let floats: Vec<_> = images
        .map(|image| serde_json::from_str::<serde_json::Value>(image).unwrap()["f"].clone())
        .collect();
    assert_eq!(floats, ["NaN", "Infinity", "-Infinity"].repeat(2));
}

#[test]
fn special_values_are_kept_by_sqlite() {
    assert_eq!(
        carry_to_sqlite(SPECIAL_VALUES).rows("SELECT f, n, ts, d, t, grid FROM streamed"),
        rows(&[
            "NaN|NaN|infinity|0044-03-15 BC|24:00:00|{{1,2},{3,4}}",
            "inf|Infinity|-infinity|infinity|00:00:00|{}",
            "-inf|-Infinity|0044-03-15 12:00:00 BC|-infinity|NULL|NULL",
        ])
    );
}

#[test]
fn a_value_that_sqlite_would_change_is_named_in_the_load_and_in_the_stream() {
    for is_streamed in [false, true] {
        let (source, copy) = (Database::create(), SqliteFile::new());
        source.execute("CREATE TABLE sums (id int PRIMARY KEY, total numeric)");
        let table = "CREATE TABLE sums (id INTEGER PRIMARY KEY, total NUMERIC)";
        copy.connect().execute_batch(table).unwrap();
        let pipeline = Afterimage::replicate(source.url(), copy.url());
        if is_streamed {
            pipeline.catch_up();
        }
        source.execute("INSERT INTO sums VALUES (7, 0.123456789012345678901234567890)");
        pipeline.refuses(&["sums", "id=7", "total"]);
        assert_eq!(copy.rows("SELECT * FROM sums"), rows(&[]));
    }
}

#[test]
fn long_numbers_keep_every_digit_and_json_null_is_not_null() {
    carry(Database::create(), LONG_NUMBERS);
    assert_eq!(
        carry_to_sqlite(LONG_NUMBERS).rows("SELECT * FROM streamed ORDER BY id"),
        rows(&[
            "1|NULL|NULL|NULL",
            r#"9007199254740992|0.123456789012345678901234567890123456789012|5e-324|{"k": 98765432109876543211}"#,
            "9007199254740993|1|0.1|null",
        ])
    );
}

#[test]
fn a_databases_own_styles_and_encoding_change_no_value() {
    let source = Database::create_with("ENCODING 'LATIN1'");
    for setting in [
        "DateStyle = 'SQL, DMY'",
        "TimeZone = 'Asia/Kathmandu'",
        "bytea_output = escape",
        "IntervalStyle = sql_standard",
        "extra_float_digits = -5",
        "standard_conforming_strings = off",
    ] {
        source.execute(&format!("ALTER DATABASE {} SET {setting}", source.name()));
    }
    carry(
        source,
        r#"CREATE TABLE loaded (id int PRIMARY KEY, d date, tz timestamptz, b bytea, "é" text,
                                i interval, f float8, ds date[]);
           INSERT INTO loaded VALUES (1, '2024-03-04', '2024-03-04 05:06:07.8+00', '\x00e95c41',
                                      'façade ÿ', '-1 day -02:00', 0.1234567890123456, '{2024-03-04}');"#,
    );
}

#[test]
fn an_explicit_null_does_not_take_the_default() {
    let tables = "CREATE TABLE loaded (id int PRIMARY KEY, note text DEFAULT 'unset');";
    let routes = Routes::new(&format!(
        "{tables} {STREAMED} INSERT INTO loaded VALUES (1, NULL), (2, 'set')"
    ));
    for target in [&routes.direct.target, &routes.relayed] {
        target.execute(&format!("{tables} {STREAMED}"));
    }
    routes.assert_catch_up(&["loaded"]);
    routes.execute(&format!("{STREAM}; UPDATE loaded SET note = NULL"));
    routes.assert_catch_up(&["loaded", "streamed"]);
}

#[test]
fn a_large_value_survives_updates_of_other_columns() {
    for identity in ["DEFAULT", "FULL"] {
        let routes = Routes::new(&format!(
            "CREATE TABLE page (id int PRIMARY KEY, hits int, body text);
             ALTER TABLE page ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY {identity};
             INSERT INTO page VALUES (1, 0, repeat('loaded', 3400))"
        ));
        routes.assert_catch_up(&["page"]);
        routes.execute("UPDATE page SET hits = 1");
        routes.execute(
            "INSERT INTO page VALUES (2, 0, repeat('streamed', 2500));
             UPDATE page SET hits = hits + 1;
             UPDATE page SET body = repeat('edited', 3400) WHERE id = 1;
             UPDATE page SET hits = hits + 1;
             UPDATE page SET id = id + 10",
        );
        routes.assert_catch_up(&["page"]);
    }
}

#[test]
fn a_generated_column_is_never_stale() {
    let table = "CREATE TABLE plank (id int PRIMARY KEY, w int,
                                     w2 int GENERATED ALWAYS AS (w * 2) STORED);";
    let routes = Routes::new(&format!("{table} INSERT INTO plank VALUES (1, 1), (2, 2)"));
    routes.relayed.execute(table);
    let said = routes.direct.pipeline.catch_up().stderr;
    routes.writer.catch_up();
    routes.execute("UPDATE plank SET w = 5 WHERE id = 2");
    for pipeline in [&routes.direct.pipeline, &routes.writer, &routes.reader] {
        pipeline.catch_up();
    }
    let (all, computed) = ("SELECT * FROM plank ORDER BY id", rows(&["1|1|2", "2|5|10"]));
    assert_eq!(routes.relayed.rows(all), computed);
    // Only from version 18 does the log carry the column.
    let expected = if said.contains("leaving out w2") { rows(&["1|1", "2|5"]) } else { computed };
    assert_eq!(routes.direct.target.rows(all), expected);
}

#[test]
fn a_nul_bound_for_postgresql_needs_a_policy_that_covers_keys_too() {
    let routes = Routes::new(
        "CREATE TABLE tag (name text PRIMARY KEY, note text); INSERT INTO tag VALUES ('a~b', 'c~d')",
    );
    routes.writer.catch_up();
    routes.execute("INSERT INTO tag VALUES ('e~f', 'g'); UPDATE tag SET note = note || '!'");
    routes.writer.catch_up();
    // PostgreSQL cannot hold one, so it is put into the messages.
    let feed = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&feed, routes.messages().replace('~', "\\u0000")).unwrap();

    let reader = Afterimage::replicate(feed.path(), routes.relayed.url());
    reader.refuses(&["tag", "name=", "text.nul"]);
    reader.set("text.nul=strip").catch_up();
    assert_eq!(routes.relayed.rows("SELECT * FROM tag ORDER BY 1"), rows(&["ab|cd!", "ef|g!"]));
}
