//! An outbox's JSON as a struct, whose schema is inferred as `table.expand.json.payload` infers it.

use super::connect::{Datum, Kind, Schema};
use crate::json::{members, string, try_each_item};

/// As in `serde_json`, which does not apply its own limit to the raw values that are read here.
const MOST_DEPTH: usize = 128;

enum Json<'a> {
    Scalar(Datum<'a>),
    Array(Vec<Json<'a>>),
    Object(Vec<(String, Json<'a>)>),
}

pub struct Expanded<'a> {
    pub schema: Schema,
    pub datum: Datum<'a>,
    /// Whether a number has more digits than its double.
    pub is_rounded: bool,
}

/// `None` where Debezium leaves the text as it is: for anything but an object, and for one with an
/// array of mixed types. Members that are null or empty arrays are left out.
pub fn expand(text: &str) -> Option<Expanded<'_>> {
    let mut is_rounded = false;
    let json = parse(text.trim(), 0, &mut is_rounded).filter(|it| matches!(it, Json::Object(_)))?;
    let schema = infer(&[&json], "payload")??;
    let datum = fill(&json, &schema);
    Some(Expanded { schema, datum, is_rounded })
}

fn parse<'a>(text: &'a str, depth: usize, is_rounded: &mut bool) -> Option<Json<'a>> {
    Some(match text.as_bytes().first().filter(|_| depth < MOST_DEPTH)? {
        b'{' => {
            let mut parsed = Vec::<(String, Json)>::new();
            for (name, value) in members(text).ok()? {
                let value = parse(value, depth + 1, is_rounded)?;
                match parsed.iter_mut().find(|(earlier, _)| *earlier == name) {
                    Some((_, earlier)) => *earlier = value,
                    None => parsed.push((name.into_owned(), value)),
                }
            }
            Json::Object(parsed)
        }
        b'[' => {
            let mut items = Vec::new();
            try_each_item(text, |item| {
                parse(item, depth + 1, is_rounded).map(|it| items.push(it))
            })?;
            Json::Array(items)
        }
        b'"' => Json::Scalar(Datum::Text(string(text)?)),
        b'n' => Json::Scalar(Datum::Null),
        b't' | b'f' => Json::Scalar(Datum::Boolean(text == "true")),
        _ if text.contains(['.', 'e', 'E']) => {
            let number: f64 = text.parse().ok()?;
            *is_rounded |= significant(text) != significant(&format!("{number:e}"));
            Json::Scalar(Datum::Double(number))
        }
        _ => Json::Scalar(Datum::Integer(text.parse().ok()?)),
    })
}

/// A number's digits, with no exponent and no zeros at either end.
fn significant(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

/// One schema for all the values: `None` if there is none, and `Some(None)` if nothing shows a type.
fn infer(values: &[&Json], name: &str) -> Option<Option<Schema>> {
    let (mut scalars, mut items, mut fields) = (Vec::new(), None, None);
    for value in values {
        match value {
            Json::Scalar(Datum::Null) => {}
            Json::Scalar(scalar) => scalars.push(kind_of(scalar)),
            Json::Array(own) => items.get_or_insert_with(Vec::new).extend(own),
            Json::Object(members) => {
                let fields = fields.get_or_insert_with(Vec::<(&str, Vec<&Json>)>::new);
                for (name, member) in members {
                    match fields.iter_mut().find(|(known, _)| known == name) {
                        Some((_, values)) => values.push(member),
                        None => fields.push((name, vec![member])),
                    }
                }
            }
        }
    }
    scalars.dedup();
    Some(match (&scalars[..], items, fields) {
        ([], None, None) => None,
        ([kind], None, None) => Some(kind.clone().optional()),
        ([], Some(items), None) if items.is_empty() => None,
        ([], Some(items), None) => Some(Kind::Array(infer(&items, name)??.into()).optional()),
        ([], None, Some(fields)) => {
            let mut typed = Vec::new();
            for (field, values) in fields {
                typed.extend(infer(&values, &format!("{name}.{field}"))?.map(|it| (field, it)));
            }
            Some(Kind::of_fields(typed).optional().named(name))
        }
        _ => return None,
    })
}

fn kind_of(scalar: &Datum) -> Kind {
    match scalar {
        Datum::Boolean(_) => Kind::Boolean,
        Datum::Integer(number) if i32::try_from(*number).is_ok() => Kind::Int32,
        Datum::Integer(_) => Kind::Int64,
        Datum::Double(_) => Kind::Double,
        _ => Kind::String,
    }
}

fn fill<'a>(json: &Json<'a>, schema: &Schema) -> Datum<'a> {
    match (json, &schema.kind) {
        (Json::Scalar(scalar), _) => scalar.clone(),
        (Json::Array(items), Kind::Array(of)) => {
            Datum::Array(items.iter().map(|it| fill(it, of)).collect())
        }
        (Json::Object(members), Kind::Struct(fields)) => {
            let member = |(name, schema): &(String, Schema)| {
                let found = members.iter().find(|(it, _)| it == name);
                found.map_or(Datum::Null, |(_, it)| fill(it, schema))
            };
            Datum::Struct(fields.iter().map(member).collect())
        }
        _ => Datum::Null,
    }
}
