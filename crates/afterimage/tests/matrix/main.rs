//! Every format over every transport: a table of all types goes from PostgreSQL to PostgreSQL.
//!
//! A new format, or a new transport, is one more row.

#[path = "../support/mod.rs"]
mod support;

mod crossing;

use std::any::Any;

use afterimage_testbed::Database;
use crossing::{AVRO, Format, PLAIN, Refusal, activemq, artemis, carry_every_type, kafka};
use support::{Afterimage, assert_same_tables};
use tempfile::TempDir;

const ILLEGAL_IN_XML: Refusal = Refusal {
    phrases: &["loaded", "id=2", "a_text", "connx.illegal_characters"],
    cure: r"UPDATE loaded SET a_text = translate(a_text, E'\007\b\f\013\uFFFE', '')",
};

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
];

macro_rules! transports {
    ($($name:ident: $transport:expr,)*) => {$(
        #[test]
        fn $name() {
            FORMATS.iter().for_each(|format| carry_every_type(format, $transport, &[]));
        }
    )*};
}

transports! {
    every_format_crosses_a_file: file,
    every_format_crosses_kafka: kafka,
    every_format_crosses_artemis: artemis,
    every_format_crosses_activemq: activemq,
}

/// On a broker it needs a schema registry, so the `registry` suite has those transports.
#[test]
fn avro_crosses_a_file() {
    carry_every_type(&AVRO, file, &[]);
}

fn file() -> (String, Box<dyn Any>) {
    let folder = TempDir::new().unwrap();
    (folder.path().join("feed").display().to_string(), Box::new(folder))
}

#[test]
fn sql_and_paths_in_names_and_values_are_only_text_in_every_format() {
    const TABLE: &str = r#""../x""; DROP TABLE bystander; --'""#;
    const COLUMN: &str = r#""c"" text); DELETE FROM bystander; --'""#;
    const VALUE: &str = r#"$$'); DELETE FROM bystander; -- "../\$$"#;
    for format in FORMATS.iter().chain([&AVRO]) {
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
