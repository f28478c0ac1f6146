//! Compiles statements.

use std::collections::HashSet;

use super::place::Place;
use super::program::{Program, Register, Send, Step};
use super::scope::Names;
use super::{Script, Subject};
use crate::expression::{Compiler, Expr, Value};
use crate::fault::{Checked, Span};
use crate::mapping::Formula;
use crate::names::Missing;
use crate::syntax::tree::{Block, Expression, Field, Statement};

impl Script {
    pub(crate) fn compile(
        &self,
        subject: Option<Subject>,
        missing: &mut Missing,
    ) -> Checked<Program> {
        let names = Names {
            script: self,
            subject,
            missing,
            program: Program {
                description: subject.and_then(|it| it.description),
                ..Program::default()
            },
            assigned: HashSet::new(),
            read: Vec::new(),
            callers: Vec::new(),
            depth: 0,
        };
        let (mut compiler, mut steps) = (Compiler::new(names, &self.hash_key), Vec::new());
        match &self.body {
            Some(body) => compiler.block(body, &mut steps)?,
            None => steps.extend((0..self.destinations.len()).map(|destination| {
                let send = Send { destination, description: None, slots: None };
                compiler.step_for(send, Span::default())
            })),
        }
        if let Some(fault) = steps.iter().find_map(Step::certain_fault) {
            return Err(fault.clone());
        }
        let sends = compiler.scope.program.sends.clone();
        if subject.is_none() {
            for procedure in &self.procedures {
                compiler.call_procedure(&procedure.name, &mut Vec::new())?;
            }
        }
        let program = Program { steps, sends, ..compiler.scope.program };
        match program.rewritten.first() {
            Some((_, span)) if program.sends.iter().any(|send| send.slots.is_some()) => Err(span
                .fault(
                    "this changes the record, and the script also maps it with APPLY",
                    "assign to the target description's field instead",
                )),
            _ => Ok(program),
        }
    }
}

impl Compiler<'_, Names<'_>> {
    pub(super) fn block(&mut self, block: &Block, steps: &mut Vec<Step>) -> Checked<()> {
        self.scope.depth += 1;
        for statement in block {
            match statement {
                Statement::Assign(field, value) => steps.extend(self.assign(field, value)?),
                Statement::Call(name, arguments) => self.statement(name, arguments, steps)?,
                Statement::Branch(arms, otherwise) => self.branch(arms, otherwise, steps)?,
            }
        }
        self.scope.depth -= 1;
        Ok(())
    }

    /// An arm that cannot be taken for this table is left out, and one that must be is the last.
    fn branch<'b>(
        &mut self,
        written: &'b [(Expression, Block)],
        mut otherwise: &'b Block,
        steps: &mut Vec<Step>,
    ) -> Checked<()> {
        let mut arms = Vec::new();
        for (condition, block) in written {
            let expr = self.condition(condition)?;
            match (&expr, self.scope.subject) {
                (Expr::Constant(value), Some(_)) if *value != Value::Absent => {
                    if value.holds() == Some(true) {
                        otherwise = block;
                        break;
                    }
                }
                _ => {
                    let mut inner = Vec::new();
                    self.block(block, &mut inner)?;
                    arms.push((expr, condition.span, inner));
                }
            }
        }
        if arms.is_empty() {
            return self.block(otherwise, steps);
        }
        let mut last = Vec::new();
        self.block(otherwise, &mut last)?;
        steps.push(Step::Branch(arms, last));
        Ok(())
    }

    fn assign(&mut self, field: &Field, written: &Expression) -> Checked<Option<Step>> {
        if field.is_before {
            return Err(field
                .span
                .fault("a before image cannot be assigned to", "leave out @BEFORE"));
        }
        let (place, span) = (self.scope.place(field)?, field.span.to(written.span));
        self.scope.read.clear();
        let value = self.compile(written)?;
        Ok(Some(match place {
            Place::Variable(variable) => Step::Set(Register::Variable(variable), value.expr, span),
            Place::Described(description, column) => {
                let script = self.scope.script;
                let slot = script.slots(description).start + column;
                self.scope.assigned.insert(slot);
                let ty = script.descriptions[description].table.columns[column].ty;
                Step::Set(Register::Slot(slot), value.convert(ty)?, span)
            }
            Place::Column(column, ty) => {
                self.scope.program.rewritten.push((column, span));
                let inputs = std::mem::take(&mut self.scope.read);
                Step::Rewrite(column, Formula { expr: value.convert(ty)?, inputs, span })
            }
            Place::Unseen => return Ok(None),
            Place::Unavailable(fault) => Step::Fail(fault),
        }))
    }
}
