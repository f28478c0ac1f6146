//! The parts of one document, checked against what its method calls for.

use std::borrow::Cow;

use afterimage_model::{Error, Result};

use crate::catalog::NamedValue;
use crate::connx::ROOT;
use crate::connx::sizes::Sizes;
use crate::names::excerpt;
use crate::xml::{Cursor, Element, REPAIR};

pub struct Document<'a> {
    pub committed: Option<Cow<'a, str>>,
    pub table: Cow<'a, str>,
    pub method: Method<'a>,
}

pub enum Method<'a> {
    Insert(Vec<NamedValue<'a>>),
    Update(Cow<'a, str>, Vec<NamedValue<'a>>),
    Delete(Cow<'a, str>),
    Create(Vec<(Cow<'a, str>, Sizes)>),
    Drop,
}

/// With the sizes that only a `create` has.
type Fields<'a> = (Vec<NamedValue<'a>>, Vec<Sizes>);

impl<'a> Document<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(body).map_err(|error| {
            Error::new(format!("the message is not UTF-8 after byte {}", error.valid_up_to()))
                .fix(REPAIR)
        })?;
        let mut xml = Cursor::new(text);
        let root = xml.root()?;
        if root.name != ROOT {
            return Err(Error::new(format!("the message is a {}, not a {ROOT}", root.name))
                .fix("name its format with --from-format"));
        }
        let (mut method, mut table, mut criteria, mut fields) = (None, None, None, None);
        while let Some(element) = xml.child(root)? {
            match element.name {
                "method" if method.is_none() => method = Some(xml.text(element)?),
                "tableName" if table.is_none() => table = Some(xml.text(element)?),
                "whereCriteria" if criteria.is_none() => criteria = Some(xml.text(element)?),
                "fields" if fields.is_none() => fields = Some(read_fields(&mut xml, element)?),
                _ => return Err(element.misplaced(root)),
            }
        }
        xml.finish()?;
        let table = table.filter(|name| !name.is_empty());
        let table = table.ok_or_else(|| Error::new("the message has no tableName").fix(REPAIR))?;
        let method = Method::new(method, criteria, fields).map_err(|error| error.at(&table))?;
        let mut committed = None;
        for attribute in root.attributes() {
            if let ("committed", time) = attribute? {
                committed = Some(time);
            }
        }
        Ok(Self { committed, table, method })
    }
}

impl<'a> Method<'a> {
    fn new(
        name: Option<Cow<str>>,
        criteria: Option<Cow<'a, str>>,
        fields: Option<Fields<'a>>,
    ) -> Result<Self> {
        let name = name.map(|name| name.to_ascii_lowercase());
        let message = match (name.as_deref(), criteria, fields) {
            (Some("insert"), None, Some((fields, _))) if !fields.is_empty() => {
                return Ok(Self::Insert(fields));
            }
            (Some("update"), Some(old), Some((fields, _))) if !fields.is_empty() => {
                return Ok(Self::Update(old, fields));
            }
            (Some("delete"), Some(old), None) => return Ok(Self::Delete(old)),
            (Some("create"), None, fields) => {
                let (fields, sizes) = fields.unwrap_or_default();
                return Ok(Self::Create(fields.into_iter().map(|it| it.0).zip(sizes).collect()));
            }
            (Some("drop") | None, None, None) => return Ok(Self::Drop),
            (Some(name @ ("insert" | "create")), ..) => {
                format!("method {name} takes fields and no whereCriteria")
            }
            (Some("update"), ..) => "method update takes whereCriteria and fields".to_owned(),
            (Some("delete"), ..) => "method delete takes whereCriteria and no fields".to_owned(),
            (Some("drop"), ..) => "method drop takes only a tableName".to_owned(),
            (Some(other), ..) => format!("there is no method {}", excerpt(other)),
            (None, ..) => "the message has no method".to_owned(),
        };
        Err(Error::new(message).fix(REPAIR))
    }
}

fn read_fields<'a>(xml: &mut Cursor<'a>, parent: Element<'a>) -> Result<Fields<'a>> {
    let (mut fields, mut all_sizes) = Fields::default();
    while let Some(element) = xml.child(parent)? {
        if element.name != "field" {
            return Err(element.misplaced(parent));
        }
        let (mut name, mut value, mut sizes) = (None, None, Sizes::default());
        for attribute in element.attributes() {
            match attribute? {
                ("name", text) if name.is_none() => name = Some(text),
                ("value", text) if value.is_none() => value = Some(text),
                ("length", text) => sizes.length = size(&text),
                ("pre", text) => sizes.precision = size(&text),
                ("scale", text) => sizes.scale = size(&text),
                // It might hold the value, which would then be lost as a NULL.
                (other, _) => {
                    let message = format!("unexpected attribute {} in field", excerpt(other));
                    return Err(Error::new(message).fix(REPAIR));
                }
            }
        }
        if let Some(inner) = xml.child(element)? {
            return Err(inner.misplaced(element));
        }
        fields.push((name.ok_or_else(|| Error::new("a field has no name").fix(REPAIR))?, value));
        all_sizes.push(sizes);
    }
    Ok((fields, all_sizes))
}

/// A size that is blank or negative does not apply.
fn size(text: &str) -> u32 {
    text.trim().parse().unwrap_or(0)
}
