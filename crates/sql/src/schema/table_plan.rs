//! The parts that one table should have.

use std::collections::BTreeSet;

use afterimage_model::{TableName, Type};
use afterimage_schema::{
    Check, ColumnSchema, Expression, ForeignKey, Function, Index, IndexKey, IndexPart,
    IndexPurpose, Omission, TableSchema, Term,
};

use super::policy::CopyPolicy;
use super::{ChosenType, Part, PartKind, SchemaDialect, Untranslatable};
use crate::Dialect;
use crate::draft::join;

#[derive(PartialEq)]
pub(super) struct TablePlan {
    /// At the target.
    pub name: TableName,
    pub columns: Vec<PlannedColumn>,
    pub key: Vec<String>,
    /// The source's own `PRIMARY KEY` clause, if the target takes it.
    pub native_key: Option<String>,
    pub parts: Vec<Part>,
}

#[derive(Clone, PartialEq)]
pub(super) struct PlannedColumn {
    pub name: String,
    /// What [`SentDefinition`](crate::definition::SentDefinition) has, once the changes that arrive
    /// are of the source's present type.
    pub sent_type: String,
    /// The type that `copy.schema=keys` gives it.
    pub usual: String,
    pub is_carried: bool,
    /// Whether `copy.type` gives its type.
    pub is_forced: bool,
}

/// Writes the SQL for a table whose types have been chosen.
pub struct TableWriter<'a, S: ?Sized> {
    pub table: &'a TableSchema,
    /// Whether the source is of the target's engine.
    pub is_native: bool,
    pub(super) dialect: &'a S,
    pub(super) columns: Vec<PlannedColumn>,
    pub(super) types: Vec<ChosenType>,
}

/// Collects the parts, and says what is left out.
struct Parts<'a> {
    table: &'a TableName,
    made: Vec<Part>,
    omissions: &'a mut BTreeSet<Omission>,
}

impl TablePlan {
    pub fn column(&self, name: &str) -> Option<&PlannedColumn> {
        self.columns.iter().find(|it| it.name == name)
    }
}

impl Parts<'_> {
    fn add<S: SchemaDialect>(&mut self, part: Part, sql: Result<String, Untranslatable>) {
        let no_such = || format!("{} has no such thing", S::Rows::PRODUCT);
        match sql.and_then(|sql| S::has(part.kind).then_some(sql).ok_or_else(no_such)) {
            Ok(sql) => self.made.push(Part { sql, ..part }),
            Err(reason) => self.omit(part.kind, &part.name, reason),
        }
    }

    fn omit(&mut self, kind: PartKind, name: &str, reason: Untranslatable) {
        self.omissions.insert(Omission::new(kind.label(self.table, name), reason));
    }
}

fn part(kind: PartKind, name: &str, inputs: &[String]) -> Part {
    let mut part = Part::new(kind, name, "");
    part.columns.extend(inputs.iter().cloned());
    part
}

impl<S: SchemaDialect + ?Sized> TableWriter<'_, S> {
    fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|it| it.name == column)
    }

    pub fn type_of(&self, column: &str) -> ChosenType {
        let chosen = self.position(column).map(|at| self.types[at].clone());
        chosen.unwrap_or_else(|| ChosenType::new("", Type::Other))
    }

    pub(super) fn is_overridden(&self, column: &str) -> bool {
        self.position(column).is_some_and(|at| self.columns[at].is_forced)
    }

    /// The parts of an index in parentheses, each with its order. `column` gives the SQL for one that is
    /// a column, and `expression` for any other.
    pub fn index_parts(
        &self,
        index: &Index,
        column: impl Fn(&str, Option<u32>) -> String,
        expression: impl Fn(String) -> Result<String, Untranslatable>,
    ) -> Result<String, Untranslatable> {
        let part = |part: &IndexPart| {
            let sql = match &part.key {
                IndexKey::Column(name) => column(name, part.prefix),
                IndexKey::Expression(it) => expression(self.value(it, None)?)?,
            };
            Ok(if part.is_descending { sql + " DESC" } else { sql })
        };
        let parts = index.parts.iter().map(part).collect::<Result<Vec<_>, Untranslatable>>()?;
        Ok(format!("({})", parts.join(", ")))
    }

    /// Why an index of this purpose is not made.
    pub fn no_index(purpose: &IndexPurpose) -> Untranslatable {
        let kind = match purpose {
            IndexPurpose::Lookup => "an index",
            IndexPurpose::FullText => "a full-text index",
            IndexPurpose::Spatial => "a spatial index",
            IndexPurpose::Special(kind) => kind,
        };
        format!("{kind} is not translated to {}", S::Rows::PRODUCT)
    }
}

impl<S: SchemaDialect> TableWriter<'_, S> {
    /// `parent_name` gives the target's name for a table that is carried.
    pub(super) fn plan(
        self,
        name: TableName,
        policy: &CopyPolicy,
        parent_name: &dyn Fn(&TableName) -> Option<TableName>,
        omissions: &mut BTreeSet<Omission>,
    ) -> TablePlan {
        let table = self.table;
        let mut parts = Parts { table: &table.name, made: Vec::new(), omissions };
        table.columns.iter().for_each(|column| self.add_column(column, policy, &mut parts));
        self.add_table(&mut parts);
        for check in table.checks.iter().filter(|it| !policy.skips(&it.name)) {
            self.add_check(check, &mut parts);
        }
        for index in table.indexes.iter().filter(|it| !policy.skips(&it.name)) {
            let kind = if index.is_unique || index.is_constraint {
                PartKind::Unique
            } else {
                PartKind::Index
            };
            let native = index.native.clone().filter(|_| self.is_native);
            let sql = native.map_or_else(|| self.dialect.index(&self, index), Ok);
            let kind = if sql.is_err() && !index.is_unique { PartKind::Index } else { kind };
            parts.add::<S>(part(kind, &index.name, &index.columns), sql);
        }
        for key in table.foreign_keys.iter().filter(|it| !policy.skips(&it.name)) {
            let is_deferred = key.is_deferred || policy.defers_foreign_keys;
            let key = ForeignKey {
                is_deferred,
                is_deferrable: key.is_deferrable || is_deferred,
                ..key.clone()
            };
            self.add_foreign_key(&key, parent_name(&key.parent), &mut parts);
        }
        for column in table.columns.iter().filter(|it| it.ignores_case && !self.is_native) {
            let of_type = || format!("of {}", column.native_type.as_deref().unwrap_or_default());
            let label = format!(
                "the collation {}",
                column.native_collation.clone().unwrap_or_else(of_type)
            );
            let reason = "at the target, comparisons and unique indexes tell letter case apart";
            parts.omissions.insert(Omission::new(label, reason));
        }
        let native_key = table.primary_key.as_ref().filter(|_| self.is_native);
        let native_key = native_key.and_then(|key| match (&*key.name, key.native.as_ref()?) {
            // Two copies of a table cannot share the name of its key.
            (own, list) if own.is_empty() || name != table.name => {
                Some(format!("PRIMARY KEY {list}"))
            }
            (own, list) => Some(format!("CONSTRAINT {} PRIMARY KEY {list}", S::Rows::quote(own))),
        });
        TablePlan {
            name,
            key: table.key().to_vec(),
            native_key,
            parts: parts.made,
            columns: self.columns,
        }
    }

    fn add_column(&self, column: &ColumnSchema, policy: &CopyPolicy, parts: &mut Parts) {
        let name = &column.column.name;
        let (own, chosen) = (|kind| Part::new(kind, name, ""), self.type_of(name));
        if let Some(generation) = &column.generation {
            let sql = self.value(&generation.expression, Some(name));
            let sql = sql.map(|sql| self.dialect.generation(&sql, generation.is_stored));
            if let (Err(reason), false) = (&sql, column.is_carried) {
                let label = format!("the generated column {}.{name}", self.table.name);
                parts.omissions.insert(Omission::new(label, reason));
                return;
            }
            parts.add::<S>(part(PartKind::Generation, name, &generation.expression.columns), sql);
        }
        parts.add::<S>(own(PartKind::Type), Ok(chosen.sql.clone()));
        let is_waived = policy.skips_column(&self.table.name, name);
        if (!column.column.nullable && !is_waived) || self.table.key().contains(name) {
            parts.add::<S>(own(PartKind::NotNull), Ok(String::new()));
        }
        let identity = column.identity.as_ref();
        let sequence =
            identity.filter(|it| self.is_native && it.native.is_none() && it.sequence.is_some());
        if let Some(identity) = sequence.filter(|it| it.owns_sequence) {
            parts.add::<S>(
                own(PartKind::Sequence),
                Ok(identity.sequence.clone().unwrap_or_default()),
            );
        }
        if let Some(identity) = identity.filter(|_| sequence.is_none()) {
            let native = identity.native.clone().filter(|_| self.is_native);
            let translated = || match identity.step {
                1.. => S::identity(self, name),
                _ => Err(format!("{} cannot count down", S::Rows::PRODUCT)),
            };
            if identity.step > 1 && native.is_none() {
                let label =
                    format!("the step of {}", PartKind::Identity.label(&self.table.name, name));
                parts.omissions.insert(Omission::new(
                    label,
                    format!("it counts in steps of 1, not {}", identity.step),
                ));
            }
            parts.add::<S>(own(PartKind::Identity), native.map_or_else(translated, Ok));
        } else if let Some(default) =
            column.default.as_ref().filter(|it| it.term != Some(Term::Null))
        {
            let is_verbatim = self.is_native && default.is_verbatim && !self.is_overridden(name);
            let value = self.value(default, Some(name));
            let sql = value.map(|sql| if is_verbatim { sql } else { S::default(sql, &chosen) });
            parts.add::<S>(part(PartKind::Default, name, &default.columns), sql);
        }
        if let Some(value) = &column.on_update {
            parts.add::<S>(own(PartKind::OnUpdate), self.value(value, Some(name)));
        }
        if let Some(comment) = &column.comment {
            parts.add::<S>(own(PartKind::Comment), Ok(S::literal(comment)));
        }
        if !column.members.is_empty() && !self.is_native && !self.is_overridden(name) {
            parts.omit(
                PartKind::Type,
                name,
                "a set is text there, whose members are not checked".to_owned(),
            );
        }
        if !column.labels.is_empty() && !chosen.has_labels && !self.is_overridden(name) {
            let labels = join(column.labels.iter().map(|label| S::literal(label)), ", ");
            let check = part(PartKind::Check, "", std::slice::from_ref(name));
            parts.add::<S>(check, Ok(format!("CHECK ({} IN ({labels}))", S::Rows::quote(name))));
        }
    }

    fn add_table(&self, parts: &mut Parts) {
        let (table, own) = (self.table, |kind| Part::new(kind, "", ""));
        if let Some(comment) = &table.comment {
            parts.add::<S>(own(PartKind::TableComment), Ok(S::literal(comment)));
        }
        if self.is_native && !table.native_options.is_empty() {
            parts.add::<S>(own(PartKind::Options), Ok(table.native_options.clone()));
        }
        let Some(clause) = table.native_partitioning.clone() else { return };
        if !self.is_native {
            return parts.omit(
                PartKind::Partitioning,
                "",
                "the target has one plain table".to_owned(),
            );
        }
        let kind =
            if S::has(PartKind::Partition) { PartKind::Options } else { PartKind::Partitioning };
        parts.add::<S>(own(kind), Ok(clause));
        for partition in &table.partitions {
            let own = Part::new(PartKind::Partition, &S::Rows::qualified(&partition.name), "");
            let parent = partition.parent.clone().map(|it| (it, Vec::new()));
            parts.add::<S>(Part { parent, ..own }, Ok(partition.native.clone()));
        }
    }

    fn add_check(&self, Check { name, expression, is_validated }: &Check, parts: &mut Parts) {
        if self.is_kept_by_type(expression) {
            return;
        }
        let ending = if *is_validated || !self.is_native { "" } else { " NOT VALID" };
        let sql = self.condition(expression).map(|test| format!("CHECK ({test}){ending}"));
        parts.add::<S>(part(PartKind::Check, name, &expression.columns), sql);
    }

    /// MariaDB's `json` is text with such a check.
    fn is_kept_by_type(&self, check: &Expression) -> bool {
        matches!(&check.term, Some(Term::Call(Function::IsJson, arguments))
            if matches!(&arguments[..], [Term::Column(name)] if self.type_of(name).ty == Type::Json))
    }

    fn add_foreign_key(&self, key: &ForeignKey, parent: Option<TableName>, parts: &mut Parts) {
        let list = |names: &[String]| join(names.iter().map(|name| S::Rows::quote(name)), ", ");
        let Some(parent) = parent else {
            let reason = format!("{} is not carried as a plain mirror", key.parent);
            return parts.omit(PartKind::ForeignKey, &key.name, reason);
        };
        let (options, lack) = S::foreign_key_options(key, self.is_native);
        if let Some(lack) = lack {
            let label =
                format!("a part of {}", PartKind::ForeignKey.label(&self.table.name, &key.name));
            parts.omissions.insert(Omission::new(label, lack));
        }
        let sql = format!(
            "FOREIGN KEY ({}) REFERENCES {} ({}){options}",
            list(&key.columns),
            S::Rows::qualified(&parent),
            list(&key.parent_columns)
        );
        let parent = Some((parent, key.parent_columns.clone()));
        parts.add::<S>(
            Part { parent, ..part(PartKind::ForeignKey, &key.name, &key.columns) },
            Ok(sql),
        );
    }
}
