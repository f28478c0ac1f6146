//! Carries a table of all types from PostgreSQL to PostgreSQL, in one format over one transport.

use std::any::Any;

use afterimage_testbed::jms::Broker;
use afterimage_testbed::{Database, Topic};
use tempfile::TempDir;

use crate::support::{Afterimage, assert_same_tables};

pub struct Format {
    pub name: &'static str,
    pub settings: &'static [&'static str],
    /// The language of the reader's `--schema`.
    pub schema: &'static str,
    /// A value that the format is documented not to carry.
    pub refusal: Option<Refusal>,
}

pub struct Refusal {
    pub phrases: &'static [&'static str],
    /// SQL that takes the value away.
    pub cure: &'static str,
}

pub const PLAIN: Format = Format { name: "", settings: &[], schema: "xsd", refusal: None };

pub const AVRO: Format = Format {
    name: "sqdata-avro",
    settings: &["sqdata.text_columns=a_date,a_time0,a_stamp,a_stamptz"],
    ..PLAIN
};

/// A new address, and what keeps it in being.
type Transport = fn() -> (String, Box<dyn Any>);

pub fn kafka() -> (String, Box<dyn Any>) {
    let topic = Topic::unique();
    topic.create(1, &[]);
    (topic.url(), Box::new(topic))
}

pub fn artemis() -> (String, Box<dyn Any>) {
    (Broker::Artemis.unique_queue().url(), Box::new(()))
}

pub fn activemq() -> (String, Box<dyn Any>) {
    (Broker::Classic.unique_queue().url(), Box::new(()))
}

/// The writer and the reader both get `options`.
pub fn carry_every_type(format: &Format, transport: Transport, options: &[&str]) {
    println!("{} {:?}", format.name, format.settings);
    let (source, copy, folder) = (Database::create(), Database::create(), TempDir::new().unwrap());
    source.execute(include_str!("../postgres/every_type.sql"));
    source.execute("ALTER TABLE loaded REPLICA IDENTITY FULL");
    let writer = |address: &str| {
        let writer = Afterimage::command(&["replicate", &source.url(), address])
            .with(&["--format", format.name])
            .with(options)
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
        .with(options);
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
