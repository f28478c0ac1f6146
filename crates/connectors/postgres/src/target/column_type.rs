//! The type that a new column is given.

use afterimage_model::{Column, Digits, Error, Result, Type};

const MOST_DIGITS: u16 = 1000;
const MOST_CHARACTERS: u32 = 10_485_760;
const MOST_FRACTION_DIGITS: u8 = 6;

pub(super) fn column_type(column: &Column) -> Result<String> {
    match column.type_in(crate::DIALECT) {
        Some(name) if is_type_name(&name.to_ascii_lowercase()) => Ok(name.to_owned()),
        Some(name) => Err(Error::new(format!("{name:?} is not the name of a PostgreSQL type"))
            .fix("name a built-in type in the schema, such as jsonb or integer[]")),
        None => Ok(nearest(column.ty)),
    }
}

fn nearest(ty: Type) -> String {
    let name = match ty {
        Type::Binary => "bytea",
        Type::Time(MOST_FRACTION_DIGITS..) => "time",
        Type::Timestamp(MOST_FRACTION_DIGITS..) => "timestamp",
        Type::TimestampTz(MOST_FRACTION_DIGITS..) => "timestamp with time zone",
        Type::Decimal(Some(Digits { precision, scale }))
            if !(scale.max(1)..=MOST_DIGITS).contains(&precision) =>
        {
            "numeric"
        }
        Type::Text(Some(length)) | Type::Char(length)
            if !(1..=MOST_CHARACTERS).contains(&length) =>
        {
            "text"
        }
        _ => return ty.to_string(),
    };
    name.to_owned()
}

/// A name, then only the words that go on a built-in type's name, numbers in brackets and `[]`.
/// Nothing else can follow, so no default, constraint or second column can.
fn is_type_name(text: &str) -> bool {
    const LATER_WORDS: [&str; 13] = [
        "varying",
        "precision",
        "with",
        "without",
        "time",
        "zone",
        "year",
        "month",
        "day",
        "hour",
        "minute",
        "second",
        "to",
    ];
    let element = text.trim_end_matches("[]");
    let Some(words) = without_modifiers(element) else { return false };
    let mut words = words.split(' ');
    let first = words.next().unwrap_or_default();
    let is_name = first.starts_with(|c: char| c.is_ascii_lowercase())
        && first.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && !first.contains("serial");
    (is_name || matches!(first, "\"char\"" | "\"bit\""))
        && words.all(|word| LATER_WORDS.contains(&word))
}

fn without_modifiers(text: &str) -> Option<String> {
    let Some((before, rest)) = text.split_once('(') else { return Some(text.to_owned()) };
    let (numbers, after) = rest.split_once(')')?;
    let are_numbers = numbers.split(',').all(|number| number.trim().parse::<i32>().is_ok());
    (are_numbers && (after.is_empty() || after.starts_with(' '))).then(|| [before, after].concat())
}

#[cfg(test)]
mod tests {
    use super::is_type_name;

    #[test]
    fn only_a_type_name_passes() {
        for name in [
            "jsonb",
            "int4range[]",
            "numeric(5,-2)[]",
            "time(3) with time zone[]",
            "interval day to second(2)",
            "\"char\"",
        ] {
            assert!(is_type_name(name), "{name}");
        }
        for name in [
            "",
            "serial",
            "text default now()",
            "text not null",
            "text, other text",
            "text); drop table t; --",
            "numeric(5,2) check (false)",
            "numeric(pg_sleep(1))",
            "public.mood",
            "text--",
        ] {
            assert!(!is_type_name(name), "{name}");
        }
    }
}
