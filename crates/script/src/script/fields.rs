//! Obeys the commands that say something of a source's field: `RETYPE`, `EXTTYPE` and `INVALID`.

use std::sync::Arc;

use afterimage_copybook::{Class, Content, Item, Number, Sign, Usage};
use afterimage_formats::nested::{Node, same_name};
use afterimage_model::{Column, Result, Table};
use afterimage_settings::Settings;

use super::{Description, Program, Script};
use crate::conditions::RowScope;
use crate::diagnostic::Checked;
use crate::expression::{Compiler, Environment};
use crate::mapping::{Derivation, Draft, Formula, OutputColumn};
use crate::names::{Name, columns};
use crate::syntax::tree::{Expression, FieldRef, Form, Invalid, Retyping};

const INVALID: &str = "cobol.invalid";

impl Description {
    /// `table`, which has the stored columns, as the script sees it.
    pub fn converted(&self, table: &Table, environment: &Environment) -> Checked<Draft> {
        let mut draft = Draft::of(table);
        for (position, written) in &self.conversions {
            let mut compiler = Compiler::new(RowScope::new(table), environment);
            let (typed, stored) = (compiler.compile(written)?, &table.columns[*position]);
            draft.fields[*position] = OutputColumn {
                column: Column { ty: typed.ty, native_type: None, ..stored.clone() },
                derivation: Derivation::Computed(Formula::new(
                    typed.expr,
                    vec![*position],
                    typed.span,
                )),
            };
        }
        Ok(draft)
    }

    /// Gives the columns their new types, also where the child tables inherit them.
    fn convert(&mut self, environment: &Environment) -> Checked<()> {
        let fields = self.converted(&self.stored, environment)?.fields;
        let columns = fields.into_iter().map(|field| field.column).collect();
        self.table = Table { columns, ..Table::clone(&self.stored) }.into();
        for array in &mut self.arrays {
            let inherited = Arc::make_mut(&mut array.table).columns.iter_mut();
            inherited.zip(&self.table.key).for_each(|(it, &at)| it.ty = self.table.columns[at].ty);
        }
        Ok(())
    }
}

pub(super) fn retype(
    descriptions: &mut [Description],
    retypings: &[Retyping],
    environment: &Environment,
) -> Checked<()> {
    for retyping in retypings {
        let Retyping { field, .. } = retyping;
        let (name, mut is_found) = (&field.name, false);
        for description in descriptions.iter_mut().filter(|it| may_own(it, field)) {
            if description.arrays.iter().any(|it| it.column_named(&name.text).is_some()) {
                let message = "RETYPE or EXTTYPE of a field in an array is not supported";
                return Err(field.span.error(message, "convert it in NORM's procedure"));
            }
            let Some(column) = description.column_named(&name.text) else { continue };
            if description.conversions.iter().any(|(earlier, _)| *earlier == column) {
                return Err(field.span.error("this field has a new type already", "keep one"));
            }
            let conversion = conversion(retyping, description.item_of(column));
            description.conversions.push((column, conversion));
            description.convert(environment)?;
            is_found = true;
        }
        if !is_found {
            let sources = descriptions.iter().filter(|it| may_own(it, field));
            let names = sources.flat_map(|it| columns(&it.table));
            return Err(name.unknown(names, "no description of the source has a field"));
        }
    }
    Ok(())
}

fn may_own(description: &Description, field: &FieldRef) -> bool {
    description.is_source && field.owner.as_ref().is_none_or(|owner| description.is_named(owner))
}

/// The expression that a user would write for it.
fn conversion(Retyping { field, ty, pattern }: &Retyping, item: Option<&Item>) -> Expression {
    let span = field.span.to(ty.span);
    let (of, name) =
        (|form| Expression { form, span }, |text: &str| Name { text: text.into(), span });
    let mut value = of(Form::Field(FieldRef { datastore: None, owner: None, ..field.clone() }));
    if let Some(pattern) = pattern {
        let function = if ty.is("DATE") { "TO_DATE" } else { "TO_TIMESTAMP" };
        return of(Form::Call(name(function), vec![value, of(Form::Text(pattern.clone()))]));
    }
    let is_text =
        ["CHAR", "VARCHAR", "TEXT"].iter().any(|it| ty.text.to_uppercase().starts_with(it));
    if let Some(digits) = item.and_then(digits_as_text).filter(|_| is_text) {
        let padding = [Form::Number(digits.to_string()), Form::Text("0".to_owned())].map(of);
        value = of(Form::Call(name("LPAD"), [value].into_iter().chain(padding).collect()));
    }
    let has_no_length = ty.is("CHAR") || ty.is("CHARACTER");
    of(Form::Cast(value.into(), if has_no_length { name("text") } else { ty.clone() }))
}

/// How many digits a field has, if its bytes are those digits as text.
fn digits_as_text(item: &Item) -> Option<u16> {
    let Content::Field(field) = &item.content else { return None };
    match field.class {
        Class::Number(Number { digits, scale: 0, sign: Sign::Unsigned, usage: Usage::Display }) => {
            Some(digits)
        }
        _ => None,
    }
}

impl Script {
    /// The values of `cobol.invalid` that a command stands for.
    pub(super) fn invalid_rules(
        &self,
        Invalid { field, action }: &Invalid,
    ) -> Checked<Vec<String>> {
        let in_cobol = |it: &&Description| it.is_source && it.record.is_some();
        if !self.descriptions.iter().any(|it| in_cobol(&it)) {
            let message = "INVALID is not supported for a source that is not described in COBOL";
            return Err(field.span.error(message, "use a [[clean]] rule with on_error = \"null\""));
        }
        let types = [("ALLNUM", "type:number"), ("ALLCHAR", "type:text")];
        let kind = types.into_iter().find(|(name, _)| field.name.is(name)).map(|it| it.1);
        let is_source = |name: &Name| self.source.as_ref().is_some_and(|it| it.is(&name.text));
        let is_of_all = field.owner.as_ref().is_none_or(is_source);
        if let Some(kind) = kind.filter(|_| is_of_all) {
            return Ok(vec![format!("{kind}={action}")]);
        }
        let has_it = |it: &&Description| {
            (is_of_all || may_own(it, field))
                && (kind.is_some() || it.record.iter().any(|it| has_item(it, &field.name.text)))
        };
        let selector = kind.unwrap_or(&field.name.text);
        let owners = self.descriptions.iter().filter(in_cobol).filter(has_it);
        let rules =
            Vec::from_iter(owners.map(|it| format!("{}.{selector}={action}", it.table.name)));
        if rules.is_empty() {
            let names = self.descriptions.iter().filter(in_cobol).flat_map(|it| columns(&it.table));
            let names = names.chain(types.map(|(name, _)| name));
            return Err(field.name.unknown(names, "no description of the source has a field"));
        }
        Ok(rules)
    }

    /// Lets the numbers of an array be blank, as they are where `STOPINIT` stops.
    pub(super) fn blank_rules(&self, programs: &[Program]) -> Vec<String> {
        let pairs = self.sources().zip(programs);
        pairs.flat_map(|((_, it), program)| it.blank_rules(&program.stopping)).collect()
    }
}

impl Description {
    fn blank_rules(&self, stopping: &[usize]) -> Vec<String> {
        let Description { table, arrays, .. } = self;
        let is_within = |&it: &usize| {
            std::iter::successors(Some(it), |&it| arrays[it].parent)
                .any(|it| stopping.contains(&it))
        };
        let items = (0..arrays.len()).filter(is_within).flat_map(|it| &arrays[it].fields);
        let numbers = items.filter(|(_, item)| item.column_type().is_some_and(|it| it.is_number()));
        let names = numbers.filter_map(|(_, item)| item.name.as_ref());
        names.map(|name| format!("{}.{name}=blank", table.name)).collect()
    }
}

fn has_item(node: &Node, name: &str) -> bool {
    node.name.as_ref().is_some_and(|it| same_name(it, name))
        || node.members.iter().any(|member| has_item(member, name))
}

/// Puts the script's `rules` before those that are given, since the last one wins. `blanks` are
/// left out if a rule for all numbers covers them, since they would win over it.
pub(super) fn add_invalid(
    settings: &mut Settings,
    blanks: Vec<String>,
    rules: Vec<String>,
) -> Result<()> {
    if blanks.is_empty() && rules.is_empty() {
        return Ok(());
    }
    let setting = afterimage_formats::SETTINGS.iter().find(|it| it.key == INVALID);
    let given = setting.filter(|it| settings.is_given(it)).map(|it| settings.list(it));
    let rules = Vec::from_iter(rules.iter().map(String::as_str).chain(given.unwrap_or_default()));
    let covers_numbers = |rule: &&str| {
        let (selector, action) = rule.split_once('=').unwrap_or(("type:number", rule));
        selector == "type:number" && !["stop", "keep"].contains(&action)
    };
    let are_covered = rules.iter().any(covers_numbers);
    let mut all = Settings::new(afterimage_formats::SETTINGS);
    for rule in blanks.iter().map(String::as_str).filter(|_| !are_covered).chain(rules) {
        all.add(INVALID, rule)?;
    }
    settings.override_with(all);
    Ok(())
}
