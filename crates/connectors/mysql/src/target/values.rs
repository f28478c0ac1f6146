//! Refuses the values that MySQL would change without an error, even in strict mode.

use std::borrow::Cow;

use afterimage_model::{Misfit, Type};
use afterimage_sql::{Parameter, StoredColumn};

use super::json;
use crate::kind::Kind;
use crate::syntax::kind_of;

/// The declared types that [`check`] has something to say about.
const PARTICULAR: [&str; 6] = ["enum(", "set(", "binary(", "year", "float(", "double("];

#[inline]
pub(super) fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
    let text = match (from, text) {
        (Type::Boolean | Type::Untyped, "true") if to.is_number() => "1",
        (Type::Boolean | Type::Untyped, "false") if to.is_number() => "0",
        _ => text,
    };
    Ok(Parameter::Text(match to {
        Type::Binary => return to.canonical(text).map(Parameter::Hex),
        Type::Real => return float(to.canonical(text)?.parse::<f32>().map(f64::from).ok()),
        Type::Double => return float(to.canonical(text)?.parse().ok()),
        Type::Decimal(_) if text.eq_ignore_ascii_case("nan") => return Err(Misfit::OutOfRange),
        Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_) => {
            temporal(to, text)?
        }
        Type::Char(_) if matches!(from, Type::Char(_) | Type::Untyped) => {
            to.canonical(text.trim_end_matches(' '))?
        }
        Type::Char(_) if text.ends_with(' ') => return Err(Misfit::TooPrecise),
        Type::Json => json::check(text).map(|()| text.into())?,
        _ if from == to => text.into(),
        _ => to.canonical(text)?,
    }))
}

fn float(number: Option<f64>) -> Result<Parameter<'static>, Misfit> {
    number.filter(|number| number.is_finite()).map(Parameter::Real).ok_or(Misfit::OutOfRange)
}

fn temporal(to: Type, text: &str) -> Result<Cow<'_, str>, Misfit> {
    let spelled = match to.canonical(text) {
        Err(Misfit::Malformed) => return outside_the_calendar(to, text).map(Into::into),
        spelled => spelled?,
    };
    let has_plain_year = spelled.find('-') == Some(4) && !spelled.ends_with("BC");
    match spelled.strip_suffix("+00") {
        _ if !has_plain_year && !matches!(to, Type::Time(_)) => Err(Misfit::OutOfRange),
        Some(in_utc) => Ok(in_utc.to_owned().into()),
        None => Ok(spelled),
    }
}

/// `0000-00-00` or `-838:59:59`. The rest is checked with an ordinary date or hour in its place.
fn outside_the_calendar(to: Type, text: &str) -> Result<&str, Misfit> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let ordinary = if let Type::Time(_) = to {
        let parts = text.strip_prefix('-').unwrap_or(text).split_once(':');
        parts.filter(|(hours, _)| is_digits(hours)).map(|(_, rest)| format!("00:{rest}"))
    } else {
        let is_date = |date: &str| {
            date.split('-')
                .map(|part| is_digits(part).then_some(part.len()))
                .eq([4, 2, 2].map(Some))
        };
        let parts = text.split_at_checked(10).filter(|(date, _)| is_date(date));
        parts.map(|(_, rest)| format!("2000-01-01{rest}"))
    };
    to.canonical(&ordinary.ok_or(Misfit::Malformed)?)?;
    Ok(text.strip_suffix("+00").unwrap_or(text))
}

#[inline]
pub(super) fn check(column: &StoredColumn, parameter: &Parameter) -> Result<(), Misfit> {
    if !PARTICULAR.iter().any(|start| column.declared.starts_with(start)) {
        return Ok(());
    }
    let is_kept = match (kind_of(&column.declared), parameter) {
        // Another letter case, or a number, would choose a label that is not this text.
        (Some(Kind::Enum(labels)), Parameter::Text(text)) => {
            labels.iter().any(|label| label == text)
        }
        (Some(Kind::Set(labels)), Parameter::Text(text)) => {
            let mut later = labels.iter();
            text.is_empty() || text.split(',').all(|member| later.any(|label| label == member))
        }
        (Some(Kind::Binary(length)), Parameter::Hex(hex)) => hex.len() == 2 * length as usize,
        (Some(Kind::Year), Parameter::Text(year)) => year == "0" || year.len() == 4,
        (Some(Kind::Float(Some(digits))), Parameter::Real(number)) => {
            return Type::Decimal(Some(digits)).canonical(&(*number as f32).to_string()).map(drop);
        }
        (Some(Kind::Double(Some(digits))), Parameter::Real(number)) => {
            return Type::Decimal(Some(digits)).canonical(&number.to_string()).map(drop);
        }
        _ => true,
    };
    if is_kept { Ok(()) } else { Err(Misfit::Malformed) }
}
