//! Kafka Connect's data model, in which Debezium builds a record before a converter writes it.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    pub kind: Kind,
    pub is_optional: bool,
    pub name: Option<String>,
    pub version: Option<u8>,
    pub doc: Option<&'static str>,
    pub parameters: Vec<(&'static str, String)>,
    pub default: Option<Datum<'static>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Float,
    Double,
    String,
    Bytes,
    Array(Box<Schema>),
    /// Its keys are strings.
    Map(Box<Schema>),
    Struct(Vec<(String, Schema)>),
}

/// A value. A struct's members are in the order of its schema's fields.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Text(Cow<'a, str>),
    Bytes(Vec<u8>),
    Array(Vec<Datum<'a>>),
    Map(Vec<(String, Datum<'a>)>),
    Struct(Vec<Datum<'a>>),
}

impl Kind {
    pub fn required(self) -> Schema {
        Schema {
            kind: self,
            is_optional: false,
            name: None,
            version: None,
            doc: None,
            parameters: Vec::new(),
            default: None,
        }
    }

    pub fn optional(self) -> Schema {
        self.required().optional()
    }

    /// The first version of a logical type.
    pub fn logical(self, name: &str) -> Schema {
        Schema { version: Some(1), ..self.required().named(name) }
    }

    pub fn of_fields<'a>(fields: impl IntoIterator<Item = (&'a str, Schema)>) -> Self {
        Self::Struct(fields.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect())
    }
}

impl Schema {
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn documented(self, doc: &'static str) -> Self {
        Self { doc: Some(doc), ..self }
    }

    pub fn with(mut self, parameter: &'static str, value: impl ToString) -> Self {
        self.parameters.push((parameter, value.to_string()));
        self
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(it, _)| *it == name).map(|(_, value)| &**value)
    }

    /// None, unless it is a struct.
    pub fn fields(&self) -> &[(String, Schema)] {
        if let Kind::Struct(fields) = &self.kind { fields } else { &[] }
    }

    pub fn position_of(&self, field: &str) -> Option<usize> {
        self.fields().iter().position(|(name, _)| name == field)
    }
}

impl<'a> Datum<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self::Text(text.into())
    }

    pub fn integer(number: Option<impl TryInto<i64>>) -> Self {
        number.and_then(|it| it.try_into().ok()).map_or(Self::Null, Self::Integer)
    }

    /// A member of a struct, which is null if the struct is.
    pub fn member(&self, position: usize) -> &Self {
        match self {
            Self::Struct(members) => &members[position],
            _ => &Self::Null,
        }
    }

    pub fn into_owned(self) -> Datum<'static> {
        let all = |items: Vec<Self>| items.into_iter().map(Self::into_owned).collect();
        match self {
            Self::Null => Datum::Null,
            Self::Boolean(it) => Datum::Boolean(it),
            Self::Integer(it) => Datum::Integer(it),
            Self::Float(it) => Datum::Float(it),
            Self::Double(it) => Datum::Double(it),
            Self::Text(it) => Datum::text(it.into_owned()),
            Self::Bytes(it) => Datum::Bytes(it),
            Self::Array(items) => Datum::Array(all(items)),
            Self::Struct(members) => Datum::Struct(all(members)),
            Self::Map(entries) => {
                Datum::Map(entries.into_iter().map(|(key, it)| (key, it.into_owned())).collect())
            }
        }
    }
}
