//! Between our types and XSD's, which are a built-in base narrowed by facets.

use afterimage_model::{Digits, Type};

use crate::schema::facet::{Bound, Facet};

/// XSD requires validators to support only this many digits, so they may refuse a longer bound.
const PORTABLE_DIGITS: u16 = 18;
/// XSD does not limit a time's fraction. Microseconds are what databases keep.
const FRACTION_DIGITS: u8 = 6;

const INTEGERS: [(Type, i128, i128); 3] = [
    (Type::SmallInt, i16::MIN as i128, i16::MAX as i128),
    (Type::Integer, i32::MIN as i128, i32::MAX as i128),
    (Type::BigInt, i64::MIN as i128, i64::MAX as i128),
];

pub struct Restriction {
    /// A built-in type, with no prefix.
    pub base: &'static str,
    pub facets: Vec<Facet>,
}

impl Restriction {
    /// The nearest that XSD comes to `ty`.
    pub fn of(ty: Type) -> Self {
        let (base, facets) = match ty {
            Type::Boolean => ("boolean", vec![]),
            Type::SmallInt => ("decimal", digits_and_bounds(5, 0, i16::MIN, i16::MAX)),
            Type::Integer => ("decimal", digits_and_bounds(10, 0, i32::MIN, i32::MAX)),
            Type::BigInt => ("decimal", digits_and_bounds(19, 0, i64::MIN, i64::MAX)),
            Type::Decimal(digits) => ("decimal", digits.map(decimal_facets).unwrap_or_default()),
            Type::Real => ("float", vec![]),
            Type::Double => ("double", vec![]),
            Type::Text(Some(length)) | Type::Char(length) => {
                ("string", vec![Facet::MinLength(0), Facet::MaxLength(length as usize)])
            }
            Type::Binary => ("hexBinary", vec![]),
            Type::Date => ("date", vec![]),
            Type::Time(_) => ("time", vec![]),
            Type::Timestamp(_) | Type::TimestampTz(_) => ("dateTime", vec![]),
            Type::Uuid => ("string", vec![Facet::MaxLength(36)]),
            Type::Untyped | Type::Text(None) | Type::Json | Type::Other | Type::Mixed(_) => {
                ("string", vec![])
            }
        };
        Self { base, facets }
    }

    /// One of XSD's own types, as a restriction of a base that [`Restriction::ty`] knows.
    pub fn built_in(name: &str) -> Option<Self> {
        const BASES: &str =
            "boolean decimal float double string hexBinary date time dateTime dateTimeStamp";
        const STRINGS: &str = "normalizedString token language Name NCName NMTOKEN ID IDREF anyURI";
        const UNREAD: &str = "anyType anySimpleType base64Binary duration QName \
                              gYear gYearMonth gMonth gMonthDay gDay";
        let among = |names: &'static str| names.split(' ').find(|&it| it == name);
        let base = among(BASES).or(among(STRINGS).and(Some("string"))).or(among(UNREAD));
        match base {
            Some(base) => Some(Self { base, facets: Vec::new() }),
            None => Some(Self { base: "decimal", facets: integer_facets(name)? }),
        }
    }

    pub fn ty(&self) -> Type {
        match self.base {
            "boolean" => Type::Boolean,
            "decimal" => self.decimal_type(),
            "float" => Type::Real,
            "double" => Type::Double,
            "string" => Type::Text(self.least(|facet| match facet {
                // No database has a varchar(0).
                Facet::Length(most) | Facet::MaxLength(most) => (*most).max(1).try_into().ok(),
                _ => None,
            })),
            "hexBinary" => Type::Binary,
            "date" => Type::Date,
            "time" => Type::Time(FRACTION_DIGITS),
            "dateTime" => Type::Timestamp(FRACTION_DIGITS),
            "dateTimeStamp" => Type::TimestampTz(FRACTION_DIGITS),
            _ => Type::Untyped,
        }
    }

    fn decimal_type(&self) -> Type {
        let precision = self.least(|facet| match facet {
            Facet::TotalDigits(digits) => u16::try_from(*digits).ok(),
            _ => None,
        });
        let scale = self.least(|facet| match facet {
            Facet::FractionDigits(digits) => u16::try_from(*digits).ok(),
            _ => None,
        });
        let integer = if scale == Some(0) { self.integer_type(precision) } else { None };
        let digits = precision.zip(scale).map(|(precision, scale)| Digits { precision, scale });
        integer.unwrap_or(Type::Decimal(digits.filter(|it| it.precision >= it.scale.max(1))))
    }

    /// The narrowest integer type that holds every value that the facets allow.
    fn integer_type(&self, precision: Option<u16>) -> Option<Type> {
        let nines = precision.and_then(|digits| Some(10_i128.checked_pow(digits.into())? - 1));
        let above_zero = self.least(|facet| match facet {
            Facet::MaxInclusive(bound) => bound.integer(),
            Facet::MaxExclusive(bound) => bound.integer()?.checked_sub(1),
            _ => None,
        });
        let below_zero = self.least(|facet| match facet {
            Facet::MinInclusive(bound) => bound.integer()?.checked_neg(),
            Facet::MinExclusive(bound) => bound.integer()?.checked_add(1)?.checked_neg(),
            _ => None,
        });
        let above_zero = above_zero.into_iter().chain(nines).min()?;
        let below_zero = below_zero.into_iter().chain(nines).min()?;
        let fitting =
            INTEGERS.iter().find(|(_, min, max)| below_zero <= -min && above_zero <= *max);
        fitting.map(|(ty, ..)| *ty)
    }

    fn least<T: Ord>(&self, pick: impl Fn(&Facet) -> Option<T>) -> Option<T> {
        self.facets.iter().filter_map(pick).min()
    }
}

fn decimal_facets(Digits { precision, scale }: Digits) -> Vec<Facet> {
    if precision > PORTABLE_DIGITS || precision <= scale {
        let total = precision.max(scale).max(1);
        return vec![Facet::FractionDigits(scale.into()), Facet::TotalDigits(total.into())];
    }
    let mut largest = "9".repeat(precision.into());
    if scale > 0 {
        largest.insert(usize::from(precision - scale), '.');
    }
    digits_and_bounds(precision, scale, format!("-{largest}"), largest)
}

fn digits_and_bounds<T: ToString>(precision: u16, scale: u16, min: T, max: T) -> Vec<Facet> {
    let digits = [Facet::FractionDigits(scale.into()), Facet::TotalDigits(precision.into())];
    digits.into_iter().chain(bounds(&min.to_string(), &max.to_string())).collect()
}

fn integer_facets(built_in: &str) -> Option<Vec<Facet>> {
    let (min, max) = match built_in {
        "integer" => ("", ""),
        "byte" => ("-128", "127"),
        "short" => ("-32768", "32767"),
        "int" => ("-2147483648", "2147483647"),
        "long" => ("-9223372036854775808", "9223372036854775807"),
        "unsignedByte" => ("0", "255"),
        "unsignedShort" => ("0", "65535"),
        "unsignedInt" => ("0", "4294967295"),
        "unsignedLong" => ("0", "18446744073709551615"),
        "nonNegativeInteger" => ("0", ""),
        "positiveInteger" => ("1", ""),
        "nonPositiveInteger" => ("", "0"),
        "negativeInteger" => ("", "-1"),
        _ => return None,
    };
    Some([Facet::FractionDigits(0)].into_iter().chain(bounds(min, max)).collect())
}

/// An empty bound is none.
fn bounds(min: &str, max: &str) -> impl Iterator<Item = Facet> + use<> {
    let min = Bound::parse(min).map(Facet::MinInclusive);
    min.into_iter().chain(Bound::parse(max).map(Facet::MaxInclusive))
}
