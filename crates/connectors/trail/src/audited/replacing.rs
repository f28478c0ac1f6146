//! Sees the rows that REPLACE displaces.
//!
//! SQLite fires their delete triggers only under `recursive_triggers`, which also changes what the
//! user's own triggers do: one that stamps its own row would never end. So it is turned on only for
//! a statement that can replace, by its own words or by those of a table or trigger that it uses.

use std::collections::HashSet;

use afterimage_model::Result;
use rusqlite::Statement;
use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::intent::Intent;
use crate::index::Index;

/// Tables and triggers that say REPLACE. None is forgotten, since a rollback may bring it back.
#[derive(Default)]
pub(super) struct Replacers(HashSet<String>);

impl Replacers {
    pub fn learn(&mut self, index: &Index) -> Result<()> {
        let sql = "SELECT name, sql FROM
                   (SELECT * FROM main.sqlite_schema UNION ALL SELECT * FROM temp.sqlite_schema)
                   WHERE sql LIKE '%replace%'";
        let found: Vec<(String, String)> = index.rows(sql, [], |row| row.try_into())?;
        self.0.extend(found.into_iter().filter(|it| says_replace(&it.1)).map(|(name, _)| name));
        Ok(())
    }

    /// Call it before any parameter is bound.
    pub fn are_in(&self, statement: &Statement, intent: &Intent) -> bool {
        intent.involved.iter().any(|name| self.0.contains(name))
            || statement.expanded_sql().is_none_or(|sql| says_replace(&sql))
    }
}

pub(super) fn seeing(
    index: &Index,
    may_replace: bool,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !may_replace || index.value("SELECT * FROM pragma_recursive_triggers", [])? == Some(true) {
        return work();
    }
    index.script("PRAGMA recursive_triggers = ON")?;
    work().and(index.script("PRAGMA recursive_triggers = OFF"))
}

/// As a keyword: not in text or a comment, and not as the function of that name.
fn says_replace(sql: &str) -> bool {
    if !sql.to_ascii_lowercase().contains("replace") {
        return false;
    }
    let Ok(mut tokens) = Tokenizer::new(&SQLiteDialect {}, sql).tokenize() else { return true };
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    tokens.windows(2).any(|pair| {
        matches!(&pair[0], Token::Word(word) if word.keyword == Keyword::REPLACE)
            && pair[1] != Token::LParen
    })
}
