//! Evaluates an expression. Most operations are absent if any operand is absent, and otherwise
//! null if any operand is null.

use std::borrow::Cow;

use super::functions::Outcome;
use super::{Expr, Inputs, Value, number};
use crate::diagnostic::{Checked, Span};
use crate::syntax::tree::Operator;

const FIX: &str = "correct the value at the source, test for it first, or get NULL with TRY(…)";

impl Expr {
    pub fn evaluate<'a>(&'a self, inputs: &'a impl Inputs) -> Checked<Value<'a>> {
        Ok(match self {
            Expr::Constant(value) => value.cell().into(),
            Expr::Input(input) => inputs.get(*input),
            Expr::Unavailable(diagnostic) => return Err(diagnostic.clone()),
            Expr::Not(operand) => match operand.evaluate(inputs)? {
                Value::Text(truth) => (truth != "true").into(),
                unknown => unknown,
            },
            Expr::IsNull(operand) => match operand.evaluate(inputs)? {
                Value::Absent => Value::Absent,
                value => (value == Value::Null).into(),
            },
            Expr::Junction { ends_at, operands } => junction(*ends_at, operands, inputs)?,
            Expr::Compare(pair, comparison, order) => {
                match (pair[0].evaluate(inputs)?, pair[1].evaluate(inputs)?) {
                    (Value::Text(a), Value::Text(b)) => order.compare(&a, *comparison, &b).into(),
                    (a, b) => unknown(&[a, b]),
                }
            }
            Expr::Arithmetic(first, rest, span) => arithmetic(first, rest, *span, inputs)?,
            Expr::Convert(operand, fit, span) => match operand.evaluate(inputs)? {
                Value::Text(text) => derive(text, |text| fit.apply(text)).map_err(|why| {
                    span.rejection(
                        why,
                        "convert, cut or round it first, or correct it at the source",
                    )
                })?,
                unknown => unknown,
            },
            Expr::Cast(operand, cast, span) => match operand.evaluate(inputs)? {
                Value::Text(text) => derive(text, |text| cast.apply(text)).map_err(|why| {
                    span.rejection(why, "cut or round it first, or use TRY_CAST, which gives NULL")
                })?,
                unknown => unknown,
            },
            Expr::Try(operand) => match operand.evaluate(inputs) {
                Err(diagnostic) if diagnostic.is_rejection() => Value::Null,
                outcome => outcome?,
            },
            Expr::Call(function, arguments, span) => {
                let mut values = [const { Value::Text(Cow::Borrowed("")) }; 3];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = argument.evaluate(inputs)?;
                }
                match values {
                    [Value::Text(a), Value::Text(b), Value::Text(c)] => derive(a, |a| {
                        (function.run)(a, &b, &c)
                    })
                    .map_err(|why| span.rejection(format!("{}: {why}", function.name), FIX))?,
                    values => unknown(&values),
                }
            }
            Expr::Concatenate(parts) => {
                let mut text = String::new();
                for part in parts {
                    match part.evaluate(inputs)? {
                        Value::Absent => return Ok(Value::Absent),
                        Value::Null => {}
                        Value::Text(part) => text.push_str(&part),
                    }
                }
                text.into()
            }
            Expr::Coalesce(choices) => {
                let mut values = choices.iter().map(|choice| choice.evaluate(inputs));
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))?
            }
            Expr::Choose(three) => match three[0].evaluate(inputs)?.holds() {
                Some(holds) => three[if holds { 1 } else { 2 }].evaluate(inputs)?,
                None => Value::Absent,
            },
        })
    }
}

fn unknown(values: &[Value]) -> Value<'static> {
    if values.contains(&Value::Absent) { Value::Absent } else { Value::Null }
}

/// Applies `make`, so that a result which is a part of a cell stays borrowed from its row.
fn derive<'a>(
    text: Cow<'a, str>,
    make: impl for<'t> Fn(&'t str) -> Outcome<'t>,
) -> Result<Value<'a>, String> {
    match text {
        Cow::Borrowed(text) => make(text).map(Value::Text),
        Cow::Owned(text) => Ok(make(&text)?.into_owned().into()),
    }
}

fn junction(ends_at: bool, operands: &[Expr], inputs: &impl Inputs) -> Checked<Value<'static>> {
    let mut outcome = Value::from(!ends_at);
    for operand in operands {
        match operand.evaluate(inputs)? {
            Value::Text(truth) if (truth == "true") == ends_at => return Ok(ends_at.into()),
            Value::Text(_) => {}
            other => outcome = unknown(&[outcome, other]),
        }
    }
    Ok(outcome)
}

fn arithmetic<'a>(
    first: &'a Expr,
    rest: &'a [(Operator, Expr)],
    span: Span,
    inputs: &'a impl Inputs,
) -> Checked<Value<'a>> {
    let blame = |why| span.rejection(why, FIX);
    let mut total = match first.evaluate(inputs)? {
        Value::Text(text) => number::parse(&text).map_err(blame)?,
        unknown => return Ok(unknown),
    };
    for (operator, operand) in rest {
        total = match operand.evaluate(inputs)? {
            Value::Text(text) => number::calculate(total, *operator, &text).map_err(blame)?,
            unknown => return Ok(unknown),
        };
    }
    Ok(total.to_plain_string().into())
}
