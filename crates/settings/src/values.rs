//! The values that a user gave.

use std::collections::{BTreeMap, BTreeSet};

use afterimage_model::{Error, Result};

use crate::{Choice, Kind, Setting};

/// Checked values. It has no `Debug`, because some are passwords.
#[derive(Clone)]
pub struct Settings {
    pub(crate) known: Vec<Setting>,
    given: BTreeMap<String, Vec<String>>,
}

impl Settings {
    pub fn new(known: &[Setting]) -> Self {
        Self { known: known.to_vec(), given: BTreeMap::new() }
    }

    /// `known` settings with these `(key, value)` pairs given.
    pub fn from_pairs(known: &[Setting], pairs: &[(&str, &str)]) -> Result<Self> {
        let mut settings = Self::new(known);
        pairs.iter().try_for_each(|(key, value)| settings.add(key, value))?;
        Ok(settings)
    }

    /// Gives a value, or one more for a setting that takes several.
    pub fn add(&mut self, key: &str, value: &str) -> Result<()> {
        let setting = self.definition(key)?;
        setting.check(value)?;
        let values = self.given.entry(key.to_owned()).or_default();
        match setting.kind {
            Kind::List(_) => values.extend(
                value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from),
            ),
            Kind::Repeated(_) => values.push(value.to_owned()),
            _ => *values = vec![value.to_owned()],
        }
        Ok(())
    }

    /// Gives a value, unless the setting already has one.
    pub fn add_unless_given(&mut self, key: &str, value: &str) -> Result<()> {
        if self.has(key) { Ok(()) } else { self.add(key, value) }
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.contains_key(key)
    }

    /// Lets each setting given in `stronger` replace the same one here.
    pub fn override_with(&mut self, stronger: Settings) {
        self.given.extend(stronger.given);
    }

    /// The keys whose values are not the same in `other`, counting a default as its value.
    pub fn differences<'a>(&'a self, other: &'a Settings) -> Vec<&'a str> {
        let keys: BTreeSet<_> = self.given.keys().chain(other.given.keys()).collect();
        let differs = |key: &&String| match (self.given.get(*key), other.given.get(*key)) {
            (Some(ours), Some(theirs)) => ours != theirs,
            (Some(given), None) | (None, Some(given)) => {
                let default = self.definition(key).map_or("", |setting| setting.default);
                default.is_empty() || given.join(",") != default
            }
            (None, None) => false,
        };
        keys.into_iter().filter(differs).map(String::as_str).collect()
    }

    pub(crate) fn definition(&self, key: &str) -> Result<Setting> {
        if let Some(setting) = self.known.iter().find(|setting| setting.covers(key)) {
            return Ok(*setting);
        }
        let likeness = |setting: &&Setting| strsim::jaro_winkler(setting.key, key);
        let nearest = self.known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let fix = match nearest.filter(|setting| likeness(setting) > 0.85) {
            Some(setting) if setting.kind != Kind::Family => {
                format!("did you mean {}?", setting.key)
            }
            _ => "docs/settings.md lists them all".to_owned(),
        };
        Err(Error::usage(format!("there is no setting named {key}")).fix(fix))
    }

    pub fn is_given(&self, setting: &Setting) -> bool {
        self.has(setting.key)
    }

    /// The given value, or else the default, which may be empty.
    pub fn text(&self, setting: &Setting) -> &str {
        self.given.get(setting.key).and_then(|values| values.last()).map_or(setting.default, |v| v)
    }

    pub fn switch(&self, setting: &Setting) -> bool {
        self.text(setting) == "true"
    }

    /// The value of a setting that has a default, and whose choices are the `NAMES` of `T`.
    pub fn choice<T: Choice>(&self, setting: &Setting) -> T {
        T::named(self.text(setting)).expect("a choice is checked when it is given")
    }

    /// The count, or `usize::MAX` where there is neither a value nor a default.
    pub fn count(&self, setting: &Setting) -> usize {
        self.text(setting).parse().unwrap_or(usize::MAX)
    }

    pub fn list(&self, setting: &Setting) -> Vec<&str> {
        match self.given.get(setting.key) {
            Some(values) => values.iter().map(String::as_str).collect(),
            None => setting.default.split_terminator(',').collect(),
        }
    }

    /// The given members of a family, without the family's prefix on their keys.
    pub fn family(&self, setting: &Setting) -> Vec<(&str, &str)> {
        let members = self.given.iter();
        members
            .filter_map(|(key, values)| Some((setting.member(key)?, &**values.last()?)))
            .collect()
    }
}
