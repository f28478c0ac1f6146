//! Resolves names, and suggests the nearest one when a name is unknown.

pub use afterimage_formats::names::{position, same_but_for_case};
use afterimage_model::{Error, Table, TableName};

use crate::diagnostic::{Checked, Diagnostic, File, Span};

const FIGURATIVE_CONSTANTS: [&str; 4] = ["HIGH-VALUE", "HIGH-VALUES", "LOW-VALUE", "LOW-VALUES"];

pub const FIX_FOR_BYTES: &str = "write the text in quotes, or test C2X(FIELD), which has 00 for a \
                                 low-value and C29F for an EBCDIC high-value";

#[derive(Clone)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

pub fn columns(table: &Table) -> impl Iterator<Item = &str> + Clone {
    table.columns.iter().map(|column| column.name.as_str())
}

/// How well a definition's name fits a table's; the higher the better.
pub fn fitness(defined: &TableName, table: &TableName) -> Option<(bool, bool)> {
    let same_schema = same_but_for_case(&defined.schema, &table.schema);
    // A table that has moved to PostgreSQL has often left its old schema behind.
    let any_schema = defined.schema.is_empty() || matches!(&*table.schema, "" | "public");
    (same_but_for_case(&defined.table, &table.table) && (same_schema || any_schema))
        .then_some((same_schema, defined.table == table.table))
}

pub fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 16;
    let names: Vec<_> = names.collect();
    let wanted: String = wanted.to_lowercase().chars().take(128).collect();
    let likeness = |name: &str| strsim::jaro_winkler(&name.to_lowercase(), &wanted);
    match names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean {nearest}?"),
        Some(_) if names.len() <= MOST_LISTED => format!("choose among {}", names.join(", ")),
        Some(_) => format!("choose among {} and others", names[..MOST_LISTED].join(", ")),
        None => "define it, or leave it out".to_owned(),
    }
}

impl Name {
    pub fn is(&self, word: &str) -> bool {
        same_but_for_case(&self.text, word)
    }

    /// Finds this name in `names`. `what` starts the error if it is not there: `there is no
    /// variable`.
    pub fn among<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
        what: &str,
    ) -> Checked<usize> {
        position(&self.text, names.clone()).ok_or_else(|| self.unknown(names, what))
    }

    pub fn unknown<'a>(&self, names: impl Iterator<Item = &'a str>, what: &str) -> Diagnostic {
        let word = self.text.replace('_', "-");
        if FIGURATIVE_CONSTANTS.iter().any(|it| same_but_for_case(&word, it)) {
            let message = format!("COBOL's figurative constant {word} is not supported");
            return self.span.error(message, FIX_FOR_BYTES);
        }
        self.span.error(format!("{what} {}", self.text), suggestion(&self.text, names))
    }

    /// For a function or a statement, which may be misspelled or one of the vendor's that we lack.
    pub fn unsupported<'a>(&self, names: impl Iterator<Item = &'a str>, what: &str) -> Diagnostic {
        let message = format!("the {what} {} is not supported", self.text);
        self.span.error(message, suggestion(&self.text, names))
    }

    pub fn column_of(&self, table: &Table) -> Checked<usize> {
        self.among(columns(table), &format!("{} has no column", table.name))
    }
}

/// Names that one version of a table lacks.
///
/// That is not always a mistake: a feed shows its columns as they come, and a log may hold changes
/// from before a column was added. So they are collected here, and the caller decides.
#[derive(Default)]
pub struct MissingNames(pub Vec<(String, Diagnostic)>);

/// A column that a rule or script names and a table lacks, with the usage error that says so.
pub struct MissingColumn {
    pub name: String,
    pub error: Error,
}

impl MissingNames {
    pub fn column(&mut self, name: &Name, table: &Table) -> Option<usize> {
        name.column_of(table).map_err(|error| self.0.push((name.text.clone(), error))).ok()
    }

    /// `file` is the one that names the columns.
    pub fn named_in(self, file: &File) -> impl Iterator<Item = MissingColumn> {
        self.0.into_iter().map(|(name, it)| MissingColumn { name, error: file.usage_error(it) })
    }
}
