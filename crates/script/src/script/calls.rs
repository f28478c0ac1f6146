//! Compiles the statements that are written as calls.

use super::program::{Register, Step};
use super::scope::{Names, word};
use crate::expression::{Compiler, count_arguments};
use crate::fault::Checked;
use crate::names::Name;
use crate::syntax::DEEPEST;
use crate::syntax::tree::Expression;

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

impl Compiler<'_, Names<'_>> {
    pub(super) fn statement(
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
                Step::Say(parts.collect::<Checked<_>>()?)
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
                            .fault("only user_data can be set", "write user_data"));
                    }
                };
                Step::Set(register, self.compile(&arguments[1])?.expr, arguments[1].span)
            }
        };
        steps.push(step);
        Ok(())
    }

    pub(super) fn call_procedure(&mut self, name: &Name, steps: &mut Vec<Step>) -> Checked<()> {
        let procedures = &self.scope.script.procedures;
        let names = procedures.iter().map(|it| it.name.text.as_str());
        let called = name.among(names, "there is no PROC named")?;
        if self.scope.callers.contains(&called) {
            let message = format!("{} comes to call itself", name.text);
            return Err(name.span.fault(message, "write it without recursion"));
        } else if self.scope.depth >= DEEPEST {
            let message = format!("this call is nested more than {DEEPEST} deep");
            return Err(name.span.fault(message, "simplify it"));
        }
        self.scope.callers.push(called);
        self.block(&procedures[called].body, steps)?;
        self.scope.callers.pop();
        Ok(())
    }
}
