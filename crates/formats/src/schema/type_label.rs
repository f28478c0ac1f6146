//! A name for every type, for the notes that our schema files carry.

use afterimage_model::{Digits, Type};

/// The type's name in SQL, or a name of our own where several types share that.
pub fn label(ty: Type) -> String {
    match ty {
        Type::Untyped => "untyped".to_owned(),
        Type::Other => "other".to_owned(),
        _ => ty.to_string(),
    }
}

/// Tries each type with the numbers in `text`, so that it cannot disagree with [`label`].
pub fn parse(text: &str) -> Option<Type> {
    use Type::*;
    let mut numbers = text.split(['(', ',', ')']).filter_map(|piece| piece.parse::<u32>().ok());
    let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    let digits = Digits { precision: first as u16, scale: second as u16 };
    let plain = [Untyped, Boolean, SmallInt, Integer, BigInt, Real, Double, Binary, Date, Uuid];
    let open = [Decimal(None), Text(None), Json, Other];
    let sized = [Decimal(Some(digits)), Text(Some(first)), Char(first)];
    let clocks = [Time, Timestamp, TimestampTz].map(|clock| clock(first as u8));
    plain.into_iter().chain(open).chain(sized).chain(clocks).find(|&ty| label(ty) == text)
}
