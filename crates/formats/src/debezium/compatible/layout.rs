//! What is prepared for one version of a table: its fields, its schemas and its topic.

use std::sync::Arc;

use afterimage_model::message::Header;
use afterimage_model::{Cell, Change, Column, Error, Result, Table};

use super::column::{Field, Image};
use super::connect::{Datum, Kind, Schema};
use super::converter::{self, Serializer};
use super::flatten::Flattening;
use super::loss::{Loss, Losses};
use super::outbox::Outbox;
use super::output::topic_spelling;
use super::source::SourceBlock;
use super::{Options, boundaries};

/// Positions in an envelope.
pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

const OMITTED: Loss =
    Loss::new("leaves out a column of this type", "debezium.unknown_types=text sends it");

pub struct Layout {
    pub table: Arc<Table>,
    /// The name that Debezium would give its topic.
    pub usual_topic: String,
    pub source: SourceBlock,
    /// The headers that name the connector.
    pub context: Vec<Header>,
    fields: Vec<Field>,
    /// Positions in `fields`.
    key_fields: Vec<usize>,
    /// The columns that have no field.
    omitted: Vec<usize>,
}

/// What writes a table's records.
pub struct Writers {
    /// `None` for a table with no key.
    pub key: Option<Serializer>,
    pub value: Form,
}

pub enum Form {
    Envelope(Serializer),
    Flat(Box<Flattening>),
    Outbox(Box<Outbox>),
}

impl Layout {
    pub fn new(table: &Arc<Table>, prefix: &str, options: &Options) -> Result<Self> {
        let columns = 0..table.columns.len();
        let fields =
            Vec::from_iter(columns.clone().filter_map(|at| Field::new(table, at, &options.modes)));
        let field_of = |column: &usize| fields.iter().position(|it| it.position == *column);
        let declared = table.declaration.get().map(|it| &it.key).filter(|key| !key.is_empty());
        let declared =
            declared.and_then(|key| key.iter().map(|it| table.position_of(it)).collect());
        let key: Vec<usize> = declared.unwrap_or_else(|| table.key.clone());
        let key_fields = key.iter().map(field_of).collect::<Option<_>>().ok_or_else(|| {
            Error::new("its key has a type that Debezium does not know").fix(OMITTED.remedy)
        })?;
        let source = SourceBlock::new(table, prefix);
        let context = [
            ("connectorLogicalName", prefix),
            ("taskId", "0"),
            ("connectorName", source.connector()),
            ("runId", &options.run_id),
        ];
        Ok(Self {
            table: table.clone(),
            usual_topic: topic_spelling(&format!("{prefix}.{}", table.name)),
            context: context
                .map(|(name, it)| (format!("__debezium.context.{name}"), it.into()))
                .into(),
            source,
            omitted: columns.filter(|at| field_of(at).is_none()).collect(),
            fields,
            key_fields,
        })
    }

    /// Whether it can stand for `table`. One that a row store or a migration has made may lack the
    /// declarations that the same columns had before, and its keys must not change for that.
    pub fn suits(&self, table: &Arc<Table>) -> bool {
        let is_same = |(old, new): (&Column, &Column)| (&old.name, old.ty) == (&new.name, new.ty);
        Arc::ptr_eq(&self.table, table)
            || (table.declaration.get().is_none()
                && self.table.declaration.get().is_some()
                && (self.table.columns.len(), &self.table.key) == (table.columns.len(), &table.key)
                && self.table.columns.iter().zip(&table.columns).all(is_same))
    }

    pub fn writers(&self, options: &Options) -> Result<Writers> {
        let name = |part: &str| match format!("{}.{part}", self.usual_topic) {
            name if options.adjusts_names => converter::adjusted_path(&name),
            name => name,
        };
        let named = |it: &Field| (&*self.table.columns[it.position].name, it.schema.clone());
        let row = Kind::of_fields(self.fields.iter().map(named)).optional().named(name("Value"));
        let key = Kind::of_fields(self.key_fields.iter().map(|at| named(&self.fields[*at])));
        let converters = &options.converters;
        let key = (!self.key_fields.is_empty())
            .then(|| converters.keys.serializer(key.required().named(name("Key"))));
        if let Some(outbox) = options.outbox.as_ref().filter(|it| it.covers(&self.table.name)) {
            return Ok(Writers { key, value: Form::Outbox(outbox.bind(&row, converters)?.into()) });
        }
        let parts = [
            ("before", row.clone()),
            ("after", row),
            ("source", self.source.schema()),
            ("transaction", boundaries::block_schema()),
            ("op", Kind::String.required()),
        ];
        let times = ["ts_ms", "ts_us", "ts_ns"].map(|name| (name, Kind::Int64.optional()));
        let envelope = Kind::of_fields(parts.into_iter().chain(times)).required();
        let envelope = Schema { version: Some(2), ..envelope.named(name("Envelope")) };
        let value = match &options.flatten {
            Some(flatten) => Form::Flat(flatten.bind(&envelope, &converters.values)?.into()),
            None => Form::Envelope(converters.values.serializer(envelope)),
        };
        Ok(Writers { key, value })
    }

    pub fn key_columns(&self) -> impl Iterator<Item = usize> + Clone {
        self.key_fields.iter().map(|at| self.fields[*at].position)
    }

    pub fn key_of<'a>(&self, row: &Datum<'a>) -> Datum<'a> {
        Datum::Struct(self.key_fields.iter().map(|at| row.member(*at).clone()).collect())
    }

    pub fn row<'a>(
        &self,
        change: &'a Change,
        image: Image,
        losses: &mut Losses,
    ) -> Result<Datum<'a>> {
        let name = |column: usize| &self.table.columns[column].name;
        let cell = |column| match image {
            Image::Old if change.is_update() && !self.key_columns().any(|it| it == column) => {
                change.before.get(column)
            }
            Image::Old => change.old_cell(column),
            _ => change.new_cell(column),
        };
        for &column in self.omitted.iter().filter(|column| cell(**column).value().is_some()) {
            losses.report(change, name(column), OMITTED)?;
        }
        if let Some(column) = self.key_columns().find(|column| cell(*column).is_absent()) {
            return Err(Error::rejected(format!(
                "it lacks {}, of its message's key",
                name(column)
            ))
            .fix("have the source log the whole key, as REPLICA IDENTITY FULL does"));
        }
        let mut members = Vec::with_capacity(self.fields.len());
        for field in &self.fields {
            let (cell, name) = (cell(field.position), name(field.position));
            // Only PostgreSQL's consumers know that a null may mean "unchanged".
            if (cell, image) == (Cell::Absent, Image::Updated)
                && !field.has_placeholder()
                && self.table.declaration.get().is_none()
            {
                let message = format!("it lacks {name}, whose type has no placeholder for that");
                return Err(
                    Error::rejected(message).fix("set partial_rows=complete and rows.store")
                );
            }
            let (datum, loss) = field.datum(cell, image);
            loss.map_or(Ok(()), |loss| losses.report(change, name, loss))?;
            members.push(datum);
        }
        Ok(Datum::Struct(members))
    }

    /// Makes optional each field that is null in the row, and says whether any was not.
    pub fn admit_nulls(&mut self, row: &Datum) -> bool {
        let Datum::Struct(members) = row else { return false };
        let fields = self.fields.iter_mut().zip(members);
        let refused =
            fields.filter(|(field, it)| !field.schema.is_optional && matches!(it, Datum::Null));
        refused.map(|(field, _)| field.loosen()).count() > 0
    }
}
