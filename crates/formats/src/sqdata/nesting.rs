//! Decides which rows are put back together, to be written as the records that a copybook describes.

use std::sync::Arc;

use afterimage_model::{Change, Operation, Result};
use afterimage_settings::Settings;

use super::settings::FLAT;
use crate::Schemas;
use crate::nested::message::{Datum, Images, Outline};
use crate::nested::{Plan, SegmentName, same_name};
use crate::prepared::Prepared;

/// The outlines of a plan's records.
pub struct Nesting {
    pub plan: Arc<Plan>,
    /// `None` for a type of record that is no more than a row.
    outlines: Vec<Option<Outline>>,
    is_nested: Prepared<bool>,
}

/// What an outgoing record has beyond its own row.
#[derive(Clone, Copy)]
pub struct NestedRecord<'a> {
    pub form: Form<'a>,
    pub images: &'a Images<'a>,
}

/// What all the records of one type have in common.
#[derive(Clone, Copy)]
pub struct Form<'a> {
    pub outline: &'a Outline,
    pub segment: Option<&'a SegmentName>,
}

impl Nesting {
    /// `None` where every record is flat.
    pub fn new(settings: &Settings, schemas: &Schemas) -> Option<Self> {
        let plan = schemas.plan().filter(|_| !settings.switch(&FLAT))?.clone();
        let outline =
            |record| Outline::is_needed(&plan, record).then(|| Outline::new(&plan, record));
        let outlines = Vec::from_iter((0..plan.records.len()).map(outline));
        outlines.iter().any(Option::is_some).then(|| Self {
            plan,
            outlines,
            is_nested: Prepared::new(),
        })
    }

    /// Whether the change is a part of a nested record. A truncate is always written for its own table.
    pub fn takes(&mut self, change: &Change) -> Result<bool> {
        let is_nested = || {
            let record = record_of(&self.plan, &change.table.name.table);
            Ok(record.is_some_and(|record| self.outlines[record].is_some()))
        };
        let is_nested = *self.is_nested.get(&change.table, is_nested)?;
        if change.deletes_by_part_of_key() && !(is_nested && change.envelope.is_cascade) {
            return Err(change.refuse_criteria("this format"));
        }
        Ok(is_nested && change.operation != Operation::Clear)
    }

    /// Whether the table is that of a record with child tables, or one of those.
    pub fn has_child_rows(&self, table: &str) -> bool {
        record_of(&self.plan, table).is_some_and(|record| self.plan.tables_of(record).len() > 1)
    }

    pub fn form(&self, record: usize) -> Option<Form<'_>> {
        let segment = self.plan.records[record].segment.as_ref();
        self.outlines[record].as_ref().map(|outline| Form { outline, segment })
    }

    /// The form of the records that a table's rows go into, and whether that table is the records' own.
    pub fn form_of(&self, table: &str) -> Option<(Form<'_>, bool)> {
        let record = record_of(&self.plan, table)?;
        Some((self.form(record)?, same_name(&self.plan.table_of(record).name.table, table)))
    }
}

impl NestedRecord<'_> {
    /// Whether the after image leaves nothing out.
    pub fn is_whole(&self) -> bool {
        fn fills(specimen: &Datum, datum: &Datum) -> bool {
            let Datum::Object(members) = datum else { return true };
            members.len() == specimen.members().len()
                && specimen.members().iter().zip(members).all(|(a, b)| fills(&a.1, &b.1))
        }
        fills(&self.form.outline.image, &self.images.after)
    }
}

impl Form<'_> {
    /// The members that name an IMS segment, with their values.
    pub fn segment_names(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.segment
            .into_iter()
            .flat_map(|it| [("dbd_name", &*it.database), ("segment_name", &it.segment)])
    }
}

fn record_of(plan: &Plan, table: &str) -> Option<usize> {
    plan.tables.iter().find(|it| same_name(&it.table.name.table, table)).map(|it| it.record)
}
