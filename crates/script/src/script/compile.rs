//! Compiles a script's statements into the program for one table.

use std::collections::HashSet;

use super::program::{Program, Register, SendTarget, Step};
use super::scope::{Place, ScriptScope, word};
use super::{Description, Script, Subject};
use crate::diagnostic::{Checked, Span};
use crate::expression::{Compiler, Expr, Value, count_arguments};
use crate::mapping::Formula;
use crate::names::{MissingNames, Name, columns, position};
use crate::syntax::DEEPEST;
use crate::syntax::tree::{Block, Expression, FieldRef, Statement};

const STATEMENTS: [&str; 8] = [
    "REPLICATE",
    "APPLY",
    "CALLPROC",
    "CDC_SET_METADATA",
    "SETURL",
    "SETURLKEY",
    "SETIMAGE",
    "OUTMSG",
];

impl Script {
    pub(crate) fn compile(
        &self,
        subject: Option<Subject>,
        missing: &mut MissingNames,
    ) -> Checked<Program> {
        let names = ScriptScope {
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
        let (mut compiler, mut steps) = (Compiler::new(names, &self.environment), Vec::new());
        match &self.body {
            Some(body) => compiler.block(body, &mut steps)?,
            None => steps.extend((0..self.destinations.len()).map(|destination| {
                let send = SendTarget { destination, description: None, slots: None };
                compiler.step_for(send, Span::default())
            })),
        }
        if let Some(diagnostic) = steps.iter().find_map(Step::certain_error) {
            return Err(diagnostic.clone());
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
                .error(
                    "this changes the record, and the script also maps it with APPLY",
                    "assign to the target description's field instead",
                )),
            _ => Ok(program),
        }
    }
}

impl Compiler<'_, ScriptScope<'_>> {
    fn block(&mut self, block: &Block, steps: &mut Vec<Step>) -> Checked<()> {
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

    fn assign(&mut self, field: &FieldRef, written: &Expression) -> Checked<Option<Step>> {
        if field.is_before {
            return Err(field
                .span
                .error("a before image cannot be assigned to", "leave out @BEFORE"));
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
                Step::Rewrite(column, Formula::new(value.convert(ty)?, inputs, span))
            }
            Place::Unseen => return Ok(None),
            Place::Unavailable(diagnostic) => Step::Fail(diagnostic),
        }))
    }

    fn statement(
        &mut self,
        name: &Name,
        arguments: &[Expression],
        steps: &mut Vec<Step>,
    ) -> Checked<()> {
        self.count_part(name.span)?;
        let count = |wanted| count_arguments(name, arguments.len(), wanted);
        let statement =
            STATEMENTS[name.among(STATEMENTS.into_iter(), "there is no statement named")?];
        let step = match statement {
            "CALLPROC" => {
                count(1..=1)?;
                return self.call_procedure(&word(&arguments[0])?, steps);
            }
            "REPLICATE" => count(1..=2).and_then(|()| self.send(name, arguments, false))?,
            "APPLY" => count(2..=2).and_then(|()| self.send(name, arguments, true))?,
            "SETIMAGE" => {
                count(1..=1)?;
                let images = ["BEFORE", "AFTER"].into_iter();
                Step::ReadBefore(
                    word(&arguments[0])?.among(images, "there is no image named")? == 0,
                )
            }
            "OUTMSG" => {
                count(1..=usize::MAX)?;
                let parts = arguments.iter().map(|part| Ok(self.compile(part)?.expr));
                Step::Log(parts.collect::<Checked<_>>()?)
            }
            _ => {
                count(2..=2)?;
                let first = word(&arguments[0])?;
                let register = match statement {
                    "SETURL" => Register::Url(self.kafka_destination(&first)?),
                    "SETURLKEY" => {
                        self.scope.program.key_set_at = Some(name.span);
                        Register::Key(self.destination(&first)?)
                    }
                    _ if first.is("user_data") => Register::UserData,
                    _ => {
                        return Err(first
                            .span
                            .error("only user_data can be set", "write user_data"));
                    }
                };
                Step::Set(register, self.compile(&arguments[1])?.expr, arguments[1].span)
            }
        };
        steps.push(step);
        Ok(())
    }

    fn call_procedure(&mut self, name: &Name, steps: &mut Vec<Step>) -> Checked<()> {
        let procedures = &self.scope.script.procedures;
        let names = procedures.iter().map(|it| it.name.text.as_str());
        let called = name.among(names, "there is no PROC named")?;
        if self.scope.callers.contains(&called) {
            let message = format!("{} comes to call itself", name.text);
            return Err(name.span.error(message, "write it without recursion"));
        } else if self.scope.depth >= DEEPEST {
            let message = format!("this call is nested more than {DEEPEST} deep");
            return Err(name.span.error(message, "simplify it"));
        }
        self.scope.callers.push(called);
        self.block(&procedures[called].body, steps)?;
        self.scope.callers.pop();
        Ok(())
    }

    fn destination(&self, name: &Name) -> Checked<usize> {
        let names = self.scope.script.destinations.iter().map(|it| it.name.text.as_str());
        name.among(names, "PROCESS INTO lists no target named")
    }

    fn kafka_destination(&self, name: &Name) -> Checked<usize> {
        let destination = self.destination(name)?;
        if self.scope.script.destinations[destination].url.is_none() {
            return Err(name.span.error("only a Kafka URL can be changed", "declare it with one"));
        }
        Ok(destination)
    }

    fn send(&mut self, verb: &Name, arguments: &[Expression], is_mapped: bool) -> Checked<Step> {
        let script = self.scope.script;
        let destination = self.destination(&word(&arguments[0])?)?;
        let named = arguments.get(1).map(|it| script.description_named(&word(it)?)).transpose()?;
        let description = named.filter(|_| named != self.scope.own_description());
        let span = verb.span.to(arguments[arguments.len() - 1].span);
        let slots = description.filter(|_| is_mapped).map(|at| script.slots(at));
        if let (Some(at), Some(Subject { table, description: own, .. })) =
            (description, self.scope.subject)
        {
            let Description { alias, table: wanted, .. } = &script.descriptions[at];
            let lacks = |&(column, name): &(usize, &str)| match &slots {
                Some(slots) => !self.scope.assigned.contains(&(slots.start + column)),
                None => own.is_some() && position(name, columns(table)).is_none(),
            };
            let lacking = columns(wanted).enumerate().filter(lacks);
            let lacking: Vec<_> =
                lacking.map(|(_, name)| format!("{}.{name}", alias.text)).collect();
            if !lacking.is_empty() {
                let message = format!(
                    "nothing is mapped to {} for a record of {}",
                    lacking.join(", "),
                    table.name
                );
                let diagnostic =
                    span.error(message, "assign to every field, if only NULL, and then APPLY");
                // If nothing is mapped, this may be another table's branch, which is an error only
                // if it is reached. If some fields are mapped, the rest were forgotten.
                let is_partial = is_mapped && lacking.len() < wanted.columns.len();
                return if is_partial { Err(diagnostic) } else { Ok(Step::Fail(diagnostic)) };
            }
        }
        Ok(self.step_for(SendTarget { destination, description, slots }, span))
    }

    fn step_for(&mut self, send: SendTarget, span: Span) -> Step {
        let program = &mut self.scope.program;
        let known = program.sends.iter().position(|it| *it == send);
        let position = known.unwrap_or_else(|| {
            program.sends.push(send);
            program.sends.len() - 1
        });
        Step::Send(position, span)
    }
}
