//! Parses the commands that say something of one field.

use super::Parser;
use super::lexer::Kind;
use super::tree::{Expression, FieldRef, Form, Invalid, Retyping};
use crate::diagnostic::Checked;
use crate::names::Name;

const ACTIONS: [&str; 8] =
    ["SETNULL", "SETSPACE", "SETZERO", "SETFZERO", "SET", "KEEP", "SETEXP", "EXCEPTION"];
/// The parts of a date's format, each before any that it starts with. After the hour, `MM` is `MI`.
const DIRECTIVES: [(&str, &str); 10] = [
    ("YYYY", "%Y"),
    ("CCYY", "%Y"),
    ("YY", "%y"),
    ("MON", "%b"),
    ("MM", "%m"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("HH", "%H"),
    ("MI", "%M"),
    ("SS", "%S"),
];

impl Parser<'_> {
    pub(super) fn invalid(&mut self) -> Checked<Invalid> {
        let field = self.field()?;
        let action = match self.choose_supported("INVALID action", &ACTIONS)? {
            "SETNULL" => "null".to_owned(),
            "SETSPACE" => "space".to_owned(),
            "SETZERO" | "SETFZERO" => "zero".to_owned(),
            "SET" => format!("set:{}", self.path()?.text),
            "KEEP" => "keep".to_owned(),
            _ => "stop".to_owned(),
        };
        Ok(Invalid { field, action })
    }

    pub(super) fn initialize(&mut self) -> Checked<(FieldRef, Expression)> {
        self.in_form("INITIALIZE", "INITIALIZE ALIAS.FIELD 'value'", |it| {
            let field = it.field().ok()?;
            let _ = it.takes("=") || it.takes("TO");
            let value = it.primary().ok().filter(|it| !matches!(it.form, Form::Field(_)))?;
            Some((field, value))
        })
    }

    pub(super) fn retype(&mut self) -> Checked<Retyping> {
        self.in_form("RETYPE", "RETYPE ALIAS.FIELD numeric(9,2)", |it| {
            let field = it.field().ok()?;
            let _ = it.takes("AS") || it.takes("TO");
            Some(Retyping { field, ty: it.type_name().ok()?, pattern: None })
        })
    }

    pub(super) fn exttype(&mut self) -> Checked<Retyping> {
        self.in_form("EXTTYPE", "EXTTYPE ALIAS.FIELD DATE 'YYYYMMDD'", |it| {
            let field = it.field().ok()?;
            let text = it.choose(&["DATE", "TIMESTAMP"]).ok()?.to_owned();
            let ty = Name { text, span: it.last };
            let format = matches!(it.kind(), Kind::Text | Kind::Word).then(|| it.path().ok())??;
            Some(Retyping { field, ty, pattern: Some(pattern_of(&format.text)?) })
        })
    }

    /// Parses the rest of a command that may have other forms in the vendor's language than the one
    /// that we know, and refuses those by the command's name.
    fn in_form<T>(
        &mut self,
        command: &str,
        example: &str,
        parse: fn(&mut Self) -> Option<T>,
    ) -> Checked<T> {
        let start = self.last;
        parse(self).filter(|_| self.sees_end_of_command()).ok_or_else(|| {
            let message = format!("this form of {command} is not supported");
            start.error(message, format!("write it as in {example};"))
        })
    }
}

/// Turns a format such as `YYYY-MM-DD` into a pattern of `strftime`.
fn pattern_of(format: &str) -> Option<String> {
    let format = format.to_ascii_uppercase();
    let (mut rest, mut pattern) = (format.as_str(), String::new());
    while let Some(first) = rest.chars().next() {
        let (written, directive) = match DIRECTIVES.iter().find(|(it, _)| rest.starts_with(it)) {
            Some(("MM", _)) if pattern.contains("%H") => ("MM", "%M"),
            Some(known) => *known,
            None if " -./:,".contains(first) => (&rest[..1], &rest[..1]),
            None => return None,
        };
        pattern.push_str(directive);
        rest = &rest[written.len()..];
    }
    Some(pattern)
}
