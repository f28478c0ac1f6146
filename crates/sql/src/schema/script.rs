//! The statements that make a whole schema, for a person to read or to run.

use std::collections::BTreeSet;

use afterimage_model::{Result, TableName};
use afterimage_schema::{Schema, TableSchema};
use afterimage_settings::Settings;

use super::creation::Creation;
use super::plan::Plan;
use super::policy::CopyPolicy;
use super::{PartKind, SchemaDialect};
use crate::Dialect;

/// `name_of` gives a table's name at the target.
pub fn script<S: SchemaDialect>(
    dialect: &S,
    schema: &Schema,
    settings: &Settings,
    name_of: &dyn Fn(&TableName) -> TableName,
) -> Result<String> {
    write(dialect, &Plan::new(dialect, schema, &CopyPolicy::new(settings)?, name_of)?)
}

pub(super) fn write<S: SchemaDialect>(dialect: &S, plan: &Plan) -> Result<String> {
    let schemas = BTreeSet::from_iter(plan.tables.values().map(|table| &table.name.schema));
    let schemas = schemas.into_iter().filter(|name| !name.is_empty());
    let mut first = Vec::from_iter(
        schemas.map(|it| format!("CREATE SCHEMA IF NOT EXISTS {}", S::Rows::quote(it))),
    );
    first.extend(
        plan.prerequisites.iter().filter(|it| !it.is_amendment).map(|it| it.statement.clone()),
    );
    let (mut groups, mut indexes, mut foreign_keys) = (vec![first], Vec::new(), Vec::new());
    for table in plan.tables.values() {
        let creation = Creation::new::<S>(table, &table.key, table.parts.clone());
        groups.push([vec![creation.statement.clone()], creation.follow_up(dialect)?].concat());
        let (mut before, empty) = (creation.parts, TableSchema::new(table.name.clone()));
        for (is_foreign_key, statements) in [(false, &mut indexes), (true, &mut foreign_keys)] {
            let is_next = |kind| (kind == PartKind::ForeignKey) == is_foreign_key;
            let next = table.parts.iter().filter(|it| is_next(it.kind) && !before.contains(it));
            let after = Vec::from_iter(before.iter().chain(next).cloned());
            statements.extend(dialect.alter_table(&empty, &before, &after)?);
            before = after;
        }
    }
    let block =
        |statements: &[String]| String::from_iter(statements.iter().map(|sql| format!("{sql};\n")));
    let mut blocks = Vec::from_iter(groups.iter().filter(|it| !it.is_empty()).map(|it| block(it)));
    if !(indexes.is_empty() && foreign_keys.is_empty()) {
        blocks.push(format!("-- After the load:\n{}{}", block(&indexes), block(&foreign_keys)));
    }
    if !plan.omissions.is_empty() {
        // A name may hold a line break, which would end the comment.
        let lines = plan
            .omissions
            .iter()
            .map(|it| format!("--   {}\n", it.to_string().replace(['\n', '\r'], " ")));
        blocks.push(format!("-- Not carried:\n{}", String::from_iter(lines)));
    }
    Ok(blocks.join("\n"))
}
