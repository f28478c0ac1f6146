//! Works out which of a table's columns the log is describing.
//!
//! The log gives only names and types, and the catalog, which has the columns' numbers, may be far
//! ahead of it. But the log lists columns in the order of their numbers, a new column gets a higher
//! number than any before it, and a column that the catalog still has was never dropped. So
//! counting the columns usually settles which they are, however they have been renamed.

use super::catalog_snapshot::CatalogSnapshot;
use super::pgoutput::Relation;
use super::state::PostgresTable;

/// Stands for the number of a column that has been dropped since, and cannot be told.
pub(super) const UNKNOWN: i16 = 0;

/// The numbers of the `count` columns that the log lists, if only one answer is possible.
pub(super) fn by_counting(
    known: &[i16],
    last_known: i16,
    now: &CatalogSnapshot,
    count: usize,
) -> Option<Vec<i16>> {
    // A generated column that has lost its expression appears among the others.
    if now.attributes.iter().any(|it| it.number <= last_known && !known.contains(&it.number)) {
        return None;
    }
    let exists = |number: &i16| now.numbered(*number).is_some();
    let survivors = Vec::from_iter(known.iter().copied().filter(exists));
    let candidates = Vec::from_iter(known.iter().copied().chain(last_known + 1..=now.last_number));
    if count == survivors.len() {
        return Some(survivors);
    }
    let first = candidates.get(..count).filter(|_| count > survivors.len())?;
    (count == candidates.len() || first.iter().all(exists)).then(|| first.to_vec())
}

/// The likeliest numbers, which suppose that no column was renamed.
pub(super) fn by_name(
    state: &PostgresTable,
    relation: &Relation,
    now: &CatalogSnapshot,
) -> Vec<i16> {
    let is_kept =
        |number: i16| relation.columns.iter().any(|it| state.number_of(&it.0) == Some(number));
    let number = |(name, _): &(String, _)| {
        let in_catalog = || now.named(name).map(|it| it.number).filter(|number| !is_kept(*number));
        state.number_of(name).or_else(in_catalog).unwrap_or(UNKNOWN)
    };
    relation.columns.iter().map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::super::catalog_snapshot::Attribute;
    use super::*;

    /// The table had columns 1 to 3.
    fn numbers(now: &[i16], last_number: i16, count: usize) -> Option<Vec<i16>> {
        let attribute = |&number| Attribute {
            number,
            name: String::new(),
            ty: (23, -1),
            is_required: false,
            changed_by: 0,
        };
        let attributes = now.iter().map(attribute).collect();
        let now = CatalogSnapshot { attributes, last_number, ..CatalogSnapshot::default() };
        by_counting(&[1, 2, 3], 3, &now, count)
    }

    #[test]
    fn counting_settles_additions_and_drops_that_come_alone() {
        assert_eq!(numbers(&[1, 2, 3, 4, 5], 5, 4), Some(vec![1, 2, 3, 4]));
        assert_eq!(numbers(&[1, 3], 3, 3), Some(vec![1, 2, 3]));
        assert_eq!(numbers(&[1, 3], 3, 2), Some(vec![1, 3]));
        assert_eq!(numbers(&[1, 3, 4], 4, 4), Some(vec![1, 2, 3, 4]));
    }

    #[test]
    fn a_drop_and_an_addition_look_like_neither() {
        assert_eq!(numbers(&[1, 3, 4], 4, 3), None);
        assert_eq!(numbers(&[1, 2, 3, 5], 5, 4), None);
    }
}
