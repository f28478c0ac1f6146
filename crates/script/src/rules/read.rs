//! Reads rules from TOML, keeping the place of each part.

use std::sync::Arc;

use afterimage_model::{Error, Operation, Result};
use afterimage_settings::{RULES, Variables, expand};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Rule, Rules};
use crate::diagnostic::{Checked, File, Span};
use crate::mapping::Operations;
use crate::names::Name;
use crate::syntax::tree::Expression;
use crate::syntax::{Excerpt, Parser};

const KEYS: [&str; 12] = [
    "table",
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

type Item<'a> = Spanned<DeValue<'a>>;

impl Rules {
    /// Adds the rules in a settings file, filling each `${NAME}` from `variable`.
    pub fn add_toml(&mut self, file_name: &str, text: &str, variable: Variables) -> Result<()> {
        let file = File::new(file_name, text);
        let document = DeTable::parse(&file.content)
            .map_err(|error| Error::usage(error.message()).at(file_name))?;
        let Some((key, rules)) = document.get_ref().iter().find(|(key, _)| key.get_ref() == RULES)
        else {
            return Ok(());
        };
        let reader = RuleReader { file: &file, variable };
        let read = match rules.get_ref() {
            DeValue::Array(rules) => rules.iter().map(|rule| reader.rule(rule)).collect(),
            _ => Err(span(key).error("rules are a list", "start each with [[rules]]")),
        };
        self.0.append(&mut read.map_err(|diagnostic| file.usage_error(diagnostic))?);
        Ok(())
    }
}

struct RuleReader<'a> {
    file: &'a Arc<File>,
    variable: Variables<'a>,
}

impl RuleReader<'_> {
    fn rule(&self, item: &Item) -> Checked<Rule> {
        let entries = entries(item, "start each rule with [[rules]]")?;
        let mut wording = String::new();
        for (key, value) in &entries {
            if !KEYS.contains(&&*key.text) {
                return Err(key.unknown(KEYS.into_iter(), "a rule has nothing named"));
            }
            wording += &format!("{}={};", key.text, self.wording(value));
        }
        let get = |key: &str| entries.iter().find(|(it, _)| it.text == key).map(|(_, it)| *it);
        let text = |key| get(key).map(|item| self.text(item)).transpose();
        let names = |key| get(key).map(|item| self.names(item)).transpose();
        let unnamed = || span(item).error("this rule names no table", "add table = \"NAME\"");
        if let (Some(_), Some(drop)) = (get("keep"), get("drop")) {
            return Err(span(drop).error("this rule has both keep and drop", "choose one"));
        }
        if let Some(empty) = text("to_table")?.filter(|name| name.text.is_empty()) {
            return Err(empty.span.error("a table needs a name", "write one here"));
        }
        let ignored = names("ignore")?.into_iter().flatten().map(|it| operation(&it, 5));
        let replaced = self.pairs(get("replace"), Self::text)?.into_iter();
        let replaced = replaced.map(|(old, new)| Ok((operation(&old, 3)?, operation(&new, 3)?)));
        Ok(Rule {
            file: self.file.clone(),
            table: text("table")?.ok_or_else(unnamed)?,
            wording,
            filter: get("filter").map(|item| self.expression(item)).transpose()?,
            keep: names("keep")?,
            drop: names("drop")?.unwrap_or_default(),
            mask: self.pairs(get("mask"), Self::expression)?,
            compute: self.pairs(get("compute"), Self::expression)?,
            rename: self.pairs(get("rename"), Self::text)?,
            key: names("key")?,
            to_schema: text("to_schema")?,
            to_table: text("to_table")?,
            operations: Operations {
                ignored: ignored.collect::<Checked<_>>()?,
                replaced: replaced.collect::<Checked<_>>()?,
            },
        })
    }

    fn wording(&self, item: &Item) -> String {
        match item.get_ref() {
            DeValue::Array(items) => items.iter().map(|it| self.wording(it) + ",").collect(),
            DeValue::Table(table) => {
                table.iter().map(|(key, it)| format!("{key}:{},", self.wording(it))).collect()
            }
            _ => self.text(item).map(|name| name.text).unwrap_or_default(),
        }
    }

    fn text(&self, item: &Item) -> Checked<Name> {
        let span = span(item);
        let DeValue::String(text) = item.get_ref() else {
            return Err(span.error("this must be text", "put it in quotes"));
        };
        Ok(Name { text: expand(text, self.variable).map_err(|error| span.locate(error))?, span })
    }

    fn names(&self, item: &Item) -> Checked<Vec<Name>> {
        match item.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| self.text(item)).collect(),
            _ => Err(span(item).error("this must be a list", "write [\"one\", \"another\"]")),
        }
    }

    fn expression(&self, item: &Item) -> Checked<Expression> {
        let Name { text, span } = self.text(item)?;
        Parser::new(&Excerpt::of_string(&text, &self.file.content, span)).whole_expression()
    }

    fn pairs<T>(
        &self,
        item: Option<&Item>,
        value: fn(&Self, &Item) -> Checked<T>,
    ) -> Checked<Vec<(Name, T)>> {
        let Some(item) = item else { return Ok(Vec::new()) };
        let entries = entries(item, "write { name = \"…\" }")?.into_iter();
        entries.map(|(key, item)| Ok((key, value(self, item)?))).collect()
    }
}

/// In the order in which they are written.
fn entries<'a, 'i>(item: &'a Item<'i>, fix: &str) -> Checked<Vec<(Name, &'a Item<'i>)>> {
    let DeValue::Table(table) = item.get_ref() else {
        return Err(span(item).error("this must be a table", fix));
    };
    let named = table.iter().map(|(key, it)| (Name { text: key.to_string(), span: span(key) }, it));
    let mut entries: Vec<_> = named.collect();
    entries.sort_by_key(|(key, _)| key.span.start);
    Ok(entries)
}

fn operation(name: &Name, choices: usize) -> Checked<Operation> {
    let names = OPERATIONS[..choices].iter().map(|(name, _)| *name);
    Ok(OPERATIONS[name.among(names, "the operation here cannot be")?].1)
}

fn span<T>(item: &Spanned<T>) -> Span {
    Span { start: item.span().start, end: item.span().end }
}
