//! Settings from TOML. `[unisys]` then `images = "dmsii"` is `unisys.images=dmsii`.

use afterimage_model::{Error, Result};
use toml::Value;

use crate::{Kind, Settings};

/// The part of a file that holds table rules, which are not settings and are read elsewhere.
pub const RULES: &str = "rules";
/// The part that holds cleaning rules, which are read with them.
pub const CLEAN: &str = "clean";

impl Settings {
    /// Adds the settings in `text`, filling each `${NAME}` from `variable`.
    pub fn add_toml(&mut self, text: &str, variable: Variables) -> Result<()> {
        let text = text.trim_start_matches('\u{feff}');
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            // The library's own report quotes the line, which may hold a password.
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let fix = match self.colliding_key(text) {
                Some((outer, key)) => format!(
                    "TOML cannot make {outer} both a value and a table, so quote the longer key: \
                     \"{key}\" = …"
                ),
                None => "write each setting as KEY = \"VALUE\"".to_owned(),
            };
            Error::usage(format!("line {line}: {}", error.message())).fix(fix)
        })?;
        let mut settings = table.iter().filter(|(key, _)| ![RULES, CLEAN].contains(&key.as_str()));
        settings.try_for_each(|(key, value)| self.add_value(key, value, variable))
    }

    /// A setting such as `load` that `text` gives, and one below it, such as `load.workers`, that
    /// `text` gives too and does not quote.
    fn colliding_key(&self, text: &str) -> Option<(&'static str, &'static str)> {
        let starts: Vec<_> =
            text.lines().filter_map(|line| line.split(['=', '#']).next()).map(str::trim).collect();
        self.known.iter().find_map(|setting| {
            let (outer, _) = setting.key.split_once('.')?;
            let is_table =
                starts.contains(&setting.key) || starts.contains(&&*format!("[{outer}]"));
            (is_table && starts.contains(&outer)).then_some((outer, setting.key))
        })
    }

    fn add_value(&mut self, key: &str, value: &Value, variable: Variables) -> Result<()> {
        match value {
            Value::Table(table) => table.iter().try_for_each(|(member, value)| {
                self.add_value(&format!("{key}.{member}"), value, variable)
            }),
            Value::Array(items) => {
                if !matches!(self.definition(key)?.kind, Kind::List(_) | Kind::Repeated(_)) {
                    return Err(Error::usage(format!("{key} takes one value, not a list")));
                }
                items.iter().try_for_each(|item| self.add_value(key, item, variable))
            }
            Value::String(text) => self.add(key, &expand(text, variable).map_err(|e| e.at(key))?),
            Value::Datetime(time) => self.add(key, &time.to_string()),
            other => self.add(key, &other.to_string()),
        }
    }
}

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Fills each `${NAME}`.
pub fn expand(text: &str, variable: Variables) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let value = variable(name).ok_or_else(|| {
            Error::usage(format!("the environment variable {name} is not set"))
                .fix(format!("export {name}=…"))
        })?;
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Setting;

    const fn setting(key: &'static str, kind: Kind) -> Setting {
        Setting { key, kind, default: "", help: "" }
    }
    const TABLES: Setting = setting("tables", Kind::List("A,B"));
    const SIZE: Setting = setting("unisys.batch_size", Kind::Count);
    const KAFKA: Setting = setting("kafka", Kind::Family);

    fn read(text: &str) -> Result<Settings> {
        let mut settings = Settings::new(&[TABLES, SIZE, KAFKA]);
        settings.add_toml(text, &|name| (name == "SECRET").then(|| "s3\"cret".to_owned()))?;
        Ok(settings)
    }

    #[test]
    fn sections_and_variables_become_settings_that_flags_override() {
        let text =
            "tables = ['a', 'b']\nunisys.batch_size = 5\n[kafka]\nsasl.password = '<${SECRET}>'";
        let mut settings = read(text).unwrap();
        assert_eq!(settings.list(&TABLES), ["a", "b"]);
        assert_eq!(settings.family(&KAFKA), [("sasl.password", "<s3\"cret>")]);

        settings.override_with(Settings::from_pairs(&[TABLES], &[("tables", "c")]).unwrap());
        assert_eq!(settings.list(&TABLES), ["c"]);
        assert_eq!(settings.count(&SIZE), 5);
    }

    #[test]
    fn a_key_below_another_setting_is_quoted() {
        let known = [setting("load", Kind::Text("X")), setting("load.workers", Kind::Count)];
        let read = |text| {
            let mut settings = Settings::new(&known);
            settings.add_toml(text, &|_| None).map(|()| settings)
        };
        let both = read("load = 'skip'\n\"load.workers\" = 8").unwrap();
        assert_eq!((both.text(&known[0]), both.count(&known[1])), ("skip", 8));
        assert_eq!(read("load.workers = 8").unwrap().count(&known[1]), 8);
        for text in [
            "load = 'skip'\nload.workers = 8",
            "load.workers = 8\nload = 'skip'",
            "load = 'skip'\n[load]\nworkers = 8",
        ] {
            assert!(read(text).err().unwrap().to_string().contains("\"load.workers\" ="), "{text}");
        }
    }

    #[test]
    fn mistakes_are_named_without_quoting_the_file() {
        let complaint = |text| read(text).err().unwrap().to_string();
        assert!(complaint("table = 'a'").contains("did you mean tables?"));
        assert!(complaint("unisys.batch_size = 0").contains("a whole number from 1"));
        assert!(complaint("tables = '${NOPE}'").contains("NOPE is not set"));
        let unquoted = complaint("\nkafka.sasl.password = hunter2");
        assert!(unquoted.starts_with("line 2") && !unquoted.contains("hunter2"), "{unquoted}");
    }
}
