//! Decimals as Avro and Kafka Connect carry them: one integer of all the digits, and a scale.

use afterimage_model::Type;
use num_bigint::BigInt;

/// The digits of a cell as one integer. Returns `None` for `NaN` and the infinities.
pub fn unscaled(cell: &str) -> Option<BigInt> {
    cell.replace('.', "").parse().ok()
}

/// The cell for `unscaled` with `scale` digits after the point.
pub fn from_unscaled(unscaled: &BigInt, scale: i32) -> Option<String> {
    let number = format!("{unscaled}e{}", -i64::from(scale));
    Some(Type::Decimal(None).canonical(&number).ok()?.into_owned())
}
