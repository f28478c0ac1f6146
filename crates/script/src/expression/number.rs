//! Exact decimal arithmetic.

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use crate::syntax::tree::Operator;

const MOST_PLACES: i64 = 1000;

pub fn parse(text: &str) -> Result<BigDecimal, String> {
    text.parse().map_err(|_| format!("{text} is no number to reckon with"))
}

/// A sum keeps the greater scale, and a product the sum of the two, as in SQL.
pub fn calculate(left: BigDecimal, operator: Operator, right: &str) -> Result<BigDecimal, String> {
    let right = parse(right)?;
    let (a, b) = (left.fractional_digit_count(), right.fractional_digit_count());
    Ok(match operator {
        Operator::Add => (left + right).with_scale(a.max(b)),
        Operator::Subtract => (left - right).with_scale(a.max(b)),
        Operator::Multiply => (left * right).with_scale(a + b),
        Operator::Divide if right.is_zero() => return Err("division by zero".to_owned()),
        Operator::Divide => {
            let quotient = (left / right).normalized();
            quotient.with_scale(quotient.fractional_digit_count().max(0))
        }
    })
}

/// A half goes away from zero.
pub fn round(text: &str, places: &str) -> Result<String, String> {
    let places = places.parse().ok().filter(|it: &i64| it.abs() <= MOST_PLACES);
    let places = places.ok_or(format!("it rounds to no more than {MOST_PLACES} places"))?;
    let rounded = parse(text)?.with_scale_round(places, RoundingMode::HalfUp);
    Ok(rounded.with_scale(places.max(0)).to_plain_string())
}
