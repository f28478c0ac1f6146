//! Compiles the statements that fill a target's description and send it.

use super::program::{SendTarget, Step};
use super::scope::{ScriptScope, word};
use super::{Description, Subject};
use crate::diagnostic::{Checked, Span};
use crate::expression::{Compiler, Expr, Typed, Value};
use crate::names::{Name, columns, position};
use crate::syntax::tree::Expression;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Replicate,
    Apply,
}

impl Compiler<'_, ScriptScope<'_>> {
    pub(super) fn destination(&self, name: &Name) -> Checked<usize> {
        let names = self.scope.script.destinations.iter().map(|it| it.name.text.as_str());
        name.among(names, "PROCESS INTO lists no target named")
    }

    /// The description that is named, or else the one that the target has for this record. It is
    /// `None` for the record's own.
    fn target_description(&self, arguments: &[Expression]) -> Checked<Option<usize>> {
        let (script, own) = (self.scope.script, self.scope.own_description());
        let target = word(&arguments[0])?;
        let destination = self.destination(&target)?;
        if let Some(named) = arguments.get(1) {
            return self.other_description(&word(named)?);
        }
        let listed = Vec::from_iter(script.targets_of(destination));
        let Some(Subject { table, .. }) = self.scope.subject else { return Ok(None) };
        let is_namesake = |it: &&usize| {
            let it = &script.descriptions[**it];
            it.alias.is(&table.name.table)
                || it.table.name.table.eq_ignore_ascii_case(&table.name.table)
                || own.is_some_and(|own| it.is_named(&script.descriptions[own].alias))
        };
        match (listed.iter().find(is_namesake), &listed[..]) {
            _ if listed.is_empty() || own.is_some_and(|own| listed.contains(&own)) => Ok(None),
            (Some(&only), _) | (None, &[only]) => Ok(Some(only)),
            _ => Err(target.span.error(
                format!(
                    "{} has several descriptions, and none is named as {}",
                    target.text, table.name
                ),
                "name the description after the datastore",
            )),
        }
    }

    /// Where the source and a target have an alias in common, it means the target's.
    fn other_description(&self, name: &Name) -> Checked<Option<usize>> {
        let (script, own) = (self.scope.script, self.scope.own_description());
        let named = script.descriptions_named(name)?;
        let chosen =
            named.iter().min_by_key(|&&it| (script.descriptions[it].is_source, Some(it) != own));
        Ok(chosen.copied().filter(|&it| Some(it) != own))
    }

    pub(super) fn send(
        &mut self,
        verb: Verb,
        arguments: &[Expression],
        span: Span,
        steps: &mut Vec<Step>,
    ) -> Checked<Step> {
        let script = self.scope.script;
        let destination = self.destination(&word(&arguments[0])?)?;
        let takes_records =
            script.targets_of(destination).any(|it| script.descriptions[it].record.is_some());
        let description = match (verb, arguments) {
            (Verb::Replicate, [_]) if !takes_records => {
                self.scope.own_description().and_then(|own| {
                    let own = &script.descriptions[own];
                    let is_twin = |it: &Description| !it.is_source && it.is_named(&own.alias);
                    script.targets_of(destination).find(|&it| is_twin(&script.descriptions[it]))
                })
            }
            _ => self.target_description(arguments)?,
        };
        let is_repeated = !self.scope.open_arrays.is_empty();
        let is_mapped =
            verb == Verb::Apply || description.is_some_and(|it| self.is_partly_mapped(it));
        let slots = description.filter(|_| is_mapped).map(|at| script.slots(at));
        match (description, self.scope.subject) {
            (None, Some(_)) if is_repeated => {
                let message = "this would send the whole record for each occurrence";
                return Err(span.error(message, "name the description of the occurrence's table"));
            }
            (Some(at), Some(subject)) => {
                if verb == Verb::Replicate && is_mapped {
                    self.map_by_name(at, span, steps)?;
                }
                if let Some(failure) = self.check_mapped(at, subject, is_mapped, span)? {
                    return Ok(failure);
                }
            }
            _ => {}
        }
        self.check_child_tables(description, is_mapped, span)?;
        Ok(self.step_for(SendTarget { destination, description, slots, is_repeated }, span))
    }

    /// Whether `REPLICATE` must keep what has been mapped to a description, and fill in the rest. A
    /// relational record that has every field is sent as it stands, unless the script has used
    /// `CLEAR_RECORD` or `INITIALIZE`.
    fn is_partly_mapped(&self, description: usize) -> bool {
        let ScriptScope { script, subject, assigned, preset, open_arrays, .. } = &self.scope;
        let (slots, wanted) = (script.slots(description), &script.descriptions[description]);
        let stands_alone = subject.is_some_and(|Subject { table, description: own, .. }| {
            own.is_none_or(|own| {
                script.descriptions[own].record.is_none()
                    && columns(&wanted.table).all(|name| position(name, columns(table)).is_some())
            })
        });
        !open_arrays.is_empty()
            || slots.clone().any(|slot| preset.contains(&slot))
            || (!stands_alone && slots.clone().any(|slot| assigned.contains(&slot)))
    }

    /// If no field of the description has a value, this may be another table's branch, which is an
    /// error only if it is reached. If some have, the rest were forgotten.
    fn check_mapped(
        &self,
        description: usize,
        Subject { table, description: own, .. }: Subject,
        is_mapped: bool,
        span: Span,
    ) -> Checked<Option<Step>> {
        let ScriptScope { script, assigned, .. } = &self.scope;
        let Description { alias, table: wanted, .. } = &script.descriptions[description];
        let mut slots = script.slots(description);
        let lacks = |&(slot, name): &(usize, &str)| match is_mapped {
            true => !self.scope.has_value(slot),
            false => own.is_some() && position(name, columns(table)).is_none(),
        };
        let lacking = slots.clone().zip(columns(wanted)).filter(lacks);
        let lacking: Vec<_> = lacking.map(|(_, name)| format!("{}.{name}", alias.text)).collect();
        if lacking.is_empty() {
            return Ok(None);
        }
        let message =
            format!("nothing is mapped to {} for a record of {}", lacking.join(", "), table.name);
        let diagnostic = span.error(message, "assign to every field, if only NULL, and then APPLY");
        let is_partial = is_mapped && slots.any(|slot| assigned.contains(&slot));
        if is_partial { Err(diagnostic) } else { Ok(Some(Step::Fail(diagnostic))) }
    }

    /// Each child table of what is sent must get its rows from one of the record's arrays.
    fn check_child_tables(&self, other: Option<usize>, is_mapped: bool, span: Span) -> Checked<()> {
        let descriptions = &self.scope.script.descriptions;
        let own = self.scope.own_description().map(|at| &descriptions[at]);
        let Some(sent) = other.map(|at| &descriptions[at]).or(own) else { return Ok(()) };
        for array in sent.child_tables().iter().filter(|_| self.scope.subject.is_some()) {
            let is_copied = |own: &&Description| own.arrays.iter().any(|it| it.name == array.name);
            match own.filter(is_copied).filter(|_| !is_mapped) {
                None => {
                    let message = format!("nothing is mapped to the array {}", array.name);
                    let fix =
                        "REPLICATE a record that has it, or set nested=columns and assign to each";
                    return Err(span.error(message, fix));
                }
                Some(Description { table, alias, .. }) if table.key.is_empty() => {
                    let message =
                        format!("{} has no key for the rows of {}", alias.text, array.name);
                    return Err(
                        span.error(message, "give its description KEY IS, or set nested=json")
                    );
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    pub(super) fn step_for(&mut self, send: SendTarget, span: Span) -> Step {
        let program = &mut self.scope.program;
        let known = program.sends.iter().position(|it| *it == send);
        let position = known.unwrap_or_else(|| {
            program.sends.push(send);
            program.sends.len() - 1
        });
        Step::Send(position, span)
    }

    pub(super) fn clear_record(
        &mut self,
        arguments: &[Expression],
        span: Span,
    ) -> Checked<Option<Step>> {
        let Some(description) = self.target_description(arguments)? else {
            let message = "this would clear the source's own record";
            let refusal = span.error(message, "give the target a description with another alias");
            return Ok(self.scope.subject.map(|_| Step::Fail(refusal)));
        };
        let slots = self.scope.script.slots(description);
        self.scope.preset.extend(slots.clone());
        self.scope.written.extend(slots.clone());
        Ok(Some(Step::Clear(slots)))
    }

    /// Its first argument is the target, or the description of the records that it is meant for.
    pub(super) fn automap(
        &mut self,
        arguments: &[Expression],
        span: Span,
        steps: &mut Vec<Step>,
    ) -> Checked<()> {
        let first = word(&arguments[0])?;
        let description = match (self.destination(&first), arguments) {
            (Err(_), [_, target]) => {
                let sources = self.scope.script.descriptions_named(&first)?;
                if self.scope.own_description().is_some_and(|own| !sources.contains(&own)) {
                    let message = format!("this record is not of {}", first.text);
                    steps.push(Step::Fail(span.error(message, "test RECNAME first")));
                    return Ok(());
                }
                self.other_description(&word(target)?)?
            }
            _ => self.target_description(arguments)?,
        };
        let Some(description) = description else { return Ok(()) };
        match self.scope.own_description().filter(|_| self.scope.open_arrays.is_empty()) {
            Some(own) => self.map_in_order(own, description, span, steps),
            None => self.map_by_name(description, span, steps),
        }
    }

    fn map_by_name(
        &mut self,
        description: usize,
        span: Span,
        steps: &mut Vec<Step>,
    ) -> Checked<()> {
        for (column, name) in
            columns(&self.scope.script.descriptions[description].table).enumerate()
        {
            if let Some(value) = self.scope.value_named(name, span) {
                steps.push(self.fill((description, column), value)?);
            }
        }
        Ok(())
    }

    /// A segment's inherited keys are not among its own fields, so they go by name.
    fn map_in_order(
        &mut self,
        own: usize,
        description: usize,
        span: Span,
        steps: &mut Vec<Step>,
    ) -> Checked<()> {
        let descriptions = &self.scope.script.descriptions;
        let (source, target) = (&descriptions[own], &descriptions[description]);
        let mut fields = (source.first_field..source.table.columns.len())
            .filter(|&column| !source.holds_child_table(column));
        for (column, name) in columns(&target.table).enumerate() {
            let namesake = source.column_named(name);
            let is_inherited =
                column < target.first_field || namesake.is_some_and(|it| it < source.first_field);
            let Some(from) = (if is_inherited { namesake } else { fields.next() }) else {
                continue;
            };
            let from_name = &source.table.columns[from].name;
            if namesake.is_some_and(|it| it != from) {
                let message = format!("AUTOMAP goes by order, and would map {from_name} to {name}");
                return Err(
                    span.error(message, "use REPLICATE with the description, which goes by name")
                );
            }
            let (expr, ty) = self.scope.column(from, false);
            steps.push(self.fill((description, column), Typed { expr, ty, span })?);
        }
        Ok(())
    }

    fn fill(&mut self, (description, column): (usize, usize), value: Typed) -> Checked<Step> {
        let (script, span) = (self.scope.script, value.span);
        let slot = script.slots(description).start + column;
        self.scope.assigned.insert(slot);
        self.scope.written.push(slot);
        let ty = script.descriptions[description].table.columns[column].ty;
        Ok(Step::Fill(slot, value.convert(ty)?, span))
    }

    /// The steps that give their values to the fields that `INITIALIZE` names.
    pub(super) fn initialize(&mut self, steps: &mut Vec<Step>) -> Checked<()> {
        let script = self.scope.script;
        for (field, written) in &script.initial_values {
            let owns = |it: &Description| {
                !it.is_source && field.owner.as_ref().is_none_or(|owner| it.is_named(owner))
            };
            let owners = script.descriptions.iter().enumerate().filter(|(_, it)| owns(it));
            let before = steps.len();
            for (at, description) in owners.clone() {
                let Some(column) = description.column_named(&field.name.text) else { continue };
                let slot = script.slots(at).start + column;
                let value = self.compile(written)?.convert(description.table.columns[column].ty)?;
                if !matches!(value, Expr::Constant(Value::Null | Value::Text(_))) {
                    return Err(written
                        .span
                        .error("INITIALIZE needs a constant", "assign to it instead"));
                }
                self.scope.preset.insert(slot);
                steps.push(Step::Fill(slot, value, written.span));
            }
            if steps.len() == before {
                let names = owners.flat_map(|(_, it)| columns(&it.table));
                return Err(field.name.unknown(names, "INITIALIZE finds no target's field named"));
            }
        }
        Ok(())
    }
}
