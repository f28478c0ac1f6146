//! What a field with invalid bytes is read as, by `cobol.invalid`.

use std::cell::Cell;

use afterimage_copybook::{Class, Number, Usage};
use afterimage_model::{Error, Result, Type, matches_wildcard};
use afterimage_settings::Settings;

use super::settings::INVALID;

const TYPES: [&str; 6] = ["number", "zoned", "packed", "edited", "float", "text"];

pub struct InvalidRules(Vec<Rule>);

struct Rule {
    /// As it was given.
    text: String,
    /// A pattern for a table or a group.
    scope: Option<String>,
    selector: Selector,
    action: Action,
    is_used: Cell<bool>,
}

/// Each beats those before it.
enum Selector {
    Any,
    Type(String),
    Name(String),
}

enum Action {
    Stop,
    Null,
    Zero,
    Space,
    Keep,
    Blank,
    Trim,
    Set(String),
}

/// What is done with one field.
#[derive(Clone)]
pub struct Handling {
    pub outcome: Outcome,
    /// Whether text is invalid if it holds a low-value or a high-value.
    pub checks_text: bool,
    pub padding: Padding,
}

/// What may follow the digits of a zoned number that lie at the left of their field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Padding {
    Nothing,
    /// A program in C leaves these, as it does after text.
    LowValues,
    LowValuesOrSpaces,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Outcome {
    Stop,
    Null,
    /// Only spaces or only low-values are an expected NULL, and anything else stops.
    NullIfBlank,
    Value(String),
}

impl InvalidRules {
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.list(&INVALID).into_iter().map(Rule::parse).collect::<Result<_>>().map(Self)
    }

    /// `names` are those of the field's table, of its groups from the record down, and its own.
    pub fn handling(&self, names: &[String], class: &Class, ty: Type) -> Result<Handling> {
        let rank = |rule: &&Rule| match rule.selector {
            Selector::Any => 0,
            Selector::Type(_) => 1,
            Selector::Name(_) => 2,
        };
        let covering = self.0.iter().filter(|rule| rule.covers(names, class));
        let usual_padding = match class {
            Class::Number(Number { scale: 0, .. }) => Padding::LowValues,
            _ => Padding::Nothing,
        };
        let Some(rule) = covering.inspect(|rule| rule.is_used.set(true)).max_by_key(rank) else {
            return Ok(Handling {
                outcome: Outcome::Stop,
                checks_text: false,
                padding: usual_padding,
            });
        };
        let is_named = !matches!(rule.selector, Selector::Any);
        let outcome = match (&rule.action, ty) {
            (Action::Stop | Action::Keep, _) => Outcome::Stop,
            (Action::Blank, _) => Outcome::NullIfBlank,
            (Action::Null | Action::Trim, _) => Outcome::Null,
            (Action::Zero, Type::Char(n)) if is_named => Outcome::Value("0".repeat(n as usize)),
            (Action::Zero | Action::Space, Type::Char(n)) => Outcome::Value(" ".repeat(n as usize)),
            (Action::Space, _) => Outcome::Null,
            (Action::Set(_), Type::Char(_)) if !is_named => Outcome::Stop,
            (Action::Zero, _) => Outcome::Value(rule.cell("0", names, ty)?),
            (Action::Set(value), _) => Outcome::Value(rule.cell(value, names, ty)?),
        };
        let is_text = matches!(ty, Type::Char(_));
        Ok(Handling {
            outcome,
            padding: match rule.action {
                Action::Trim => Padding::LowValuesOrSpaces,
                _ if is_named => Padding::Nothing,
                _ => usual_padding,
            },
            checks_text: is_text
                && is_named
                && !matches!(rule.action, Action::Keep | Action::Blank | Action::Trim),
        })
    }

    /// Warns of each rule that names a field, and has covered none so far.
    pub fn warn_of_unused(&self) {
        let is_named = |rule: &&Rule| matches!(rule.selector, Selector::Name(_));
        for rule in self.0.iter().filter(is_named).filter(|rule| !rule.is_used.get()) {
            tracing::warn!("{}={} names no field of the copybook", INVALID.key, rule.text);
        }
    }
}

/// A name as rules compare it.
pub fn plain(name: &str) -> String {
    name.trim().to_uppercase().replace('-', "_")
}

impl Rule {
    fn parse(text: &str) -> Result<Self> {
        let wrong =
            |fix: String| Error::usage(format!("{} cannot be {text:?}", INVALID.key)).fix(fix);
        let (fields, action) =
            text.split_once('=').filter(|_| !text.starts_with("set:")).unwrap_or(("", text));
        let action = match (action.trim(), action.trim_start().strip_prefix("set:")) {
            (_, Some(value)) => Action::Set(value.to_owned()),
            ("stop", _) => Action::Stop,
            ("null", _) => Action::Null,
            ("zero", _) => Action::Zero,
            ("space", _) => Action::Space,
            ("blank", _) => Action::Blank,
            ("trim", _) => Action::Trim,
            ("keep", _) => Action::Keep,
            _ => {
                let fix = "use stop, null, zero, space, blank, trim, keep or set:VALUE, perhaps after FIELD=; \
                           repeat the setting for more fields";
                return Err(wrong(fix.into()));
            }
        };
        if fields.contains(',') {
            return Err(wrong("repeat the setting for each field".into()));
        }
        let (scope, name) = fields.rsplit_once('.').map_or((None, fields), |it| (Some(it.0), it.1));
        let selector = match name.trim().to_lowercase().strip_prefix("type:") {
            _ if fields.is_empty() => Selector::Any,
            Some(ty) if TYPES.contains(&ty) => Selector::Type(ty.to_owned()),
            Some(_) => return Err(wrong(format!("use one of the types {}", TYPES.join(", ")))),
            None => Selector::Name(plain(name)),
        };
        Ok(Self {
            text: text.to_owned(),
            scope: scope.map(plain),
            selector,
            action,
            is_used: Cell::new(false),
        })
    }

    fn covers(&self, names: &[String], class: &Class) -> bool {
        let is_named = |pattern| names.iter().any(|name| matches_wildcard(pattern, name));
        self.scope.as_deref().is_none_or(is_named)
            && match &self.selector {
                Selector::Any => true,
                Selector::Name(pattern) => is_named(pattern),
                Selector::Type(ty) => match class {
                    Class::Text | Class::National => ty == "text",
                    _ if ty == "number" => true,
                    Class::Number(Number { usage: Usage::Display, .. }) => ty == "zoned",
                    Class::Number(Number { usage: Usage::Packed, .. }) => ty == "packed",
                    Class::Number(_) => false,
                    Class::Edited { .. } => ty == "edited",
                    Class::Float => ty == "float",
                },
            }
    }

    fn cell(&self, value: &str, names: &[String], ty: Type) -> Result<String> {
        let cell = ty.canonical(value).map_err(|misfit| {
            let field = names.last().map_or("", String::as_str);
            Error::usage(misfit.explain(value, ty))
                .at(format_args!("{}={}: {field}", INVALID.key, self.text))
                .fix("give a value that the field can hold")
        })?;
        let mut cell = cell.into_owned();
        if let Type::Char(length) = ty {
            cell.extend(std::iter::repeat_n(' ', length as usize - cell.chars().count()));
        }
        Ok(cell)
    }
}
