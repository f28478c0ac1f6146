//! Gives a value one form, so that it can be compared between columns of different types.

use std::borrow::Cow;
use std::collections::BTreeMap;

use afterimage_model::{Affinity, Column, Type};
use serde_json::value::RawValue;

const DEEPEST_JSON: usize = 100;

#[derive(Clone, Copy)]
pub(crate) struct Normalizer {
    form: Form,
    /// The target's column is [`Type::Mixed`] and the source's is not, so only the target's values
    /// are quoted to show their storage class.
    has_storage_class: bool,
    is_binary: bool,
    /// Both types are integers, text or others that a database can look up by their text.
    is_plain: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Exact,
    Unpadded,
    Number,
    Single,
    Double,
    Json,
    Canonical(Type),
}

impl Normalizer {
    /// `are_alike` if the two databases are of one kind.
    pub fn of(source: &Column, stored: &Column, are_alike: bool) -> Self {
        use Type::{Boolean, Char, Double, Json, Mixed, Real, Text, Untyped};
        let (from, to) = (source.ty, stored.ty);
        let is_same = from == to && source.native_type == stored.native_type;
        let form = match (from, to) {
            _ if is_same && are_alike => Form::Exact,
            (Char(_), _) | (_, Char(_)) => Form::Unpadded,
            // A `jsonb` column has lost the spelling that its copy, or its origin, may still have.
            (Json, Text(_)) if source.native_type.is_some() => Form::Json,
            (_, Text(_) | Mixed(Affinity::Text)) => Form::Exact,
            (Boolean, _) | (_, Boolean) => Form::Canonical(Boolean),
            (Real, Real) => Form::Single,
            (Real | Double, _) => Form::Double,
            // Rounding the source's digits too would hide that the target lost some.
            (_, Real | Double) => Form::Number,
            (_, Json) => Form::Json,
            _ if from.is_integer() && (to.is_integer() || to == Mixed(Affinity::Integer)) => {
                Form::Exact
            }
            (Mixed(_), _) | (_, Mixed(_)) if is_same => Form::Exact,
            (Mixed(_), _) => Form::Number,
            (Untyped, Mixed(Affinity::Integer | Affinity::Real | Affinity::Numeric)) => {
                Form::Number
            }
            _ if from.is_number() || to.is_number() => Form::Number,
            _ if is_same => Form::Exact,
            _ => Form::Canonical(to),
        };
        let is_plain =
            |ty: Type| ty.is_integer() || matches!(ty, Text(_) | Untyped | Type::Uuid | Mixed(_));
        Self {
            form,
            has_storage_class: matches!(to, Mixed(_)) && !matches!(from, Mixed(_)),
            is_binary: from == Type::Binary,
            is_plain: is_plain(from) && is_plain(to),
        }
    }

    /// Whether both databases can find a row by the normalized value.
    pub fn is_searchable(self) -> bool {
        self.form == Form::Exact && self.is_plain
    }

    /// Takes the quotes of a storage class off one of the target's values.
    #[inline]
    pub fn unquote(self, text: &str) -> &str {
        let opening = if self.is_binary { "X'" } else { "'" };
        let inner = || text.strip_prefix(opening)?.strip_suffix('\'');
        if self.has_storage_class { inner().unwrap_or(text) } else { text }
    }

    /// Text that does not parse stays as it is, and so differs from any that does.
    #[inline]
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        let normalized = match self.form {
            Form::Exact => None,
            Form::Unpadded => Some(text.trim_end_matches(' ').into()),
            Form::Number => number(text),
            // Adding zero turns -0 into 0, which not every database tells apart.
            Form::Single => text.parse::<f32>().ok().map(|it| format!("{:e}", it + 0.0).into()),
            Form::Double => text.parse::<f64>().ok().map(|it| format!("{:e}", it + 0.0).into()),
            Form::Json => json(text, DEEPEST_JSON).map(Cow::Owned),
            // MySQL's zero timestamp is in no calendar, and loses its zone in a `datetime`.
            Form::Canonical(ty @ (Type::Timestamp(_) | Type::TimestampTz(_))) => {
                ty.canonical(text).ok().or_else(|| Some(text.strip_suffix("+00")?.into()))
            }
            Form::Canonical(ty) => ty.canonical(text).ok(),
        };
        normalized.unwrap_or(text.into())
    }
}

fn number(text: &str) -> Option<Cow<'_, str>> {
    fn without_zeros(text: &str) -> &str {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if unsigned.starts_with(|c| matches!(c, '1'..='9'))
        && unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        return Some(without_zeros(text).into());
    }
    Some(without_zeros(&Type::Decimal(None).canonical(text).ok()?).to_owned().into())
}

/// With its members sorted, and no digit of a number lost.
fn json(text: &str, depth: usize) -> Option<String> {
    let (text, depth) = (text.trim(), depth.checked_sub(1)?);
    let inner = |value: &RawValue| json(value.get(), depth);
    Some(match text.bytes().next()? {
        b'{' => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let members = members.iter().map(|(name, it)| Some(format!("{name:?}:{}", inner(it)?)));
            format!("{{{}}}", members.collect::<Option<Vec<_>>>()?.join(","))
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            format!("[{}]", items.into_iter().map(inner).collect::<Option<Vec<_>>>()?.join(","))
        }
        b'"' => format!("{:?}", serde_json::from_str::<String>(text).ok()?),
        _ => number(text).unwrap_or(text.into()).into_owned(),
    })
}

#[cfg(test)]
mod tests {
    use afterimage_model::Digits;

    use super::*;

    #[test]
    fn a_value_is_the_same_in_another_type_and_its_neighbour_is_not() {
        let wide = Type::Decimal(Some(Digits { precision: 65, scale: 30 }));
        let mixed = Type::Mixed(Affinity::Blob);
        for (from, to, source, same, other) in [
            (Type::Decimal(None), wide, "0.10", "0.1000", "0.1000000000000000000001"),
            (Type::BigInt, wide, "100", "100.00", "1.00"),
            (
                Type::BigInt,
                Type::Double,
                "9007199254740993",
                "9.007199254740993e+15",
                "9.007199254740992e+15",
            ),
            (Type::Boolean, Type::SmallInt, "true", "1", "2"),
            (Type::Double, Type::Double, "9.999999999999999e+22", "1e23", "1.0000000000000003e23"),
            (
                Type::TimestampTz(6),
                Type::Timestamp(6),
                "2024-01-01 00:00:00+00",
                "2024-01-01 00:00:00",
                "2024-01-01 00:00:01",
            ),
            (
                Type::Json,
                Type::Json,
                r#"{"b":1.0,"a":["\u00e9"]}"#,
                r#"{"a": ["é"], "b": 1}"#,
                r#"{"a": ["e"], "b": 1}"#,
            ),
            (Type::Text(None), Type::Text(Some(9)), "ab", "ab", "ab "),
            (Type::Text(None), mixed, "5", "'5'", "'05'"),
            (Type::Binary, mixed, "AB", "X'AB'", "'AB'"),
        ] {
            let normalizer = Normalizer::of(&Column::new("c", from), &Column::new("c", to), false);
            let at_target = |text| normalizer.apply(normalizer.unquote(text));
            assert_eq!(normalizer.apply(source), at_target(same));
            assert_ne!(normalizer.apply(source), at_target(other));
        }
    }
}
