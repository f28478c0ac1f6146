//! The parts of a statement that changes one row, and the SQL that they make.

use crate::{Dialect, StoredColumn, StoredTable};

/// Its parameters are numbered in order, through `writes` and then `tests`.
pub struct Draft<'a> {
    pub verb: Verb,
    pub table: &'a StoredTable,
    pub writes: Vec<(&'a StoredColumn, Term<'a>)>,
    pub tests: Vec<(&'a StoredColumn, Term<'a>)>,
    /// The tests are not a key, so several rows may pass them. Only one is to be touched.
    pub keyless: bool,
    /// A row whose key is other text, that the collation takes for this key, is not to be found.
    pub is_exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
    /// Only counts the rows.
    Select,
}

#[derive(Clone, Copy)]
pub enum Term<'a> {
    Parameter(usize),
    Null,
    /// SQL from the catalog.
    Default(&'a str),
}

impl<'a> Draft<'a> {
    pub(crate) fn sql<D: Dialect>(&self) -> String {
        let value = |number: usize, _: &StoredColumn| D::placeholder(number);
        let StoredTable { relation, conflict_clause, .. } = self.table;
        match self.verb {
            Verb::Insert => self.insert::<D>(),
            Verb::Update => {
                let assignments = self.assignments::<D>(value);
                format!(
                    "UPDATE{conflict_clause} {relation} SET {assignments} WHERE {}",
                    self.condition::<D>()
                )
            }
            Verb::Delete => format!("DELETE FROM {relation} WHERE {}", self.condition::<D>()),
            Verb::Select => format!("SELECT 1 FROM {relation} WHERE {}", self.condition::<D>()),
        }
    }

    /// The columns that take parameters, in the parameters' order.
    pub fn parameters(&self) -> impl Iterator<Item = &'a StoredColumn> {
        let terms = self.writes.iter().chain(&self.tests);
        terms.filter(|(_, term)| matches!(term, Term::Parameter(_))).map(|&(column, _)| column)
    }

    /// `"a", "b"`.
    pub fn written_columns<D: Dialect>(&self) -> String {
        join(self.writes.iter().map(|(column, _)| D::quote(&column.name)), ", ")
    }

    /// `"a" = $1, "b" = DEFAULT`, with `value` giving the SQL for each parameter.
    pub fn assignments<D: Dialect>(
        &self,
        value: impl Fn(usize, &StoredColumn) -> String,
    ) -> String {
        let assignments = self.writes.iter().map(|&(column, term)| {
            format!("{} = {}", D::quote(&column.name), term.sql(|number| value(number, column)))
        });
        join(assignments, ", ")
    }

    /// `"a" = $1 AND "b" IS NULL`, with `test` giving the SQL for each parameter's test.
    pub fn all_tests<D: Dialect>(&self, test: impl Fn(usize, &StoredColumn) -> String) -> String {
        let tests = self.tests.iter().map(|&(column, term)| match term {
            Term::Parameter(number) => test(number, column),
            Term::Null | Term::Default(_) => format!("{} IS NULL", D::quote(&column.name)),
        });
        join(tests, " AND ")
    }

    pub fn key_test<D: Dialect>(&self, column: &StoredColumn, value: &str) -> String {
        if self.is_exact { equals_exactly::<D>(column, value) } else { D::equals(column, value) }
    }

    fn insert<D: Dialect>(&self) -> String {
        let insert =
            format!("INSERT{} INTO {}", self.table.conflict_clause, D::qualified(&self.table.name));
        if self.writes.is_empty() {
            return format!("{insert} {}", D::INSERT_DEFAULTS);
        }
        let columns = self.written_columns::<D>();
        let values = join(self.writes.iter().map(|(_, term)| term.sql(D::placeholder)), ", ");
        format!("{insert} ({columns}){} VALUES ({values})", D::INSERT_OPTIONS)
    }

    fn condition<D: Dialect>(&self) -> String {
        if !self.keyless {
            return self.all_tests::<D>(|number, column| {
                self.key_test::<D>(column, &D::placeholder(number))
            });
        }
        let tests = self.all_tests::<D>(|n, column| D::identical(column, &D::placeholder(n)));
        let preferences = self.tests.iter().filter_map(|&(column, term)| match term {
            Term::Parameter(number) => D::same_spelling(column, &D::placeholder(number)),
            Term::Null | Term::Default(_) => None,
        });
        let preference = Some(join(preferences, " AND ")).filter(|tests| !tests.is_empty());
        D::one_row(self.table, &tests, preference.as_deref())
    }
}

impl Term<'_> {
    fn sql(self, parameter: impl FnOnce(usize) -> String) -> String {
        match self {
            Term::Parameter(number) => parameter(number),
            Term::Null => "NULL".to_owned(),
            Term::Default(sql) => sql.to_owned(),
        }
    }
}

pub(crate) fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

pub(crate) fn equals_exactly<D: Dialect>(column: &StoredColumn, value: &str) -> String {
    join([D::equals(column, value)].into_iter().chain(D::same_text(column, value)), " AND ")
}
