//! Writes an expression for another engine than the one that it was read from.

use afterimage_model::{Type, in_hex};
use afterimage_schema::{Expression, Function, Operator, Term};

use super::{SchemaDialect, TableWriter, Untranslatable};
use crate::Dialect;

impl<S: SchemaDialect + ?Sized> TableWriter<'_, S> {
    /// For a check or the `WHERE` of an index.
    pub fn condition(&self, expression: &Expression) -> Result<String, Untranslatable> {
        self.translate(expression, |term| self.test(term))
    }

    /// For a part of an index, or with a `column` for that column's value.
    pub fn value(
        &self,
        expression: &Expression,
        column: Option<&str>,
    ) -> Result<String, Untranslatable> {
        let ty = column.map(|name| self.type_of(name).ty);
        let verbatim =
            self.verbatim(expression).filter(|_| column.is_none_or(|it| !self.is_overridden(it)));
        let translated = || match (expression.term.as_ref()?, ty) {
            (term, Some(ty)) => self.assigned(term, ty),
            (term, None) => self.operand(term),
        };
        verbatim.or_else(translated).ok_or_else(|| self.no_equivalent(expression))
    }

    fn translate(
        &self,
        expression: &Expression,
        write: impl FnOnce(&Term) -> Option<String>,
    ) -> Result<String, Untranslatable> {
        let translated = self.verbatim(expression).or_else(|| write(expression.term.as_ref()?));
        translated.ok_or_else(|| self.no_equivalent(expression))
    }

    fn verbatim(&self, expression: &Expression) -> Option<String> {
        (self.is_native && expression.is_verbatim).then(|| expression.text.clone())
    }

    fn no_equivalent(&self, expression: &Expression) -> Untranslatable {
        format!("{} is not translated to {}", expression.text, S::Rows::PRODUCT)
    }

    /// A value for a column of this type. One that the type cannot hold, such as a zero date, has no SQL.
    fn assigned(&self, term: &Term, ty: Type) -> Option<String> {
        let constant = |text: &str| Some(S::constant(ty, &ty.canonical(text).ok()?));
        match term {
            Term::Text(text) if ty == Type::Binary => constant(&in_hex(text.as_bytes())),
            Term::Text(text) | Term::Number(text) => constant(text),
            Term::Bytes(hex) => constant(hex).filter(|_| ty == Type::Binary),
            Term::Boolean(value) => constant(if *value { "1" } else { "0" }),
            Term::Call(function, arguments) if !term.is_condition() && ty != Type::Boolean => {
                self.call(*function, arguments, Some(ty))
            }
            _ if ty == Type::Boolean => self.test(term),
            _ => self.operand(term),
        }
    }

    /// Only some engines take a number for a truth value.
    fn test(&self, term: &Term) -> Option<String> {
        Some(match term {
            Term::Boolean(value) => S::constant(Type::Boolean, &value.to_string()),
            Term::Column(name) if self.type_of(name).ty == Type::Boolean => S::Rows::quote(name),
            Term::Infix(left, Operator::Logical(word), right) => {
                format!("({} {word} {})", self.test(left)?, self.test(right)?)
            }
            Term::Like(text, pattern) => S::like(&self.operand(text)?, pattern),
            Term::Infix(left, Operator::Comparison(sign), right) => {
                format!("({} {sign} {})", self.operand(left)?, self.compared(right, left)?)
            }
            Term::Not(inner) => format!("(NOT {})", self.test(inner)?),
            Term::IsNull(inner) => match &**inner {
                Term::Column(name) => format!("({} IS NULL)", S::Rows::quote(name)),
                _ => format!("({} IS NULL)", self.operand(inner)?),
            },
            Term::In(value, list) => {
                let list =
                    list.iter().map(|it| self.compared(it, value)).collect::<Option<Vec<_>>>()?;
                format!("({} IN ({}))", self.operand(value)?, list.join(", "))
            }
            Term::Call(Function::IsJson, arguments) => {
                self.call(Function::IsJson, arguments, None)?
            }
            _ => format!("({} <> 0)", self.operand(term)?),
        })
    }

    /// A time that is compared with a column must be spelled as the column's values are.
    fn compared(&self, term: &Term, other: &Term) -> Option<String> {
        match (term, other) {
            (Term::Text(_), Term::Column(name)) => match self.type_of(name).ty {
                ty @ (Type::Timestamp(_) | Type::TimestampTz(_)) => self.assigned(term, ty),
                _ => None,
            },
            _ => None,
        }
        .or_else(|| self.operand(term))
    }

    /// A truth value is the number 1 or 0 here, which every engine can compare and add.
    fn operand(&self, term: &Term) -> Option<String> {
        Some(match term {
            Term::Column(name) => S::operand(name, self.type_of(name).ty),
            Term::Null => "NULL".to_owned(),
            Term::Boolean(value) => u8::from(*value).to_string(),
            Term::Number(digits) => digits.clone(),
            Term::Text(text) => S::literal(text),
            Term::Bytes(hex) => S::constant(Type::Binary, hex),
            // Engines differ in what they make of the quotient of two integers.
            Term::Infix(left, Operator::Arithmetic("/"), right)
                if !self.is_fraction(left) && !self.is_fraction(right) =>
            {
                return None;
            }
            Term::Infix(left, Operator::Arithmetic(sign), right) => {
                let [left, right] =
                    [left, right].map(|it| self.operand(it).filter(|_| !self.is_time(it)));
                format!("({} {sign} {})", left?, right?)
            }
            Term::Case(cases, otherwise) => {
                let case = |(test, value): &(Term, Term)| {
                    Some(format!("WHEN {} THEN {}", self.test(test)?, self.operand(value)?))
                };
                let cases = cases.iter().map(case).collect::<Option<Vec<_>>>()?;
                format!("CASE {} ELSE {} END", cases.join(" "), self.operand(otherwise)?)
            }
            Term::Call(function, arguments) if !term.is_condition() => {
                self.call(*function, arguments, None)?
            }
            _ => format!("CASE WHEN {0} THEN 1 WHEN NOT {0} THEN 0 END", self.test(term)?),
        })
    }

    fn call(&self, function: Function, arguments: &[Term], result: Option<Type>) -> Option<String> {
        let arguments = arguments.iter().map(|it| self.operand(it)).collect::<Option<Vec<_>>>()?;
        match function {
            Function::Common(name) => Some(format!("{name}({})", arguments.join(", "))),
            _ => S::call(function, &arguments, result),
        }
    }

    fn is_fraction(&self, term: &Term) -> bool {
        match term {
            Term::Number(digits) => digits.contains('.'),
            Term::Column(name) => match self.type_of(name).ty {
                Type::Decimal(digits) => digits.is_none_or(|it| it.scale > 0),
                ty => matches!(ty, Type::Real | Type::Double),
            },
            Term::Infix(left, Operator::Arithmetic(_), right) => {
                self.is_fraction(left) || self.is_fraction(right)
            }
            _ => false,
        }
    }

    /// MySQL would add a day to the digits of a date, and SQLite to its year.
    fn is_time(&self, term: &Term) -> bool {
        match term {
            Term::Column(name) => matches!(
                self.type_of(name).ty,
                Type::Date
                    | Type::Time(_)
                    | Type::Timestamp(_)
                    | Type::TimestampTz(_)
                    | Type::Other
            ),
            Term::Call(function, _) => {
                matches!(function, Function::Now | Function::Today | Function::TimeOfDay)
            }
            _ => false,
        }
    }
}
