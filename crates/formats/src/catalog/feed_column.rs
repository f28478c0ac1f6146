//! One column of a feed, and what is done to each of its values on the way in.

use std::borrow::Cow;

use afterimage_model::{Column, Result, TableName, Type};

use crate::Schemas;
use crate::names::ColumnSelection;
use crate::schema::ColumnSchema;

/// Text columns that a format spells in more than one way, and the function that normalises them.
#[derive(Clone)]
pub struct Respelling {
    pub columns: ColumnSelection,
    pub respell: Respell,
}

type Respell = fn(&str) -> Result<Cow<'_, str>>;

/// Decides what is done to the values of each column.
#[derive(Clone)]
pub struct Preparation {
    pub respelling: Option<Respelling>,
}

pub struct FeedColumn {
    schema: ColumnSchema,
    respell: Option<Respell>,
}

impl Preparation {
    pub fn new(_schemas: &Schemas) -> Self {
        Self { respelling: None }
    }

    pub fn column(&self, table: &TableName, schema: ColumnSchema) -> Result<FeedColumn> {
        let Column { name, ty, .. } = &schema.column;
        let is_text = matches!(ty, Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Binary);
        let respelling = self.respelling.as_ref();
        let respelling = respelling.filter(|it| is_text && it.columns.includes(table, name));
        Ok(FeedColumn { schema, respell: respelling.map(|it| it.respell) })
    }
}

impl FeedColumn {
    /// As `--schema` or the messages define it.
    pub fn stated(&self) -> &Column {
        &self.schema.column
    }

    /// As its cells leave the decoder.
    pub fn definition(&self) -> &Column {
        &self.schema.column
    }

    /// The cell of an insert that leaves the column out, if `--schema` gives a default.
    pub fn default(&self) -> Option<&str> {
        self.schema.default.as_deref()
    }

    /// A value from the feed as a cell of this column, or `None` for NULL.
    #[inline]
    pub fn cell<'a>(&self, text: &'a str) -> Result<Option<Cow<'a, str>>> {
        Ok(Some(match self.respell {
            Some(respell) => self.schema.canonical(&respell(text)?)?.into_owned().into(),
            None if self.schema.column.ty == Type::Untyped => text.into(),
            None => self.schema.canonical(text)?,
        }))
    }
}
