//! The definition of a setting.

use afterimage_model::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// A key with no dot is also a flag: `on_missing_row` is `--on-missing-row`.
    pub key: &'static str,
    pub kind: Kind,
    /// Empty for none.
    pub default: &'static str,
    /// One or two sentences, for `--help` and the reference.
    pub help: &'static str,
}

/// The text in a variant is the placeholder that help shows for the value: `NAME`, `FILE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `true` or `false`; as a flag it takes no value.
    Switch,
    /// A whole number from 1.
    Count,
    Choice(&'static [&'static str]),
    Text(&'static str),
    /// Items with commas between them. Repeating the setting adds to the list.
    List(&'static str),
    /// Items that may hold commas themselves, given by repeating the setting.
    Repeated(&'static str),
    /// Every key below this one, passed on to a library.
    Family,
}

impl Setting {
    pub fn flag(&self) -> Option<String> {
        (!self.key.contains('.') && self.kind != Kind::Family).then(|| self.key.replace('_', "-"))
    }

    /// How a user writes it, for errors: `--load` or `unisys.images`.
    pub fn label(&self) -> String {
        self.flag().map_or_else(|| self.key.to_owned(), |flag| format!("--{flag}"))
    }

    /// What stands for its value in help.
    pub fn placeholder(&self) -> String {
        match self.kind {
            Kind::Switch => "true|false".to_owned(),
            Kind::Count => "N".to_owned(),
            Kind::Choice(choices) => choices.join("|"),
            Kind::Text(name) | Kind::List(name) | Kind::Repeated(name) => name.to_owned(),
            Kind::Family => "VALUE".to_owned(),
        }
    }

    pub(crate) fn covers(&self, key: &str) -> bool {
        match self.kind {
            Kind::Family => self.member(key).is_some(),
            _ => self.key == key,
        }
    }

    /// What follows a family's own key in `key`.
    pub(crate) fn member<'a>(&self, key: &'a str) -> Option<&'a str> {
        key.strip_prefix(self.key)?.strip_prefix('.')
    }

    pub(crate) fn check(&self, value: &str) -> Result<()> {
        let expected = match self.kind {
            Kind::Switch if !matches!(value, "true" | "false") => "true or false".to_owned(),
            Kind::Count if !value.parse::<usize>().is_ok_and(|count| count > 0) => {
                "a whole number from 1".to_owned()
            }
            Kind::Choice(choices) if !choices.contains(&value) => {
                format!("one of {}", choices.join(", "))
            }
            _ => return Ok(()),
        };
        Err(Error::usage(format!("{} cannot be {value:?}", self.label()))
            .fix(format!("use {expected}")))
    }
}
