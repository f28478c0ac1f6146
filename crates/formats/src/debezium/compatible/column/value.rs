//! A cell as the value that Debezium would send.

use std::borrow::Cow;

use afterimage_model::{Type, from_hex, in_hex};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use num_bigint::{BigInt, BigUint};

use super::encoding::{DecimalForm, Encoding};
use super::geometry::Shape;
use super::literal::{self, Element};
use super::temporal;
use crate::debezium::compatible::connect::Datum;
use crate::debezium::compatible::converter::push_json;
use crate::debezium::compatible::loss::{Loss, USE_A_RULE};
use crate::debezium::compatible::settings::{Bytes, Hstores};

use crate::json::is_number;

const AS_STRINGS: &str = "debezium.decimals=string keeps it";
const NOT_FINITE: Loss = Loss::new("sends null for a decimal that is NaN or infinite", AS_STRINGS);
const ROUNDED: Loss = Loss::new("rounds a decimal to a double", AS_STRINGS);
const WRAPPED: Loss = Loss::new(
    "sends a negative number for an unsigned one from 2^63",
    "debezium.unsigned_bigints=precise keeps it",
);
const AS_BOOLEAN: Loss =
    Loss::new("sends true for any number but 0", "leave the column out of debezium.booleans");
const LEADING_ZEROS: Loss = Loss::new("drops the leading zeros of a bit string", USE_A_RULE);
const DIMENSIONS: Loss = Loss::new("sends null for each row of an array of arrays", USE_A_RULE);
const BOUNDS: Loss = Loss::new("drops an array's bounds", USE_A_RULE);
const WHOLE_ARRAY: Loss = Loss::new("sends null for an array of these elements", USE_A_RULE);

/// The conversion of one cell.
#[derive(Default)]
pub struct Conversion {
    pub is_loaded: bool,
    /// Whether the column is a bit string of varying length.
    pub is_varying: bool,
    /// The last thing that was lost.
    pub loss: Option<Loss>,
}

impl Conversion {
    pub fn lose(&mut self, loss: Loss) {
        self.loss = Some(loss);
    }

    pub fn replace<'a>(&mut self, loss: Loss, substitute: Datum<'a>) -> Datum<'a> {
        self.lose(loss);
        substitute
    }

    /// `None` for a cell that is no value of the type, such as MySQL's date `0000-00-00`.
    pub fn convert<'a>(&mut self, encoding: &Encoding, cell: &'a str) -> Option<Datum<'a>> {
        Some(match encoding {
            Encoding::Boolean => match cell {
                "true" | "t" | "1" => Datum::Boolean(true),
                "false" | "f" | "0" => Datum::Boolean(false),
                _ => cell
                    .parse::<i64>()
                    .ok()
                    .map(|_| self.replace(AS_BOOLEAN, Datum::Boolean(true)))?,
            },
            Encoding::Integer(_) | Encoding::Year => Datum::Integer(cell.parse().ok()?),
            Encoding::WrappedInteger => match cell.parse::<u64>().ok()?.cast_signed() {
                wrapped @ ..0 => self.replace(WRAPPED, Datum::Integer(wrapped)),
                number => Datum::Integer(number),
            },
            Encoding::Float => Datum::Float(cell.parse().ok()?),
            Encoding::Double => Datum::Double(cell.parse().ok()?),
            Encoding::WidenedFloat => Datum::Double(cell.parse::<f32>().ok()?.into()),
            Encoding::MysqlJson if !self.is_loaded => Datum::text(without_spaces(cell)),
            Encoding::MysqlJson | Encoding::Text(_) | Encoding::Labels(..) => Datum::text(cell),
            Encoding::Binary(mode) => binary(*mode, from_hex(cell.trim_start_matches("\\x"))?),
            Encoding::Unknown(mode) => binary(*mode, cell.into()),
            Encoding::Decimal(form) => self.decimal(*form, cell.into())?,
            Encoding::Money(form) => self.decimal(*form, amount(cell).into())?,
            Encoding::BitString(_) => {
                if self.is_varying && !cell.starts_with('1') {
                    self.lose(LEADING_ZEROS);
                }
                Datum::Bytes(match cell.trim_start_matches('0') {
                    "" => Vec::new(),
                    digits => BigUint::parse_bytes(digits.as_bytes(), 2)?.to_bytes_le(),
                })
            }
            Encoding::BitField(length) => {
                let bytes = cell.parse::<u64>().ok()?.to_le_bytes();
                Datum::Bytes(bytes.get(..length.div_ceil(8) as usize)?.into())
            }
            Encoding::BitStrings(_) => self.replace(WHOLE_ARRAY, Datum::Null),
            Encoding::Date(clock) => self.date(*clock, cell)?,
            Encoding::Time(clock) => self.time(*clock, cell)?,
            Encoding::Timestamp(clock) => self.timestamp(*clock, cell)?,
            Encoding::ZonedTime => self.zoned_time(cell)?,
            Encoding::ZonedTimestamp { digits, is_trimmed_in_load } => {
                let is_trimmed = *is_trimmed_in_load && self.is_loaded;
                temporal::zoned_timestamp(cell, if is_trimmed { 0 } else { *digits })?
            }
            Encoding::Interval(mode) => self.interval(*mode, cell)?,
            Encoding::Hstore(mode) => {
                let entries = literal::hstore(cell)?.into_iter();
                hstore(*mode, entries.map(|(key, it)| (key, it.map_or(Datum::Null, Datum::Text))))
            }
            Encoding::Geometry(shape) => shape.datum(cell)?,
            Encoding::Vector(_, element) => self.vector(element, cell)?,
            Encoding::Array { element, allows_nulls } => {
                self.array(element, *allows_nulls, cell)?
            }
        })
    }

    fn decimal<'a>(&mut self, form: DecimalForm, cell: Cow<'a, str>) -> Option<Datum<'a>> {
        let (whole, fraction) = cell.split_once('.').unwrap_or((&cell, ""));
        let fraction = fraction.trim_end_matches('0');
        let unscaled = |scale: usize| {
            let padding = "0".repeat(scale.checked_sub(fraction.len())?);
            let number: BigInt = [whole, fraction, &padding].concat().parse().ok()?;
            Some(Datum::Bytes(number.to_signed_bytes_be()))
        };
        Some(match form {
            DecimalForm::String => match &*cell {
                "NaN" => Datum::text("NAN"),
                "Infinity" => Datum::text("POSITIVE_INFINITY"),
                "-Infinity" => Datum::text("NEGATIVE_INFINITY"),
                _ => Datum::Text(cell),
            },
            DecimalForm::Double => {
                let number: f64 = cell.parse().ok()?;
                let exact = if fraction.is_empty() { whole } else { cell.trim_end_matches('0') };
                if is_number(&cell) && number.to_string() != exact {
                    self.lose(ROUNDED);
                }
                Datum::Double(number)
            }
            _ if !is_number(&cell) => self.replace(NOT_FINITE, Datum::Null),
            DecimalForm::Fixed { scale, .. } => unscaled(scale.into())?,
            DecimalForm::Variable => {
                Datum::Struct(vec![Datum::integer(Some(fraction.len())), unscaled(fraction.len())?])
            }
        })
    }

    fn array(
        &mut self,
        element: &Encoding,
        allows_nulls: bool,
        cell: &str,
    ) -> Option<Datum<'static>> {
        let is_postgis = matches!(element, Encoding::Geometry(Shape::Postgis(_)));
        let array = literal::array(cell, if is_postgis { ':' } else { ',' })?;
        if array.has_bounds {
            self.lose(BOUNDS);
        }
        let convert = |item| match item {
            Element::Null => Some(Datum::Null),
            Element::Nested => Some(self.replace(DIMENSIONS, Datum::Null)),
            Element::Text(text) => self.convert(element, &text).map(Datum::into_owned),
        };
        let items = array.elements.into_iter().map(convert).collect::<Option<Vec<_>>>()?;
        Some(match allows_nulls || !items.contains(&Datum::Null) {
            true => Datum::Array(items),
            false => self.replace(WHOLE_ARRAY, Datum::Null),
        })
    }

    /// From pgvector's `[1,2]`, or MySQL's floats in hex.
    fn vector<'a>(&mut self, element: &Encoding, cell: &'a str) -> Option<Datum<'a>> {
        Some(Datum::Array(match cell.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(list) => {
                list.split(',').map(|it| self.convert(element, it)).collect::<Option<_>>()?
            }
            None => {
                let bytes = from_hex(cell)?;
                bytes.as_chunks().0.iter().map(|it| Datum::Float(f32::from_le_bytes(*it))).collect()
            }
        }))
    }
}

pub fn binary(mode: Bytes, bytes: Vec<u8>) -> Datum<'static> {
    match mode {
        Bytes::Raw => Datum::Bytes(bytes),
        Bytes::Base64 => Datum::text(BASE64_STANDARD.encode(bytes)),
        Bytes::UrlSafe => Datum::text(BASE64_URL_SAFE.encode(bytes)),
        Bytes::Hex => Datum::text(in_hex(&bytes).to_ascii_lowercase()),
    }
}

pub fn hstore<'a>(mode: Hstores, entries: impl Iterator<Item = (String, Datum<'a>)>) -> Datum<'a> {
    let map = Datum::Map(entries.collect());
    if mode == Hstores::Map {
        return map;
    }
    let mut json = String::new();
    push_json(&mut json, &Encoding::Hstore(Hstores::Map).schema(), &map);
    Datum::text(json)
}

fn without_spaces(json: &str) -> String {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_kept = |character: &char| {
        is_quoted ^= *character == '"' && !is_escaped;
        is_escaped = *character == '\\' && !is_escaped;
        is_quoted || *character != ' '
    };
    json.chars().filter(is_kept).collect()
}

/// The number in `-$1,234.50`, with two decimals at least.
fn amount(money: &str) -> String {
    let number = money.replace(['$', ','], "");
    match Type::Decimal(None).canonical(&number) {
        Ok(whole) if !whole.contains('.') => format!("{whole}.00"),
        _ => number,
    }
}
