//! What a comparison reports.

use std::cmp::Ordering;

use afterimage_model::TableName;

use crate::Coverage;
use crate::candidates::Candidate;
use crate::pairing::{PairedColumn, Pairing};
use crate::sides::Side;

pub struct Difference {
    pub table: TableName,
    pub kind: DifferenceKind,
    /// The row's key, or all of a row that has none. NULL is `None`.
    pub row: Vec<(String, Option<String>)>,
    /// How many such rows there are. It is above 1 only where no key tells them apart.
    pub count: u64,
    pub is_repaired: bool,
}

pub enum DifferenceKind {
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
pub struct TableSummary {
    pub table: TableName,
    pub not_compared: Option<SkipReason>,
    pub source_rows: u64,
    pub target_rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    pub repaired: u64,
    /// Rows that could not be judged: they changed too often, or a feed does not go back to them.
    pub unsettled: u64,
    /// How much of it the source accounts for, if that is a feed.
    pub coverage: Option<Coverage>,
    /// Whether any difference was left unrepaired.
    pub still_differs: bool,
}

/// Why a table was not compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    StillLoading,
    NotReplicated,
    DroppedAtSource,
    DependsOnHistory,
    MissingTable,
    MissingColumn,
}

impl SkipReason {
    pub fn text(self) -> &'static str {
        match self {
            Self::StillLoading => "its load is not finished",
            Self::NotReplicated => "the pipeline does not carry it",
            Self::DroppedAtSource => "the source no longer has it",
            Self::DependsOnHistory => "the rules or script make it depend on past changes",
            Self::MissingTable => "the target lacks it",
            Self::MissingColumn => "the target lacks a column",
        }
    }
}

impl Difference {
    pub(crate) fn of_table(table: TableName, kind: DifferenceKind) -> Self {
        Self { table, kind, row: Vec::new(), count: 1, is_repaired: false }
    }

    pub(crate) fn of_row(pairing: &Pairing, candidate: &Candidate) -> Self {
        let Candidate { source, target, is_repaired, .. } = candidate;
        let name = |column: &PairedColumn| pairing.table.columns[column.field].name.clone();
        let differs = |column: &&PairedColumn| {
            pairing.normalized(column, Side::Source, &source.row)
                != pairing.normalized(column, Side::Target, &target.row)
        };
        let difference = |column: &PairedColumn| ColumnDifference {
            name: name(column),
            source: column.value(Side::Source, &source.row).map(String::from),
            target: column.value(Side::Target, &target.row).map(String::from),
        };
        let kind = match source.count.cmp(&target.count) {
            Ordering::Greater => DifferenceKind::Missing,
            Ordering::Less => DifferenceKind::Extra,
            Ordering::Equal => DifferenceKind::Different(
                pairing.columns.iter().filter(differs).map(difference).collect(),
            ),
        };
        let (side, row) = candidate.sample();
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

impl TableSummary {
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
            coverage: None,
            still_differs: false,
        }
    }

    pub(crate) fn not_compared(table: TableName, reason: SkipReason) -> Self {
        Self { not_compared: Some(reason), ..Self::new(table) }
    }

    pub fn is_still_loading(&self) -> bool {
        self.not_compared == Some(SkipReason::StillLoading)
    }

    pub(crate) fn count(&mut self, difference: Difference) -> Difference {
        match difference.kind {
            DifferenceKind::Missing => self.missing += difference.count,
            DifferenceKind::Extra => self.extra += difference.count,
            DifferenceKind::Different(_) => self.different += difference.count,
            DifferenceKind::MissingTable => self.not_compared = Some(SkipReason::MissingTable),
            DifferenceKind::MissingColumn(_) => self.not_compared = Some(SkipReason::MissingColumn),
        }
        self.repaired += if difference.is_repaired { difference.count } else { 0 };
        self.still_differs |= !difference.is_repaired;
        difference
    }
}
