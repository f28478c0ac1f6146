//! Sorts the statements of a log by what they do to tables and transactions.

use afterimage_model::TableName;

use super::alter::{Clause, NEW_KEY, clauses};
use super::constraint::Reference;
use super::lexer::{Lexer, SqlMode, Token};
use super::partition::Partitioning;
use super::tokens::{Names, Tokens};

/// The first words of statements that write rows. A stored function is logged as a `SELECT`.
const WRITES: [&str; 9] =
    ["insert", "update", "delete", "replace", "load", "select", "with", "do", "call"];

/// A statement that the server writes itself, to shape a transaction.
#[derive(Debug, PartialEq, Eq)]
pub enum Control {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    XaEnd,
    /// With its id as the server prints it: `X'6162',X'',1`.
    XaCommit(String),
    XaRollback(String),
}

#[derive(Debug, PartialEq)]
pub enum Statement {
    Create {
        table: TableName,
        replaces: bool,
    },
    Alter(TableName, Vec<Clause>),
    Truncate(TableName),
    /// Each old name with its new one, in the order in which they are renamed.
    Rename(Vec<(TableName, TableName)>),
    Drop(Vec<TableName>),
    DropDatabase(String),
    /// It writes rows that the log lacks, perhaps in these databases.
    Write(Vec<String>),
    Harmless,
}

/// What only `SHOW CREATE TABLE` shows of a table to an account that has no more than `SELECT`.
#[derive(Default)]
pub struct TableExtras {
    pub references: Vec<Reference>,
    pub partitioning: Option<Partitioning>,
}

impl TableExtras {
    pub fn parse(create_table: &str, database: &str) -> Self {
        let all: Vec<_> = Lexer::new(create_table, SqlMode::default()).collect();
        let mut tokens = Tokens::new(&all);
        tokens.take("create table");
        tokens.table(database);
        let items = tokens.parentheses().map(Tokens::items).unwrap_or_default().into_iter();
        Self {
            references: items.filter_map(|item| Reference::parse(item, database)).collect(),
            partitioning: tokens.after("partition by").and_then(Partitioning::parse),
        }
    }
}

impl Control {
    pub fn parse(sql: &[u8]) -> Option<Self> {
        let after =
            |start: &str| Some(String::from_utf8_lossy(sql.strip_prefix(start.as_bytes())?));
        let savepoint = |start| Some(after(start)?.trim_matches(['`', '"']).to_lowercase());
        let xid = |start| Some(after(start)?.to_ascii_uppercase());
        match sql {
            b"BEGIN" => Some(Control::Begin),
            b"COMMIT" => Some(Control::Commit),
            b"ROLLBACK" => Some(Control::Rollback),
            _ => (savepoint("SAVEPOINT ").map(Control::Savepoint))
                .or_else(|| savepoint("ROLLBACK TO ").map(Control::RollbackTo))
                .or_else(|| xid("XA START ").map(|_| Control::Begin))
                .or_else(|| xid("XA END ").map(|_| Control::XaEnd))
                .or_else(|| xid("XA COMMIT ").map(Control::XaCommit))
                .or_else(|| xid("XA ROLLBACK ").map(Control::XaRollback)),
        }
    }
}

impl Statement {
    /// `database` is the session's default. A statement that cannot be read is treated as a write.
    pub fn parse(sql: &str, database: &str, mode: SqlMode) -> Self {
        let all: Vec<_> = Lexer::new(sql, mode).collect();
        let mut tokens = Tokens::new(&all);
        if tokens.take("set statement") {
            tokens = tokens.after("for").unwrap_or(tokens);
        }
        definition(tokens, database, mode).unwrap_or_else(|| {
            let qualifiers = all.windows(2).filter(|pair| pair[1] == Token::Symbol('.'));
            let names = qualifiers.filter_map(|pair| Tokens::new(pair).name());
            Statement::Write(names.chain([database]).map(str::to_owned).collect())
        })
    }
}

fn definition(mut tokens: Tokens, database: &str, mode: SqlMode) -> Option<Statement> {
    let table = |tokens: &mut Tokens| {
        tokens.take_any(&["if exists", "if not exists"]);
        tokens.table(database)
    };
    let replaces = tokens.starts_with("create or replace");
    Some(if tokens.take_any(&WRITES) {
        return None;
    } else if tokens.take_any(&["create table", "create or replace table"]) {
        Statement::Create { table: table(&mut tokens)?, replaces }
    } else if tokens.take_any(&["alter table", "alter online table"]) {
        let table = table(&mut tokens)?;
        let clauses = clauses(tokens, [database, &table.schema], mode);
        Statement::Alter(table, clauses)
    } else if tokens.take_any(&["alter ignore table", "alter online ignore table"]) {
        let table = table(&mut tokens)?;
        let mut clauses = clauses(tokens, [database, &table.schema], mode);
        clauses.push(Clause::Obstacle("ALTER IGNORE may have deleted rows, unlogged"));
        Statement::Alter(table, clauses)
    } else if tokens.take_any(&["truncate table", "truncate"]) {
        Statement::Truncate(table(&mut tokens)?)
    } else if tokens.take_any(&["rename table", "rename tables"]) {
        let pair = |mut item: Tokens| Some((table(&mut item)?, item.after("to")?.table(database)?));
        Statement::Rename(tokens.items().into_iter().map(pair).collect::<Option<_>>()?)
    } else if tokens.take_any(&["drop table", "drop tables"]) {
        let tables = tokens.items().into_iter().map(|mut item| table(&mut item));
        Statement::Drop(tables.collect::<Option<_>>()?)
    } else if tokens.take_any(&["drop index if exists", "drop index"]) {
        match tokens.name()?.eq_ignore_ascii_case("primary") {
            true => Statement::Alter(tokens.after("on")?.table(database)?, vec![NEW_KEY]),
            false => Statement::Harmless,
        }
    } else if tokens.take_any(&[
        "drop database",
        "drop schema",
        "create or replace database",
        "create or replace schema",
    ]) {
        Statement::DropDatabase(table(&mut tokens)?.table)
    } else {
        Statement::Harmless
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(sql: &str) -> Statement {
        Statement::parse(sql, "shop", SqlMode::default())
    }

    #[test]
    fn comments_hide_words_unless_the_server_ran_them() {
        let item = || TableName::new("shop", "it`em");
        assert_eq!(
            parse("/* drop table x */ TRUNCATE -- y\n `it``em`"),
            Statement::Truncate(item())
        );
        assert_eq!(parse("DROP /*!40005 TEMPORARY */ TABLE IF EXISTS item"), Statement::Harmless);
        assert_eq!(
            parse("SET STATEMENT a=1 FOR /*!50100 DROP TABLE `it``em`, b.c */"),
            Statement::Drop(vec![item(), TableName::new("b", "c")])
        );
    }

    proptest! {
        #[test]
        fn no_text_is_a_panic(words in prop::collection::vec(
            "add|drop|modify|change|default|enum|bit|decimal|charset|[(),.'`\"\\\\é-]|/\\*!?|\\*/|[0-9]{1,3}",
            0..12,
        )) {
            parse(&format!("ALTER TABLE t {}", words.join(" ")));
        }
    }
}
