//! Reads the records that a copybook describes.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Change, Error, Operation, Result, Row};
use tracing::warn;

use super::ancestor_keys::AncestorKeys;
use super::binding::{Binder, Bound, spelled};
use super::datum::Datum;
use super::flatten::flatten;
use super::rows::{ImageRows, RecordTables, typed_changes};
use super::scope::{Scope, Verdict, lacks};
use super::{RecordChange, Side, is_parent_keys};
use crate::catalog::Catalog;
use crate::nested::guard::Guard;
use crate::nested::plan::{Counter, Plan};

pub struct DescribedRecords {
    plan: Arc<Plan>,
    binder: Binder,
    ancestor_keys: HashMap<usize, AncestorKeys>,
    has_warned_of_types: bool,
}

impl DescribedRecords {
    pub fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            binder: Binder::default(),
            ancestor_keys: HashMap::new(),
            has_warned_of_types: false,
        }
    }

    /// `candidates` are the types that the message's names allow. A record that goes from one type to
    /// another is deleted from the first and inserted into the second.
    pub fn changes(
        &mut self,
        candidates: &[usize],
        message: &RecordChange,
        catalog: &mut Catalog,
    ) -> Result<Vec<Change>> {
        let old = self.types(candidates, message.before.as_ref(), Side::Before)?;
        let new = self.types(candidates, message.after.as_ref(), Side::After)?;
        if candidates.len() > 1
            && old.is_none()
            && message.operation == Operation::Update
            && !std::mem::replace(&mut self.has_warned_of_types, true)
        {
            warn!(
                "an update of {} does not say which layout the record had, so if that changes, its row \
                 stays in the old layout's table",
                self.plan.records[candidates[0]].root.name.as_deref().unwrap_or_default()
            );
        }
        let mut changes = Vec::new();
        for &record in candidates {
            let [was, is] = [&old, &new].map(|types| types.as_ref().map(|it| it.contains(&record)));
            let operation = match (message.operation, was, is) {
                (Operation::Clear, ..) => Operation::Clear,
                (Operation::Delete, None, _) => return Err(self.lacks_choice(candidates)),
                (_, Some(true), Some(false)) => Operation::Delete,
                (_, Some(false), None) | (_, _, Some(false)) => continue,
                (_, Some(false), Some(true)) => Operation::Insert,
                (operation, ..) => operation,
            };
            changes.extend(self.changes_of(record, operation, message, catalog)?);
        }
        Ok(changes)
    }

    /// The types that an image is of, which are none if a setting skips it. `None` if there is no image,
    /// or if it is a before image that does not say.
    fn types(
        &mut self,
        candidates: &[usize],
        image: Option<&Datum>,
        side: Side,
    ) -> Result<Option<Vec<usize>>> {
        let Some(image) = image else { return Ok(None) };
        let guard = |record: usize| &self.plan.records[record].root.guard;
        let is_chosen_by_name =
            |&record: &usize| guard(record).is_always() || guard(record).is_never();
        if self.plan.skip.is_never() && candidates.iter().all(is_chosen_by_name) {
            return Ok(Some(candidates.to_vec()));
        }
        let mut types = Vec::new();
        for (position, &record) in candidates.iter().enumerate() {
            let root = &self.plan.records[record].root;
            let (bound, mut scope) = (self.binder.bind(root, image)?, Scope::new(root, side));
            scope.enter_group(&bound);
            if let Verdict::Holds = scope.judge(&self.plan.skip)? {
                return Ok(Some(Vec::new()));
            }
            match (scope.judge(guard(record))?, side) {
                _ if is_chosen_by_name(&record) => types.push(record),
                (Verdict::Holds, _) => types.push(record),
                (Verdict::Lacks(_), _) if candidates.len() == 1 => types.push(record),
                (Verdict::Lacks(_), Side::Before) => return Ok(None),
                (Verdict::Lacks(field), Side::After) => return Err(lacks(&field)),
                (Verdict::Fails, _) if types.is_empty() && position + 1 == candidates.len() => {
                    let guards = candidates.iter().map(|&record| guard(record));
                    return Err(Guard::unmatched(guards, &mut |input| {
                        let (Bound::Value(text), Some(ty)) =
                            (scope.input(input), input.item.column_type())
                        else {
                            return Ok(None);
                        };
                        Ok(Some(spelled(ty, text).into_owned()))
                    }));
                }
                (Verdict::Fails, _) => {}
            }
        }
        Ok(Some(types))
    }

    fn lacks_choice(&self, candidates: &[usize]) -> Error {
        let mut inputs =
            candidates.iter().flat_map(|&it| self.plan.records[it].root.guard.inputs());
        lacks(inputs.next().and_then(|it| it.item.name.as_deref()).unwrap_or("field"))
    }

    fn changes_of(
        &mut self,
        record: usize,
        operation: Operation,
        message: &RecordChange,
        catalog: &mut Catalog,
    ) -> Result<Vec<Change>> {
        self.plan.records[record].give_notices();
        let (before, after) = (message.before.as_ref(), message.after.as_ref());
        let images = match operation {
            Operation::Insert => [None, after],
            Operation::Delete => [before.or(after), None],
            _ => [before, after],
        };
        let mut rows = [None, None];
        for ((rows, image), side) in rows.iter_mut().zip(images).zip([Side::Before, Side::After]) {
            let Some(image) = image else { continue };
            let flattened = self.flatten(record, (image, side), message, catalog);
            *rows = Some(flattened.map_err(|error| error.at(&self.plan.table_of(record).name))?);
        }
        let plan = &self.plan;
        let mut current = |table: usize| -> Result<_> {
            let table = &plan.tables[table].table;
            Ok(catalog.table("", &table.name.table)?.keyed(&table.key, message.time))
        };
        let (own, descendants) = (plan.tables_of(record), plan.descendants(record));
        let array = |table: usize| {
            let outer =
                plan.tables[table].parent.and_then(|it: usize| it.checked_sub(own.start + 1));
            Ok((current(table)?, outer))
        };
        let arrays = own.clone().skip(1).map(array).collect::<Result<_>>()?;
        let descendants = descendants.into_iter().flat_map(|it| plan.tables_of(it));
        let descendants = descendants.map(&mut current).collect::<Result<_>>()?;
        let tables = RecordTables { record: current(own.start)?, arrays, descendants };
        typed_changes(message, operation, &tables, rows, catalog)
    }

    fn flatten(
        &mut self,
        record: usize,
        (image, side): (&Datum, Side),
        message: &RecordChange,
        catalog: &mut Catalog,
    ) -> Result<ImageRows> {
        let plan = &*self.plan;
        let bound = self.binder.bind(&plan.records[record].root, image)?;
        let mut rows = flatten(plan, record, (&bound, side), catalog)?;
        let within = image.members().iter().find(|(name, _)| is_parent_keys(name));
        let keys = within.map(|(_, keys)| keys).or(message.parent_keys.as_ref());
        let ancestors =
            self.ancestor_keys.entry(record).or_insert_with(|| AncestorKeys::new(plan, record));
        let filled = ancestors.fill(plan, record, keys, &mut rows.record);
        check_counters(plan, record, &rows.record, filled.is_ok())?;
        filled.map(|()| rows)
    }
}

/// A record's place in its file or among its twins is known only to an extract.
fn check_counters(plan: &Plan, record: usize, row: &Row, has_ancestors: bool) -> Result<()> {
    let own = plan.records[record].table;
    for position in std::iter::successors(Some(own), |&it| plan.tables[it].parent) {
        let table = &plan.tables[position];
        let is_given = if position == own {
            row.get(table.inherited).value().is_some()
        } else {
            has_ancestors
        };
        let place = match table.counter {
            _ if is_given => continue,
            Some(Counter::RecordNumber) => "place in a file",
            Some(Counter::Twin) => "place among its twins",
            _ => continue,
        };
        let (name, counter) = (&table.table.name, &table.table.columns[table.inherited].name);
        return Err(Error::usage(format!(
            "{name} has no unique key, so its rows are known by {counter}, a record's {place}, which a \
             change does not say"
        ))
        .fix(format!("give --key {name}=FIELD, here and when its extract is loaded")));
    }
    Ok(())
}
