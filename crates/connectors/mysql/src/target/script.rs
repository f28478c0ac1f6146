//! Statements with their values written in, so that many can be sent in one round trip.
//! Prepared statements would take one each.

use std::fmt::Write;

use afterimage_sql::{
    BulkForm, Dialect, Parameter, Statement, StatementRun, counts_are_as_expected,
};

use super::dialect::MySql;
use crate::quote::push_literal;

/// Well below any server's `max_allowed_packet`.
pub(super) const SCRIPT_BYTES: usize = 512 * 1024;

/// No name can hold a NUL, so none can be taken for a placeholder.
const MARK: char = '\0';

pub(super) fn placeholder(number: usize) -> String {
    format!("{MARK}{number}{MARK}")
}

#[derive(Default)]
pub(super) struct Script {
    pub sql: String,
    /// The rows that each statement must match. `None` for any number.
    expected: Vec<Option<u64>>,
}

impl Script {
    pub fn of(statement: &Statement, parameters: &[Parameter]) -> Self {
        let mut script = Self::default();
        script.push(statement, parameters, Some(0));
        script
    }

    /// Scripts of a size that a server takes.
    pub fn of_runs<'b>(runs: impl Iterator<Item = StatementRun<'b>>) -> Vec<Self> {
        let (mut scripts, mut script) = (Vec::new(), Self::default());
        for run in runs {
            let mut continues = false;
            for (parameters, expected) in run.steps() {
                if script.sql.len() >= SCRIPT_BYTES {
                    scripts.push(std::mem::take(&mut script));
                    continues = false;
                }
                match &run.statement.bulk_form {
                    Some(BulkForm::Copy(insert)) => {
                        script.push_row((!continues).then_some(insert), run.statement, parameters);
                    }
                    _ => script.push(run.statement, parameters, expected),
                }
                continues = true;
            }
        }
        scripts.extend((!script.sql.is_empty()).then_some(script));
        scripts
    }

    pub fn expects(&self, counts: &[u64]) -> bool {
        counts_are_as_expected(&self.expected, counts)
    }

    fn start(&mut self, expected: Option<u64>) {
        if !self.sql.is_empty() {
            self.sql.push(';');
        }
        self.expected.push(expected);
    }

    fn push(&mut self, statement: &Statement, parameters: &[Parameter], expected: Option<u64>) {
        // MySQL counts a replaced row twice.
        self.start(expected.filter(|_| !statement.sql.ends_with(MySql::REPLACE_ENTRY)));
        self.write(statement, parameters);
    }

    /// Appends a statement, or a part of one.
    pub fn write(&mut self, statement: &Statement, parameters: &[Parameter]) {
        let mut pieces = statement.sql.split(MARK);
        while let Some(sql) = pieces.next() {
            self.sql.push_str(sql);
            if let Some(number) = pieces.next().and_then(|number| number.parse::<usize>().ok()) {
                self.push_value(statement, parameters, number - 1);
            }
        }
    }

    /// Starts an `insert`, or with `None` adds to the last one. An insert writes all its rows or
    /// fails.
    fn push_row(&mut self, insert: Option<&String>, statement: &Statement, row: &[Parameter]) {
        match insert {
            Some(insert) => {
                self.start(None);
                self.sql.push_str(insert);
            }
            None => self.sql.push(','),
        }
        self.sql.push('(');
        for index in 0..row.len() {
            if index > 0 {
                self.sql.push(',');
            }
            self.push_value(statement, row, index);
        }
        self.sql.push(')');
    }

    fn push_value(&mut self, statement: &Statement, parameters: &[Parameter], index: usize) {
        let sql = &mut self.sql;
        let is_for_number =
            statement.columns.get(index).is_some_and(|column| column.ty.is_number());
        match &parameters[index] {
            Parameter::Null => sql.push_str("NULL"),
            Parameter::Integer(number) => _ = write!(sql, "{number}"),
            Parameter::Real(number) => _ = write!(sql, "{number:e}"),
            // In quotes, a number would be compared as a float.
            Parameter::Text(text) if is_for_number && is_plain_number(text) => sql.push_str(text),
            Parameter::Text(text) => push_literal(sql, text),
            Parameter::Hex(hex) => {
                sql.push('X');
                push_literal(sql, hex);
            }
        }
    }
}

fn is_plain_number(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}
