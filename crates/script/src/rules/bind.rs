//! Applies a rule to a table's definition. All that a rule reads is the row as it came.

use std::sync::Arc;

use afterimage_model::{Column, Mode, Storage, Table, Type};

use super::Rule;
use crate::diagnostic::Checked;
use crate::expression::{
    ChangeField, Compiler, Environment, Expr, Input, Scope, Value, count_arguments,
};
use crate::mapping::{Derivation, Draft, Filter, Formula, Mapping, OutputColumn};
use crate::names::{MissingNames, Name};
use crate::syntax::tree::{self, Expression, Form};

/// Stands for the columns of the source's key, in a rule's `key`.
const OWN_KEY: &str = "*";

struct RuleScope<'a> {
    table: &'a Table,
    missing: &'a mut MissingNames,
    read: Vec<usize>,
}

impl Scope for RuleScope<'_> {
    const FUNCTIONS: &'static [&'static str] =
        &["CHANGE_OPERATION", "CHANGE_TIME", "CHANGE_TRANSACTION", "CHANGE_USER"];

    fn call(&mut self, name: &Name, arguments: &[Expression]) -> Checked<(Expr, Type)> {
        const FIELDS: [(ChangeField, Type); 4] = [
            (ChangeField::Operation, Type::Text(None)),
            (ChangeField::Time, Type::TimestampTz(6)),
            (ChangeField::Transaction, Type::Text(None)),
            (ChangeField::User, Type::Text(None)),
        ];
        count_arguments(name, arguments.len(), 0..=0)?;
        let known = Self::FUNCTIONS.iter().copied();
        let (field, ty) = FIELDS[name.among(known, "there is no function named")?];
        Ok((Expr::Input(Input::Change(field)), ty))
    }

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
            let keeps_key =
                self.key.as_ref().is_none_or(|it| it.iter().any(|it| it.text == OWN_KEY));
            if table.key.contains(&position) && keeps_key && !is_hash {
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
        for (old, new) in self.rename.iter().filter(|it| self.stamp(&it.0, table).is_none()) {
            if let Some(Some(field)) = compiler.column(old).map(|position| &mut fields[position]) {
                field.column.name.clone_from(&new.text);
            }
        }
        for (name, written) in &self.compute {
            fields.push(compiler.field(&name.text, written, Type::Text(None))?);
        }

        let (key, named_key) = self.key(table, &fields)?;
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
        (mapping.operations, mapping.named_key) = (self.operations.clone(), named_key);
        if let Some(written) = &self.filter {
            let condition = compiler.condition(written)?;
            mapping.filter = Some(Filter(compiler.formula(condition, written)));
        }
        Ok(mapping)
    }

    /// The mode and the names of its columns, where `table` is what the rule is bound to.
    pub fn storage(&self, table: &Table) -> Storage {
        let mut storage = Storage::new(self.mode.map_or(Mode::Mirror, |(mode, _)| mode));
        for (old, new) in &self.rename {
            if let Some(position) = self.stamp(old, table) {
                storage.stamp_names[position].clone_from(&new.text);
            }
        }
        storage
    }

    /// Which of the mode's columns a name in `rename` means, if the table has no such column itself.
    fn stamp(&self, name: &Name, table: &Table) -> Option<usize> {
        let position = self.mode?.0.stamps().iter().position(|it| name.is(it.usual_name()));
        position.filter(|_| !table.columns.iter().any(|column| name.is(&column.name)))
    }

    /// The key, and the columns that the rule names for it. `fields` starts with a place for each of
    /// the table's columns.
    fn key(
        &self,
        table: &Table,
        fields: &[Option<OutputColumn>],
    ) -> Checked<(Vec<usize>, Vec<usize>)> {
        let Some(written) = &self.key else {
            return Ok((self.own_key(table, fields)?, Vec::new()));
        };
        let names = fields.iter().flatten().map(|field| field.column.name.as_str());
        // A feed may clear a table before it has shown any column.
        let (mut key, mut named, mut is_keyless) =
            (Vec::new(), Vec::new(), table.columns.is_empty());
        for name in written {
            let columns = match name.among(names.clone(), "the rule leaves no column") {
                Ok(position) => {
                    named.push(position);
                    vec![position]
                }
                Err(_) if name.text == OWN_KEY => {
                    is_keyless |= table.key.is_empty();
                    self.own_key(table, fields)?
                }
                Err(_) if table.columns.is_empty() => Vec::new(),
                Err(unknown) => return Err(unknown),
            };
            key.extend(Vec::from_iter(columns.into_iter().filter(|it| !key.contains(it))));
        }
        Ok((if is_keyless { Vec::new() } else { key }, named))
    }

    fn own_key(&self, table: &Table, fields: &[Option<OutputColumn>]) -> Checked<Vec<usize>> {
        let moved = |&position: &usize| match fields[position] {
            Some(_) => Ok(fields[..position].iter().flatten().count()),
            None => Err(self.table.span.error(
                format!(
                    "this rule drops {}, of the key of {}",
                    table.columns[position].name, table.name
                ),
                "keep it, mask it with HASH, or name another key with key = […]",
            )),
        };
        table.key.iter().map(moved).collect()
    }
}
