//! What a comparison reports.

use std::cmp::Ordering;

use afterimage_model::TableName;

use crate::pairing::{PairedColumn, Pairing, STILL_LOADING};
use crate::sides::Side;
use crate::suspects::Suspect;

pub struct Finding {
    pub table: TableName,
    pub kind: Kind,
    /// The row's key, or all of a row that has none. NULL is `None`.
    pub row: Vec<(String, Option<String>)>,
    /// More than one only where no key tells them apart.
    pub count: u64,
    pub is_repaired: bool,
}

pub enum Kind {
    Missing,
    Extra,
    Different(Vec<ColumnDifference>),
    MissingTable,
    MissingColumn(String),
}

pub struct ColumnDifference {
    pub name: String,
    pub source: Option<String>,
    pub target: Option<String>,
}

/// The counts for one table.
pub struct Tally {
    pub table: TableName,
    pub not_compared: Option<&'static str>,
    pub source_rows: u64,
    pub target_rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    pub repaired: u64,
    /// Rows that changed too often to be judged.
    pub unsettled: u64,
    /// Whether any finding is left as it was.
    pub still_differs: bool,
}

impl Finding {
    pub(crate) fn of_table(table: TableName, kind: Kind) -> Self {
        Self { table, kind, row: Vec::new(), count: 1, is_repaired: false }
    }

    pub(crate) fn of_row(pairing: &Pairing, suspect: &Suspect) -> Self {
        let Suspect { source, target, is_repaired, .. } = suspect;
        let name = |column: &PairedColumn| pairing.table.columns[column.field].name.clone();
        let differs = |column: &&PairedColumn| {
            pairing.spell(column, Side::Source, &source.row)
                != pairing.spell(column, Side::Target, &target.row)
        };
        let difference = |column: &PairedColumn| ColumnDifference {
            name: name(column),
            source: column.value(Side::Source, &source.row).map(String::from),
            target: column.value(Side::Target, &target.row).map(String::from),
        };
        let kind = match source.count.cmp(&target.count) {
            Ordering::Greater => Kind::Missing,
            Ordering::Less => Kind::Extra,
            Ordering::Equal => {
                Kind::Different(pairing.columns.iter().filter(differs).map(difference).collect())
            }
        };
        let (side, row) = suspect.sample();
        let identifying = pairing.columns[..pairing.identifying].iter();
        Self {
            table: pairing.table.name.clone(),
            kind,
            row: identifying.map(|it| (name(it), it.value(side, row).map(String::from))).collect(),
            count: source.count.abs_diff(target.count).max(1),
            is_repaired: *is_repaired,
        }
    }
}

impl Tally {
    pub(crate) fn new(table: TableName) -> Self {
        Self {
            table,
            not_compared: None,
            source_rows: 0,
            target_rows: 0,
            missing: 0,
            extra: 0,
            different: 0,
            repaired: 0,
            unsettled: 0,
            still_differs: false,
        }
    }

    pub(crate) fn not_compared(table: TableName, reason: &'static str) -> Self {
        Self { not_compared: Some(reason), ..Self::new(table) }
    }

    pub fn is_still_loading(&self) -> bool {
        self.not_compared == Some(STILL_LOADING)
    }

    pub(crate) fn count(&mut self, finding: Finding) -> Finding {
        match finding.kind {
            Kind::Missing => self.missing += finding.count,
            Kind::Extra => self.extra += finding.count,
            Kind::Different(_) => self.different += finding.count,
            Kind::MissingTable => self.not_compared = Some("the target lacks it"),
            Kind::MissingColumn(_) => self.not_compared = Some("the target lacks a column"),
        }
        self.repaired += if finding.is_repaired { finding.count } else { 0 };
        self.still_differs |= !finding.is_repaired;
        finding
    }
}
