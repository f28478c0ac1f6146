//! A part of a table, such as the rows that one partition held.

use serde::{Deserialize, Serialize};

use crate::{Cell, Digits, Type};

/// The rows whose value in one column lies in any of `parts`.
///
/// The source and the target each find these rows for themselves, so a slice is made only of types
/// that compare alike in every database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    pub column: String,
    pub parts: Vec<SlicePart>,
}

/// Its values are spelled as cells are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlicePart {
    Null,
    /// From the first value, up to but not including the second. `None` is no bound.
    Range(Option<String>, Option<String>),
    OneOf(Vec<String>),
    /// Any other value, but not NULL.
    NoneOf(Vec<String>),
}

/// Sorts as the value does. A date before year 1 or after year 9999 sorts only against other dates.
type SortKey<'a> = (i128, &'a str);

fn is_whole_number(ty: Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Decimal(Some(Digits { scale: 0, .. })))
}

fn sort_key(ty: Type, text: &str) -> Option<SortKey<'_>> {
    match ty {
        _ if is_whole_number(ty) => Some((text.parse().ok()?, "")),
        Type::Date | Type::Timestamp(_) | Type::TimestampTz(_) => Some(match text.find('-') {
            _ if text.starts_with('-') || text.ends_with(" BC") => (-1, ""),
            Some(4) => (0, text),
            _ => (1, ""),
        }),
        _ => None,
    }
}

impl Slice {
    /// Whether a range of this type can start or end at `value`.
    pub fn can_bound(ty: Type, value: &str) -> bool {
        sort_key(ty, value).is_some_and(|(class, _)| class == 0 || is_whole_number(ty))
    }

    /// Whether a list can hold `value`. Text is compared byte by byte.
    pub fn can_list(ty: Type, value: &str) -> bool {
        matches!(ty, Type::Text(_) | Type::Boolean | Type::Uuid) || Self::can_bound(ty, value)
    }

    /// The rows that lie in none of `ranges`, which do not overlap.
    pub fn outside(
        column: &str,
        ty: Type,
        mut ranges: Vec<(Option<String>, Option<String>)>,
    ) -> Self {
        ranges.sort_by(|(a, _), (b, _)| {
            let [a, b] = [a, b].map(|from| from.as_deref().map(|it| sort_key(ty, it)));
            a.cmp(&b)
        });
        let (mut parts, mut reached) = (vec![SlicePart::Null], None);
        for (from, to) in ranges {
            if from != reached {
                parts.push(SlicePart::Range(reached, from));
            }
            if to.is_none() {
                return Self { column: column.to_owned(), parts };
            }
            reached = to;
        }
        parts.push(SlicePart::Range(reached, None));
        Self { column: column.to_owned(), parts }
    }

    /// The rows that are in either, if a slice can say that.
    pub fn union(mut self, other: Self) -> Option<Self> {
        for part in other.parts {
            if !self.parts.contains(&part) {
                self.parts.push(part);
            }
        }
        (self.column == other.column).then_some(self)
    }

    /// Whether it has a row with this cell in its column, whose type is `ty`.
    pub fn contains(&self, ty: Type, cell: Cell) -> bool {
        let Some(value) = cell.value() else { return self.parts.contains(&SlicePart::Null) };
        let is_below = |bound: &String| sort_key(ty, value) < sort_key(ty, bound);
        self.parts.iter().any(|part| match part {
            SlicePart::Null => false,
            SlicePart::Range(from, to) => {
                !from.as_ref().is_some_and(is_below) && to.as_ref().is_none_or(is_below)
            }
            SlicePart::OneOf(values) => values.iter().any(|it| it == value),
            SlicePart::NoneOf(values) => values.iter().all(|it| it != value),
        })
    }

    /// SQL that holds for its rows, given SQL for the column and a way to write each value.
    pub fn test(&self, column: &str, mut write: impl FnMut(&str) -> String) -> String {
        let test = |part: &SlicePart| match part {
            SlicePart::Null => format!("{column} IS NULL"),
            SlicePart::Range(None, None) => format!("{column} IS NOT NULL"),
            SlicePart::NoneOf(values) if values.is_empty() => format!("{column} IS NOT NULL"),
            SlicePart::OneOf(values) if values.is_empty() => "1 = 0".to_owned(),
            SlicePart::Range(from, to) => {
                let bounds = [(">=", from), ("<", to)].into_iter();
                let bounds = bounds.filter_map(|(operator, bound)| {
                    Some(format!("{column} {operator} {}", write(bound.as_ref()?)))
                });
                Vec::from_iter(bounds).join(" AND ")
            }
            SlicePart::OneOf(values) | SlicePart::NoneOf(values) => {
                let not = if let SlicePart::NoneOf(_) = part { "NOT " } else { "" };
                let list = Vec::from_iter(values.iter().map(|it| write(it))).join(", ");
                format!("{column} {not}IN ({list})")
            }
        };
        match Vec::from_iter(self.parts.iter().map(test)).join(" OR ") {
            nothing if nothing.is_empty() => "1 = 0".to_owned(),
            tests => format!("({tests})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outside(ty: Type, ranges: &[(&str, &str)]) -> Slice {
        let bound = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Slice::outside("n", ty, ranges.iter().map(|(from, to)| (bound(from), bound(to))).collect())
    }

    #[test]
    fn neighbouring_ranges_leave_no_gap_between_them() {
        for (ranges, test) in [
            (&[("10", "20"), ("9", "10")][..], "(n IS NULL OR n < 9 OR n >= 20)"),
            (&[("7", ""), ("", "-5")], "(n IS NULL OR n >= -5 AND n < 7)"),
            (&[], "(n IS NULL OR n IS NOT NULL)"),
        ] {
            assert_eq!(outside(Type::Integer, ranges).test("n", str::to_owned), test);
        }
    }

    #[test]
    fn dates_far_from_the_present_sort_by_time_and_not_as_text() {
        let slice = outside(Type::Date, &[("2000-01-01", "")]);
        for (date, is_in) in [
            ("1999-12-31", true),
            ("2024-01-01 BC", true),
            ("-infinity", true),
            ("2000-01-01", false),
            ("10000-01-01", false),
            ("infinity", false),
        ] {
            assert_eq!(slice.contains(Type::Date, Cell::Value(date)), is_in, "{date}");
        }
    }
}
