//! A table with a column of each type, and the ways in which it is captured and read.

use afterimage_testbed::debezium_connectors::Connector;
use afterimage_testbed::registry::Registry;
use afterimage_testbed::unique;
use tempfile::NamedTempFile;

use crate::support::{Afterimage, Rows};

pub const MARKER: &str =
    "CREATE TABLE zz_marker (id int PRIMARY KEY); INSERT INTO zz_marker VALUES (1)";
pub const FLATTENING: &str =
    "transforms=flat transforms.flat.type=io.debezium.transforms.ExtractNewRecordState";

/// Each line of its text is a type and three values, with `|` between them.
pub struct Types(Vec<Vec<&'static str>>);

/// A configuration of Debezium.
pub struct Mode {
    pub properties: &'static str,
    /// What a user must tell us about it, for messages with no `schema` part.
    pub settings: &'static [&'static str],
    /// The types of which Debezium loses some value in this mode. They are not captured.
    pub losses: &'static [&'static str],
    /// Its messages' schemas say "string" for bytes, so that only `--schema` tells what they are.
    pub needs_schema_file: bool,
}

/// One way to read a connector's topics.
pub struct Reading<'a> {
    pub connector: &'a Connector,
    pub encoding: &'static str,
    pub has_schema_file: bool,
}

impl Types {
    pub fn new(text: &'static str) -> Self {
        Self(text.lines().map(|line| line.split(" | ").collect()).collect())
    }

    /// The name and the type of each column that the mode captures.
    pub fn columns(&self, mode: Option<&Mode>) -> impl Iterator<Item = (String, &'static str)> {
        let columns = self.0.iter().enumerate().map(|(index, line)| (format!("c{index}"), line[0]));
        columns.filter(move |(_, ty)| mode.is_none_or(|mode| !mode.losses.contains(ty)))
    }

    pub fn create(&self, mode: Option<&Mode>) -> String {
        let columns =
            String::from_iter(self.columns(mode).map(|(name, ty)| format!(", {name} {ty}")));
        format!("CREATE TABLE sample (id int PRIMARY KEY{columns});")
    }

    /// A row of each value and one of nulls, with ids that follow `base`.
    pub fn insert(&self, base: usize) -> String {
        let row = |index| {
            let values = self.0.iter().map(|line| *line.get(index).unwrap_or(&"NULL"));
            format!(
                "INSERT INTO sample VALUES ({}, {});",
                base + index,
                Vec::from_iter(values).join(", ")
            )
        };
        (1..=4).map(row).collect()
    }

    /// The tables `required` and `defaults`, with a row each. Their columns are NOT NULL, and in the
    /// second have the first value for a default. They lack the types that are `left_out`.
    pub fn with_constraints(&self, left_out: &[&str]) -> String {
        let kept = self.0.iter().enumerate().filter(|(_, line)| !left_out.contains(&line[0]));
        let columns = |has_defaults: bool| {
            String::from_iter(kept.clone().map(|(index, line)| {
                let default =
                    if has_defaults { format!("DEFAULT {}", line[1]) } else { String::new() };
                format!(", c{index} {} NOT NULL {default}", line[0].trim_end_matches(" null"))
            }))
        };
        format!(
            "CREATE TABLE required (id int PRIMARY KEY{}); CREATE TABLE defaults (id int PRIMARY KEY{});
             INSERT INTO defaults (id) VALUES (1); INSERT INTO required SELECT * FROM defaults;",
            columns(false),
            columns(true)
        )
    }

    /// The first column of this type.
    pub fn name_of(&self, ty: &str) -> String {
        self.columns(None).find(|column| column.1 == ty).unwrap().0
    }

    /// Turns `TABLE.COLUMN` into `TABLE: TYPE`, if the column is one of these.
    pub fn describe(&self, field: &str) -> String {
        let (table, name) = field.rsplit_once('.').unwrap();
        let column = self.columns(None).find(|column| column.0 == name);
        column.map_or(field.to_owned(), |(_, ty)| format!("{table}: {ty}"))
    }

    pub fn configure(&self, connector: Connector, mode: &Mode) -> Connector {
        let lost = self.columns(None).filter(|(_, ty)| mode.losses.contains(ty));
        let lost = Vec::from_iter(lost.map(|(name, _)| format!(".*[.]sample[.]{name}")));
        assert_eq!(lost.len(), mode.losses.len(), "a loss names no type");
        connector.with(mode.properties).with(&format!("column.exclude.list={}", lost.join(",")))
    }

    /// The query that `show` makes, of an expression for each column from its name and type.
    pub fn select(&self, mode: &Mode, show: impl Fn(&str, &str) -> String) -> String {
        let shown = self.columns(Some(mode)).map(|(name, ty)| show(&name, ty));
        format!("SELECT {} FROM sample ORDER BY id", Vec::from_iter(shown).join(", "))
    }

    /// A line for each value that differs.
    pub fn differences(&self, mode: &Mode, source: &Rows, copy: &Rows) -> Vec<String> {
        assert_eq!(source.len(), copy.len(), "the copy has other rows");
        let rows = source.iter().zip(copy);
        let cells =
            rows.flat_map(|(source, copy)| self.columns(Some(mode)).zip(source.iter().zip(copy)));
        let different = cells.filter(|(_, (source, copy))| source != copy);
        different
            .map(|((_, ty), (source, copy))| format!("{ty}: {source:?} became {copy:?}"))
            .collect()
    }
}

impl Mode {
    pub fn readings<'a>(&self, connector: &'a Connector) -> impl Iterator<Item = Reading<'a>> {
        let all = [
            ("schemas", false),
            ("avro", false),
            ("schemas", true),
            ("avro", true),
            ("bare", true),
        ];
        let possible = all.into_iter().filter(|(_, has_file)| *has_file || !self.needs_schema_file);
        possible.map(move |(encoding, has_schema_file)| Reading {
            connector,
            encoding,
            has_schema_file,
        })
    }
}

impl Reading<'_> {
    /// The format is left to be recognised.
    pub fn reader(&self, target: &str, registry: &Registry) -> Afterimage {
        let topics = self.connector.topics(self.encoding);
        let reader = Afterimage::command(&["replicate", &topics, target]).named(&unique("test"));
        match self.encoding {
            "avro" => reader.set(&format!("sqdata.registry={}", registry.url())),
            _ => reader,
        }
    }

    pub fn copy(&self, mode: &Mode, schema: &str, target: &str, registry: &Registry) {
        let (mut reader, file) = (self.reader(target, registry), NamedTempFile::new().unwrap());
        if self.has_schema_file {
            std::fs::write(&file, schema).unwrap();
            reader = reader.with(&["--schema", file.path().to_str().unwrap()]);
        }
        mode.settings.iter().fold(reader, |reader, setting| reader.set(setting)).catch_up();
    }

    pub fn describe(&self, mode: &Mode) -> String {
        let file = if self.has_schema_file { " with --schema" } else { "" };
        format!("{}{file} of {:?}", self.encoding, mode.properties)
    }
}
