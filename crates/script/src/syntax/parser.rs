//! The parser. Its methods come in this order: those that take tokens, then commands, `OPTIONS`,
//! statements, and expressions from the loosest operator to the tightest.

use std::sync::Arc;

use afterimage_formats::sqdata::header::TAGS;
use afterimage_formats::sqdata::settings::{AVRO_NAMES, CDCOP, METADATA, PRECISION, TIMESTAMP};
use afterimage_model::Remedy;

use super::Excerpt;
use super::excerpt::parameter_at;
use super::lexer::{Hyphens, Kind, Token, token};
use super::tree::{
    Block, Commands, Comparison, Datastore, DatastoreKind, Description, Expression, FieldRef, Form,
    Operator, Procedure, Process, Statement, Variable,
};
use crate::diagnostic::{Checked, Diagnostic, Span};
use crate::names::{Name, suggestion};

const COMMANDS: [&str; 10] = [
    "JOBNAME",
    "REPORT",
    "OPTIONS",
    "DECLARE",
    "BEGIN",
    "END",
    "DESCRIPTION",
    "DATASTORE",
    "CREATE",
    "PROCESS",
];
const UNSUPPORTED: [&str; 9] = [
    "REMAP",
    "#INCLUDE",
    "#DEFINE",
    "RDBMS",
    "COMMIT",
    "INITIALIZE",
    "INVALID",
    "REDEFINE",
    "DATEFORMAT",
];
const REGISTRY: &str = "sqdata.registry";
const OPTIONS: [&str; 7] =
    ["CDCOP", "METADATA", "ISO8601", "USE", "CONFLUENT", "PSEUDO", "APPLICATION"];
const COMPARISONS: [(&str, Comparison); 7] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::Unequal),
    ("!=", Comparison::Unequal),
    ("<", Comparison::Less),
    ("<=", Comparison::AtMost),
    (">", Comparison::Greater),
    (">=", Comparison::AtLeast),
];
const RESERVED: [&str; 8] = ["AND", "OR", "IF", "ELSE", "CASE", "WHEN", "OTHERWISE", "FROM"];

type Parse<'a> = fn(&mut Parser<'a>) -> Checked<Expression>;

/// How far brackets, blocks and procedures may nest.
pub const DEEPEST: usize = 48;

pub struct Parser<'a> {
    excerpt: &'a Excerpt,
    hyphens: Hyphens,
    next: Token,
    /// Of the last token taken.
    last: Span,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(excerpt: &'a Excerpt, hyphens: Hyphens) -> Self {
        let next = token(&excerpt.text, 0, hyphens);
        Self { excerpt, hyphens, next, last: excerpt.span(0, 0), depth: 0 }
    }

    fn kind(&self) -> Kind {
        self.next.kind
    }

    fn text(&self) -> &'a str {
        &self.excerpt.text[self.next.start..self.next.end]
    }

    fn span(&self) -> Span {
        match self.next.kind {
            Kind::End => Span { start: self.last.end, end: self.last.end },
            _ => self.excerpt.span(self.next.start, self.next.end),
        }
    }

    fn advance(&mut self) {
        self.last = self.span();
        self.next = token(&self.excerpt.text, self.next.end, self.hyphens);
    }

    /// Whether this keyword or symbol is next.
    fn sees(&self, word: &str) -> bool {
        matches!(self.kind(), Kind::Word | Kind::Symbol) && self.text().eq_ignore_ascii_case(word)
    }

    fn takes(&mut self, word: &str) -> bool {
        let is_next = self.sees(word);
        if is_next {
            self.advance();
        }
        is_next
    }

    /// `phrase` is keywords and symbols, with spaces between them.
    fn expect(&mut self, phrase: &str) -> Checked<()> {
        phrase.split(' ').try_for_each(|word| self.choose(&[word]).map(drop))
    }

    fn choose<'w>(&mut self, words: &[&'w str]) -> Checked<&'w str> {
        words.iter().copied().find(|word| self.takes(word)).ok_or_else(|| match words {
            [word] => self.expected(word, format!("write {word} here")),
            _ => self.expected("a keyword", suggestion(self.text(), words.iter().copied())),
        })
    }

    fn expected(&self, what: &str, fix: impl Into<Remedy>) -> Diagnostic {
        if let Some(name) = parameter_at(&self.excerpt.text[self.next.start..]) {
            return unfilled(name, self.span());
        }
        match self.kind() {
            Kind::Broken(why) => self.span().error(why, "complete it, or take it out"),
            Kind::End => self.span().error(format!("expected {what} before the end"), fix),
            _ => self.span().error(format!("expected {what}"), fix),
        }
    }

    /// Takes the next token, without its quotes if it has any.
    fn take(&mut self) -> Checked<Name> {
        let (written, span) = (self.text(), self.span());
        let mut parameters = written.match_indices("%(").map(|(at, _)| &written[at..]);
        if let Some(name) = parameters.find_map(parameter_at) {
            return Err(unfilled(name, span));
        }
        let text = match self.kind() {
            Kind::Text | Kind::QuotedName => {
                let quote = &written[..1];
                written[1..written.len() - 1].replace(&quote.repeat(2), quote)
            }
            _ => written.to_owned(),
        };
        self.advance();
        Ok(Name { text, span })
    }

    fn name(&mut self) -> Checked<Name> {
        match self.kind() {
            Kind::Word | Kind::QuotedName => self.take(),
            _ => Err(self.expected("a name", "write one here, in double quotes if it is odd")),
        }
    }

    /// A COBOL field's column has `_` for each of its hyphens.
    fn field_name(&mut self) -> Checked<Name> {
        let (is_bare, name) = (self.kind() == Kind::Word, self.name()?);
        Ok(if is_bare { Name { text: name.text.replace('-', "_"), ..name } } else { name })
    }

    /// Text in quotes, or all up to the next space or the end of the command.
    fn path(&mut self) -> Checked<Name> {
        if !matches!(self.kind(), Kind::Text | Kind::QuotedName | Kind::Broken(_))
            || !self.text().starts_with(['\'', '"'])
        {
            let (rest, start) = (&self.excerpt.text[self.next.start..], self.next.start);
            let bare = rest.split(|it: char| it.is_whitespace() || it == ';').next();
            let length = bare.unwrap_or_default().trim_end_matches(',').len();
            if length > 0 {
                self.next = Token { kind: Kind::Word, start, end: start + length };
            }
        }
        match self.kind() {
            Kind::Word | Kind::Text | Kind::QuotedName => self.take(),
            _ => Err(self.expected("a path, URL or name", "write one here")),
        }
    }

    fn whole_number(&mut self) -> Checked<u32> {
        let number = self.text().parse();
        let number = number.map_err(|_| self.expected("a whole number", "write one here"))?;
        self.advance();
        Ok(number)
    }

    /// One or more, with commas between them.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Checked<T>) -> Checked<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.takes(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Every recursion passes through here.
    fn nested<T>(&mut self, parse: fn(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth == DEEPEST {
            let message = format!("this is nested more than {DEEPEST} deep");
            return Err(self.span().error(message, "simplify it"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Refuses the next word, if it is one of these parts of the vendor's language.
    fn refuse(&self, words: &[&str], fix: &str) -> Checked<()> {
        match words.iter().find(|word| self.sees(word)) {
            Some(word) => Err(self.span().error(format!("{word} is not supported"), fix)),
            None => Ok(()),
        }
    }

    pub fn commands(mut self) -> Checked<Commands> {
        let (mut commands, mut group) = (Commands::default(), None);
        while self.kind() != Kind::End {
            self.command(&mut commands, &mut group)?;
            if self.kind() != Kind::End && !self.takes(";") {
                return Err(self.expected("the end of the command", "end the command with ;"));
            }
        }
        match group {
            Some(open) => {
                Err(commands.groups[open].span.error("this group has no end", "add END GROUP;"))
            }
            None => Ok(commands),
        }
    }

    fn command(&mut self, commands: &mut Commands, group: &mut Option<usize>) -> Checked<()> {
        self.refuse(&UNSUPPORTED, "leave it out; docs/scripts.md lists the commands")?;
        match self.choose(&COMMANDS)? {
            "JOBNAME" => commands.job_name = Some(self.path()?),
            "REPORT" => {
                self.expect("EVERY")?;
                commands.report_every = Some(self.whole_number()?.into()).filter(|&it| it > 0);
            }
            "OPTIONS" => self.options(commands)?,
            "DECLARE" => {
                let (name, length) = (self.name()?, self.whole_number()?);
                let has_value = matches!(self.kind(), Kind::Text | Kind::Number);
                let initial = has_value.then(|| self.take()).transpose()?;
                commands.variables.push(Variable { name, length, initial });
            }
            "BEGIN" if group.is_none() => {
                self.expect("GROUP")?;
                *group = Some(commands.groups.len());
                commands.groups.push(self.name()?);
            }
            "END" if group.take().is_some() => self.expect("GROUP")?,
            "BEGIN" | "END" => {
                let fix = "give each BEGIN GROUP one END GROUP, before the next begins";
                return Err(self.last.error("this has no partner", fix));
            }
            "DESCRIPTION" => commands.descriptions.push(self.description(*group)?),
            "DATASTORE" => {
                let datastore = self.datastore(&mut commands.idle)?;
                commands.datastores.push(datastore);
            }
            "CREATE" => {
                self.choose(&["PROC", "PROCEDURE"])?;
                let name = self.name()?;
                self.expect("AS")?;
                let (body, source) = self.select()?;
                commands.procedures.push(Procedure { name, body, source });
            }
            _ if commands.process.is_some() => {
                return Err(self.last.error("a script has one PROCESS", "join the two"));
            }
            _ => {
                self.expect("INTO")?;
                let targets = self.list(Self::name)?;
                let (body, source) = self.select()?;
                commands.process = Some(Process { targets, body, source });
            }
        }
        Ok(())
    }

    fn description(&mut self, group: Option<usize>) -> Checked<Description> {
        let fix = "describe the table with CREATE TABLE, as DESCRIPTION SQLDDL";
        self.refuse(&["COBOL", "IMSDBD", "IMS", "PLI", "DTD"], fix)?;
        self.choose(&["DB2SQL", "ORASQL", "SQLDDL"])?;
        let path = self.path()?;
        self.expect("AS")?;
        let (alias, key) = (self.name()?, Vec::new());
        let mut description = Description { path, alias, group, key, topic: None, subject: None };
        loop {
            if self.takes("KEY") {
                self.expect("IS")?;
                description.key = self.list(Self::name)?;
            } else if self.takes("TOPIC") {
                description.topic = Some(self.path()?);
            } else if self.takes("SUBJECT") {
                description.subject = Some(self.path()?);
            } else {
                return Ok(description);
            }
        }
    }

    fn datastore(&mut self, idle: &mut Vec<Name>) -> Checked<Datastore> {
        let url = self.path()?;
        self.expect("OF")?;
        let unsupported = ["IMSCDC", "IMSDB", "VSAMCDC", "VSAM", "BINARY", "DELIMITED", "XML"];
        self.refuse(
            &unsupported,
            "use UTSCDC for the source; JSON, AVRO or RELATIONAL for a target",
        )?;
        let kind = match self.choose(&["UTSCDC", "JSON", "AVRO", "RELATIONAL"])? {
            "UTSCDC" => DatastoreKind::Changes,
            "JSON" => DatastoreKind::Json,
            "AVRO" => DatastoreKind::Avro,
            _ => DatastoreKind::Relational,
        };
        self.expect("AS")?;
        let (name, groups, descriptions) = (self.name()?, Vec::new(), Vec::new());
        let mut store = Datastore { url, kind, name, groups, descriptions, is_for_insert: false };
        loop {
            let start = self.span();
            self.refuse(&["KEY"], "put KEY IS on the DESCRIPTION")?;
            if self.takes("DESCRIBED") {
                self.expect("BY")?;
                let is_group = self.takes("GROUP");
                let names = if is_group { &mut store.groups } else { &mut store.descriptions };
                names.extend(self.list(Self::name)?);
            } else if self.takes("FOR") {
                store.is_for_insert = self.choose(&["INSERT", "CHANGE"])? == "INSERT";
            } else if self.takes("ACCEPT") {
                self.expect("ALL")?;
                idle.push(Name { text: "ACCEPT ALL".to_owned(), span: start });
            } else {
                return Ok(store);
            }
        }
    }

    fn options(&mut self, commands: &mut Commands) -> Checked<()> {
        loop {
            self.option(commands)?;
            if !self.takes(",") && !OPTIONS.iter().any(|word| self.sees(word)) {
                return Ok(());
            }
        }
    }

    fn option(&mut self, commands: &mut Commands) -> Checked<()> {
        let start = self.span();
        let (key, text) = match self.choose(&OPTIONS)? {
            "CDCOP" => {
                self.expect("(")?;
                let letters = self.list(|it| Ok(it.name_or_text()?.text))?;
                self.expect(")")?;
                (CDCOP.key, letters.join(","))
            }
            "METADATA" => {
                self.expect("(")?;
                let tags = self.list(Self::tag)?;
                self.expect(")")?;
                (METADATA.key, tags.join(","))
            }
            "ISO8601" if self.takes("PRECISION") => {
                let digits = self.whole_number()?;
                if digits > 6 {
                    let message = "a commit time has no more than 6 digits in its fraction";
                    return Err(self.last.error(message, "choose from 0 to 6"));
                }
                (PRECISION.key, digits.to_string())
            }
            "ISO8601" => (TIMESTAMP.key, "iso8601".to_owned()),
            "USE" => {
                self.expect("AVRO COMPATIBLE NAMES")?;
                (AVRO_NAMES.key, "true".to_owned())
            }
            "CONFLUENT" => {
                self.expect("REPOSITORY")?;
                (REGISTRY, self.path()?.text)
            }
            word => {
                let rest = if word == "PSEUDO" { "NULL = NO" } else { "ENCODING SCHEME = 1208" };
                for part in rest.split(' ') {
                    if !self.text().eq_ignore_ascii_case(part) {
                        let message = format!("only {word} {rest} is supported");
                        return Err(start
                            .to(self.span())
                            .error(message, "write that, or leave it out"));
                    }
                    self.advance();
                }
                let span = start.to(self.last);
                commands.idle.push(Name { text: format!("{word} {rest}"), span });
                return Ok(());
            }
        };
        let span = start.to(self.last);
        if commands.settings.iter().any(|(earlier, _)| *earlier == key) {
            return Err(span.error("this option is given twice", "keep one"));
        }
        commands.settings.push((key, Name { text, span }));
        Ok(())
    }

    fn name_or_text(&mut self) -> Checked<Name> {
        if self.text().starts_with('\'') { self.path() } else { self.name() }
    }

    fn tag(&mut self) -> Checked<String> {
        let names = TAGS.map(|(name, _)| name);
        let tag = names[self.name()?.among(names.into_iter(), "there is no tag named")?];
        if self.takes("AS") {
            Ok(format!("{tag} AS {}", self.name_or_text()?.text))
        } else {
            Ok(tag.to_owned())
        }
    }

    /// The body, and the datastore that it reads.
    fn select(&mut self) -> Checked<(Block, Name)> {
        self.expect("SELECT")?;
        let body = self.statements_until("FROM")?;
        Ok((body, self.name()?))
    }

    fn statements_until(&mut self, end: &str) -> Checked<Block> {
        let mut block = Vec::new();
        while !self.takes(end) {
            if self.kind() == Kind::End || self.sees("FROM") {
                self.expect(end)?;
            }
            block.extend(self.block()?);
        }
        Ok(block)
    }

    /// Statements in braces, or one without.
    fn block(&mut self) -> Checked<Block> {
        let block = self.nested(|it| {
            if it.takes("{") { it.statements_until("}") } else { Ok(vec![it.statement()?]) }
        });
        self.takes(";");
        block
    }

    fn statement(&mut self) -> Checked<Statement> {
        if self.takes("IF") {
            return self.conditional();
        } else if self.takes("CASE") {
            return self.case();
        }
        self.refuse(&["REMAP"], "assign the target description's fields, and APPLY it")?;
        let is_name = matches!(self.kind(), Kind::Word | Kind::QuotedName);
        if !is_name || RESERVED.iter().any(|word| self.sees(word)) {
            return Err(self.expected("a statement", "write an assignment, IF, CASE or a call"));
        }
        match self.field()? {
            FieldRef { owner: None, is_before: false, name, .. } if self.sees("(") => {
                Ok(Statement::Call(name, self.arguments()?))
            }
            field => {
                self.expect("=")?;
                Ok(Statement::Assign(field.into(), self.expression()?))
            }
        }
    }

    fn conditional(&mut self) -> Checked<Statement> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.expression()?, self.block()?));
            if !self.takes("ELSE") {
                return Ok(Statement::Branch(arms, Vec::new()));
            } else if !self.takes("IF") {
                return Ok(Statement::Branch(arms, self.block()?));
            }
        }
    }

    fn case(&mut self) -> Checked<Statement> {
        let subject = if self.sees("WHEN") { None } else { Some(Arc::new(self.expression()?)) };
        let mut arms = Vec::new();
        self.expect("WHEN")?;
        while arms.is_empty() || self.takes("WHEN") {
            let condition = match &subject {
                Some(subject) => {
                    let form = one_of(subject, self.list(Self::expression)?);
                    Expression { form, span: subject.span }
                }
                None => self.expression()?,
            };
            arms.push((condition, self.block()?));
        }
        let otherwise = if self.takes("OTHERWISE") { self.block()? } else { Vec::new() };
        Ok(Statement::Branch(arms, otherwise))
    }

    /// An expression with nothing after it, as in a rule.
    pub fn whole_expression(mut self) -> Checked<Expression> {
        let expression = self.expression()?;
        if self.kind() != Kind::End {
            return Err(self.expected("an operator", "join the parts with AND or OR"));
        }
        Ok(expression)
    }

    fn expression(&mut self) -> Checked<Expression> {
        self.nested(|it| {
            it.joined("OR", Form::Any, |it| it.joined("AND", Form::All, Self::negation))
        })
    }

    fn since(&self, start: Span, form: Form) -> Expression {
        Expression { form, span: start.to(self.last) }
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Expression>) -> Form,
        operand: Parse<'a>,
    ) -> Checked<Expression> {
        let first = operand(self)?;
        if !self.sees(word) {
            return Ok(first);
        }
        let (start, mut operands) = (first.span, vec![first]);
        while self.takes(word) {
            operands.push(operand(self)?);
        }
        Ok(self.since(start, join(operands)))
    }

    fn negation(&mut self) -> Checked<Expression> {
        let start = self.span();
        if !self.takes("NOT") {
            return self.comparison();
        }
        let operand = self.nested(Self::negation)?;
        Ok(self.since(start, Form::Not(operand.into())))
    }

    fn comparison(&mut self) -> Checked<Expression> {
        let (start, left) = (self.span(), self.sum()?);
        let (is_negated, form) =
            if let Some(&(_, comparison)) = COMPARISONS.iter().find(|(it, _)| self.takes(it)) {
                (false, Form::Compare(left.into(), comparison, self.sum()?.into()))
            } else if self.takes("IS") {
                let is_negated = self.takes("NOT");
                self.expect("NULL")?;
                (is_negated, Form::IsNull(left.into()))
            } else if self.takes("NOT") {
                (true, self.predicate(left)?)
            } else if self.sees_predicate() {
                (false, self.predicate(left)?)
            } else {
                return Ok(left);
            };
        let test = self.since(start, form);
        Ok(if is_negated { self.since(start, Form::Not(test.into())) } else { test })
    }

    /// `LIKE` and `BETWEEN` are not reserved, so the next statement may assign to a field of that name.
    fn sees_predicate(&self) -> bool {
        let Token { start, end, .. } = token(&self.excerpt.text, self.next.end, self.hyphens);
        let is_assigned = matches!(&self.excerpt.text[start..end], "=" | ".");
        self.sees("IN") || (self.sees("LIKE") || self.sees("BETWEEN")) && !is_assigned
    }

    fn predicate(&mut self, left: Expression) -> Checked<Form> {
        match self.choose(&["IN", "LIKE", "BETWEEN"])? {
            "IN" => {
                self.expect("(")?;
                let choices = self.list(Self::expression)?;
                self.expect(")")?;
                Ok(one_of(&left.into(), choices))
            }
            "LIKE" => {
                let mut operands = vec![left, self.sum()?];
                if self.takes("ESCAPE") {
                    operands.push(self.sum()?);
                }
                Ok(Form::Like(operands))
            }
            _ => {
                let (left, least) = (Arc::new(left), self.sum()?);
                self.expect("AND")?;
                let bounds = [(Comparison::AtLeast, least), (Comparison::AtMost, self.sum()?)];
                Ok(Form::All(bounds.map(|(how, bound)| compared(&left, how, bound)).into()))
            }
        }
    }

    fn sum(&mut self) -> Checked<Expression> {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], |it| {
            it.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::primary)
        })
    }

    fn chain(&mut self, signs: [(&str, Operator); 2], operand: Parse<'a>) -> Checked<Expression> {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(&(_, operator)) = signs.iter().find(|(sign, _)| self.takes(sign)) {
            rest.push((operator, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.since(first.span, Form::Arithmetic(first.into(), rest)))
    }

    fn primary(&mut self) -> Checked<Expression> {
        let start = self.span();
        let is_reserved = RESERVED.iter().any(|word| self.sees(word));
        let form = match self.kind() {
            Kind::Number => Form::Number(self.take()?.text),
            Kind::Text => Form::Text(self.take()?.text),
            _ if self.takes("NULL") => Form::Null,
            _ if self.takes("TRUE") => Form::Boolean(true),
            _ if self.takes("FALSE") => Form::Boolean(false),
            _ if self.takes("(") => {
                let inner = self.expression()?;
                self.expect(")")?;
                inner.form
            }
            _ if self.takes("-") => {
                let zero = self.since(start, Form::Number("0".to_owned()));
                let operand = self.nested(Self::primary)?;
                Form::Arithmetic(zero.into(), vec![(Operator::Subtract, operand)])
            }
            Kind::Word | Kind::QuotedName if !is_reserved => match self.field()? {
                FieldRef { owner: None, is_before: false, name, .. } if self.sees("(") => {
                    self.call(name)?
                }
                field => Form::Field(field),
            },
            _ => return Err(self.expected("a value", "write a name, a number or 'text' here")),
        };
        Ok(self.since(start, form))
    }

    /// `TRY_CAST(…)` is `TRY(CAST(…))`.
    fn call(&mut self, name: Name) -> Checked<Form> {
        if !name.is("CAST") && !name.is("TRY_CAST") {
            return Ok(Form::Call(name, self.arguments()?));
        }
        self.expect("(")?;
        let operand = self.expression()?;
        self.expect("AS")?;
        let cast = Form::Cast(operand.into(), self.type_name()?);
        self.expect(")")?;
        if name.is("CAST") {
            return Ok(cast);
        }
        let cast = self.since(name.span, cast);
        Ok(Form::Call(Name { text: "TRY".to_owned(), ..name }, vec![cast]))
    }

    /// Words, with sizes in brackets after any of them.
    fn type_name(&mut self) -> Checked<Name> {
        if self.kind() != Kind::Word {
            return Err(self.expected("a type", "write one such as integer or numeric(9,2)"));
        }
        let (start, mut words) = (self.span(), Vec::new());
        while self.kind() == Kind::Word {
            let mut word = self.take()?.text;
            if self.takes("(") {
                let sizes = self.list(|it| Ok(it.whole_number()?.to_string()))?;
                self.expect(")")?;
                word += &format!("({})", sizes.join(","));
            }
            words.push(word);
        }
        Ok(Name { text: words.join(" "), span: start.to(self.last) })
    }

    fn field(&mut self) -> Checked<FieldRef> {
        let (start, mut name) = (self.span(), self.field_name()?);
        let (mut datastore, mut owner) = (None, None);
        while datastore.is_none() && self.takes(".") {
            datastore = owner.replace(std::mem::replace(&mut name, self.field_name()?));
        }
        let is_before = self.takes("@");
        if is_before {
            self.expect("BEFORE")?;
        }
        Ok(FieldRef { datastore, owner, name, is_before, span: start.to(self.last) })
    }

    fn arguments(&mut self) -> Checked<Vec<Expression>> {
        self.expect("(")?;
        let arguments = if self.sees(")") { Vec::new() } else { self.list(Self::expression)? };
        self.expect(")")?;
        Ok(arguments)
    }
}

fn unfilled(name: &str, span: Span) -> Diagnostic {
    span.error(format!("%({name}) has no value"), format!("add --param {name}=VALUE"))
}

fn one_of(subject: &Arc<Expression>, choices: Vec<Expression>) -> Form {
    Form::Any(choices.into_iter().map(|it| compared(subject, Comparison::Equal, it)).collect())
}

fn compared(subject: &Arc<Expression>, how: Comparison, other: Expression) -> Expression {
    Expression { span: other.span, form: Form::Compare(subject.clone(), how, other.into()) }
}
