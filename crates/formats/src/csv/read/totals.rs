//! Recognises the rows that a report adds to its data: totals, and its header again.

use super::record::Record;
use super::value::looks_like_number_or_date;

const LABELS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sub total",
    "sub-total",
    "sum",
    "summe",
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
    header: Option<Record>,
    rows: u64,
    /// How many of them have nothing in their first field.
    rows_without_label: u64,
}

impl TotalsFinder {
    pub fn new(header: Option<Record>) -> Self {
        Self { header: header.filter(|it| it.width() > 1), rows: 0, rows_without_label: 0 }
    }

    /// Says what the row seems to be, unless it is data. It must see every row, in order.
    pub fn examine(&mut self, row: &Record, is_last: bool) -> Option<&'static str> {
        let has_label = row.trimmed().next().is_some_and(|first| !first.is_empty());
        let follows_labels = self.rows >= ROWS_WORTH_ADDING && self.rows_without_label == 0;
        let is_first = self.rows == 0;
        self.rows += 1;
        self.rows_without_label += u64::from(!has_label);

        if self.header.as_ref().is_some_and(|it| it.trimmed().eq(row.trimmed())) {
            return Some("repeats the header");
        }
        let mut filled = row.filled();
        let first = filled.next().filter(|_| !is_first)?;
        // Total is a company's name too. Among the data, only a row with gaps is taken for totals.
        let is_totals = if is_label(first) {
            row.filled().count() > 1 && (is_last || row.trimmed().any(str::is_empty))
        } else {
            is_last && !has_label && follows_labels && looks_like_number_or_date(first)
        };
        (is_totals && filled.all(looks_like_number_or_date)).then_some("looks like totals")
    }
}

fn is_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL
        && !text.starts_with(|it: char| it.is_ascii_digit())
        && LABELS.contains(&text.to_lowercase().trim_end_matches([':', ' ']))
}
