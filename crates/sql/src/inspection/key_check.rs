//! Looks among the sampled rows for two whose keys [would be one](crate::key_clash).

use std::collections::HashMap;

use afterimage_engine::inspection::Findings;
use afterimage_model::{Cell, Change, Error, Result};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::binding::Binding;
use crate::key_clash::{self, KeySearch, SeenKeys};
use crate::settings::OnNul;
use crate::{Database, Dialect};

/// Only so many of a table's rows are remembered, and each pair takes a query.
const MOST_KEYS: usize = 100_000;
const MOST_PAIRS: usize = 100;

#[derive(Default)]
pub(super) struct KeyCheck {
    /// Whether the target has the key's columns already, perhaps with a collation of its own.
    has_columns: bool,
    converted: SeenKeys,
    clash: Option<Error>,
    /// The first row for each key, by its [`fold`].
    folded: HashMap<Vec<String>, Change>,
    /// Those that a collation may take for one.
    pairs: Vec<[Change; 2]>,
}

impl KeyCheck {
    pub fn new(has_columns: bool) -> Self {
        Self { has_columns, ..Self::default() }
    }

    /// Takes a row of a database's table.
    pub fn add<D: Dialect>(&mut self, binding: &Binding, row: &Change, nul: OnNul) {
        let has_key = binding.key.iter().all(|&field| row.new_cell(field).value().is_some());
        if !(key_clash::concerns(binding) && has_key) || self.folded.len() >= MOST_KEYS {
            return;
        }
        if key_clash::is_converted(binding) && self.clash.is_none() {
            self.clash = self.converted.add::<D>(binding, row, nul).err();
        }
        let cell =
            |field| if binding.key.contains(&field) { row.new_cell(field) } else { Cell::Absent };
        let row = Change::insert(row.table.clone(), binding.fields().map(cell).collect());
        let key = key_clash::sent_key(binding, &row);
        let folded = key.iter().map(|part| fold(part)).collect();
        match self.folded.get(&folded) {
            None => _ = self.folded.insert(folded, row),
            Some(first) if first.after == row.after => {
                let message = format!("{} is the key of two rows", binding.describe(&row));
                self.clash.get_or_insert(Error::rejected(message).fix(key_clash::NOT_UNIQUE));
            }
            Some(first) if self.has_columns && self.pairs.len() < MOST_PAIRS => {
                self.pairs.push([first.clone(), row]);
            }
            Some(_) => {}
        }
    }

    pub fn report<D: Database>(
        &mut self,
        database: &mut D,
        binding: &Binding,
        nul: OnNul,
        findings: &mut Findings,
    ) {
        let found = self.clash.take().map_or_else(|| self.ask(database, binding, nul), Err);
        findings.keep(found);
    }

    fn ask<D: Database>(&self, database: &mut D, binding: &Binding, nul: OnNul) -> Result<()> {
        if self.pairs.is_empty() {
            return Ok(());
        }
        let search = KeySearch::new(database, binding)?;
        for [first, second] in &self.pairs {
            if search.are_equal(database, binding, [first, second], nul)? {
                return Err(key_clash::clash(&binding.describe(first), &binding.describe(second)));
            }
        }
        Ok(())
    }
}

/// Leaves out what the usual collations ignore: letter case, accents and trailing spaces.
fn fold(text: &str) -> String {
    text.trim_end()
        .nfkd()
        .filter(|it| !is_combining_mark(*it))
        .flat_map(char::to_lowercase)
        .collect()
}
