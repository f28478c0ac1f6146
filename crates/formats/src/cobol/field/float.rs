//! `COMP-1` and `COMP-2`, as IEEE floats or as IBM's hexadecimal ones.
//!
//! A hexadecimal float has a sign bit, seven bits of a power of 16 in excess of 64, and a fraction of
//! 24 or 56 bits. So a short one may be too large or too small for a `real`, and a long one may have
//! three bits more than a `double precision` holds.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use afterimage_model::{Misfit, Type};
use num_bigint::BigUint;

use super::{Fidelity, Invalid, Platform};

/// Enough significant digits to tell any two long fractions apart, and more than any double needs.
const EXACT_DIGITS: usize = 20;

pub fn read_ieee(bytes: &[u8], is_reversed: bool, cell: &mut Vec<u8>) {
    let shift_in = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    let bits = match is_reversed {
        true => bytes.iter().rfold(0, shift_in),
        false => bytes.iter().fold(0, shift_in),
    };
    match bytes.len() {
        4 => spell(f32::from_bits(bits as u32), cell),
        _ => spell(f64::from_bits(bits), cell),
    }
}

pub fn write_ieee(cell: &str, is_reversed: bool, bytes: &mut [u8]) -> Result<(), Misfit> {
    let malformed = |_| Misfit::Malformed;
    if bytes.len() == 4 {
        let float: f32 = Type::Real.canonical(cell)?.parse().map_err(malformed)?;
        bytes.copy_from_slice(&float.to_be_bytes());
    } else {
        let float: f64 = Type::Double.canonical(cell)?.parse().map_err(malformed)?;
        bytes.copy_from_slice(&float.to_be_bytes());
    }
    if is_reversed {
        bytes.reverse();
    }
    Ok(())
}

pub fn read_hexadecimal(
    bytes: &[u8],
    platform: &Platform,
    cell: &mut Vec<u8>,
) -> Result<Fidelity, Invalid> {
    if bytes.iter().all(|&byte| byte == platform.code_page.space()) {
        return Err(Invalid("it is blank"));
    }
    let float = Hexadecimal::from_bytes(bytes);
    if float.fraction != 0 && bytes[1] < 0x10 {
        return Err(Invalid::UNNORMALISED);
    }
    let (double, is_short) = (float.nearest_double(), bytes.len() == 4);
    let is_exact = match is_short {
        true => f64::from(double as f32) == double,
        false => float.fraction as f64 as u64 == float.fraction,
    };
    match (is_exact, is_short) {
        (true, true) => spell(double as f32, cell),
        (true, false) => spell(double, cell),
        _ if platform.is_copy => cell.extend(float.in_digits(EXACT_DIGITS).bytes()),
        (false, true) => return Err(Invalid("it is out of range for a real")),
        (false, false) => {
            spell(double, cell);
            return Ok(Fidelity::Rounded);
        }
    }
    Ok(Fidelity::Exact)
}

/// As with any float, the field holds a number if printing the field gives the same digits back.
pub fn write_hexadecimal(cell: &str, platform: &Platform, bytes: &mut [u8]) -> Result<(), Misfit> {
    let wanted = Decimal::parse(cell)?;
    let is_short = bytes.len() == 4;
    // Digits that stand for an IEEE float mean that very float, and not the nearest to themselves.
    let ieee = match is_short {
        _ if platform.is_copy && wanted.digits.len() >= EXACT_DIGITS => None,
        true => {
            Type::Real.canonical(cell).ok().and_then(|it| it.parse::<f32>().ok()).map(f64::from)
        }
        false => Type::Double.canonical(cell).ok().and_then(|it| it.parse().ok()),
    };
    let exact = ieee.map(|float| Decimal::parse(&format!("{float:.40e}"))).transpose()?;
    let float = Hexadecimal::nearest(exact.as_ref().unwrap_or(&wanted), bytes.len())?;
    let printed = Decimal::parse(&float.in_digits(wanted.digits.len().max(1)))?;
    if ieee != Some(float.nearest_double()) && printed.value() != wanted.value() {
        return Err(Misfit::TooPrecise);
    }
    float.write(bytes);
    Ok(())
}

fn spell<T: Copy + Display + LowerExp + Into<f64>>(float: T, cell: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = match float.into() {
        f64::INFINITY => write!(cell, "Infinity"),
        f64::NEG_INFINITY => write!(cell, "-Infinity"),
        it if it == 0.0 || (1e-4..1e15).contains(&it.abs()) => write!(cell, "{float}"),
        _ => write!(cell, "{float:e}"),
    };
}

/// `fraction` times 16 to the power of `power`.
struct Hexadecimal {
    is_negative: bool,
    fraction: u64,
    power: i32,
}

impl Hexadecimal {
    /// What the first byte holds beyond `power`, in a float of this length.
    fn excess(length: usize) -> i32 {
        64 + 2 * (length as i32 - 1)
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        Self {
            is_negative: bytes[0] >= 0x80,
            fraction: bytes[1..].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            power: i32::from(bytes[0] & 0x7F) - Self::excess(bytes.len()),
        }
    }

    fn write(&self, bytes: &mut [u8]) {
        bytes.copy_from_slice(&self.fraction.to_be_bytes()[8 - bytes.len()..]);
        bytes[0] = u8::from(self.is_negative) << 7 | (self.power + Self::excess(bytes.len())) as u8;
    }

    fn nearest(number: &Decimal, length: usize) -> Result<Self, Misfit> {
        let (is_negative, excess) = (number.is_negative, Self::excess(length));
        let magnitude = number.digits.len() as i32 + number.exponent;
        let Some(digits) = BigUint::parse_bytes(number.digits.as_bytes(), 10) else {
            return Ok(Self { is_negative, fraction: 0, power: -excess });
        };
        let least = 1 << (8 * length - 12);
        // The estimate is a little low, and the first power at which the fraction fits is the one.
        let estimate = (f64::from(magnitude - 1) / 16_f64.log10()) as i32 - 2 * length as i32;
        let powers = estimate.max(-excess)..128 - excess;
        let mut candidates = powers.filter(|_| magnitude > -100).filter_map(|power| {
            let fraction = scale(digits.clone(), number.exponent, -power);
            let fraction = u64::try_from(fraction).ok().filter(|&it| it < 16 * least)?;
            Some(Self { is_negative, fraction, power })
        });
        candidates.next().filter(|it| it.fraction >= least).ok_or(Misfit::OutOfRange)
    }

    fn nearest_double(&self) -> f64 {
        let factor = f64::from_bits(((1023 + 4 * self.power) as u64) << 52);
        self.fraction as f64 * if self.is_negative { -factor } else { factor }
    }

    /// Rounded to `count` significant digits.
    fn in_digits(&self, count: usize) -> String {
        // A power of 16 has at most four times as many decimal places, so this is exact.
        let places = 4 * (-self.power).max(0);
        let exact = scale(self.fraction.into(), places, self.power);
        let dropped = exact.to_string().len() as i32 - count as i32;
        let sign = if self.is_negative { "-" } else { "" };
        format!("{sign}{}e{}", scale(exact, -dropped, 0), dropped - places)
    }
}

/// `number` times these powers of 10 and of 16, rounded to a whole number.
fn scale(number: BigUint, tens: i32, sixteens: i32) -> BigUint {
    let factor = |tens: i32, sixteens: i32| {
        BigUint::from(10_u8).pow(tens.max(0).unsigned_abs()) << (4 * sixteens.max(0))
    };
    let divisor = factor(-tens, -sixteens);
    (number * factor(tens, sixteens) + (&divisor >> 1)) / divisor
}

/// `digits` times ten to the power of `exponent`.
struct Decimal {
    is_negative: bool,
    /// As written, without leading zeros.
    digits: String,
    exponent: i32,
}

impl Decimal {
    fn parse(cell: &str) -> Result<Self, Misfit> {
        const LONGEST: usize = 400;
        let cell = cell.trim();
        if !cell.parse::<f64>().map_err(|_| Misfit::Malformed)?.is_finite() {
            return Err(Misfit::OutOfRange);
        }
        let unsigned = cell.trim_start_matches(['-', '+']);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        if mantissa.len() > LONGEST {
            return Err(Misfit::TooPrecise);
        }
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent: i16 = exponent.parse().map_err(|_| Misfit::OutOfRange)?;
        Ok(Self {
            is_negative: cell.starts_with('-'),
            digits: [whole, fraction].concat().trim_start_matches('0').to_owned(),
            exponent: i32::from(exponent) - fraction.len() as i32,
        })
    }

    /// Equal for equal magnitudes.
    fn value(&self) -> Option<(&str, i32)> {
        let digits = self.digits.trim_end_matches('0');
        (!digits.is_empty()).then_some((digits, self.digits.len() as i32 + self.exponent))
    }
}
