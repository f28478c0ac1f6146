//! Captures the rows that REPLACE displaces.
//!
//! SQLite fires their delete triggers only under `recursive_triggers`, which also changes what the
//! user's own triggers do: one that stamps its own row would never end. So it is turned on only for
//! a statement that can replace, by its own words or by those of a table or trigger that it uses.
//! If it would then run one of the user's triggers when it otherwise would not, it is refused.

use std::collections::HashSet;

use afterimage_model::{Error, Result};
use rusqlite::Statement;
use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::effects::StatementEffects;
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
    pub fn are_in(&self, statement: &Statement, effects: &StatementEffects) -> bool {
        effects.involved.iter().any(|name| self.0.contains(name))
            || statement.expanded_sql().is_none_or(|sql| says_replace(&sql))
    }
}

pub(super) fn with_delete_triggers(
    index: &Index,
    effects: &StatementEffects,
    may_replace: bool,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if !may_replace || index.value("SELECT * FROM pragma_recursive_triggers", [])? == Some(true) {
        return work();
    }
    check_triggers(index, effects)?;
    index.script("PRAGMA recursive_triggers = ON")?;
    work().and(index.script("PRAGMA recursive_triggers = OFF"))
}

fn check_triggers(index: &Index, effects: &StatementEffects) -> Result<()> {
    let sql = "SELECT name, tbl_name, sql FROM main.sqlite_schema
               WHERE type = 'trigger' AND name NOT GLOB 'afterimage_*'";
    for (name, table, sql) in index.rows::<(String, String, String)>(sql, [], |it| it.try_into())? {
        let (event, is_table) = (event_of(&sql), |it: &String| it.eq_ignore_ascii_case(&table));
        let sees_displaced =
            event == Some(Keyword::DELETE) && effects.involved.iter().any(is_table);
        let may_recur = effects.involved.contains(&name)
            && effects.triggered.iter().any(|(verb, it)| Some(*verb) == event && is_table(it));
        if sees_displaced || may_recur {
            return Err(Error::new(format!(
                "auditing this REPLACE could run the trigger {name} more often than SQLite would"
            ))
            .fix("use ON CONFLICT DO UPDATE, or accept that with PRAGMA recursive_triggers = ON"));
        }
    }
    Ok(())
}

fn event_of(trigger: &str) -> Option<Keyword> {
    let events = [Keyword::INSERT, Keyword::UPDATE, Keyword::DELETE];
    Tokenizer::new(&SQLiteDialect {}, trigger).tokenize().ok()?.into_iter().find_map(|token| {
        let Token::Word(word) = token else { return None };
        events.contains(&word.keyword).then_some(word.keyword)
    })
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
