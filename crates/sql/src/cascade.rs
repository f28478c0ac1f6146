//! Does to the target's rows what the source's foreign keys did to its own.
//!
//! The rows that a change reaches are never fetched. Those of a child are found by the parent's old
//! values, and those of a grandchild by a subquery on the child. So each table is changed only
//! after all that depend on it.

use afterimage_model::{
    Cascade, Change, ForeignKey, Operation, ReferentialAction, Result, TextMatch,
};

use crate::binding::Binding;
use crate::condition::Condition;
use crate::draft::join;
use crate::settings::OnNul;
use crate::tables::Tables;
use crate::{Database, Dialect, StoredTable};

/// InnoDB refuses a statement that would cascade further.
const MOST_LEVELS: usize = 15;
/// SQLite limits the depth of an expression.
const ROWS_AT_A_TIME: usize = 200;

/// What becomes of some rows of a table.
enum Effect<'a> {
    Delete,
    /// Each of these fields gets a value, or NULL.
    Set(Vec<(usize, Option<&'a str>)>),
}

pub(crate) fn apply<D: Database>(
    tables: &mut Tables,
    database: &mut D,
    Cascade { table, changes, foreign_keys }: &Cascade,
    on_nul: OnNul,
) -> Result<()> {
    for key in foreign_keys.iter() {
        tables.bind_existing(database, &key.child)?;
        index_child(tables, database, key)?;
    }
    let mut cascader = Cascader { tables, database, foreign_keys, on_nul };
    for changes in changes.chunks(ROWS_AT_A_TIME) {
        let effect = Effect::of(&changes[0]);
        for key in foreign_keys.iter().filter(|key| key.parent == table.name) {
            if let Some(effect) = effect.through(key)
                && let Some(rows) = cascader.children_of(key, changes)?
            {
                cascader.change(key, &rows, &effect, 1).map_err(|it| it.at(&key.child.name))?;
            }
        }
    }
    Ok(())
}

/// Without an index, each cascade would read the whole child.
fn index_child<D: Database>(tables: &mut Tables, database: &mut D, key: &ForeignKey) -> Result<()> {
    let Some(binding) = tables.planners.get(&key.child.name).map(|it| &it.binding) else {
        return Ok(());
    };
    let (stored, field) = (&binding.stored, key.columns[0].0);
    if stored.indexed.contains(&binding.position(field))
        || !tables.owners.is_created_by_pipeline(&stored.name)
        || key.matches[0] != TextMatch::default()
    {
        return Ok(());
    }
    database.run_ddl(&D::Dialect::create_index(&stored.name, binding.column(field)))?;
    tables.unbind(&key.child.name);
    tables.bind_existing(database, &key.child)
}

/// SQL for a value, as the source compares it.
fn folded(text: TextMatch, sql: String) -> String {
    let sql = if text.ignores_padding { format!("RTRIM({sql})") } else { sql };
    if text.ignores_case { format!("LOWER({sql})") } else { sql }
}

impl<'a> Effect<'a> {
    fn of(change: &'a Change) -> Self {
        if change.operation == Operation::Delete {
            return Self::Delete;
        }
        let fields = 0..change.table.columns.len();
        let changed = fields.filter(|&field| change.old_cell(field) != change.new_cell(field));
        Self::Set(changed.map(|field| (field, change.new_cell(field).value())).collect())
    }

    /// What this effect on a parent's rows does to their children.
    fn through(&self, key: &ForeignKey) -> Option<Self> {
        let set_null = || Self::Set(key.columns.iter().map(|&(field, _)| (field, None)).collect());
        let Self::Set(values) = self else {
            return Some(match key.on_delete? {
                ReferentialAction::Cascade => Self::Delete,
                ReferentialAction::SetNull => set_null(),
            });
        };
        let passed = Vec::from_iter(key.columns.iter().filter_map(|(field, referred)| {
            Some((*field, values.iter().find(|(changed, _)| changed == referred)?.1))
        }));
        Some(match key.on_update.filter(|_| !passed.is_empty())? {
            ReferentialAction::Cascade => Self::Set(passed),
            ReferentialAction::SetNull => set_null(),
        })
    }
}

struct Cascader<'a, D> {
    tables: &'a Tables,
    database: &'a mut D,
    foreign_keys: &'a [ForeignKey],
    on_nul: OnNul,
}

impl<'a, D: Database> Cascader<'a, D> {
    fn child(&self, key: &ForeignKey) -> Option<&'a Binding> {
        self.tables.planners.get(&key.child.name).map(|planner| &planner.binding)
    }

    /// The child's rows that referred to these, unless none can have.
    fn children_of(
        &self,
        key: &ForeignKey,
        changes: &'a [Change],
    ) -> Result<Option<Condition<'a>>> {
        let Some(child) = self.child(key) else { return Ok(None) };
        let (mut rows, mut tests) = (Condition::default(), Vec::new());
        for change in changes {
            let old = key.columns.iter().map(|&(_, referred)| change.old_cell(referred).value());
            let Some(old) = old.collect::<Option<Vec<_>>>() else { continue };
            let mut parts = Vec::new();
            for ((&(field, _), &text), value) in key.columns.iter().zip(&key.matches).zip(old) {
                let value = rows.bind::<D::Dialect>(child, field, value, self.on_nul)?;
                let column = child.column(field);
                parts.push(match text != TextMatch::default() {
                    true => {
                        let sides = [D::Dialect::quote(&column.name), value];
                        sides.map(|sql| folded(text, sql)).join(" = ")
                    }
                    false => D::Dialect::equals(column, &value),
                });
            }
            tests.push(parts.join(" AND "));
        }
        rows.sql = format!("({})", tests.join(" OR "));
        Ok((!tests.is_empty()).then_some(rows))
    }

    /// Applies `effect` to the `rows` of the child of `key`, and first to what refers to them.
    fn change(
        &mut self,
        key: &ForeignKey,
        rows: &Condition<'a>,
        effect: &Effect<'a>,
        level: usize,
    ) -> Result<()> {
        let Some(table) = self.child(key) else { return Ok(()) };
        let (StoredTable { relation, conflict_clause, .. }, test) = (&table.stored, &rows.sql);
        let further = self.foreign_keys.iter().filter(|next| next.parent == key.child.name);
        let further = Vec::from_iter(further.filter_map(|it| Some((it, effect.through(it)?))));
        if !further.is_empty() && level < MOST_LEVELS {
            let any_row = D::Dialect::limit(&format!("SELECT 1 FROM {relation} WHERE {test}"), 1);
            if self.database.execute(&rows.statement(any_row), &rows.parameters)? == 0 {
                return Ok(());
            }
            for (next, effect) in further {
                let Some(grandchild) = self.child(next) else { continue };
                let mut referring = rows.clone();
                referring.sql = refers_to::<D::Dialect>(next, grandchild, table, test);
                self.change(next, &referring, &effect, level + 1)?;
            }
        }
        let mut rows = rows.clone();
        let sql = match effect {
            Effect::Delete => format!("DELETE FROM {relation} WHERE {test}"),
            Effect::Set(values) => {
                let mut assignments = Vec::new();
                for &(field, value) in values {
                    let value = match value {
                        Some(value) => rows.bind::<D::Dialect>(table, field, value, self.on_nul)?,
                        None => "NULL".to_owned(),
                    };
                    let column = D::Dialect::quote(&table.column(field).name);
                    assignments.push(format!("{column} = {value}"));
                }
                format!(
                    "UPDATE{conflict_clause} {relation} SET {} WHERE {test}",
                    assignments.join(", ")
                )
            }
        };
        self.database.execute(&rows.statement(sql), &rows.parameters).map(drop)
    }
}

/// SQL that holds for the child's rows whose parents pass `test`. `DISTINCT` makes MySQL copy the
/// parents first, without which it would not read a table that the statement changes.
fn refers_to<D: Dialect>(
    key: &ForeignKey,
    child: &Binding,
    parent: &Binding,
    test: &str,
) -> String {
    let quoted = |table: &Binding, field| D::quote(&table.column(field).name);
    let columns = key.columns.iter().zip(&key.matches);
    let own = columns.clone().map(|(&(field, _), &text)| folded(text, quoted(child, field)));
    let referred = columns.enumerate().map(|(at, (&(_, referred), &text))| {
        format!("{} AS c{at}", folded(text, quoted(parent, referred)))
    });
    format!(
        "({}) IN (SELECT * FROM (SELECT DISTINCT {} FROM {} WHERE {test}) AS parents)",
        join(own, ", "),
        join(referred, ", "),
        parent.stored.relation
    )
}
