//! Reads the rules of a settings file.

use afterimage_model::{Error, Mode, Operation, Result};
use afterimage_settings::{CLEAN, RULES, Variables};
use toml::de::{DeTable, DeValue};

use super::{Rule, Rules};
use crate::cleaning::CleanRule;
use crate::diagnostic::{Checked, File};
use crate::mapping::Operations;
use crate::names::Name;
use crate::toml_reader::{Item, TomlReader, span};

const KEYS: [&str; 13] = [
    "table",
    "mode",
    "filter",
    "keep",
    "drop",
    "mask",
    "compute",
    "rename",
    "key",
    "to_schema",
    "to_table",
    "ignore",
    "replace",
];
/// The first three can stand in for each other.
const OPERATIONS: [(&str, Operation); 5] = [
    ("insert", Operation::Insert),
    ("update", Operation::Update),
    ("merge", Operation::Merge),
    ("delete", Operation::Delete),
    ("truncate", Operation::Clear),
];

impl Rules {
    /// Adds the rules in a settings file, filling each `${NAME}` from `variable`.
    pub fn add_toml(&mut self, file_name: &str, text: &str, variable: Variables) -> Result<()> {
        let file = File::new(file_name, text);
        let document = DeTable::parse(&file.content)
            .map_err(|error| Error::usage(error.message()).at(file_name))?;
        let reader = TomlReader { file: &file, variable };
        self.tables.extend(section(&reader, document.get_ref(), RULES, Rule::read)?);
        self.cleaning.extend(section(&reader, document.get_ref(), CLEAN, CleanRule::read)?);
        Ok(())
    }
}

fn section<T>(
    reader: &TomlReader,
    document: &DeTable,
    name: &str,
    read: fn(&TomlReader, &Item) -> Checked<T>,
) -> Result<Vec<T>> {
    let Some((key, rules)) = document.iter().find(|(key, _)| key.get_ref() == name) else {
        return Ok(Vec::new());
    };
    let read = match rules.get_ref() {
        DeValue::Array(rules) => rules.iter().map(|rule| read(reader, rule)).collect(),
        _ => Err(span(key).error("rules are a list", format!("start each with [[{name}]]"))),
    };
    read.map_err(|diagnostic| reader.file.usage_error(diagnostic))
}

impl Rule {
    fn read(reader: &TomlReader, item: &Item) -> Checked<Self> {
        let entries = reader.entries_among(item, &KEYS, "[[rules]]")?;
        let get = |key: &str| entries.get(key);
        let text = |key| get(key).map(|item| reader.text(item)).transpose();
        let names = |key| get(key).map(|item| reader.names(item)).transpose();
        let unnamed = || span(item).error("this rule names no table", "add table = \"NAME\"");
        if let (Some(_), Some(drop)) = (get("keep"), get("drop")) {
            return Err(span(drop).error("this rule has both keep and drop", "choose one"));
        }
        if let Some(empty) = text("to_table")?.filter(|name| name.text.is_empty()) {
            return Err(empty.span.error("a table needs a name", "write one here"));
        }
        let ignored = names("ignore")?.into_iter().flatten().map(|it| operation(&it, 5));
        let replaced = reader.pairs(get("replace"), TomlReader::text)?.into_iter();
        let replaced = replaced.map(|(old, new)| Ok((operation(&old, 3)?, operation(&new, 3)?)));
        Ok(Self {
            file: reader.file.clone(),
            table: text("table")?.ok_or_else(unnamed)?,
            wording: entries.wording.clone(),
            mode: text("mode")?.map(|name| Ok((mode(&name)?, name.span))).transpose()?,
            filter: get("filter").map(|item| reader.expression(item)).transpose()?,
            keep: names("keep")?,
            drop: names("drop")?.unwrap_or_default(),
            mask: reader.pairs(get("mask"), TomlReader::expression)?,
            compute: reader.pairs(get("compute"), TomlReader::expression)?,
            rename: reader.pairs(get("rename"), TomlReader::text)?,
            key: names("key")?,
            to_schema: text("to_schema")?,
            to_table: text("to_table")?,
            operations: Operations {
                ignored: ignored.collect::<Checked<_>>()?,
                replaced: replaced.collect::<Checked<_>>()?,
            },
        })
    }
}

fn operation(name: &Name, choices: usize) -> Checked<Operation> {
    let names = OPERATIONS[..choices].iter().map(|(name, _)| *name);
    Ok(OPERATIONS[name.among(names, "the operation here cannot be")?].1)
}

fn mode(name: &Name) -> Checked<Mode> {
    Ok(Mode::ALL[name.among(Mode::ALL.into_iter().map(Mode::name), "there is no mode named")?])
}
