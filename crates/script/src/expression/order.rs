//! Comparing values by their canonical spellings, in the order that PostgreSQL gives them.

use std::cmp::Ordering;

use afterimage_model::Type;

use crate::syntax::tree::Comparison;

#[derive(Clone, Copy)]
pub enum Order {
    /// By code point.
    Text,
    /// As text, with no regard to spaces at the end.
    Padded,
    Number,
    Moment,
}

impl Order {
    pub fn compare(self, left: &str, comparison: Comparison, right: &str) -> bool {
        let ordering = match self {
            Order::Text => left.cmp(right),
            Order::Padded => left.trim_end_matches(' ').cmp(right.trim_end_matches(' ')),
            Order::Number => numbers(left, right),
            Order::Moment => moment(left).cmp(&moment(right)),
        };
        match comparison {
            Comparison::Equal => ordering.is_eq(),
            Comparison::Unequal => ordering.is_ne(),
            Comparison::Less => ordering.is_lt(),
            Comparison::AtMost => ordering.is_le(),
            Comparison::Greater => ordering.is_gt(),
            Comparison::AtLeast => ordering.is_ge(),
        }
    }
}

/// Neither number has an exponent.
fn numbers(left: &str, right: &str) -> Ordering {
    let ((left_class, left), (right_class, right)) = (number(left), number(right));
    left_class.cmp(&right_class).then(if left_class < 0 {
        right.cmp(&left)
    } else {
        left.cmp(&right)
    })
}

/// A sort key. First comes the sign, with the infinities and `NaN` beyond it. Then comes the
/// magnitude, as the number of whole digits and the digits themselves.
fn number(text: &str) -> (i8, (usize, &str, &str)) {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let class = match text {
        "NaN" => 3,
        "Infinity" => 2,
        "-Infinity" => -2,
        _ if whole.is_empty() && fraction.is_empty() => 0,
        _ if unsigned.len() < text.len() => -1,
        _ => 1,
    };
    (class, (whole.len(), whole, fraction))
}

/// The year, the day in it and the time. A date is its midnight, and every zone is UTC.
fn moment(text: &str) -> (i64, &str, &str) {
    let (text, sign) = text.strip_suffix(" BC").map_or((text, 1), |text| (text, -1));
    let (date, time) = text.split_once(' ').unwrap_or((text, "00:00:00"));
    let (year, day) = date.split_once('-').unwrap_or_default();
    match text {
        "infinity" => (i64::MAX, "", ""),
        "-infinity" => (i64::MIN, "", ""),
        _ => (sign * year.parse().unwrap_or(0), day, time.trim_end_matches("+00")),
    }
}

pub fn is_moment(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_))
}

pub fn is_text(ty: Type) -> bool {
    matches!(ty, Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Json | Type::Other)
}
