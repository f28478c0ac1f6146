//! Compiles calls of functions.

use std::ops::RangeInclusive;

use afterimage_model::Type;

use super::functions::{ANY, FUNCTIONS, Function, NUMBER, TEXT, TO_STORE_CLOCK};
use super::order::is_moment;
use super::{Compiler, Expr, Scope, Typed, Value};
use crate::fault::{Checked, Span};
use crate::names::Name;
use crate::settings::HASH_KEY;
use crate::syntax::tree::Expression;

const SPECIAL: [&str; 5] = ["STRING", "COALESCE", "IIF", "TO_NUMBER", "TO_BOOLEAN"];
const MANY: usize = usize::MAX;

pub fn count_arguments(name: &Name, given: usize, wanted: RangeInclusive<usize>) -> Checked<()> {
    let count = match wanted.clone().into_inner() {
        _ if wanted.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, MANY) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    };
    let message = format!("{} takes {count}, not {given}", name.text);
    Err(name.span.fault(message, "docs/scripts.md has an example"))
}

impl<S: Scope> Compiler<'_, S> {
    pub(super) fn call(
        &mut self,
        name: &Name,
        written: &[Expression],
        span: Span,
    ) -> Checked<(Expr, Type)> {
        if S::FUNCTIONS.iter().any(|known| name.is(known)) {
            return self.scope.call(name, written);
        } else if let Some(function) = FUNCTIONS.iter().find(|it| name.is(it.name)) {
            return self.call_function(function, name, written, span);
        }
        let special = SPECIAL.into_iter().find(|known| name.is(known)).ok_or_else(|| {
            let names = FUNCTIONS.iter().map(|it| it.name).chain(SPECIAL);
            name.unknown(names.chain(S::FUNCTIONS.iter().copied()), "there is no function named")
        })?;
        let count = |wanted| count_arguments(name, written.len(), wanted);
        match special {
            "STRING" => {
                count(1..=MANY)?;
                let parts = self.compile_all(written)?.into_iter().map(|part| part.expr);
                Ok((Expr::Concatenate(parts.collect()), TEXT))
            }
            "COALESCE" => {
                count(2..=MANY)?;
                let (choices, ty) = unify(self.compile_all(written)?)?;
                Ok((Expr::Coalesce(choices), ty))
            }
            "IIF" => {
                count(3..=3)?;
                let condition = self.condition(&written[0])?;
                let (mut choices, ty) = unify(self.compile_all(&written[1..])?)?;
                Ok((Expr::Choose([condition, choices.remove(0), choices.remove(0)].into()), ty))
            }
            _ => {
                count(1..=1)?;
                let ty = if special == "TO_NUMBER" { NUMBER } else { Type::Boolean };
                Ok((self.compile(&written[0])?.convert(ty)?, ty))
            }
        }
    }

    fn compile_all(&mut self, written: &[Expression]) -> Checked<Vec<Typed>> {
        written.iter().map(|argument| self.compile(argument)).collect()
    }

    fn call_function(
        &mut self,
        mut function: &'static Function,
        name: &Name,
        written: &[Expression],
        span: Span,
    ) -> Checked<(Expr, Type)> {
        let most = function.parameters.len();
        let least = most - function.defaults.len();
        count_arguments(name, written.len(), least..=most)?;
        let mut given = self.compile_all(written)?;
        match (function.name, given[0].ty) {
            ("STORECLOCK", ty) if is_moment(ty) => function = &TO_STORE_CLOCK,
            // A binary cell is in hex already.
            ("C2X", Type::Binary) => return Ok((given.remove(0).expr, TEXT)),
            _ => {}
        }
        // These must not tell a CHAR from the same text in a VARCHAR.
        let ignores_padding = matches!(function.name, "HASH" | "LENGTH");
        let pass = |(it, &ty): (Typed, &Type)| {
            if ty == ANY && !ignores_padding { Ok(it.expr) } else { it.coerce(ty) }
        };
        let arguments = given.into_iter().zip(function.parameters).map(pass);
        let mut arguments: Vec<_> = arguments.collect::<Checked<_>>()?;
        arguments
            .extend(function.defaults[written.len() - least..].iter().map(|it| Expr::text(it)));
        if function.name == "HASH" {
            if self.hash_key.is_empty() {
                let fix =
                    format!("set {} to a long secret, best as ${{VAR}} in --config", HASH_KEY.key);
                return Err(name.span.fault("HASH has no key", fix));
            }
            arguments.push(Expr::text(self.hash_key));
        }
        Ok((Expr::Call(function, arguments, span), function.returns))
    }
}

/// Finds the type of a choice among values. A quoted constant takes that of the others.
fn unify(choices: Vec<Typed>) -> Checked<(Vec<Expr>, Type)> {
    let is_quoted = |it: &Typed| matches!(it.expr, Expr::Constant(_)) && it.ty == TEXT;
    let is_null = |it: &Typed| matches!(it.expr, Expr::Constant(Value::Null));
    let types = choices.iter().filter(|it| !is_quoted(it) && !is_null(it)).map(|it| it.ty);
    let ty = types.reduce(|a, b| match (a, b) {
        _ if a.fits_in(b) => b,
        _ if b.fits_in(a) => a,
        _ if a.is_number() && b.is_number() => NUMBER,
        _ if is_moment(a) && is_moment(b) => Type::Timestamp(6),
        _ => TEXT,
    });
    let ty = match ty {
        None | Some(Type::Text(_) | Type::Char(_) | Type::Json | Type::Other) => TEXT,
        Some(ty) => ty,
    };
    Ok((choices.into_iter().map(|choice| choice.convert(ty)).collect::<Checked<_>>()?, ty))
}
