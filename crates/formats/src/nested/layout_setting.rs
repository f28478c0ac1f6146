//! Reads one value of `cobol.layout`, and compiles its condition.

use std::sync::Arc;

use afterimage_copybook::Item;
use afterimage_model::{Column, Conditions, Error, Result, Table, TableName};

use super::guard::{Guard, Input, Test};
use super::items::walk;
use super::names::{candidates, column_name, disambiguate};
use super::settings::LAYOUT;

pub struct LayoutSetting<'a> {
    text: &'a str,
    pub item: &'a str,
    pub table: Option<&'a str>,
    pub when: When<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When<'a> {
    Unsaid,
    Always,
    Otherwise,
    Condition(&'a str),
}

impl<'a> LayoutSetting<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let is = |word: &str, keyword| word.eq_ignore_ascii_case(keyword);
        let (item, mut rest) = first_word(text);
        let mut table = None;
        if let (word, after) = first_word(rest)
            && is(word, "AS")
        {
            let (name, after) = first_word(after);
            (table, rest) = (Some(name), after);
        }
        let when = match first_word(rest) {
            ("", _) => Some(When::Unsaid),
            (word, "") if is(word, "ALWAYS") => Some(When::Always),
            (word, "") if is(word, "OTHERWISE") => Some(When::Otherwise),
            (_, "") => None,
            (word, condition) => is(word, "WHEN").then_some(When::Condition(condition)),
        };
        match when.filter(|_| !item.is_empty() && table != Some("")) {
            Some(when) => Ok(Self { text, item, table, when }),
            None => Err(Error::usage(format!("{} cannot be {text:?}", LAYOUT.key)).fix(
                "write ITEM, then AS TABLE if wanted, then WHEN condition, OTHERWISE or ALWAYS",
            )),
        }
    }

    pub fn place(&self) -> String {
        format!("{}={:?}", LAYOUT.key, self.text)
    }

    pub fn error(&self, message: String, fix: impl Into<String>) -> Error {
        Error::usage(message).at(self.place()).fix(fix.into())
    }

    /// `condition` may read the fields of `records` that are in no array but those around `path`, which
    /// is in the first of them. A name means the field of the first record that has it.
    pub fn compile(
        &self,
        condition: &str,
        records: &[&Arc<Item>],
        path: &[usize],
        conditions: Option<&dyn Conditions>,
    ) -> Result<Guard> {
        let conditions = conditions.ok_or_else(|| {
            self.error("a condition cannot be used here".into(), "leave out its WHEN")
        })?;
        let (mut columns, mut fields) = (Vec::<Column>::new(), Vec::new());
        for record in records {
            let known = columns.len();
            for (column, item, path) in readable_fields(record, path) {
                if columns[..known].iter().all(|it| it.name != column.name) {
                    columns.push(column);
                    fields.push((*record, item, path));
                }
            }
        }
        let name = TableName::new("", column_name(records[0].name.as_deref().unwrap_or_default()));
        let table = Table::new(name, columns, Vec::new(), jiff::Timestamp::now());
        let condition = conditions.compile(condition, &self.place(), &table.into())?;
        let input = |&column: &usize| {
            let (record, item, path) = &fields[column];
            Input {
                item: Item::clone(item),
                record: Arc::clone(record),
                path: path.clone(),
                column,
            }
        };
        let mut inputs = Vec::from_iter(condition.inputs().iter().map(input));
        inputs.sort_by_key(|input| input.column);
        Ok(Guard::When(Arc::new(Test { condition, inputs })))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    (word, rest.trim_start())
}

fn readable_fields<'a>(record: &'a Item, around: &[usize]) -> Vec<(Column, &'a Item, Vec<usize>)> {
    let (mut fields, mut names) = (Vec::new(), Vec::new());
    walk(record, &mut |item, path, groups| {
        let (Some(name), Some(ty)) = (&item.name, item.column_type()) else { return };
        let is_at_hand = |(depth, group): (usize, &&Item)| {
            group.occurs.is_none() || (depth < around.len() && around.starts_with(&path[..depth]))
        };
        if groups.iter().chain([&item]).enumerate().all(is_at_hand) {
            let groups = groups.iter().skip(1).filter_map(|group| group.name.as_deref());
            names.push(candidates(&Vec::from_iter(groups.map(column_name)), &column_name(name)));
            fields.push((ty, item, path.to_vec()));
        }
    });
    let named = disambiguate(&names).into_iter().zip(fields);
    named.map(|(name, (ty, item, path))| (Column::new(name, ty), item, path)).collect()
}
