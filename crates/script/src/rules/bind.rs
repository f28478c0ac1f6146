//! Applies a rule to a table's definition. All that a rule reads is the row as it came.

use std::sync::Arc;

use afterimage_model::{Column, Table, Type};

use super::Rule;
use crate::diagnostic::Checked;
use crate::expression::{Compiler, Environment, Expr, Input, Scope, Value};
use crate::mapping::{Derivation, Draft, Filter, Formula, Mapping, OutputColumn};
use crate::names::{MissingNames, Name};
use crate::syntax::tree::{self, Expression, Form};

struct RuleScope<'a> {
    table: &'a Table,
    missing: &'a mut MissingNames,
    read: Vec<usize>,
}

impl Scope for RuleScope<'_> {
    fn field(&mut self, field: &tree::FieldRef) -> Checked<(Expr, Type)> {
        if field.owner.is_some() || field.is_before {
            let fix = "write the column's name alone; a script can compare old and new values";
            return Err(field.span.error("a rule reads one row of one table", fix));
        }
        let Some(position) = self.missing.column(&field.name, self.table) else {
            return Ok((Expr::Constant(Value::Absent), Type::Untyped));
        };
        if !self.read.contains(&position) {
            self.read.push(position);
        }
        Ok((Expr::Input(Input::Column(position)), self.table.columns[position].ty))
    }
}

impl Compiler<'_, RuleScope<'_>> {
    fn column(&mut self, name: &Name) -> Option<usize> {
        self.scope.missing.column(name, self.scope.table)
    }

    fn formula(&mut self, expr: Expr, written: &Expression) -> Formula {
        Formula::new(expr, std::mem::take(&mut self.scope.read), written.span)
    }

    /// `None` while a column that it reads is missing. A null has the type `fallback`.
    fn field(
        &mut self,
        name: &str,
        written: &Expression,
        fallback: Type,
    ) -> Checked<Option<OutputColumn>> {
        let missed = self.scope.missing.0.len();
        let typed = self.compile(written)?;
        let is_null = matches!(typed.expr, Expr::Constant(Value::Null));
        let column = Column::new(name, if is_null { fallback } else { typed.ty });
        let derivation = Derivation::Computed(self.formula(typed.expr, written));
        Ok((self.scope.missing.0.len() == missed).then_some(OutputColumn { column, derivation }))
    }
}

impl Rule {
    pub fn bind(
        &self,
        table: &Arc<Table>,
        environment: &Environment,
        missing: &mut MissingNames,
    ) -> Checked<Mapping> {
        let mut compiler =
            Compiler::new(RuleScope { table, missing, read: Vec::new() }, environment);
        let mut fields: Vec<_> = Draft::of(table).fields.into_iter().map(Some).collect();
        for (name, written) in &self.mask {
            let Some(position) = compiler.column(name) else { continue };
            let Column { name: spelled, ty, .. } = &table.columns[position];
            fields[position] = compiler.field(spelled, written, *ty)?;
            fields[position].iter_mut().for_each(|it| it.column.id = table.columns[position].id);
            let is_hash = matches!(&written.form, Form::Call(function, _) if function.is("HASH"));
            if table.key.contains(&position) && self.key.is_none() && !is_hash {
                return Err(name.span.error(
                    format!(
                        "{spelled} is in the key of {}, so masked rows may collide",
                        table.name
                    ),
                    "mask it with HASH, or say which columns are the key with key = […]",
                ));
            }
        }
        let named = self.keep.as_ref().unwrap_or(&self.drop);
        let listed: Vec<_> = named.iter().filter_map(|name| compiler.column(name)).collect();
        for (position, field) in fields.iter_mut().enumerate() {
            field.take_if(|_| listed.contains(&position) != self.keep.is_some());
        }
        for (old, new) in &self.rename {
            if let Some(Some(field)) = compiler.column(old).map(|position| &mut fields[position]) {
                field.column.name.clone_from(&new.text);
            }
        }
        for (name, written) in &self.compute {
            fields.push(compiler.field(&name.text, written, Type::Text(None))?);
        }

        let key = self.key(table, &fields)?;
        let draft = Draft {
            name: self.rename(&table.name),
            fields: fields.into_iter().flatten().collect(),
            key,
        };
        if draft.fields.is_empty()
            && !table.columns.is_empty()
            && compiler.scope.missing.0.is_empty()
        {
            let message = format!("this rule leaves {} no column", table.name);
            return Err(self.table.span.error(message, "leave the table out with --tables"));
        }
        let mut mapping = draft.finish(table, &self.file, self.table.span)?;
        mapping.operations = self.operations.clone();
        if let Some(written) = &self.filter {
            let condition = compiler.condition(written)?;
            mapping.filter = Some(Filter(compiler.formula(condition, written)));
        }
        Ok(mapping)
    }

    /// `fields` starts with a place for each of the table's columns.
    fn key(&self, table: &Table, fields: &[Option<OutputColumn>]) -> Checked<Vec<usize>> {
        let names = fields.iter().flatten().map(|field| field.column.name.as_str());
        match &self.key {
            // A feed may clear a table before it has shown any column.
            _ if table.columns.is_empty() => Ok(Vec::new()),
            Some(key) => {
                key.iter().map(|it| it.among(names.clone(), "the rule leaves no column")).collect()
            }
            None => (table.key.iter())
                .map(|&position| match fields[position] {
                    Some(_) => Ok(fields[..position].iter().flatten().count()),
                    None => Err(self.table.span.error(
                        format!(
                            "this rule drops {}, of the key of {}",
                            table.columns[position].name, table.name
                        ),
                        "keep it, mask it with HASH, or name another key with key = […]",
                    )),
                })
                .collect(),
        }
    }
}
