//! What rules and scripts leave of a schema.
//!
//! A column keeps what the schema says of it only if it reaches the target as an exact copy, under
//! any name. An index or a constraint stays only if all of its columns do.

use std::collections::HashMap;

use afterimage_model::{Lineage, Result, Table, TableName};

use crate::{ColumnSchema, Expression, Index, IndexKey, Omission, Schema, TableSchema};

const CHANGED: &str = "a rule changes or leaves out one of its columns";

/// A table's name at the target, and those of its columns that arrive unchanged.
struct Names {
    table: TableName,
    columns: HashMap<String, String>,
}

impl Schema {
    /// `lineage` gives the tables that the rules make of one of the source's.
    pub fn reshaped(
        mut self,
        mut lineage: impl FnMut(Table) -> Result<Vec<Lineage>>,
    ) -> Result<Self> {
        let (mut names, mut kept) = (HashMap::new(), Vec::new());
        for table in std::mem::take(&mut self.tables) {
            let carried = table.carried();
            let (mirrors, others): (Vec<_>, Vec<_>) = (lineage(carried.clone())?.into_iter())
                .partition(|it| it.table.storage.is_plain() && !it.is_historical);
            for other in others {
                let label =
                    format!("the indexes, constraints and defaults of {}", other.table.name);
                self.omissions.push(Omission::new(label, "it is no plain mirror of its source"));
            }
            for output in mirrors {
                let of_output = Names::new(&table, &carried, &output);
                kept.push((table.clone(), output.table, of_output.columns.clone()));
                names.entry(table.name.clone()).or_insert(of_output);
            }
        }
        for (table, output, columns) in kept {
            let own = Names { table: output.name.clone(), columns };
            let mut omit = |kind: &str, name: &str| {
                let label = format!("the {kind} {name} of {}", table.name);
                self.omissions.push(Omission::new(label, CHANGED));
            };
            self.tables.push(own.table(&table, &output, &names, &mut omit));
        }
        Ok(self)
    }
}

impl Names {
    fn new(table: &TableSchema, carried: &Table, output: &Lineage) -> Self {
        let mut columns = HashMap::new();
        for (column, source) in output.table.columns.iter().zip(&output.copies) {
            if let Some(source) =
                source.map(|at| &carried.columns[at]).filter(|it| it.ty == column.ty)
            {
                columns.entry(source.name.clone()).or_insert_with(|| column.name.clone());
            }
        }
        // No rule can name a column that is not carried.
        for ColumnSchema { column, generation, .. } in
            table.columns.iter().filter(|it| !it.is_carried)
        {
            let mut inputs = generation.iter().flat_map(|it| &it.expression.columns);
            if inputs.all(|name| columns.contains_key(name)) {
                columns.insert(column.name.clone(), column.name.clone());
            }
        }
        Self { table: output.table.name.clone(), columns }
    }

    fn all(&self, names: &[String]) -> Option<Vec<String>> {
        names.iter().map(|name| self.columns.get(name).cloned()).collect()
    }

    fn expression(&self, old: &Expression) -> Option<Expression> {
        let mut new = Expression { columns: self.all(&old.columns)?, ..old.clone() };
        new.is_verbatim &= new.columns == old.columns;
        let rename = |name: &mut String| {
            self.columns.get(name).into_iter().for_each(|it| name.clone_from(it))
        };
        new.term.iter_mut().for_each(|term| term.rename_columns(&rename));
        Some(new)
    }

    fn index(&self, old: &Index) -> Option<Index> {
        let mut new = Index { columns: self.all(&old.columns)?, ..old.clone() };
        new.native = new.native.filter(|_| new.columns == old.columns);
        for part in &mut new.parts {
            part.key = match &part.key {
                IndexKey::Column(name) => IndexKey::Column(self.columns.get(name)?.clone()),
                IndexKey::Expression(it) => IndexKey::Expression(self.expression(it)?),
            };
        }
        if let Some(condition) = &mut new.condition {
            *condition = self.expression(condition)?;
        }
        Some(new)
    }

    /// In the source's order, and then those that the rules make.
    fn columns(
        &self,
        old: &TableSchema,
        output: &Table,
        omit: &mut impl FnMut(&str, &str),
    ) -> Vec<ColumnSchema> {
        let mut columns = Vec::new();
        for source in &old.columns {
            let own_name = &source.column.name;
            let Some(name) = self.columns.get(own_name) else {
                columns.extend(output.column(own_name).cloned().map(ColumnSchema::new));
                if !source.is_carried {
                    omit("generated column", own_name);
                }
                continue;
            };
            let mut new = source.clone();
            new.column = output.column(name).unwrap_or(&source.column).clone();
            let default = new.default.iter().map(|it| ("default", it));
            let generation = new.generation.iter().map(|it| ("expression", &it.expression));
            for (kind, _) in
                default.chain(generation).filter(|(_, it)| self.all(&it.columns).is_none())
            {
                omit(&format!("{kind} for"), own_name);
            }
            new.default = new.default.and_then(|it| self.expression(&it));
            new.generation = new.generation.and_then(|mut it| {
                it.expression = self.expression(&it.expression)?;
                Some(it)
            });
            if let Some(identity) = new.identity.as_mut().filter(|_| old.name != self.table) {
                // A table can own only a sequence of its own schema.
                identity.owns_sequence &= old.name.schema == self.table.schema;
            }
            columns.retain(|it: &ColumnSchema| it.column.name != *name);
            columns.push(new);
        }
        let mut seen = std::collections::HashSet::new();
        columns.extend(output.columns.iter().cloned().map(ColumnSchema::new));
        columns.retain(|it| seen.insert(it.column.name.clone()));
        columns
    }

    fn table(
        &self,
        old: &TableSchema,
        output: &Table,
        all: &HashMap<TableName, Names>,
        omit: &mut impl FnMut(&str, &str),
    ) -> TableSchema {
        let mut new = TableSchema::new(self.table.clone());
        new.columns = self.columns(old, output, omit);
        let key = Vec::from_iter(output.key_names().map(str::to_owned));
        let own_key = old.primary_key.as_ref().and_then(|it| self.index(it));
        new.primary_key = own_key.filter(|it| it.columns == key);
        new.primary_key = new.primary_key.or((!key.is_empty()).then(|| Index::on(&key)));
        (new.comment, new.native_options) = (old.comment.clone(), old.native_options.clone());
        for index in &old.indexes {
            match self.index(index) {
                Some(index) => new.indexes.push(index),
                None => omit("index", &index.name),
            }
        }
        for check in &old.checks {
            match self.expression(&check.expression) {
                Some(expression) => new.checks.push(crate::Check { expression, ..check.clone() }),
                None => omit("check", &check.name),
            }
        }
        for key in &old.foreign_keys {
            // One whose parent is not carried is left for the target to report.
            let parent = all.get(&key.parent);
            let parent_columns =
                parent.map_or(Some(key.parent_columns.clone()), |it| it.all(&key.parent_columns));
            match self.all(&key.columns).zip(parent_columns) {
                Some((columns, parent_columns)) => new.foreign_keys.push(crate::ForeignKey {
                    columns,
                    parent: parent.map_or(&key.parent, |it| &it.table).clone(),
                    parent_columns,
                    ..key.clone()
                }),
                None => omit("foreign key", &key.name),
            }
        }
        let is_unchanged =
            |it: &ColumnSchema| self.columns.get(&it.column.name) == Some(&it.column.name);
        if old.native_partitioning.is_some() && !old.columns.iter().all(is_unchanged) {
            omit("partitioning", "clause");
        } else {
            new.native_partitioning = old.native_partitioning.clone();
            new.partitions = Vec::from_iter(old.partitions.iter().cloned().map(|mut partition| {
                for name in partition.parent.iter_mut().chain([&mut partition.name]) {
                    *name = self.partition_name(&old.name, name);
                }
                partition
            }));
        }
        new
    }

    /// A partition goes where its table does, so that two copies of a table can both have it.
    fn partition_name(&self, table: &TableName, partition: &TableName) -> TableName {
        let schema =
            if table.schema == self.table.schema { &partition.schema } else { &self.table.schema };
        match table.table == self.table.table {
            true => TableName::new(schema, &partition.table),
            false => TableName::new(schema, format!("{}_{}", self.table.table, partition.table)),
        }
    }
}
