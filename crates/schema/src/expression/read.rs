//! Finds the [`Term`] for an expression as a catalog prints it.

use sqlparser::ast::{
    BinaryOperator, DataType, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget,
    TrimWhereField, UnaryOperator, Value,
};
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Function, Operator, Syntax, Term};

/// A chain of operators is as deep as it is long, and is read by recursion.
const MOST_OPERATORS: usize = 200;

/// Also returns those of `columns` that the text names.
pub(super) fn read(text: &str, syntax: Syntax, columns: &[String]) -> (Option<Term>, Vec<String>) {
    let dialect: &dyn Dialect = match syntax {
        Syntax::Postgres => &PostgreSqlDialect {},
        Syntax::MySql => &MySqlDialect {},
        Syntax::Sqlite => &SQLiteDialect {},
    };
    let Ok(tokens) = Tokenizer::new(dialect, text).tokenize() else {
        return (None, columns.into());
    };
    let reader = Reader { syntax, columns };
    let mut named = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_call_or_type = tokens.get(at + 1) == Some(&Token::LParen)
            || tokens[..at].last() == Some(&Token::DoubleColon);
        if let Token::Word(word) = token
            && let Some(column) = reader.column(&word.value).filter(|_| !is_call_or_type)
            && !named.contains(&column)
        {
            named.push(column);
        }
    }
    let mut parser = Parser::new(dialect).with_tokens(tokens);
    let parsed = parser.parse_expr().ok().filter(|_| parser.peek_token().token == Token::EOF);
    (parsed.and_then(|it| reader.term(&it, MOST_OPERATORS)), named)
}

struct Reader<'a> {
    syntax: Syntax,
    columns: &'a [String],
}

impl Reader<'_> {
    /// Only PostgreSQL tells names apart by their letter case.
    fn column(&self, name: &str) -> Option<String> {
        let is_named = |it: &&String| match self.syntax {
            Syntax::Postgres => *it == name,
            Syntax::MySql | Syntax::Sqlite => it.to_lowercase() == name.to_lowercase(),
        };
        self.columns.iter().find(is_named).cloned()
    }

    fn term(&self, expression: &Expr, depth: usize) -> Option<Term> {
        let depth = depth.checked_sub(1)?;
        let term = |it: &Expr| self.term(it, depth);
        let boxed = |it: &Expr| term(it).map(Box::new);
        let list = |items: &[Expr]| items.iter().map(term).collect::<Option<Vec<_>>>();
        let infix =
            |left, operator, right| Some(Term::Infix(boxed(left)?, operator, boxed(right)?));
        let not_if =
            |is_negated: bool, it: Term| if is_negated { Term::Not(it.into()) } else { it };
        Some(match expression {
            Expr::Nested(inner) => term(inner)?,
            Expr::Identifier(name) => Term::Column(self.column(&name.value)?),
            Expr::CompoundIdentifier(names) => Term::Column(self.column(&names.last()?.value)?),
            Expr::Value(value) => literal(&value.value)?,
            // The name of a character set, as in `_utf8mb4'text'`.
            Expr::Prefixed { value, .. } => term(value)?,
            Expr::Cast { expr, data_type, .. } => cast(term(expr)?, data_type)?,
            Expr::IsNull(inner) => Term::IsNull(boxed(inner)?),
            Expr::IsNotNull(inner) => Term::Not(Term::IsNull(boxed(inner)?).into()),
            Expr::UnaryOp { op, expr } => match (op, term(expr)?) {
                (UnaryOperator::Not, inner) => Term::Not(inner.into()),
                (UnaryOperator::Plus, inner) => inner,
                (UnaryOperator::Minus, Term::Number(digits)) if !digits.starts_with('-') => {
                    Term::Number(format!("-{digits}"))
                }
                (UnaryOperator::Minus, inner) => {
                    let zero = Term::Number("0".to_owned());
                    Term::Infix(zero.into(), Operator::Arithmetic("-"), inner.into())
                }
                _ => return None,
            },
            Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right } => {
                Term::Call(Function::Concatenation, vec![term(left)?, term(right)?])
            }
            Expr::BinaryOp { left, op: BinaryOperator::PGLikeMatch, right } => {
                self.like(term(left)?, term(right)?)?
            }
            Expr::BinaryOp { left, op: BinaryOperator::PGNotLikeMatch, right } => {
                not_if(true, self.like(term(left)?, term(right)?)?)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                not_if(*negated, self.like(term(expr)?, term(pattern)?)?)
            }
            Expr::BinaryOp { left, op, right } => infix(left, operator(op)?, right)?,
            Expr::Between { expr, negated, low, high } => {
                let above = infix(expr, Operator::Comparison(">="), low)?;
                let below = infix(expr, Operator::Comparison("<="), high)?;
                not_if(*negated, Term::Infix(above.into(), Operator::Logical("AND"), below.into()))
            }
            Expr::In { expr, target: InTarget::List(items), negated, .. } => {
                not_if(*negated, Term::In(boxed(expr)?, list(items)?))
            }
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                Term::In(boxed(left)?, list(array(right)?)?)
            }
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                not_if(true, Term::In(boxed(left)?, list(array(right)?)?))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let cases = conditions.iter().map(|case| {
                    let condition = match operand {
                        Some(value) => infix(value, Operator::Comparison("="), &case.condition)?,
                        None => term(&case.condition)?,
                    };
                    Some((condition, term(&case.result)?))
                });
                let otherwise = else_result.as_deref().map_or(Some(Term::Null), term)?;
                Term::Case(cases.collect::<Option<_>>()?, otherwise.into())
            }
            Expr::Trim {
                expr,
                trim_where: None | Some(TrimWhereField::Both),
                trim_what: None,
                trim_characters: None,
            } => Term::Call(Function::Common("trim"), vec![term(expr)?]),
            Expr::Function(call) => {
                let argument = |it: &FunctionArg| match it {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(inner)) => term(inner),
                    _ => None,
                };
                let arguments = match &call.args {
                    FunctionArguments::None => Vec::new(),
                    FunctionArguments::List(it) => {
                        it.args.iter().map(argument).collect::<Option<_>>()?
                    }
                    FunctionArguments::Subquery(_) => return None,
                };
                self.call(&call.name.to_string().to_lowercase(), arguments)?
            }
            _ => return None,
        })
    }

    /// Only some engines take a backslash in a pattern for an escape. SQLite ignores letter case.
    fn like(&self, text: Term, pattern: Term) -> Option<Term> {
        match (pattern, self.syntax) {
            (Term::Text(pattern), _) if pattern.contains('\\') => None,
            (Term::Text(pattern), Syntax::Sqlite) => {
                let folded = Term::Call(Function::Common("lower"), vec![text]);
                pattern.is_ascii().then(|| Term::Like(folded.into(), pattern.to_lowercase()))
            }
            (Term::Text(pattern), _) => Some(Term::Like(text.into(), pattern)),
            _ => None,
        }
    }

    fn call(&self, name: &str, arguments: Vec<Term>) -> Option<Term> {
        let is_now = matches!(&arguments[..], [Term::Text(it)] if it.eq_ignore_ascii_case("now"));
        let without_arguments = |function| Some(Term::Call(function, Vec::new()));
        let function = match (name, self.syntax) {
            ("now" | "current_timestamp" | "localtimestamp" | "utc_timestamp", _)
            | ("transaction_timestamp" | "statement_timestamp" | "clock_timestamp", _) => {
                return without_arguments(Function::Now);
            }
            ("datetime", Syntax::Sqlite) if is_now => return without_arguments(Function::Now),
            ("date", Syntax::Sqlite) if is_now => return without_arguments(Function::Today),
            ("current_date" | "curdate", _) => Function::Today,
            ("current_time" | "curtime" | "localtime", _) => {
                return without_arguments(Function::TimeOfDay);
            }
            ("uuid" | "gen_random_uuid" | "public.uuid_generate_v4", _) => Function::RandomUuid,
            ("lower" | "lcase", _) => Function::Common("lower"),
            ("upper" | "ucase", _) => Function::Common("upper"),
            ("coalesce" | "ifnull", _) => Function::Common("coalesce"),
            ("nullif", _) => Function::Common("nullif"),
            ("abs", _) => Function::Common("abs"),
            ("round", _) => Function::Common("round"),
            ("replace", _) => Function::Common("replace"),
            ("btrim", _) if arguments.len() == 1 => Function::Common("trim"),
            ("octet_length", _) | ("length", Syntax::MySql) => Function::ByteLength,
            ("length" | "char_length" | "character_length", _) => Function::CharacterLength,
            // Elsewhere it passes over a NULL.
            ("concat", Syntax::MySql) => Function::Concatenation,
            ("json_valid", _) if arguments.len() == 1 => Function::IsJson,
            ("if" | "iif", _) => {
                let [condition, result, otherwise] = arguments.try_into().ok()?;
                return Some(Term::Case(vec![(condition, result)], otherwise.into()));
            }
            _ => return None,
        };
        Some(Term::Call(function, arguments))
    }
}

fn literal(value: &Value) -> Option<Term> {
    Some(match value {
        Value::Null => Term::Null,
        Value::Boolean(value) => Term::Boolean(*value),
        Value::Number(digits, _) => Term::Number(digits.clone()),
        Value::SingleQuotedString(text) | Value::NationalStringLiteral(text) => {
            Term::Text(text.clone())
        }
        Value::HexStringLiteral(hex) => Term::Bytes(hex.clone()),
        Value::SingleQuotedByteStringLiteral(bits) => {
            Term::Number(u64::from_str_radix(bits, 2).ok()?.to_string())
        }
        _ => return None,
    })
}

/// PostgreSQL prints the casts that it adds. Those that change no value are dropped.
fn cast(term: Term, to: &DataType) -> Option<Term> {
    let to = to.to_string().to_lowercase();
    let is_fraction = ["numeric", "double precision"].contains(&to.as_str());
    let is_number = is_fraction || ["smallint", "integer", "bigint", "real"].contains(&to.as_str());
    match term {
        Term::Text(digits) if is_number => digits.parse::<f64>().ok().map(|_| Term::Number(digits)),
        Term::Text(hex) if to == "bytea" => Some(Term::Bytes(hex.strip_prefix("\\x")?.to_owned())),
        Term::Text(_) if to == "interval" || to.starts_with("reg") => None,
        Term::Null | Term::Text(_) => Some(term),
        Term::Number(_) | Term::Column(_) if is_fraction => Some(term),
        Term::Number(ref digits) if is_number && !digits.contains('.') => Some(term),
        Term::Call(Function::Now, _) if to == "date" => {
            Some(Term::Call(Function::Today, Vec::new()))
        }
        Term::Call(Function::Now, _) if to.starts_with("timestamp") => Some(term),
        _ => ["text", "character varying", "bpchar"].contains(&to.as_str()).then_some(term),
    }
}

fn array(expression: &Expr) -> Option<&[Expr]> {
    match expression {
        Expr::Array(array) => Some(&array.elem),
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } => array(inner),
        _ => None,
    }
}

fn operator(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Plus => Operator::Arithmetic("+"),
        BinaryOperator::Minus => Operator::Arithmetic("-"),
        BinaryOperator::Multiply => Operator::Arithmetic("*"),
        BinaryOperator::Divide => Operator::Arithmetic("/"),
        BinaryOperator::Eq => Operator::Comparison("="),
        BinaryOperator::NotEq => Operator::Comparison("<>"),
        BinaryOperator::Lt => Operator::Comparison("<"),
        BinaryOperator::LtEq => Operator::Comparison("<="),
        BinaryOperator::Gt => Operator::Comparison(">"),
        BinaryOperator::GtEq => Operator::Comparison(">="),
        BinaryOperator::And => Operator::Logical("AND"),
        BinaryOperator::Or => Operator::Logical("OR"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn term(text: &str, syntax: Syntax) -> Option<Term> {
        read(text, syntax, &["kind".to_owned(), "text".to_owned()]).0
    }

    #[test]
    fn each_engine_spells_one_test_in_its_own_way() {
        let labels = ["a", "b"].map(|it| Term::Text(it.to_owned()));
        let expected = Some(Term::In(Term::Column("kind".to_owned()).into(), labels.into()));
        let postgres = "((kind)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[]))";
        assert_eq!(term(postgres, Syntax::Postgres), expected);
        assert_eq!(term("`kind` in (_utf8mb4'a',_utf8mb4'b')", Syntax::MySql), expected);
        assert_eq!(term("[KIND] IN ('a', 'b')", Syntax::Sqlite), expected);
        assert_eq!(read(postgres, Syntax::Postgres, &["text".to_owned()]).1, [""; 0]);
    }

    #[test]
    fn what_would_mean_something_else_has_no_term() {
        for text in
            ["concat(kind, 'x')", "(kind)::integer > 1", "now() + '1 day'::interval", "kind ~ 'a'"]
        {
            assert_eq!(term(text, Syntax::Postgres), None, "{text}");
        }
        assert_eq!(term(&format!("1{}", " + 1".repeat(500)), Syntax::Sqlite), None);
    }
}
