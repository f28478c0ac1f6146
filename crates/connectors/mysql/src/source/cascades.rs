//! InnoDB's foreign keys change rows without logging them. A database target is told to do the same
//! to its own rows, and where it cannot, the tables that were reached are doubted.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use afterimage_capture::Doubt;
use afterimage_model::{
    Cascade, Change, Event, ForeignKey, Operation, Result, Table, TableName, Type,
};

use super::catalog::Scope;
use super::collation::{self, Agreement, Collation};
use super::position::Commit;
use super::state::{Capture, MysqlTable, TableStates};
use super::unusual_values::is_plain;
use crate::connection::Connection;
use crate::syntax::Reference;

/// For each table that is referred to, its children with their foreign keys.
#[derive(Default)]
pub(super) struct Cascades {
    children: HashMap<TableName, Vec<(TableName, Reference)>>,
    /// Targets prepare once for each `Arc`.
    definitions: HashMap<TableName, Arc<Table>>,
    /// For the children's columns of text. The catalog is asked, though it is ahead of the log, since
    /// the server refuses a new collation for a column of a foreign key.
    collations: HashMap<(TableName, String), Option<Collation>>,
}

/// A foreign key as a target is to apply it.
struct TargetKey {
    key: ForeignKey,
    /// Whether the target will match the same rows by it as the source did.
    is_exact: bool,
}

/// Whether the pipeline makes up for what foreign keys do. Otherwise it can only warn of them.
pub(super) fn are_followed(capture: &Capture) -> bool {
    is_applied_by_target(capture) || (capture.heals() && capture.start.target.reconciles)
}

/// Most rules would have to be applied to rows that are never read, and parked work would lack them.
fn is_applied_by_target(capture: &Capture) -> bool {
    capture.start.target.is_database
        && capture.outlet.keeps_rows()
        && !capture.start.options.parks_transactions
}

impl Cascades {
    pub fn new(scope: &Scope, capture: &Capture) -> Self {
        let mut cascades = Self::default();
        for (name, state) in capture.tables.iter().filter(|_| are_followed(capture)) {
            for reference in state.references.iter().flatten() {
                let Some(parent) = scope.select(&reference.parent) else { continue };
                cascades
                    .children
                    .entry(parent)
                    .or_default()
                    .push((name.clone(), reference.clone()));
            }
        }
        cascades
    }

    pub fn has_children(&self, table: &TableName) -> bool {
        self.children.contains_key(table)
    }

    /// The changes to rows are sent with this definition, so a cascade to them should be too.
    pub fn share(&mut self, table: &Arc<Table>) {
        self.definitions.insert(table.name.clone(), table.clone());
    }

    /// The foreign keys that a change to `table` sets off, each with its parent and child.
    fn set_off_by<'a>(
        &'a self,
        table: &'a TableName,
        operation: Operation,
        is_changed: impl Fn(&str) -> bool,
    ) -> Vec<(&'a TableName, &'a TableName, &'a Reference)> {
        let is_set_off = |key: &Reference| match operation {
            Operation::Delete => key.on_delete.is_some(),
            Operation::Update => {
                key.on_update.is_some() && key.parent_columns.iter().any(|it| is_changed(it))
            }
            _ => false,
        };
        let keys_of = |parent: &'a TableName| {
            let children = self.children.get(parent).into_iter().flatten();
            children.map(move |(child, key)| (parent, child, key))
        };
        let mut keys = Vec::from_iter(keys_of(table).filter(|(.., key)| is_set_off(key)));
        let (mut at, mut reached) = (0, BTreeSet::new());
        while let Some(&(_, child, _)) = keys.get(at) {
            if reached.insert(child) {
                let is_new =
                    |key: &(_, _, &Reference)| !keys.iter().any(|it| std::ptr::eq(it.2, key.2));
                keys.extend(Vec::from_iter(keys_of(child).filter(is_new)));
            }
            at += 1;
        }
        keys
    }

    /// For changes to a table whose own rows are not sent here.
    pub fn doubt_children(
        &self,
        (table, operation): (&TableName, Operation),
        commit: &Commit,
        capture: &mut Capture,
    ) -> Result<()> {
        let keys = self.set_off_by(table, operation, |_| true);
        keys.into_iter().try_for_each(|(parent, child, _)| doubt(parent, child, commit, capture))
    }

    /// Follows deletes, or one update, that have just been sent.
    pub fn follow(
        &mut self,
        sql: &mut Connection,
        changes: &[Change],
        commit: &Commit,
        capture: &mut Capture,
    ) -> Result<()> {
        let Some(first) = changes.first() else { return Ok(()) };
        let (table, operation) = (first.table.clone(), first.operation);
        let is_changed = |name: &str| {
            let position = capture.tables.get(&table.name).and_then(|it| it.position_of(name));
            position.is_none_or(|at| first.old_cell(at) != first.new_cell(at))
        };
        let keys = self.set_off_by(&table.name, operation, is_changed);
        let keys =
            Vec::from_iter(keys.into_iter().map(|(a, b, key)| (a.clone(), b.clone(), key.clone())));

        // The target finds a child's rows by way of its parent's, so it must have all of those.
        let is_in_step = |name: &TableName, capture: &Capture| {
            capture.sends_changes_of(name)
                && capture.tables.get(name).is_some_and(|it| it.needs(commit))
        };
        let is_whole = |name: &TableName, capture: &Capture| {
            is_in_step(name, capture)
                && !capture.tables.is_loading(name)
                && capture.tables.due_doubt(name).is_none()
        };
        let (mut applied, mut unsure) = (Vec::new(), BTreeSet::new());
        for (parent, child, reference) in &keys {
            let is_first_level = *parent == table.name && child != parent;
            let has_parents =
                is_first_level || (is_whole(parent, capture) && !unsure.contains(parent));
            // A load would take a row whose key a cascade has changed for one that is gone.
            let moves_rows = operation == Operation::Update && capture.tables.is_loading(child);
            let can_apply =
                is_applied_by_target(capture) && is_in_step(child, capture) && !moves_rows;
            let only_parents = keys.iter().all(|(_, child, _)| child != parent).then_some(changes);
            let key = match can_apply {
                true => {
                    self.target_key(sql, (parent, child, reference), only_parents, &capture.tables)?
                }
                false => None,
            };
            if !(has_parents && key.as_ref().is_some_and(|it| it.is_exact)) {
                unsure.insert(child);
                doubt(parent, child, commit, capture)?;
            }
            if !capture.untouched_read_ahead(child).is_some_and(|it| it.includes(commit)) {
                capture.discard_read_ahead(child);
            }
            applied.extend(key.map(|it| it.key).filter(|_| is_in_step(child, capture)));
        }
        if !applied.is_empty() {
            capture.push(Event::Cascade(Arc::new(Cascade {
                table,
                changes: changes.to_vec(),
                foreign_keys: applied.into(),
            })));
        }
        Ok(())
    }

    /// `only_parents` are the changes to the parent, if the cascade reaches no other row of it.
    fn target_key(
        &mut self,
        sql: &mut Connection,
        (parent, child, reference): (&TableName, &TableName, &Reference),
        only_parents: Option<&[Change]>,
        tables: &TableStates,
    ) -> Result<Option<TargetKey>> {
        let (Some(referred), Some(referring)) = (tables.get(parent), tables.get(child)) else {
            return Ok(None);
        };
        let (mut columns, mut matches, mut is_exact) = (Vec::new(), Vec::new(), true);
        for (own, other) in reference.columns.iter().zip(&reference.parent_columns) {
            let Some(pair) = referring.position_of(own).zip(referred.position_of(other)) else {
                return Ok(None);
            };
            let Some(collation) = self.collation(sql, referring, pair.0)? else { return Ok(None) };
            let has_plain_parents = || match only_parents {
                Some(changes) => changes.iter().all(|change| {
                    let cells = [change.old_cell(pair.1), change.new_cell(pair.1)];
                    cells.iter().all(|cell| cell.value().is_none_or(is_plain))
                }),
                None => referred.columns[pair.1].unusual_values.were_not_seen(),
            };
            is_exact &= match collation.agreement {
                Agreement::Always => true,
                Agreement::ForPlainText => {
                    referring.columns[pair.0].unusual_values.were_not_seen() && has_plain_parents()
                }
                Agreement::Never => false,
            };
            columns.push(pair);
            matches.push(collation.text_match);
        }
        let definition = self.definitions.entry(child.clone());
        let key = ForeignKey {
            parent: parent.clone(),
            child: definition.or_insert_with(|| referring.definition()).clone(),
            columns,
            matches,
            on_delete: reference.on_delete,
            on_update: reference.on_update,
        };
        Ok(Some(TargetKey { key, is_exact }))
    }

    fn collation(
        &mut self,
        sql: &mut Connection,
        table: &MysqlTable,
        position: usize,
    ) -> Result<Option<Collation>> {
        let column = &table.columns[position];
        let ty = column.kind.ty();
        if !matches!(ty, Type::Text(_) | Type::Char(_)) {
            return Ok(Some(Collation::default()));
        }
        let mut collation = match self.collations.entry((table.name.clone(), column.name.clone())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                *new.insert(collation::of_column(sql, &table.name, &column.name)?)
            }
        };
        if let Some(collation) = &mut collation {
            // The values of a `CHAR` arrive with no padding.
            collation.text_match.ignores_padding &= matches!(ty, Type::Text(_));
        }
        Ok(collation)
    }
}

fn doubt(
    parent: &TableName,
    child: &TableName,
    commit: &Commit,
    capture: &mut Capture,
) -> Result<()> {
    let Some(state) = capture.tables.get(child).filter(|state| state.needs(commit)) else {
        return Ok(());
    };
    let cause = format!("a foreign key has passed on a change to {parent}");
    capture.doubt(&state.definition(), Doubt::rows(cause))
}
