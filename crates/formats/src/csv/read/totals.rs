//! Recognises the rows that a report adds to its data: totals, a ruled line, and its header again.

use afterimage_model::{Error, Result};

use super::record::Record;
use super::value::looks_like_number_or_date;
use crate::csv::settings::TOTALS;
use crate::names::{excerpt, same_but_for_case};

const LABELS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub total",
    "sub-total",
    "sum",
    "summe",
    "ergebnis",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "zwischensumme",
    "total général",
    "total general",
    "total geral",
    "totale",
    "totaal",
    "suma",
    "summa",
    "razem",
    "итого",
    "合计",
    "合計",
    "합계",
];
const LONGEST_LABEL: usize = 20;
/// Fewer rows than this are too few to add up.
const ROWS_WORTH_ADDING: u64 = 2;

pub struct TotalsFinder {
    /// Empty unless there are two or more, since a single name may well be a value too.
    names: Vec<String>,
    rows: u64,
    /// How many of them have nothing in their first field.
    rows_without_label: u64,
}

impl TotalsFinder {
    pub fn new(header: Option<Record>) -> Self {
        let names = header.iter().filter(|it| it.width() > 1).flat_map(Record::trimmed);
        Self { names: names.map(String::from).collect(), rows: 0, rows_without_label: 0 }
    }

    /// Says what the row seems to be, unless it is data. It must see every row, in order.
    pub fn examine(
        &mut self,
        row: &Record,
        previous: &Record,
        is_last: bool,
    ) -> Result<Option<&'static str>> {
        let has_label = row.trimmed().next().is_some_and(|first| !first.is_empty());
        let follows_labels = self.rows >= ROWS_WORTH_ADDING && self.rows_without_label == 0;
        let is_first = self.rows == 0;
        self.rows += 1;
        self.rows_without_label += u64::from(!has_label);

        if self.repeats_header(row)? {
            return Ok(Some("repeats the header"));
        } else if is_first {
            return Ok(is_ruled(row).then_some("only underlines the header"));
        }
        let mut filled = row.filled();
        let Some(first) = filled.next() else { return Ok(None) };
        // Total is a company's name too. Among the data, only a row with gaps is taken for totals.
        let is_totals = if is_label(first) {
            row.filled().count() > 1 && (is_last || row.trimmed().any(str::is_empty))
        } else if is_subtotal_label(first, previous) {
            row.filled().count() > 1
        } else {
            is_last && !has_label && follows_labels && looks_like_number_or_date(first)
        };
        Ok((is_totals && filled.all(looks_like_number_or_date)).then_some("looks like totals"))
    }

    /// That happens where files were joined, so the row may start with a byte-order mark, which
    /// keeps its first quotes from being read as such. It fails if the names are in another order.
    fn repeats_header(&self, row: &Record) -> Result<bool> {
        let cells = row.trimmed().map(|it| it.trim_matches(['\u{feff}', '"']));
        let is_name = |cell: &str| self.names.iter().any(|name| same_but_for_case(name, cell));
        let is_cell = |name: &String| cells.clone().any(|cell| same_but_for_case(name, cell));
        if row.width() != self.names.len() || !cells.clone().all(is_name) {
            return Ok(false);
        } else if cells.clone().zip(&self.names).all(|(cell, name)| same_but_for_case(cell, name)) {
            return Ok(true);
        } else if !self.names.iter().all(is_cell) {
            return Ok(false);
        }
        let (row, key) = (excerpt(&row.source_text()), TOTALS.key);
        Err(Error::new(format!("the row repeats the header in another order: {row}")).fix(format!(
            "if files were joined, load a folder of them; if it is data, set {key}=keep"
        )))
    }
}

/// Whether a last row may be totals, though it is not plain enough to be left out as such:
/// `Total (2 items),3` or `Total,3,EUR`.
pub fn hints_at_totals(row: &Record) -> bool {
    let mut filled = row.filled();
    let words = filled.next().unwrap_or_default().split_whitespace();
    words.clone().take(1).chain(words.last()).any(is_label) && filled.any(looks_like_number_or_date)
}

/// Excel's Subtotal command puts `North Total` below the rows that have `North`.
fn is_subtotal_label(text: &str, previous: &Record) -> bool {
    text.rsplit_once(' ')
        .is_some_and(|(group, word)| previous.filled().any(|it| it == group) && is_label(word))
}

/// As `sqlcmd` and SQL*Plus write it: `--,----`.
fn is_ruled(row: &Record) -> bool {
    row.filled().any(|it| it.len() > 1) && row.filled().all(|it| it.bytes().all(|it| it == b'-'))
}

fn is_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL
        && !text.starts_with(|it: char| it.is_ascii_digit())
        && LABELS.contains(&text.to_lowercase().trim_end_matches([':', ' ']))
}
