//! The types and keys that a user supplies for a feed, which carries none of its own.

mod copybook;
mod decimal;
mod facet;
mod sql;
mod type_label;
mod xsd;

use std::borrow::Cow;
use std::sync::Arc;

use afterimage_copybook::{Library, is_copybook, is_dbd};
use afterimage_model::message::SchemaRegistry;
use afterimage_model::{
    Cleaning, Column, Conditions, Error, NativeType, Result, Table, TableName, Type,
};

use crate::names::{excerpt, only, same_but_for_case};
use crate::nested::{Plan, Sources};
use facet::Facet;
pub use sql::write_sql;
pub use xsd::write_xsd;

/// The dialect of the native types that schema files name.
pub const POSTGRES: &str = "postgres";

/// The tables of every `--schema` file.
#[derive(Clone, Debug, Default)]
pub struct Schemas {
    tables: Vec<Arc<TableSchema>>,
    copybooks: Sources,
    plan: Option<Arc<Plan>>,
    /// For messages that name their schema by an id.
    pub registry: Option<Arc<dyn SchemaRegistry>>,
    /// What is done to values before they are checked against these tables.
    pub cleaning: Option<Arc<dyn Cleaning>>,
    /// For the conditions that choose among a record's layouts.
    pub conditions: Option<Arc<dyn Conditions>>,
    /// For a CSV file whose table is in no file.
    pub target_tables: Option<Arc<dyn crate::csv::TargetTables>>,
}

#[derive(Debug)]
pub(crate) struct TableSchema {
    pub file: String,
    pub line: usize,
    /// `None` where the file does not say, so that the table may be in any schema.
    pub schema: Option<String>,
    pub table: String,
    pub columns: Vec<ColumnSchema>,
    pub key: Vec<usize>,
    has_exact_names: bool,
    /// It comes from a copybook, and `--key` has had its effect already.
    pub is_planned: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ColumnSchema {
    pub column: Column,
    pub facets: Vec<Facet>,
    /// In its canonical spelling.
    pub default: Option<String>,
    /// Its default is worked out by the database, as `CURRENT_DATE` is, so it cannot be known here.
    pub has_computed_default: bool,
    /// Its type as SQL spelled it, in lower case with a space between tokens: `time ( 3 )`. A producer
    /// may encode two types differently that are the same to us.
    pub sql_type: String,
}

/// Two files may spell one type in different ways.
impl PartialEq for ColumnSchema {
    fn eq(&self, other: &Self) -> bool {
        let Self { column, facets, default, has_computed_default, sql_type: _ } = self;
        (column, facets, default, has_computed_default)
            == (&other.column, &other.facets, &other.default, &other.has_computed_default)
    }
}

impl From<Column> for ColumnSchema {
    fn from(column: Column) -> Self {
        let (facets, sql_type) = Default::default();
        Self { column, facets, default: None, has_computed_default: false, sql_type }
    }
}

impl Schemas {
    /// Adds a file that stands alone, as [`Schemas::add_with_library`] does.
    pub fn add(&mut self, file_name: &str, content: &[u8]) -> Result<()> {
        self.add_with_library(file_name, content, &|member| {
            Err(Error::usage(format!("the member {member} cannot be looked for here"))
                .fix("put its text in place of the COPY statement"))
        })
    }

    /// Adds a file of XSD or SQL, a copybook or a DBD. The last two have tables only after
    /// [`Schemas::make_plan`]. `file_name` is for errors.
    pub fn add_with_library(
        &mut self,
        file_name: &str,
        content: &[u8],
        library: Library,
    ) -> Result<()> {
        let text = crate::encoding::decode_file(file_name, content)?;
        if is_dbd(file_name, &text) {
            return self.add_dbd(file_name, &text, None);
        }
        if is_copybook(file_name, &text) {
            return self.copybooks.add_copybook(file_name, &text, library);
        }
        let read = if text.trim_start().starts_with('<') { xsd::read } else { sql::read };
        for table in read(file_name, &text)? {
            match self.tables.iter().find(|it| it.schema == table.schema && it.table == table.table)
            {
                None => self.tables.push(Arc::new(table)),
                Some(earlier) if earlier.columns == table.columns && earlier.key == table.key => {}
                Some(earlier) => {
                    let (name, other) = (&table.table, earlier.place());
                    return Err(Error::new(format!("{name} is defined differently at {other}"))
                        .at(table.place())
                        .fix("keep one of the two definitions"));
                }
            }
        }
        Ok(())
    }

    /// Each table as its file defines it, with an empty schema where the file names none.
    pub fn tables(&self) -> impl Iterator<Item = Table> {
        self.tables.iter().map(|it| {
            Table::new(
                TableName::new(it.schema.clone().unwrap_or_default(), &it.table),
                it.columns.iter().map(|column| column.column.clone()).collect(),
                it.key.clone(),
                jiff::Timestamp::now(),
            )
        })
    }

    /// Returns these schemas if they define the table, and otherwise only the definition that
    /// travels with the feed.
    pub(crate) fn or_stated(
        &self,
        name: &TableName,
        columns: &[Column],
        key: &[String],
    ) -> Result<Self> {
        if self.find(name)?.is_some() {
            return Ok(self.clone());
        }
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let table = TableSchema {
            file: "the feed's own schema".to_owned(),
            line: 1,
            schema: Some(name.schema.clone()),
            table: name.table.clone(),
            columns: columns.iter().cloned().map(Into::into).collect(),
            key: key.iter().filter_map(position).collect(),
            has_exact_names: true,
            is_planned: false,
        };
        Ok(Self {
            tables: vec![Arc::new(table)],
            cleaning: self.cleaning.clone(),
            ..Self::default()
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// The table's definition: by its exact name, else by its name in any letter case.
    /// A feed that names no schemas may mean the table of any.
    pub(crate) fn find(&self, name: &TableName) -> Result<Option<&Arc<TableSchema>>> {
        let named = |same: fn(&str, &str) -> bool| {
            self.tables.iter().filter(move |it| {
                same(&it.table, &name.table)
                    && (name.schema.is_empty()
                        || it.schema.as_ref().is_none_or(|schema| same(schema, &name.schema)))
            })
        };
        let spelled = || named(|a, b| a == b);
        let exact = spelled().find(|it| it.schema.as_ref() == Some(&name.schema));
        let exact = exact.or_else(|| spelled().find(|it| it.schema.is_none()));
        if let Some(found) = exact.or_else(|| only(spelled())) {
            return Ok(Some(found));
        }
        let mut alike = named(same_but_for_case);
        match (alike.next(), alike.next()) {
            (Some(first), Some(second)) => {
                let (first, second) = (first.place(), second.place());
                Err(Error::new(format!("{name} could be the table at {first} or at {second}"))
                    .fix("spell the right one exactly as the feed does, or leave the other out"))
            }
            (found, _) => Ok(found),
        }
    }
}

impl TableSchema {
    /// Whether the file was generated from the source itself, so that names match only in their
    /// exact letter case.
    pub fn has_exact_names(&self) -> bool {
        self.has_exact_names
    }

    fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

impl ColumnSchema {
    fn new(name: &str, ty: Type, postgres_type: Option<String>, facets: Vec<Facet>) -> Self {
        let native_type = postgres_type.map(|name| NativeType::new(POSTGRES, name));
        Self { facets, ..Column { native_type, ..Column::new(name, ty) }.into() }
    }

    /// The definition that holds for the values once they are cleaned, as cells of `column`. The
    /// facets describe values of the old type, so they last only if the kind of type does.
    pub fn cleaned(&self, column: &Column) -> Self {
        let is_text = |ty| matches!(ty, Type::Text(_) | Type::Char(_));
        let keeps_facets =
            self.column.ty == column.ty || (is_text(self.column.ty) && is_text(column.ty));
        let unpadded = |facet: &Facet| match facet {
            _ if !is_text(column.ty) => Some(facet.clone()),
            Facet::MinLength(_) | Facet::Length(_) | Facet::MaxLength(_) => None,
            Facet::Enumeration(values) => {
                let trimmed =
                    values.iter().flat_map(|it| [it, it.trim_end(), it.trim_start(), it.trim()]);
                let mut values: Vec<_> = trimmed.map(String::from).collect();
                values.dedup();
                Some(Facet::Enumeration(values))
            }
            _ => Some(facet.clone()),
        };
        let facets = self.facets.iter().filter(|_| keeps_facets).filter_map(unpadded).collect();
        Self { column: column.clone(), facets, ..self.clone() }
    }

    /// `text` in the column's canonical spelling, if its type and facets allow the value.
    pub fn canonical<'a>(&self, text: &'a str) -> Result<Cow<'a, str>> {
        const FIX: &str = "correct the value, or the column's definition in the --schema file";
        let ty = self.column.ty;
        let spelled = ty.canonical(text);
        // A broken facet is reported before a wrong type, since the user can find it in the file.
        if let Some(facet) =
            facet::first_broken(&self.facets, ty, spelled.as_deref().unwrap_or(text))
        {
            return Err(Error::new(format!("{} breaks {facet}", excerpt(text))).fix(FIX));
        }
        spelled.map_err(|misfit| Error::new(misfit.explain(text, ty)).fix(FIX))
    }
}
