//! Makes a table with the parts that it is to have before its load.

use afterimage_model::{Error, Result, Table, TableName};
use afterimage_schema::TableSchema;

use super::table_plan::TablePlan;
use super::{Part, PartKind, SchemaDialect};
use crate::Dialect;
use crate::draft::join;

pub(super) struct Creation {
    name: TableName,
    pub statement: String,
    /// Those of the statement, and then those that follow it.
    pub parts: Vec<Part>,
    inline: usize,
}

impl Creation {
    /// It leaves out those of `parts` that come after the load.
    pub fn new<S: SchemaDialect>(plan: &TablePlan, key: &[String], parts: Vec<Part>) -> Self {
        let (mut parts, rest): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|it| S::is_inline(it.kind));
        let usual =
            format!("PRIMARY KEY ({})", join(key.iter().map(|it| S::Rows::quote(it)), ", "));
        let clause = plan.native_key.as_ref().filter(|_| plan.key == key).unwrap_or(&usual);
        let statement =
            S::create_table(&plan.name, &parts, (!key.is_empty()).then_some((clause, key)));
        let inline = parts.len();
        parts.extend(rest.into_iter().filter(|it| it.kind.is_early()));
        Self { name: plan.name.clone(), statement, parts, inline }
    }

    /// What to try for a table as the changes have it, which may be older than the plan. The first has
    /// all that fits. Should the target refuse that, the others have less and less, and a later round
    /// finds out what is at fault.
    pub fn attempts<S: SchemaDialect>(plan: &TablePlan, source: &Table) -> Result<[Self; 3]> {
        let key = Vec::from_iter(source.key_names().map(str::to_owned));
        let (mut plain, mut fitting) = (Vec::new(), Vec::new());
        for (position, column) in source.columns.iter().enumerate() {
            let at_column = |error: Error| error.at(format!("column {}", column.name));
            let (name, planned) = (&column.name, plan.column(&column.name));
            let sent_type = S::Rows::column_type(column).map_err(at_column)?;
            fitting.extend(
                planned.filter(|it| it.is_forced || it.sent_type == sent_type).map(|_| name),
            );
            let forced = planned.filter(|it| it.is_forced);
            let ty =
                match forced.and_then(|_| super::column_part(&plan.parts, PartKind::Type, name)) {
                    Some(forced) => forced.to_owned(),
                    None => S::Rows::type_within(source, position).map_err(at_column)?,
                };
            plain.push(Part::new(PartKind::Type, name, ty));
            plain.extend(
                (!column.nullable || key.contains(name))
                    .then(|| Part::new(PartKind::NotNull, name, "")),
            );
        }
        fitting.extend(plan.columns.iter().filter(|it| !it.is_carried).map(|it| &it.name));
        let fits = |part: &&Part| part.columns.iter().all(|name| fitting.contains(&name));
        let mut whole = Vec::from_iter(plan.parts.iter().filter(fits).cloned());
        // A generated column is nothing without its expression.
        let is_made = |name: &String| {
            source.column(name).is_some()
                || super::column_part(&whole, PartKind::Generation, name).is_some()
        };
        whole = Vec::from_iter(whole.iter().filter(|it| it.columns.iter().all(is_made)).cloned());
        let lacking = Vec::from_iter(
            plain.iter().filter(|it| !whole.iter().any(|part| part.is(it))).cloned(),
        );
        whole.extend(lacking);
        let is_essential = |part: &&Part| match part.kind {
            PartKind::Type | PartKind::NotNull => source.column(&part.name).is_some(),
            kind => matches!(kind, PartKind::Options | PartKind::Partition),
        };
        let essential = Vec::from_iter(whole.iter().filter(is_essential).cloned());
        Ok([whole, essential, plain].map(|parts| Self::new::<S>(plan, &key, parts)))
    }

    /// The statements for the parts that a `CREATE TABLE` cannot have.
    pub fn follow_up<S: SchemaDialect>(&self, dialect: &S) -> Result<Vec<String>> {
        dialect.alter_table(&TableSchema::new(self.name.clone()), self.inline_parts(), &self.parts)
    }

    pub fn inline_parts(&self) -> &[Part] {
        &self.parts[..self.inline]
    }
}
