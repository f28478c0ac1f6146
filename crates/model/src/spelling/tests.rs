use proptest::prelude::*;

use super::Misfit::{self, *};
use crate::{Digits, Type};

const MONEY: Type = Type::Decimal(Some(Digits { precision: 5, scale: 2 }));

const CASES: &[(Type, &str, Result<&str, Misfit>)] = &[
    (Type::Integer, "501", Ok("501")),
    (Type::Integer, " +0501.00", Ok("501")),
    (Type::Integer, "-0", Ok("0")),
    (Type::Integer, "5e2", Ok("500")),
    (Type::Integer, "1.5", Err(TooPrecise)),
    (Type::Integer, "", Err(Malformed)),
    (Type::SmallInt, "32768", Err(OutOfRange)),
    (Type::BigInt, "9007199254740993", Ok("9007199254740993")),
    (MONEY, "0", Ok("0.00")),
    (MONEY, "-.5", Ok("-0.50")),
    (MONEY, "999.9900", Ok("999.99")),
    (MONEY, "1000", Err(OutOfRange)),
    (MONEY, "1.234", Err(TooPrecise)),
    (MONEY, "NaN", Ok("NaN")),
    (MONEY, "Infinity", Err(OutOfRange)),
    (Type::Decimal(None), "1.500", Ok("1.500")),
    (Type::Decimal(None), "1.5E-3", Ok("0.0015")),
    (Type::Decimal(None), "1e999999999", Err(OutOfRange)),
    (Type::Double, "5e-324", Ok("5e-324")),
    (Type::Double, "-0", Ok("-0")),
    (Type::Double, "9.999999999999999e+22", Ok("9.999999999999999e+22")),
    (Type::Double, "+.5", Ok("5e-1")),
    (Type::Double, "9007199254740993", Err(TooPrecise)),
    (Type::Double, "1e-400", Err(TooPrecise)),
    (Type::Real, "1e39", Err(OutOfRange)),
    (Type::Real, "-INF", Ok("-Infinity")),
    (Type::Text(Some(2)), "éé", Ok("éé")),
    (Type::Text(Some(2)), "ab ", Err(TooLong)),
    (Type::Boolean, "T", Ok("true")),
    (Type::Binary, "00ff", Ok("00FF")),
    (Type::Binary, "0", Err(Malformed)),
    (Type::Date, "0044-03-15 BC", Ok("0044-03-15 BC")),
    (Type::Date, "0001-02-29 BC", Ok("0001-02-29 BC")),
    (Type::Date, "2023-02-29", Err(Malformed)),
    (Type::Date, "24APR18", Err(Malformed)),
    (Type::Date, "2024-01-01 00:00:01", Err(TooPrecise)),
    (Type::Time(6), "12:12:01.0000060", Ok("12:12:01.000006")),
    (Type::Time(6), "12:12:01.0000061", Err(TooPrecise)),
    (Type::Time(6), "24:00:00.000", Ok("24:00:00")),
    (Type::Timestamp(6), "10000-01-01T00:00:00.500", Ok("10000-01-01 00:00:00.5")),
    (Type::Timestamp(6), "2024-01-01 00:00:00+02", Err(Malformed)),
    (
        Type::Timestamp(12),
        "2018-06-01-13.18.41.780264123450",
        Ok("2018-06-01 13:18:41.78026412345"),
    ),
    (Type::Timestamp(6), "-infinity", Ok("-infinity")),
    (Type::TimestampTz(6), "2024-01-01T01:00:00.25+05:30", Ok("2023-12-31 19:30:00.25+00")),
    (Type::TimestampTz(6), "0044-03-15 12:00:00.000000+00 BC", Ok("0044-03-15 12:00:00+00 BC")),
];

#[test]
fn values_are_respelled_or_refused_but_never_changed() {
    for &(ty, text, expected) in CASES {
        assert_eq!(ty.canonical(text), expected.map(Into::into), "{text:?} as {ty}");
    }
}

proptest! {
    #[test]
    fn a_canonical_spelling_is_left_alone(text in "[-+0-9.:eTZ é]{0,12}", case in 0..CASES.len()) {
        let (ty, example, _) = CASES[case];
        for text in [text.clone(), format!("{example}{text}")] {
            if let Ok(once) = ty.canonical(&text) {
                prop_assert_eq!(ty.canonical(&once), Ok(once.clone()));
            }
        }
    }

    #[test]
    fn a_double_holds_whatever_a_double_prints(value in proptest::num::f64::ANY) {
        let text = format!("{value:e}");
        prop_assert!(Type::Double.canonical(&text).is_ok());
    }
}
