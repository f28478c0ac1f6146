//! Works out what the target's schema should be. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use afterimage_model::{Result, TableName, Type};
use afterimage_schema::{ColumnSchema, Omission, Prerequisite, Schema, TableSchema};

use super::policy::{CopyPolicy, TYPE};
use super::table_plan::{PlannedColumn, TablePlan};
use super::{ChosenType, ColumnPlace, PartKind, SchemaDialect, TableWriter, naming};
use crate::Dialect;

#[derive(Default, PartialEq)]
pub(super) struct Plan {
    /// By the names that the pipeline's changes have.
    pub tables: BTreeMap<TableName, TablePlan>,
    pub prerequisites: Vec<Prerequisite>,
    pub omissions: BTreeSet<Omission>,
    /// The patterns of `copy.type` that match no column.
    pub unmatched: Vec<String>,
    pub invalid_date_setting: Option<&'static str>,
}

type ColumnName<'a> = (&'a TableName, &'a str);

/// Which column each one refers to, through a foreign key.
struct References<'a> {
    tables: HashMap<&'a TableName, &'a TableSchema>,
    parents: HashMap<ColumnName<'a>, ColumnName<'a>>,
    joined: HashSet<ColumnName<'a>>,
}

struct Planner<'a, S> {
    dialect: &'a S,
    policy: &'a CopyPolicy,
    is_native: bool,
    name_of: &'a dyn Fn(&TableName) -> TableName,
    references: References<'a>,
}

impl Plan {
    /// `name_of` gives a table's name at the target.
    pub fn new<S: SchemaDialect>(
        dialect: &S,
        schema: &Schema,
        policy: &CopyPolicy,
        name_of: &dyn Fn(&TableName) -> TableName,
    ) -> Result<Self> {
        let is_native = schema.syntax == S::SYNTAX;
        let planner =
            Planner { dialect, policy, is_native, name_of, references: References::of(schema) };
        let mut plan = Self {
            omissions: schema.omissions.iter().cloned().collect(),
            invalid_date_setting: schema.invalid_date_setting,
            ..Self::default()
        };
        let mut matched = HashSet::new();
        if is_native {
            plan.prerequisites.clone_from(&schema.prerequisites);
        } else {
            let lone = schema.sequences.iter().map(|it| format!("the sequence {}", it.name));
            plan.omissions.extend(lone.map(|label| Omission::new(label, "")));
        }
        for table in &schema.tables {
            matched
                .extend(table.columns.iter().flat_map(|it| policy.matching_types(&table.name, it)));
            let planned = planner.table(table, &mut plan).map_err(|error| error.at(&table.name))?;
            plan.tables.insert(table.name.clone(), planned);
        }
        let tables = plan.tables.values_mut().map(|table| (&table.name, &mut table.parts));
        naming::name_parts::<S>(&mut Vec::from_iter(tables));
        for table in plan.tables.values_mut() {
            table.parts.retain(|it| it.kind < PartKind::Check || !policy.skips(&it.name));
        }
        let unmatched = policy.types.iter().enumerate().filter(|(at, _)| !matched.contains(at));
        plan.unmatched =
            unmatched.map(|(_, (it, _))| format!("{} {it} matches no column", TYPE.key)).collect();
        Ok(plan)
    }
}

impl<'a> References<'a> {
    fn of(schema: &'a Schema) -> Self {
        let tables = schema.tables.iter().map(|table| (&table.name, table)).collect();
        let (mut parents, mut joined) = (HashMap::new(), HashSet::new());
        for table in &schema.tables {
            for key in &table.foreign_keys {
                for (own, theirs) in key.columns.iter().zip(&key.parent_columns) {
                    let ends = [(&table.name, own.as_str()), (&key.parent, theirs.as_str())];
                    parents.insert(ends[0], ends[1]);
                    joined.extend(ends);
                }
            }
        }
        Self { tables, parents, joined }
    }

    /// The column at the end of the chain of foreign keys that starts with this one, if that is another.
    fn root(&self, start: ColumnName<'a>) -> Option<(&'a TableSchema, &'a ColumnSchema)> {
        let mut seen = HashSet::from([start]);
        let chain = std::iter::successors(Some(start), |it| self.parents.get(it).copied());
        let (table, column) = chain.skip(1).take_while(|it| seen.insert(*it)).last()?;
        let table = self.tables.get(table)?;
        Some((table, table.column(column)?))
    }
}

impl<'a, S: SchemaDialect> Planner<'a, S> {
    fn table(&self, table: &'a TableSchema, plan: &mut Plan) -> Result<TablePlan> {
        let (mut columns, mut types) = (Vec::new(), Vec::new());
        for column in &table.columns {
            let root = self.references.root((&table.name, &column.column.name));
            let parent =
                root.map(|(table, column)| self.choose(table, column, None)).transpose()?;
            let (planned, mut chosen) =
                self.choose(table, column, root.map(|it| it.1).zip(parent))?;
            plan.prerequisites.append(&mut chosen.prerequisites);
            columns.push(planned);
            types.push(chosen);
        }
        let (dialect, name) = (self.dialect, (self.name_of)(&table.name));
        let writer = TableWriter { table, is_native: self.is_native, dialect, columns, types };
        let parent_name = |parent: &TableName| {
            self.references.tables.contains_key(parent).then(|| (self.name_of)(parent))
        };
        Ok(writer.plan(name, self.policy, &parent_name, &mut plan.omissions))
    }

    fn choose(
        &self,
        table: &'a TableSchema,
        column: &'a ColumnSchema,
        parent: Option<(&ColumnSchema, (PlannedColumn, ChosenType))>,
    ) -> Result<(PlannedColumn, ChosenType)> {
        let (name, carried) = (&column.column.name, table.carried());
        let sent_type = S::Rows::column_type(&column.column)?;
        let usual = match carried.position_of(name) {
            Some(position) => S::Rows::type_within(&carried, position)?,
            None => sent_type.clone(),
        };
        let forced = self.policy.matching_types(&table.name, column).pop();
        let chosen = match forced.map(|at| &self.policy.types[at].1) {
            Some(sql) if sql.to_lowercase().starts_with("bool") => {
                ChosenType::new(sql, Type::Boolean)
            }
            Some(sql) if column.column.ty == Type::Boolean => ChosenType::new(sql, Type::SmallInt),
            Some(sql) => ChosenType::new(with_fraction(sql, column.column.ty), column.column.ty),
            None => self.dialect.choose_type(&ColumnPlace {
                table,
                name: &(self.name_of)(&table.name),
                column,
                is_native: self.is_native,
                is_joined: self.references.joined.contains(&(&table.name, name.as_str())),
                holds_identities: column.identity.is_some()
                    || parent.as_ref().is_some_and(|(it, _)| it.identity.is_some()),
                usual: &usual,
                parent_type: parent.as_ref().map(|(_, (_, it))| it.sql.as_str()),
            }),
        };
        let (name, is_carried, is_forced) = (name.clone(), column.is_carried, forced.is_some());
        Ok((PlannedColumn { name, sent_type, usual, is_carried, is_forced }, chosen))
    }
}

/// A type of time that names no precision keeps the source's. The application would otherwise write
/// fractions of a second that have no way back.
fn with_fraction(sql: &str, source: Type) -> String {
    let is_bare = ["time", "timestamp", "timestamptz", "datetime"].contains(&&*sql.to_lowercase());
    match source {
        Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits) if is_bare => {
            format!("{sql}({})", digits.min(6))
        }
        _ => sql.to_owned(),
    }
}
