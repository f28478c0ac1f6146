//! Compiles `REPLICATE` and `APPLY`.

use super::program::{Send, Step};
use super::scope::{Names, word};
use super::{Description, Subject};
use crate::expression::Compiler;
use crate::fault::{Checked, Span};
use crate::names::{Name, columns, position};
use crate::syntax::tree::Expression;

impl Compiler<'_, Names<'_>> {
    pub(super) fn destination(&self, name: &Name) -> Checked<usize> {
        let names = self.scope.script.destinations.iter().map(|it| it.name.text.as_str());
        name.among(names, "PROCESS INTO lists no target named")
    }

    pub(super) fn kafka_destination(&self, name: &Name) -> Checked<usize> {
        let destination = self.destination(name)?;
        if self.scope.script.destinations[destination].url.is_none() {
            return Err(name.span.fault("only a Kafka URL can be changed", "declare it with one"));
        }
        Ok(destination)
    }

    pub(super) fn send(
        &mut self,
        verb: &Name,
        arguments: &[Expression],
        is_mapped: bool,
    ) -> Checked<Step> {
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
                let fault =
                    span.fault(message, "assign to every field, if only NULL, and then APPLY");
                // Another table's fields can be passed by, but these were meant for this one.
                let is_partial = is_mapped && lacking.len() < wanted.columns.len();
                return if is_partial { Err(fault) } else { Ok(Step::Fail(fault)) };
            }
        }
        Ok(self.step_for(Send { destination, description, slots }, span))
    }

    pub(super) fn step_for(&mut self, send: Send, span: Span) -> Step {
        let program = &mut self.scope.program;
        let known = program.sends.iter().position(|it| *it == send);
        let position = known.unwrap_or_else(|| {
            program.sends.push(send);
            program.sends.len() - 1
        });
        Step::Send(position, span)
    }
}
