//! Resolves an expression's names, settles its types, and works out what is constant.

use std::ops::RangeInclusive;

use afterimage_model::{Affinity, Error, Result, Type};
use afterimage_settings::Settings;

use super::functions::{ANY, FUNCTIONS, Function, LIKE, NUMBER, TEXT, TO_STORE_CLOCK, UNMIX};
use super::order::{Order, is_moment, is_text};
use super::{
    BrokerField, Cast, Expr, Fit, Input, Inputs, Pattern, Pivot, Typed, Value, stated_type,
};
use crate::diagnostic::{Checked, Span};
use crate::names::Name;
use crate::settings::{CENTURY_PIVOT, HASH_KEY};
use crate::syntax::tree::{Comparison, Expression, FieldRef, Form, Operator};

/// Procedures are copied into their callers, so a short script could grow without end.
const MOST_PARTS: usize = 200_000;
/// Constant folding skips operands and results that are longer than this.
const LONGEST_FOLDED: usize = 256;

const SPECIAL: [&str; 7] = ["ADD", "STRING", "COALESCE", "IIF", "TO_NUMBER", "TO_BOOLEAN", "TRY"];
const BROKER: [(&str, BrokerField, Type); 4] = [
    ("BROKER_TOPIC", BrokerField::Topic, TEXT),
    ("BROKER_PARTITION", BrokerField::Partition, Type::Integer),
    ("BROKER_OFFSET", BrokerField::Offset, Type::BigInt),
    ("BROKER_TIMESTAMP", BrokerField::Timestamp, Type::TimestampTz(6)),
];
const MANY: usize = usize::MAX;

/// What names mean: columns in a rule, and much more in a script.
pub trait Scope {
    /// The functions that [`Scope::call`] knows.
    const FUNCTIONS: &[&str] = &[];

    fn field(&mut self, field: &FieldRef) -> Checked<(Expr, Type)>;

    fn call(&mut self, name: &Name, _arguments: &[Expression]) -> Checked<(Expr, Type)> {
        Err(name.unknown(Self::FUNCTIONS.iter().copied(), "there is no function named"))
    }

    /// Lets the scope rewrite the constant that `left` is compared with.
    fn reword(&self, _left: &Expr, _right: &mut Expr) {}
}

/// The settings that functions depend on.
pub struct Environment {
    pub hash_key: String,
    pub pivot: Pivot,
}

impl Environment {
    pub fn new(settings: &Settings) -> Result<Self> {
        let pivot = settings.text(&CENTURY_PIVOT);
        let pivot = Pivot::parse(pivot).ok_or_else(|| {
            Error::usage(format!("{} cannot be {pivot:?}", CENTURY_PIVOT.key))
                .fix("use a number from 0 to 100: with 50, the years run from 1950 to 2049")
        })?;
        Ok(Self { hash_key: settings.text(&HASH_KEY).to_owned(), pivot })
    }
}

pub struct Compiler<'a, S> {
    pub scope: S,
    environment: &'a Environment,
    parts: usize,
    /// Whether this part is inside a `TRY`, where a constant that fails is no mistake.
    is_tried: bool,
}

impl<'a, S: Scope> Compiler<'a, S> {
    pub fn new(scope: S, environment: &'a Environment) -> Self {
        Self { scope, environment, parts: 0, is_tried: false }
    }

    pub fn count_part(&mut self, span: Span) -> Checked<()> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            let message = format!("written out in full, this has more than {MOST_PARTS} parts");
            return Err(span.error(message, "simplify it, or call fewer procedures"));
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
            Form::Cast(operand, name) => {
                let (Typed { expr, ty: from, .. }, ty) =
                    (self.compile(operand)?, stated_type(name)?);
                (Expr::Cast(expr.with_commit_time_for(ty).into(), Cast::new(from, ty), span), ty)
            }
            Form::Not(operand) => (Expr::Not(self.condition(operand)?.into()), Type::Boolean),
            Form::IsNull(it) => (Expr::IsNull(self.compile(it)?.expr.into()), Type::Boolean),
            Form::All(operands) => (self.junction(false, operands)?, Type::Boolean),
            Form::Any(operands) => (self.junction(true, operands)?, Type::Boolean),
            Form::Compare(left, comparison, right) => {
                (self.compare(left, *comparison, right)?, Type::Boolean)
            }
            Form::Like(operands) => (self.like(operands, span)?, Type::Boolean),
            Form::Arithmetic(first, rest) => {
                let mut number = |operand| self.compile(operand)?.coerce(NUMBER);
                let first = number(first)?;
                let rest = rest.iter().map(|(operator, it)| Ok((*operator, number(it)?)));
                (Expr::Arithmetic(first.into(), rest.collect::<Checked<_>>()?, span), NUMBER)
            }
        };
        Ok(Typed { expr: if self.is_tried { expr } else { fold(expr)? }, ty, span })
    }

    /// Compiles `AND` or `OR`. The operands after a constant that decides the result are not
    /// compiled, since they may name another table's fields.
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
            return Err(it.span.error("only its database knows the order of this type", fix));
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

    /// A `CHAR` is matched without its padding, as it is compared.
    fn like(&mut self, written: &[Expression], span: Span) -> Checked<Expr> {
        let mut operands = vec![self.compile(&written[0])?.coerce(TEXT)?];
        operands.push(self.compile(&written[1])?.coerce(TEXT)?);
        operands.push(match written.get(2) {
            Some(escape) => self.compile(escape)?.expr,
            None => Expr::text(""),
        });
        if let [_, Expr::Constant(Value::Text(pattern)), Expr::Constant(Value::Text(escape))] =
            &operands[..]
        {
            let fix = "escape with one character, and write it twice to match it";
            (LIKE.run)("", pattern, escape).map_err(|why| span.error(why, fix))?;
        }
        Ok(Expr::Call(&LIKE, operands, span))
    }

    fn call(&mut self, name: &Name, written: &[Expression], span: Span) -> Checked<(Expr, Type)> {
        if S::FUNCTIONS.iter().any(|known| name.is(known)) {
            return self.scope.call(name, written);
        } else if let Some(function) = FUNCTIONS.iter().find(|it| name.is(it.name)) {
            return self.call_function(function, name, written, span);
        } else if let Some(&(_, field, ty)) = BROKER.iter().find(|(known, ..)| name.is(known)) {
            count_arguments(name, written.len(), 0..=0)?;
            return Ok((Expr::Input(Input::Broker(field)), ty));
        }
        let special = SPECIAL.into_iter().find(|known| name.is(known)).ok_or_else(|| {
            let names = FUNCTIONS.iter().map(|it| it.name).chain(SPECIAL);
            let names = names.chain(["CAST", "TRY_CAST"]).chain(BROKER.map(|(name, ..)| name));
            name.unsupported(names.chain(S::FUNCTIONS.iter().copied()), "function")
        })?;
        let count = |wanted| count_arguments(name, written.len(), wanted);
        match special {
            "ADD" => {
                count(2..=MANY)?;
                let terms = self.compile_all(written)?.into_iter().map(|it| it.coerce(NUMBER));
                let mut terms = terms.collect::<Checked<Vec<_>>>()?;
                let rest = terms.drain(1..).map(|term| (Operator::Add, term)).collect();
                Ok((Expr::Arithmetic(terms.remove(0).into(), rest, span), NUMBER))
            }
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
            "TRY" => {
                count(1..=1)?;
                let was_tried = std::mem::replace(&mut self.is_tried, true);
                let tried = self.compile(&written[0]);
                self.is_tried = was_tried;
                tried.map(|it| (Expr::Try(it.expr.into()), it.ty))
            }
            _ => {
                count(1..=1)?;
                let ty = if special == "TO_NUMBER" { NUMBER } else { Type::Boolean };
                Ok((self.compile(&written[0])?.conversion(ty), ty))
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
        // These must give the same result for a padded CHAR as for its text in a VARCHAR.
        let ignores_padding = matches!(function.name, "HASH" | "LENGTH");
        let pass = |(it, &ty): (Typed, &Type)| {
            if ty == ANY && !ignores_padding { Ok(it.expr) } else { it.coerce(ty) }
        };
        let arguments = given.into_iter().zip(function.parameters).map(pass);
        let mut arguments: Vec<_> = arguments.collect::<Checked<_>>()?;
        arguments
            .extend(function.defaults[written.len() - least..].iter().map(|it| Expr::text(it)));
        if let [_, Expr::Constant(Value::Text(pattern))] = &arguments[..] {
            let checked = match function.name {
                "TO_CHAR" => Pattern(pattern).check_writable(),
                "TO_DATE" | "TO_TIMESTAMP" if self.is_tried && !pattern.is_empty() => {
                    Pattern(pattern).check_readable()
                }
                _ => Ok(()),
            };
            checked.map_err(|why| span.error(why, "write a pattern such as '%d.%m.%Y'"))?;
        }
        if matches!(function.name, "TO_DATE" | "TO_TIMESTAMP") {
            arguments.push(Expr::text(&self.environment.pivot.0.to_string()));
        }
        if function.name == "HASH" {
            if self.environment.hash_key.is_empty() {
                let fix =
                    format!("set {} to a long secret, best as ${{VAR}} in --config", HASH_KEY.key);
                return Err(name.span.error("HASH has no key", fix));
            }
            arguments.push(Expr::text(&self.environment.hash_key));
        }
        Ok((Expr::Call(function, arguments, span), function.returns))
    }
}

impl Typed {
    /// Converts implicitly: to and from text, among numbers, and among dates and timestamps.
    pub fn coerce(self, ty: Type) -> Checked<Expr> {
        let is_akin = std::mem::discriminant(&self.ty) == std::mem::discriminant(&ty)
            || (self.ty.is_number() && ty.is_number())
            || (is_moment(self.ty) && is_moment(ty));
        if is_akin || is_text(self.ty) || is_text(ty) {
            return self.convert(ty);
        }
        let wanted = if is_moment(ty) { "a date or timestamp".to_owned() } else { ty.to_string() };
        let message = format!("this is {}, where {wanted} is needed", self.ty);
        Err(self.span.error(message, "compare it with something, or convert it"))
    }

    pub fn convert(self, ty: Type) -> Checked<Expr> {
        let is_needed = Fit::between(self.ty, ty).is_some();
        let expr = self.conversion(ty);
        if is_needed { fold(expr) } else { Ok(expr) }
    }

    fn conversion(self, ty: Type) -> Expr {
        match Fit::between(self.ty, ty) {
            Some(fit) => Expr::Convert(self.expr.with_commit_time_for(ty).into(), fit, self.span),
            None => self.expr,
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

pub fn count_arguments(name: &Name, given: usize, wanted: RangeInclusive<usize>) -> Checked<()> {
    let count = match wanted.clone().into_inner() {
        _ if wanted.contains(&given) => return Ok(()),
        (0, 0) => "no argument".to_owned(),
        (1, 1) => "1 argument".to_owned(),
        (least, MANY) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} or {most} arguments"),
    };
    let message = format!("{} takes {count}, not {given}", name.text);
    Err(name.span.error(message, "docs/scripts.md has an example"))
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
