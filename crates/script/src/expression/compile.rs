//! Resolves an expression's names, settles its types, and works out what is constant.

use afterimage_model::{Affinity, Type};

use super::functions::{NUMBER, TEXT, UNMIX};
use super::order::{Order, is_moment, is_text};
use super::{Expr, Fit, Input, Inputs, Typed, Value};
use crate::fault::{Checked, Span};
use crate::names::Name;
use crate::syntax::tree::{Comparison, Expression, Field, Form};

/// Procedures are copied into their callers, so a short script could grow without end.
const MOST_PARTS: usize = 200_000;
/// Constants longer than this are not made or worked on until a row asks for it.
const LONGEST_FOLDED: usize = 256;

/// What names mean: columns in a rule, and much more in a script.
pub trait Scope {
    /// The functions that [`Scope::call`] knows.
    const FUNCTIONS: &[&str] = &[];

    fn field(&mut self, field: &Field) -> Checked<(Expr, Type)>;

    fn call(&mut self, name: &Name, _arguments: &[Expression]) -> Checked<(Expr, Type)> {
        Err(name.unknown(Self::FUNCTIONS.iter().copied(), "there is no function named"))
    }

    /// A chance to reword what `left` is compared with.
    fn reword(&self, _left: &Expr, _right: &mut Expr) {}
}

pub struct Compiler<'a, S> {
    pub scope: S,
    pub(super) hash_key: &'a str,
    parts: usize,
}

impl<'a, S: Scope> Compiler<'a, S> {
    pub fn new(scope: S, hash_key: &'a str) -> Self {
        Self { scope, hash_key, parts: 0 }
    }

    pub fn count_part(&mut self, span: Span) -> Checked<()> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            let message = format!("written out in full, this has more than {MOST_PARTS} parts");
            return Err(span.fault(message, "simplify it, or call fewer procedures"));
        }
        Ok(())
    }

    pub fn condition(&mut self, expression: &Expression) -> Checked<Expr> {
        self.compile(expression)?.coerce(Type::Boolean)
    }

    pub fn compile(&mut self, expression: &Expression) -> Checked<Typed> {
        let span = expression.span;
        self.count_part(span)?;
        let (expr, ty) = match &expression.form {
            Form::Null => (Expr::Constant(Value::Null), Type::Untyped),
            Form::Boolean(truth) => (Expr::Constant((*truth).into()), Type::Boolean),
            Form::Text(text) => (Expr::text(text), TEXT),
            Form::Number(digits) => {
                (Typed { expr: Expr::text(digits), ty: TEXT, span }.convert(NUMBER)?, NUMBER)
            }
            Form::Field(field) => match self.scope.field(field)? {
                (expr, Type::Mixed(affinity)) => unmix(expr, affinity, span)?,
                plain => plain,
            },
            Form::Call(name, arguments) => self.call(name, arguments, span)?,
            Form::Not(operand) => (Expr::Not(self.condition(operand)?.into()), Type::Boolean),
            Form::IsNull(it) => (Expr::IsNull(self.compile(it)?.expr.into()), Type::Boolean),
            Form::All(operands) => (self.junction(false, operands)?, Type::Boolean),
            Form::Any(operands) => (self.junction(true, operands)?, Type::Boolean),
            Form::Compare(left, comparison, right) => {
                (self.compare(left, *comparison, right)?, Type::Boolean)
            }
            Form::Arithmetic(first, rest) => {
                let mut number = |operand| self.compile(operand)?.coerce(NUMBER);
                let first = number(first)?;
                let rest = rest.iter().map(|(operator, it)| Ok((*operator, number(it)?)));
                (Expr::Arithmetic(first.into(), rest.collect::<Checked<_>>()?, span), NUMBER)
            }
        };
        Ok(Typed { expr: fold(expr)?, ty, span })
    }

    /// What follows an operand that settles it is not compiled: it may be for another table.
    fn junction(&mut self, ends_at: bool, written: &[Expression]) -> Checked<Expr> {
        let mut operands = Vec::new();
        for operand in written {
            match self.condition(operand)? {
                Expr::Constant(value) if value == ends_at.into() => {
                    return Ok(Expr::Constant(value));
                }
                Expr::Constant(Value::Text(_)) => {}
                operand => operands.push(operand),
            }
        }
        Ok(Expr::Junction { ends_at, operands })
    }

    fn compare(&mut self, left: &Expression, how: Comparison, right: &Expression) -> Checked<Expr> {
        let (left, mut right) = (self.compile(left)?, self.compile(right)?);
        self.scope.reword(&left.expr, &mut right.expr);
        let is_padded = [left.ty, right.ty].iter().any(|ty| matches!(ty, Type::Char(_)));
        let is_ordering = !matches!(how, Comparison::Equal | Comparison::Unequal);
        let is_opaque = |it: &&Typed| is_ordering && matches!(it.ty, Type::Other | Type::Json);
        if let Some(it) = [&left, &right].into_iter().find(is_opaque) {
            let fix = "test it with = or <>, or compare it as text with STRING(…)";
            return Err(it.span.fault("only its database knows the order of this type", fix));
        }
        let (ty, order) = match if is_text(left.ty) { right.ty } else { left.ty } {
            ty if is_text(ty) => {
                let order = if is_padded { Order::Padded } else { Order::Text };
                return Ok(Expr::Compare([left.expr, right.expr].into(), how, order));
            }
            ty if ty.is_number() => (NUMBER, Order::Number),
            ty if is_moment(ty) => (Type::TimestampTz(9), Order::Moment),
            Type::Time(_) => (Type::Time(9), Order::Text),
            ty => (ty, Order::Text),
        };
        let operand = |it: Typed| {
            if is_moment(it.ty) && is_moment(ty) { Ok(it.expr) } else { it.coerce(ty) }
        };
        Ok(Expr::Compare([operand(left)?, operand(right)?].into(), how, order))
    }
}

impl Typed {
    /// Takes text as any type, and other types as their own kind only.
    pub fn coerce(self, ty: Type) -> Checked<Expr> {
        let is_akin = std::mem::discriminant(&self.ty) == std::mem::discriminant(&ty)
            || (self.ty.is_number() && ty.is_number())
            || (is_moment(self.ty) && is_moment(ty));
        if is_akin || is_text(self.ty) || is_text(ty) {
            return self.convert(ty);
        }
        let wanted = if is_moment(ty) { "a date or timestamp".to_owned() } else { ty.to_string() };
        let message = format!("this is {}, where {wanted} is needed", self.ty);
        Err(self.span.fault(message, "compare it with something, or convert it"))
    }

    pub fn convert(self, ty: Type) -> Checked<Expr> {
        match Fit::between(self.ty, ty) {
            Some(fit) => fold(Expr::Convert(self.expr.into(), fit, self.span)),
            None => Ok(self.expr),
        }
    }
}

/// Reads a SQLite column as the type that it prefers.
fn unmix(expr: Expr, affinity: Affinity, span: Span) -> Checked<(Expr, Type)> {
    let ty = match affinity {
        Affinity::Integer => Type::BigInt,
        Affinity::Real => Type::Double,
        Affinity::Numeric | Affinity::Text | Affinity::Blob => TEXT,
    };
    Ok((Typed { expr: Expr::Call(&UNMIX, vec![expr], span), ty: TEXT, span }.convert(ty)?, ty))
}

struct NoInputs;

impl Inputs for NoInputs {
    fn get(&self, _: Input) -> Value<'_> {
        Value::Absent
    }
}

fn fold(expr: Expr) -> Checked<Expr> {
    let is_small_constant = |operand: &Expr| match operand {
        Expr::Constant(value) => value.cell().value().is_none_or(|it| it.len() <= LONGEST_FOLDED),
        _ => false,
    };
    let is_leaf = matches!(expr, Expr::Constant(_) | Expr::Input(_) | Expr::Unavailable(_));
    if is_leaf || !expr.operands().into_iter().all(is_small_constant) {
        return Ok(expr);
    }
    let constant = match expr.evaluate(&NoInputs)? {
        Value::Text(text) if text.len() > LONGEST_FOLDED => None,
        Value::Text(text) => Some(text.into_owned().into()),
        Value::Null => Some(Value::Null),
        Value::Absent => Some(Value::Absent),
    };
    Ok(constant.map_or(expr, Expr::Constant))
}
