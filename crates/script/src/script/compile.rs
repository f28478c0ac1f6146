//! Compiles a script's statements into the program for one table.

use std::collections::HashSet;

use super::program::{Norm, Program, Register, SendTarget, Step};
use super::scope::{Access, Place, ScriptScope, word};
use super::sending::Verb;
use super::{Array, Description, Script, Subject};
use crate::diagnostic::{Checked, Span};
use crate::expression::{Compiler, Expr, Value, count_arguments};
use crate::mapping::Formula;
use crate::names::{MissingNames, Name};
use crate::syntax::DEEPEST;
use crate::syntax::tree::{Block, Expression, FieldRef, Form, Statement};

const STATEMENTS: [&str; 12] = [
    "REPLICATE",
    "APPLY",
    "AUTOMAP",
    "CLEAR_RECORD",
    "REMAP",
    "NORM",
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
            preset: HashSet::new(),
            written: Vec::new(),
            open_arrays: Vec::new(),
            read: Vec::new(),
            callers: Vec::new(),
            depth: 0,
        };
        let (mut compiler, mut steps) = (Compiler::new(names, &self.environment), Vec::new());
        compiler.initialize(&mut steps)?;
        match &self.body {
            Some(body) => compiler.block(body, &mut steps)?,
            None => steps.extend((0..self.destinations.len()).map(|destination| {
                let send =
                    SendTarget { destination, description: None, slots: None, is_repeated: false };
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
            Some((_, span)) if program.maps_fields() => Err(span.error(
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
        let (place, span) = (self.scope.place(field, Access::Write)?, field.span.to(written.span));
        self.scope.read.clear();
        let value = self.compile(written)?;
        Ok(Some(match place {
            Place::Variable(variable) => Step::Set(Register::Variable(variable), value.expr, span),
            Place::Described(description, column) => {
                let script = self.scope.script;
                let slot = script.slots(description).start + column;
                self.scope.assigned.insert(slot);
                self.scope.written.push(slot);
                let ty = script.descriptions[description].table.columns[column].ty;
                Step::Set(Register::Slot(slot), value.convert(ty)?, span)
            }
            Place::Column(column, ty) => {
                self.scope.program.rewritten.push((column, span));
                let inputs = std::mem::take(&mut self.scope.read);
                Step::Rewrite(column, Formula::new(value.convert(ty)?, inputs, span))
            }
            Place::Occurrence(..) => {
                let message = "a field of an occurrence cannot be assigned to";
                return Err(field
                    .span
                    .error(message, "assign to a field of the target's description"));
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
        let statement = STATEMENTS.into_iter().find(|known| name.is(known));
        let statement =
            statement.ok_or_else(|| name.unsupported(STATEMENTS.into_iter(), "statement"))?;
        let span = arguments.last().map_or(name.span, |last| name.span.to(last.span));
        let step = match statement {
            "CALLPROC" => {
                count(1..=1)?;
                return self.call_procedure(&word(&arguments[0])?, steps);
            }
            "NORM" => return count(3..=3).and_then(|()| self.norm(arguments, span, steps)),
            "AUTOMAP" => return count(1..=2).and_then(|()| self.automap(arguments, span, steps)),
            "CLEAR_RECORD" => {
                count(1..=2)?;
                steps.extend(self.clear_record(arguments, span)?);
                return Ok(());
            }
            "REMAP" => {
                count(3..=4)?;
                steps.extend(self.remap(arguments, span)?);
                return Ok(());
            }
            "REPLICATE" | "APPLY" => {
                count(1..=2)?;
                let verb = if statement == "APPLY" { Verb::Apply } else { Verb::Replicate };
                self.send(verb, arguments, span, steps)?
            }
            "SETIMAGE" => {
                count(1..=1)?;
                self.scope.check_outside_norm(span)?;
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

    fn kafka_destination(&self, name: &Name) -> Checked<usize> {
        let destination = self.destination(name)?;
        if self.scope.script.destinations[destination].url.is_none() {
            return Err(name.span.error("only a Kafka URL can be changed", "declare it with one"));
        }
        Ok(destination)
    }

    fn norm(&mut self, arguments: &[Expression], span: Span, steps: &mut Vec<Step>) -> Checked<()> {
        let (script, procedure) = (self.scope.script, word(&arguments[0])?);
        let Form::Field(group) = &arguments[1].form else {
            return Err(arguments[1].span.error("expected an item with OCCURS", "name one"));
        };
        let modes = ["STOPINIT", "NOSTOP"].into_iter();
        let stops_at_blank = word(&arguments[2])?.among(modes, "NORM has no mode named")? == 0;
        let owns = |it: &&Description| group.owner.as_ref().is_none_or(|owner| it.is_named(owner));
        let arrays = script.sources().map(|(_, it)| it).filter(owns).flat_map(|it| &it.arrays);
        let names = Vec::from_iter(arrays.map(|array| array.name.as_str()));
        if names.is_empty() {
            let fix = "describe the source in COBOL, with OCCURS, and do not set nested=columns";
            return Err(span.error("NORM finds no array", fix));
        } else if !names.iter().any(|name| group.name.is(name)) {
            return Err(group.name.unknown(names.into_iter(), "there is no array named"));
        }
        let Some(own) = self.scope.own_description().map(|at| &script.descriptions[at]) else {
            return self.call_procedure(&procedure, steps);
        };
        let open = &self.scope.open_arrays;
        let is_it = |it: &Array| {
            group.name.is(&it.name) && it.parent.is_none_or(|parent| open.contains(&parent))
        };
        let Some(array) = own.arrays.iter().position(is_it).filter(|_| owns(&own)) else {
            let message = format!("a record of {} has no such array here", own.table.name);
            let fix = "test RECNAME first, or reach an inner array from the NORM of the outer one";
            steps.push(Step::Fail(group.span.error(message, fix)));
            return Ok(());
        };
        let parent_depth = open.iter().rposition(|&it| Some(it) == own.arrays[array].parent);
        let (first_written, mut inner) = (self.scope.written.len(), Vec::new());
        self.scope.open_arrays.push(array);
        self.call_procedure(&procedure, &mut inner)?;
        self.scope.open_arrays.pop();
        self.scope.program.needs_whole_rows = true;
        self.scope.program.stopping.extend(stops_at_blank.then_some(array));
        let slots = self.scope.written[first_written..].to_vec();
        steps.push(Step::Norm(Norm {
            array,
            parent_depth,
            stops_at_blank,
            steps: inner,
            slots,
            span,
        }));
        Ok(())
    }

    /// The vendor's engine reads a record's bytes again, by the description that is named. Here the
    /// decoder has chosen the description already, so this only checks that it is the same.
    fn remap(&self, arguments: &[Expression], span: Span) -> Checked<Option<Step>> {
        let script = self.scope.script;
        script.check_datastore(&word(&arguments[0])?)?;
        let named = script.descriptions_named(&word(&arguments[1])?)?;
        for (argument, image) in arguments[2..].iter().zip(["AFTER", "BEFORE"]) {
            let is_image = |it: &[Expression]| matches!(it, [_, which] if which.word().is_some_and(|it| it.is(image)));
            match &argument.form {
                Form::Call(name, inner) if name.is("GET_RAW_RECORD") && is_image(inner) => {
                    script.check_datastore(&word(&inner[0])?)?
                }
                _ => {
                    let message = "REMAP of anything but the record's own images is not supported";
                    return Err(argument
                        .span
                        .error(message, format!("write GET_RAW_RECORD(source, {image})")));
                }
            }
        }
        let is_own = self.scope.own_description().is_some_and(|own| named.contains(&own));
        Ok((self.scope.subject.is_some() && !is_own).then(|| {
            Step::Fail(span.error(
                "REMAP to another description than the record was read by is not supported",
                "choose each record's layout with cobol.layout",
            ))
        }))
    }
}
