//! Every format over every transport: a table of all types goes from PostgreSQL to PostgreSQL.
//!
//! A new format, or a new transport, is one more row.

#[path = "../support/mod.rs"]
mod support;

use std::any::Any;

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Database, Topic};
use support::{Afterimage, assert_same_tables, registry};
use tempfile::TempDir;

struct Format {
    name: &'static str,
    settings: &'static [&'static str],
    /// The language of the reader's `--schema`.
    schema: &'static str,
    /// A value that the format is documented not to carry.
    refusal: Option<Refusal>,
}

struct Refusal {
    phrases: &'static [&'static str],
    /// SQL that takes the value away.
    cure: &'static str,
}

const PLAIN: Format = Format { name: "", settings: &[], schema: "xsd", refusal: None };

const ILLEGAL_IN_XML: Refusal = Refusal {
    phrases: &["loaded", "id=2", "a_text", "connx.illegal_characters"],
    cure: r"UPDATE loaded SET a_text = translate(a_text, E'\007\b\f\013\uFFFE', '')",
};

const BEYOND_AVRO: &str = "sqdata.text_columns=a_date,a_time0,a_stamp,a_stamptz";

const FORMATS: &[Format] = &[
    Format { name: "debezium", ..PLAIN },
    Format {
        name: "debezium",
        settings: &["debezium.schemas=true", "debezium.transactions=true"],
        ..PLAIN
    },
    Format { name: "unisys", ..PLAIN },
    Format { name: "connx", schema: "sql", refusal: Some(ILLEGAL_IN_XML), ..PLAIN },
    Format { name: "sqdata-json", schema: "sql", ..PLAIN },
    Format { name: "sqdata-avro", settings: &[BEYOND_AVRO], ..PLAIN },
];

/// A new address, and what keeps it in being.
type Transport = fn() -> (String, Box<dyn Any>);

macro_rules! transports {
    ($($name:ident: $transport:expr,)*) => {$(
        #[test]
        fn $name() {
            FORMATS.iter().for_each(|format| carry_every_type(format, $transport));
        }
    )*};
}

transports! {
    every_format_crosses_a_file: file,
    every_format_crosses_kafka: kafka,
    every_format_crosses_artemis: || (Broker::Artemis.unique_queue().url(), Box::new(())),
    every_format_crosses_activemq: || (Broker::Classic.unique_queue().url(), Box::new(())),
}

fn file() -> (String, Box<dyn Any>) {
    let folder = TempDir::new().unwrap();
    (folder.path().join("feed").display().to_string(), Box::new(folder))
}

fn kafka() -> (String, Box<dyn Any>) {
    let topic = Topic::unique();
    topic.create(1, &[]);
    (topic.url(), Box::new(topic))
}

fn carry_every_type(format: &Format, transport: Transport) {
    println!("{} {:?}", format.name, format.settings);
    let (source, copy, folder) = (Database::create(), Database::create(), TempDir::new().unwrap());
    source.execute(include_str!("../postgres/every_type.sql"));
    source.execute("ALTER TABLE loaded REPLICA IDENTITY FULL");
    let registry = format!("sqdata.registry={}", registry::open());
    let writer = |address: &str| {
        let writer = Afterimage::command(&["replicate", &source.url(), address])
            .with(&["--format", format.name])
            .set(&registry)
            .named(&afterimage_testbed::unique("test"));
        format.settings.iter().fold(writer, |writer, setting| writer.set(setting))
    };
    if let Some(Refusal { phrases, cure }) = format.refusal {
        let (address, _kept) = transport();
        writer(&address).refuses(phrases);
        source.execute(cure);
    }

    let schema = folder.path().join(format!("schema.{}", format.schema));
    let printed = Afterimage::command(&["schema", &source.url(), "--as", format.schema]).run();
    std::fs::write(&schema, printed.succeeds().stdout).unwrap();
    let (address, _kept) = transport();
    let writer = writer(&address);
    let reader = Afterimage::command(&["replicate", &address, &copy.url()])
        .with(&["--schema", schema.to_str().unwrap()])
        .set(&registry);
    let assert_catches_up = || {
        writer.catch_up();
        reader.catch_up();
        assert_same_tables(&source, &copy, &["loaded"]);
    };

    assert_catches_up();
    source.execute(
        "CREATE TEMPORARY TABLE originals AS TABLE loaded;
         UPDATE loaded SET id = id + 10;
         INSERT INTO loaded TABLE originals;
         UPDATE loaded SET a_text = NULL, a_int4 = 7 WHERE id = 12;
         DELETE FROM loaded WHERE id = 13",
    );
    assert_catches_up();
}

#[test]
fn sql_and_paths_in_names_and_values_are_only_text_in_every_format() {
    const TABLE: &str = r#""../x""; DROP TABLE bystander; --'""#;
    const COLUMN: &str = r#""c"" text); DELETE FROM bystander; --'""#;
    const VALUE: &str = r#"$$'); DELETE FROM bystander; -- "../\$$"#;
    for format in FORMATS {
        println!("{} {:?}", format.name, format.settings);
        let (source, copy, folder) =
            (Database::create(), Database::create(), TempDir::new().unwrap());
        source.execute(&format!(
            "CREATE TABLE {TABLE} ({COLUMN} text PRIMARY KEY, n text);
             ALTER TABLE {TABLE} REPLICA IDENTITY FULL;
             INSERT INTO {TABLE} VALUES ({VALUE}, 'old'), ($$' OR ''='$$, '')"
        ));
        copy.execute("CREATE TABLE bystander AS SELECT 1 AS n");
        std::fs::create_dir(folder.path().join("inner")).unwrap();
        let [feed, schema] = ["feed", "schema"].map(|name| folder.path().join("inner").join(name));
        let printed = Afterimage::command(&["schema", &source.url(), "--as", format.schema]).run();
        std::fs::write(&schema, printed.succeeds().stdout).unwrap();

        let writer = Afterimage::command(&["replicate", &source.url(), feed.to_str().unwrap()])
            .with(&["--format", format.name])
            .named(&afterimage_testbed::unique("test"));
        let writer = format.settings.iter().fold(writer, |writer, setting| writer.set(setting));
        writer.catch_up();
        source.execute(&format!(
            "UPDATE {TABLE} SET n = {VALUE} WHERE n = 'old'; DELETE FROM {TABLE} WHERE n = ''"
        ));
        writer.catch_up();
        Afterimage::replicate(feed, copy.url())
            .with(&["--schema", schema.to_str().unwrap()])
            .catch_up();

        assert_same_tables(&source, &copy, &[TABLE]);
        assert_eq!(copy.value("SELECT count(*) FROM bystander"), "1");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
