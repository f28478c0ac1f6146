//! Conditions that stand in a setting, such as the one that chooses a record's layout.

use std::fmt;
use std::sync::Arc;

use afterimage_model::{Condition, Conditions, Result, Row, Table, Type};
use afterimage_settings::Settings;

use crate::diagnostic::{Checked, File, Span};
use crate::expression::{Compiler, Environment, Expr, Input, Inputs, Scope, Value};
use crate::syntax::tree::FieldRef;
use crate::syntax::{Excerpt, Hyphens, Parser};

/// Compiles conditions in the rules' expression language. A name may have hyphens, as in COBOL.
pub struct ConditionCompiler {
    environment: Environment,
}

impl ConditionCompiler {
    pub fn new(settings: &Settings) -> Result<Self> {
        Ok(Self { environment: Environment::new(settings)? })
    }

    fn check(&self, file: &Arc<File>, table: &Table) -> Checked<RowCondition> {
        let excerpt = Excerpt::whole(&file.content);
        let written = Parser::new(&excerpt, Hyphens::InNames).whole_expression()?;
        let scope = RowScope::new(table);
        let mut compiler = Compiler::new(scope, &self.environment);
        let (expr, span) = (compiler.condition(&written)?, written.span);
        if expr.reads_metadata() {
            let message = "this condition can read only the record's fields";
            return Err(span.error(message, "test the broker's metadata in a rule's filter"));
        }
        Ok(RowCondition { file: file.clone(), expr, span, inputs: compiler.scope.inputs })
    }
}

/// It leaves out the environment, which holds a secret.
impl fmt::Debug for ConditionCompiler {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("ConditionCompiler").finish_non_exhaustive()
    }
}

impl Conditions for ConditionCompiler {
    fn compile(&self, text: &str, place: &str, table: &Arc<Table>) -> Result<Arc<dyn Condition>> {
        let file = File::of_setting(place, text);
        Ok(Arc::new(self.check(&file, table).map_err(|it| file.usage_error(it))?))
    }
}

/// The columns of one row, by their names alone.
pub(crate) struct RowScope<'a> {
    table: &'a Table,
    inputs: Vec<usize>,
}

impl<'a> RowScope<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, inputs: Vec::new() }
    }
}

impl Scope for RowScope<'_> {
    fn field(&mut self, field: &FieldRef) -> Checked<(Expr, Type)> {
        if field.owner.is_some() || field.is_before {
            let fix = "write the field's name alone";
            return Err(field.span.error("this condition reads one record", fix));
        }
        let position = field.name.column_of(self.table)?;
        if !self.inputs.contains(&position) {
            self.inputs.push(position);
        }
        Ok((Expr::Input(Input::Column(position)), self.table.columns[position].ty))
    }
}

struct RowCondition {
    file: Arc<File>,
    expr: Expr,
    span: Span,
    inputs: Vec<usize>,
}

impl Condition for RowCondition {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn holds(&self, row: &Row) -> Result<bool> {
        let lacking = || {
            let fix = "test only fields that every record has";
            self.span.rejection("this reads a field that the record lacks", fix)
        };
        let outcome = self.expr.evaluate(row).and_then(|value| value.holds().ok_or_else(lacking));
        outcome.map_err(|diagnostic| self.file.error(diagnostic))
    }
}

impl Inputs for Row {
    fn get(&self, input: Input) -> Value<'_> {
        match input {
            Input::Column(position) => Row::get(self, position).into(),
            _ => Value::Absent,
        }
    }
}
