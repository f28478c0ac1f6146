//! Debezium's transform `ExtractNewRecordState`: the row, without its envelope.

use afterimage_model::message::Header;
use afterimage_model::{Error, Result};
use afterimage_settings::{Setting, Settings};

use super::connect::{Datum, Kind, Schema};
use super::converter::{self, Converter, Serializer};
use super::layout::{AFTER, BEFORE};
use super::settings::{self, Deletes, FLATTEN_DELETES, FLATTEN_FIELDS, FLATTEN_HEADERS};

pub struct FlattenOptions {
    deletes: Deletes,
    prefix: String,
    fields: Vec<String>,
    headers: Vec<String>,
}

/// The transform, for the envelopes of one table.
pub struct Flattening {
    deletes: Deletes,
    fields: Vec<Addition>,
    headers: Vec<Addition>,
    rows: Serializer,
    /// For the null that stands for a deleted row, which has the row's own schema.
    nulls: Serializer,
}

/// A part of the envelope that is kept.
struct Addition {
    name: String,
    /// Its position in the envelope, and then in that struct if it is nested.
    path: Vec<usize>,
    schema: Schema,
}

impl FlattenOptions {
    pub fn new(settings: &Settings) -> Self {
        Self {
            deletes: settings.choice(&FLATTEN_DELETES),
            prefix: settings.text(&settings::FLATTEN_PREFIX).to_owned(),
            fields: settings::owned_list(settings, &FLATTEN_FIELDS),
            headers: settings::owned_list(settings, &FLATTEN_HEADERS),
        }
    }

    pub fn bind(&self, envelope: &Schema, converter: &Converter) -> Result<Flattening> {
        let all = |list: &[String], setting| {
            list.iter().map(|it| self.addition(it, envelope, setting)).collect::<Result<Vec<_>>>()
        };
        let (added, row) = (all(&self.fields, &FLATTEN_FIELDS)?, &envelope.fields()[AFTER].1);
        let mut fields = row.fields().to_vec();
        let deleted = rewrites(self.deletes).then(|| ("__deleted".into(), Kind::String.optional()));
        let as_field = |it: &Addition| Schema { default: None, ..it.schema.clone().optional() };
        let more = added.iter().map(|it| (it.name.clone(), as_field(it)));
        for (name, schema) in deleted.into_iter().chain(more) {
            if fields.iter().any(|(other, _)| *other == name) {
                return Err(Error::usage(format!(
                    "a flattened row would have two fields named {name}"
                ))
                .fix(format!("rename one, as FIELD:NAME in {}", FLATTEN_FIELDS.key)));
            }
            fields.push((name, schema));
        }
        let flattened = Schema { kind: Kind::Struct(fields), is_optional: false, ..row.clone() };
        Ok(Flattening {
            deletes: self.deletes,
            fields: added,
            headers: all(&self.headers, &FLATTEN_HEADERS)?,
            rows: converter.serializer(flattened),
            nulls: converter.serializer(row.clone()),
        })
    }

    /// `item` is `op`, `table` or `source.ts_ms`, perhaps with `:NAME`.
    fn addition(&self, item: &str, envelope: &Schema, setting: &Setting) -> Result<Addition> {
        let (field, name) = item.split_once(':').unwrap_or((item, item));
        let within = |block: &str, field: &str| {
            let outer = envelope.position_of(block)?;
            Some(vec![outer, envelope.fields()[outer].1.position_of(field)?])
        };
        let path = match field.split_once('.') {
            Some((block, field)) => within(block, field),
            None => (envelope.position_of(field).map(|it| vec![it]))
                .or_else(|| within("transaction", field))
                .or_else(|| within("source", field)),
        };
        let schema = |path: &[usize]| path.iter().fold(envelope, |it, at| &it.fields()[*at].1);
        let path = path.filter(|path| schema(path).fields().is_empty()).ok_or_else(|| {
            Error::usage(format!("{} names {field}, which the envelope lacks", setting.key))
                .fix("name op, ts_ms, or a field of source or transaction, such as source.table")
        })?;
        let name = [&self.prefix, &*name.replace('.', "_")].concat();
        Ok(Addition { name, schema: schema(&path).clone(), path })
    }
}

impl Addition {
    /// Debezium leaves a field unset that has its default, as `snapshot` does outside a load.
    fn of<'e, 'a>(&self, envelope: &'e Datum<'a>) -> &'e Datum<'a> {
        let datum = self.path.iter().fold(envelope, |it, at| it.member(*at));
        if self.schema.default.as_ref() == Some(datum) { &Datum::Null } else { datum }
    }
}

fn rewrites(deletes: Deletes) -> bool {
    matches!(deletes, Deletes::Rewrite | Deletes::RewriteWithTombstone)
}

impl Flattening {
    /// Whether a delete ends in a tombstone, if the connector `sends_tombstones`.
    pub fn has_tombstone(&self, sends_tombstones: bool) -> bool {
        match self.deletes {
            Deletes::RewriteWithTombstone => sends_tombstones,
            Deletes::DeleteToTombstone => true,
            Deletes::Tombstone | Deletes::Drop | Deletes::Rewrite => false,
        }
    }

    pub fn headers(&self, envelope: &Datum) -> impl Iterator<Item = Header> {
        self.headers
            .iter()
            .map(|it| (it.name.clone(), converter::header(&it.schema, it.of(envelope))))
    }

    /// `None` for a delete that has no record of its own.
    pub fn value<'a>(
        &mut self,
        envelope: Datum<'a>,
        is_delete: bool,
    ) -> Option<(&mut Serializer, Datum<'a>)> {
        let has_flag = rewrites(self.deletes);
        if is_delete && !has_flag {
            return (self.deletes == Deletes::Tombstone).then_some((&mut self.nulls, Datum::Null));
        }
        let added = Vec::from_iter(self.fields.iter().map(|it| it.of(&envelope).clone()));
        let Datum::Struct(mut parts) = envelope else { return None };
        let Datum::Struct(mut row) = parts.swap_remove(if is_delete { BEFORE } else { AFTER })
        else {
            return None;
        };
        row.extend(has_flag.then(|| Datum::text(if is_delete { "true" } else { "false" })));
        row.extend(added);
        Some((&mut self.rows, Datum::Struct(row)))
    }
}
