//! A row's members as the cells of an image.

use afterimage_model::{Error, Misfit, Result, Type};

use super::assumptions::Assumptions;
use super::columns::{Basis, ColumnTypes};
use super::connect::ConnectField;
use super::connector::Connector;
use super::value::{Context, Encoding, Spelling};
use crate::catalog::{FeedTable, Image};
use crate::debezium::placeholder::Placeholder;
use crate::debezium::settings::{READ_BYTES, READ_DECIMALS, READ_TIMES};
use crate::names::excerpt;

/// Reads the images of one message.
pub struct ImageReader<'a> {
    pub table: &'a mut FeedTable,
    pub types: &'a mut ColumnTypes,
    pub assumptions: Assumptions,
    pub placeholder: &'a Placeholder,
    pub context: Context,
}

impl ImageReader<'_> {
    /// Takes each member's name and JSON, and its schema if it has one.
    pub fn read<'a, 'n>(
        &mut self,
        members: impl Iterator<Item = (&'n str, &'a str, Option<&'n ConnectField>)>,
    ) -> Result<Image<'a>> {
        let (mut image, mut previous) = (Image::default(), None);
        for (name, json, field) in members {
            let position = self.table.member(name, previous)?;
            previous = Some(position);
            if image.has(position) {
                let error = Error::new(format!("member {} comes twice", excerpt(name)));
                return Err(error.fix("check what wrote the message"));
            }
            let stated = field.map(|field| field.encoding(self.context.connector));
            self.put(&mut image, position, json, stated)
                .map_err(|error| error.at(format_args!("column {name}")))?;
        }
        Ok(image)
    }

    fn put<'a>(
        &mut self,
        image: &mut Image<'a>,
        position: usize,
        json: &'a str,
        stated: Option<&Encoding>,
    ) -> Result<()> {
        let Self { table, types, assumptions, context, .. } = self;
        let basis = types.meet(table, position)?;
        let is_absent = self.placeholder.matches(json);
        let has_value = !is_absent && json != "null";
        let encoding = match (basis, stated) {
            (Basis::Declaration, _) | (Basis::Schema, None) => {
                let assumed = types.assumed(table, position, *assumptions, context.connector)?;
                stated.map_or(assumed, |stated| choose(stated, assumed))
            }
            (_, Some(stated)) => types.state(table, position, stated).map(|()| stated)?,
            (_, None) if has_value => {
                types.observe(table, position, assumptions.infers_types.then_some(json))?;
                &UNTYPED
            }
            (_, None) => &UNTYPED,
        };
        if !has_value {
            if !is_absent {
                image.put(position, None);
            }
            return Ok(());
        }
        let ty = table.stated(position).ty;
        let text = encoding.read(json, *context).map_err(|why| misfit(why, json, ty))?;
        context.room -= text.len();
        if matches!(ty, Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_)) {
            // A count has the digits of its unit, and other forms may have any.
            if basis != Basis::Declaration && json.starts_with(['"', '{']) {
                types.admit_digits(table, position, &text)?;
            }
            if matches!(ty, Type::Time(_)) && is_duration(&text, context.connector, stated) {
                types.admit_duration(table, position)?;
                image.put_duration(position, text);
                return Ok(());
            }
        }
        image.put(position, Some(text));
        Ok(())
    }
}

static UNTYPED: Encoding = Encoding::UNTYPED;

/// A message's schema says how a value is encoded, but `--schema` may say more about what it is.
fn choose<'a>(stated: &'a Encoding, assumed: &'a Encoding) -> &'a Encoding {
    static NUMBER: Encoding = Encoding::new(Type::Decimal(None), Spelling::Number);
    let is_string = stated.ty == Type::Text(None);
    match (&stated.spelling, &assumed.spelling) {
        (Spelling::Array(item), Spelling::Array(assumed_item))
            if std::ptr::eq(choose(item, assumed_item), &**assumed_item) =>
        {
            assumed
        }
        (Spelling::BitString(_), Spelling::BitString(_)) | (_, Spelling::Hstore) => assumed,
        (Spelling::Plain, Spelling::BitString(_) | Spelling::BitNumber) => {
            if stated.ty == Type::Boolean { assumed } else { stated }
        }
        (Spelling::Plain, Spelling::Unsigned) if stated.ty == Type::BigInt => assumed,
        (Spelling::Plain, Spelling::Unscaled(_) | Spelling::Unsigned) if is_string => &NUMBER,
        // A string may hold bytes in hex or base64, a decimal, or a time.
        (Spelling::Plain, _) if is_string => assumed,
        _ => stated,
    }
}

/// Whether it is a `TIME` that only MySQL has: a negative one, or one of up to 838 hours.
fn is_duration(text: &str, connector: Connector, stated: Option<&Encoding>) -> bool {
    let size = text.strip_prefix('-').unwrap_or(text);
    let Some((hours, rest)) = size.split_once(':') else { return false };
    let Ok(hours @ ..=838) = hours.parse::<u16>() else { return false };
    // From any other connector, such a count with no schema is one that was read in the wrong unit.
    (size != text || hours > 24 || (hours == 24 && rest != "00:00"))
        && (stated.is_some() || matches!(connector, Connector::Mysql | Connector::Afterimage))
        && Type::Time(9).canonical(&format!("00:{rest}")).is_ok()
}

fn misfit(why: Misfit, json: &str, ty: Type) -> Error {
    if why == Misfit::TooLong {
        return Error::rejected(
            "the row's values take more than twice --max-message-bytes as text",
        )
        .fix("if the message is sound, raise that limit");
    }
    let [decimals, bytes, times] = [READ_DECIMALS.key, READ_BYTES.key, READ_TIMES.key];
    Error::rejected(format!("{} is not a valid {ty}", excerpt(json)))
        .fix(format!("check the column's type, and {decimals}, {bytes} and {times}"))
}
