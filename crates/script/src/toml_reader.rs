//! Reads the parts of a rule from TOML, keeping the place of each.

use std::sync::Arc;

use afterimage_settings::{Variables, expand};
use toml::Spanned;
use toml::de::DeValue;

use crate::diagnostic::{Checked, File, Span};
use crate::names::Name;
use crate::syntax::tree::Expression;
use crate::syntax::{Excerpt, Hyphens, Parser};

pub type Item<'a> = Spanned<DeValue<'a>>;

pub struct TomlReader<'a> {
    pub file: &'a Arc<File>,
    pub variable: Variables<'a>,
}

/// The keys and values of one rule.
pub struct Entries<'a, 'i> {
    list: Vec<(Name, &'a Item<'i>)>,
    /// All of them as text, for the recipe's fingerprint.
    pub wording: String,
}

impl<'a, 'i> Entries<'a, 'i> {
    pub fn get(&self, key: &str) -> Option<&'a Item<'i>> {
        self.list.iter().find(|(name, _)| name.text == key).map(|(_, item)| *item)
    }
}

impl TomlReader<'_> {
    /// `heading` is the line that starts such a rule.
    pub fn entries_among<'a, 'i>(
        &self,
        item: &'a Item<'i>,
        keys: &[&str],
        heading: &str,
    ) -> Checked<Entries<'a, 'i>> {
        let list = entries(item, &format!("start each rule with {heading}"))?;
        let mut wording = String::new();
        for (key, value) in &list {
            if !keys.contains(&&*key.text) {
                return Err(key.unknown(keys.iter().copied(), "a rule has nothing named"));
            }
            wording += &format!("{}={};", key.text, self.wording(value));
        }
        Ok(Entries { list, wording })
    }

    pub fn switch(&self, item: &Item) -> Checked<bool> {
        let truth = item.get_ref().as_bool();
        truth.ok_or_else(|| {
            span(item).error("this must be true or false", "write one, with no quotes")
        })
    }

    pub fn number(&self, item: &Item, most: u16) -> Checked<u16> {
        let digits = item.get_ref().as_integer();
        let number = digits.and_then(|it| u16::from_str_radix(it.as_str(), it.radix()).ok());
        number.filter(|number| *number <= most).ok_or_else(|| {
            let message = format!("this must be a whole number from 0 to {most}");
            span(item).error(message, "write one, with no quotes")
        })
    }

    fn wording(&self, item: &Item) -> String {
        match item.get_ref() {
            DeValue::Array(items) => items.iter().map(|it| self.wording(it) + ",").collect(),
            DeValue::Table(table) => {
                table.iter().map(|(key, it)| format!("{key}:{},", self.wording(it))).collect()
            }
            DeValue::Integer(number) => number.to_string(),
            DeValue::Boolean(truth) => truth.to_string(),
            _ => self.text(item).map(|name| name.text).unwrap_or_default(),
        }
    }

    pub fn text(&self, item: &Item) -> Checked<Name> {
        let span = span(item);
        let DeValue::String(text) = item.get_ref() else {
            return Err(span.error("this must be text", "put it in quotes"));
        };
        Ok(Name { text: expand(text, self.variable).map_err(|error| span.locate(error))?, span })
    }

    pub fn names(&self, item: &Item) -> Checked<Vec<Name>> {
        match item.get_ref() {
            DeValue::Array(items) => items.iter().map(|item| self.text(item)).collect(),
            _ => Err(span(item).error("this must be a list", "write [\"one\", \"another\"]")),
        }
    }

    pub fn expression(&self, item: &Item) -> Checked<Expression> {
        let Name { text, span } = self.text(item)?;
        let excerpt = Excerpt::of_string(&text, &self.file.content, span);
        Parser::new(&excerpt, Hyphens::Subtract).whole_expression()
    }

    pub fn pairs<T>(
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

pub fn span<T>(item: &Spanned<T>) -> Span {
    Span { start: item.span().start, end: item.span().end }
}
