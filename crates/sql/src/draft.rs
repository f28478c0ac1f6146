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
    /// Of the rows that pass the tests, [`Verb::Copy`] takes the one with the greatest value here.
    pub latest_by: Option<&'a StoredColumn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
    /// Inserts a row that is made from one which passes the tests.
    Copy,
    /// Only counts the rows.
    Select,
}

#[derive(Clone, Copy)]
pub enum Term<'a> {
    Parameter(usize),
    /// As a test, that the column is less than this parameter.
    Below(usize),
    /// As a test, that no row which passes the first so many tests has a greater value in the column.
    Greatest(usize),
    Null,
    /// The value that the copied row has.
    Kept,
    /// SQL from the catalog.
    Default(&'a str),
}

impl<'a> Draft<'a> {
    pub(crate) fn sql<D: Dialect>(&self) -> String {
        let value = |number: usize, _: &StoredColumn| D::placeholder(number);
        let StoredTable { relation, conflict_clause, .. } = self.table;
        match self.verb {
            Verb::Insert => self.insert::<D>(),
            Verb::Copy => {
                let row = self.copied_row::<D>(D::placeholder);
                format!("{} {row}", self.insert_into::<D>())
            }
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
        terms
            .filter(|(_, term)| matches!(term, Term::Parameter(_) | Term::Below(_)))
            .map(|&(column, _)| column)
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
            format!(
                "{} = {}",
                D::quote(&column.name),
                term.sql::<D>(column, |number| value(number, column))
            )
        });
        join(assignments, ", ")
    }

    /// `"a" = $1 AND "b" IS NULL`, with `value` giving the SQL for each parameter.
    pub fn all_tests<D: Dialect>(&self, value: impl Fn(usize) -> String) -> String {
        self.first_tests::<D>(self.tests.len(), &value)
    }

    fn first_tests<D: Dialect>(&self, count: usize, value: &dyn Fn(usize) -> String) -> String {
        let tests = self.tests[..count].iter().map(|&(column, term)| match term {
            Term::Greatest(count) => {
                let (name, among) = (D::quote(&column.name), self.first_tests::<D>(count, value));
                format!("{name} = (SELECT MAX({name}) FROM {} WHERE {among})", self.table.relation)
            }
            Term::Parameter(number) if self.keyless => D::identical(column, &value(number)),
            Term::Parameter(number) if self.is_exact => equals_exactly::<D>(column, &value(number)),
            Term::Parameter(number) => D::equals(column, &value(number)),
            Term::Below(number) => {
                format!("{} < {}", D::quote(&column.name), D::typed(column, &value(number)))
            }
            Term::Null | Term::Kept | Term::Default(_) => {
                format!("{} IS NULL", D::quote(&column.name))
            }
        });
        join(tests, " AND ")
    }

    /// An insert, up to its values.
    pub fn insert_into<D: Dialect>(&self) -> String {
        let StoredTable { conflict_clause, name, .. } = self.table;
        let (table, columns) = (D::qualified(name), self.written_columns::<D>());
        format!("INSERT{conflict_clause} INTO {table} ({columns}){}", D::INSERT_OPTIONS)
    }

    /// The query for the row that [`Verb::Copy`] inserts, with `value` giving the SQL for each parameter.
    pub fn copied_row<D: Dialect>(&self, value: impl Fn(usize) -> String) -> String {
        let cells = (self.writes.iter()).map(|&(column, term)| {
            term.sql::<D>(column, |number| D::typed(column, &value(number)))
        });
        let (cells, tests) = (join(cells, ", "), self.all_tests::<D>(&value));
        // A bare name could be taken for that of a selected value.
        let order = self
            .latest_by
            .map(|it| format!(" ORDER BY afterimage_from.{} DESC", D::quote(&it.name)));
        let (relation, order) = (&self.table.relation, order.unwrap_or_default());
        D::limit(
            &format!("SELECT {cells} FROM {relation} AS afterimage_from WHERE {tests}{order}"),
            1,
        )
    }

    fn insert<D: Dialect>(&self) -> String {
        if self.writes.is_empty() {
            let StoredTable { conflict_clause, name, .. } = self.table;
            return format!(
                "INSERT{conflict_clause} INTO {} {}",
                D::qualified(name),
                D::INSERT_DEFAULTS
            );
        }
        let values = self.writes.iter().map(|(column, term)| term.sql::<D>(column, D::placeholder));
        format!("{} VALUES ({})", self.insert_into::<D>(), join(values, ", "))
    }

    fn condition<D: Dialect>(&self) -> String {
        let tests = self.all_tests::<D>(D::placeholder);
        if !self.keyless {
            return tests;
        }
        let preferences = self.tests.iter().filter_map(|&(column, term)| match term {
            Term::Parameter(number) => D::same_spelling(column, &D::placeholder(number)),
            _ => None,
        });
        let preference = Some(join(preferences, " AND ")).filter(|tests| !tests.is_empty());
        D::one_row(self.table, &tests, preference.as_deref())
    }
}

impl Term<'_> {
    fn sql<D: Dialect>(
        self,
        column: &StoredColumn,
        parameter: impl FnOnce(usize) -> String,
    ) -> String {
        match self {
            Term::Parameter(number) | Term::Below(number) => parameter(number),
            Term::Null => "NULL".to_owned(),
            Term::Kept | Term::Greatest(_) => D::quote(&column.name),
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
