//! One column of a feed, and what is done to each of its values on the way in.

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_model::{Cleaner, Column, ErrorKind, Result, TableName, Type};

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
    schemas: Schemas,
}

pub struct FeedColumn {
    stated: Column,
    /// What its values must fit once they are cleaned.
    schema: ColumnSchema,
    respell: Option<Respell>,
    cleaner: Option<Arc<dyn Cleaner>>,
}

impl Preparation {
    pub fn new(schemas: &Schemas) -> Self {
        Self { respelling: None, schemas: schemas.clone() }
    }

    pub fn column(&self, table: &TableName, schema: ColumnSchema) -> Result<FeedColumn> {
        let Column { name, ty, .. } = &schema.column;
        let is_text = matches!(ty, Type::Untyped | Type::Text(_) | Type::Char(_) | Type::Binary);
        let respelling = self.respelling.as_ref();
        let respelling = respelling.filter(|it| is_text && it.columns.includes(table, name));
        let respell = respelling.map(|it| it.respell);
        let mut stated = schema.column.clone();
        let cleaner = self.schemas.cleaning.as_ref().map(|it| it.cleaner(table, &stated));
        let Some(cleaner) = cleaner.transpose()?.flatten() else {
            return Ok(FeedColumn { stated, schema, respell, cleaner: None });
        };
        let mut cleaned = schema.cleaned(cleaner.column());
        // Such a definition, and so its default, describes the values as they are once decoded.
        let describes_result = cleaner.decodes() && stated.ty == cleaned.column.ty;
        if let Some(default) = schema.default.as_deref().filter(|_| !describes_result) {
            let default = cleaner.clean(default, false, &|_| None);
            let place = format!("the default of {table}.{name}");
            cleaned.default = default
                .map_err(|error| error.at(place).with_kind(ErrorKind::Usage))?
                .map(String::from);
        }
        // A format that reads by the type would take the date 20240115 for a count of days.
        if cleaner.decodes() && !stated.ty.is_number() && self.declares(table, name)? {
            (stated.ty, stated.native_type) = (Type::Text(None), None);
        }
        Ok(FeedColumn { stated, schema: cleaned, respell, cleaner: Some(cleaner) })
    }

    fn declares(&self, table: &TableName, column: &str) -> Result<bool> {
        let schema = self.schemas.find(table)?;
        Ok(schema.is_some_and(|it| it.columns.iter().any(|it| it.column.name == column)))
    }
}

impl FeedColumn {
    /// As `--schema` or the messages define it.
    pub fn stated(&self) -> &Column {
        &self.stated
    }

    /// As its cells leave the decoder.
    pub fn definition(&self) -> &Column {
        &self.schema.column
    }

    pub fn is_cleaned(&self) -> bool {
        self.cleaner.is_some()
    }

    /// The cell of an insert that leaves the column out, if `--schema` gives a default.
    pub fn default(&self) -> Option<&str> {
        self.schema.default.as_deref()
    }

    /// A value from the feed as a cell of this column, or `None` for NULL, which a key never becomes.
    #[inline]
    pub fn cell_in<'a>(&self, text: &'a str, is_key: bool) -> Result<Option<Cow<'a, str>>> {
        if let Some(cleaner) = &self.cleaner {
            let has_facets = !self.schema.facets.is_empty();
            let check = |text: &str| has_facets.then(|| self.schema.canonical(text).err())?;
            return Ok(match self.respell {
                Some(respell) => {
                    cleaner.clean(&respell(text)?, is_key, &check)?.map(|it| it.into_owned().into())
                }
                None => cleaner.clean(text, is_key, &check)?,
            });
        }
        Ok(Some(match self.respell {
            Some(respell) => self.schema.canonical(&respell(text)?)?.into_owned().into(),
            None if self.schema.column.ty == Type::Untyped => text.into(),
            None => self.schema.canonical(text)?,
        }))
    }
}
