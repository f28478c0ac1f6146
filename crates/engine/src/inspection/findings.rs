//! What `check` has found at one end.

use afterimage_model::{Error, Remedy, Result};
use serde::Serialize;

#[derive(Default)]
pub struct Findings {
    /// Each would stop a run.
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// What could not be looked into, and why.
    pub unchecked: Vec<&'static str>,
}

/// A problem and its remedy. The commands can be run as they are printed; the rest is advice.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub message: String,
    /// For an administrator of that end's database, one statement each.
    pub sql: Vec<String>,
    pub shell: Vec<String>,
    /// To add to the command line.
    pub options: Vec<String>,
    pub advice: Option<String>,
}

impl Findings {
    pub fn problem(&mut self, finding: impl Into<Finding>) {
        add(&mut self.problems, finding.into());
    }

    pub fn warning(&mut self, finding: impl Into<Finding>) {
        add(&mut self.warnings, finding.into());
    }

    /// Records an error as a problem, so that checking can go on.
    pub fn keep<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.problem(error)).ok()
    }
}

fn add(list: &mut Vec<Finding>, finding: Finding) {
    if !list.iter().any(|known| known.message == finding.message) {
        list.push(finding);
    }
}

impl Finding {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    #[must_use]
    pub fn sql(mut self, statement: impl Into<String>) -> Self {
        self.sql.push(statement.into());
        self
    }

    #[must_use]
    pub fn shell(mut self, words: &[&str]) -> Self {
        self.shell.push(shell_line(words));
        self
    }

    #[must_use]
    pub fn option(mut self, words: &[&str]) -> Self {
        self.options.push(shell_line(words));
        self
    }

    #[must_use]
    pub fn advice(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// For a run, which warns of the same things as `check`.
    pub fn log_as_warning(&self) {
        let remedy = self.sql.iter().chain(&self.advice).map(String::as_str);
        tracing::warn!("{} (fix: {})", self.message, Vec::from_iter(remedy).join(" "));
    }

    /// For a pipeline whose name is taken.
    #[must_use]
    pub fn another_name(self, name: &str) -> Self {
        self.option(&["--name", &format!("{name:.46}_2")])
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        let finding = Self::new(error.message());
        match error.remedy().cloned() {
            None => finding,
            Some(Remedy::Advice(advice)) => finding.advice(advice),
            Some(Remedy::Sql { statements, advice }) => Self { sql: statements, advice, ..finding },
            Some(remedy @ Remedy::Setting { key, value, .. }) => {
                finding.option(&["--set", &format!("{key}={value}")]).advice(remedy.to_string())
            }
        }
    }
}

/// The words, quoted as a POSIX shell needs them.
pub fn shell_line(words: &[&str]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=.,:/@".contains(c);
    let quote = |word: &&str| match word.chars().all(is_plain) {
        true => (*word).to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    Vec::from_iter(words.iter().map(quote)).join(" ")
}
