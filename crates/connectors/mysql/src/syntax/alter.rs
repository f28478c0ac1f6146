//! The clauses of an `ALTER TABLE` that bear on a copy of the table.

use afterimage_model::TableName;

use super::column::ColumnSpec;
use super::lexer::SqlMode;
use super::tokens::{Names, Tokens};

#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    Add(ColumnSpec),
    Drop(String),
    /// The column of this name gets a new definition, and perhaps a new name with it.
    Redefine(String, ColumnSpec),
    /// The column of this name has its default set or dropped.
    NewDefault(String),
    RenameTable(TableName),
    /// The table's default character set, which applies to columns that are defined later.
    DefaultCharset(String),
    ConvertCharset(String),
    /// A foreign key is added whose action changes rows.
    Cascade,
    /// Rows move to or from this other table, and the log has no row events for them.
    TradeRows(TableName),
    /// A change that a copy cannot follow, with the reason.
    Obstacle(&'static str),
}

pub(super) const NEW_KEY: Clause = Clause::Obstacle("its key has changed");
const UNLOGGED: Clause = Clause::Obstacle("a partition or tablespace changed its rows, unlogged");

/// What may follow `ADD` or `DROP` other than a column. None can be a column's bare name, because
/// each is a reserved word or is two words long.
const NOT_COLUMNS: [&str; 12] = [
    "index",
    "key",
    "unique",
    "fulltext",
    "spatial",
    "vector index",
    "vector key",
    "foreign",
    "check",
    "constraint",
    "period for",
    "partition",
];

pub(super) fn clauses(tokens: Tokens, database: &str, mode: SqlMode) -> Vec<Clause> {
    let unknown = || vec![Clause::Obstacle("a part of the statement is not understood")];
    let read = |item| clause(item, database, mode).unwrap_or_else(unknown);
    tokens.items().into_iter().flat_map(read).collect()
}

fn clause(mut tokens: Tokens, database: &str, mode: SqlMode) -> Option<Vec<Clause>> {
    let clause = if tokens.after("system versioning").is_some() {
        Clause::Obstacle("its system versioning has changed")
    } else if tokens.take_any(&["drop partition", "truncate partition", "discard", "import"]) {
        UNLOGGED
    } else if tokens.take_any(&["exchange", "convert partition"]) {
        Clause::TradeRows(tokens.after("table")?.table(database)?)
    } else if tokens.take("convert table") {
        Clause::TradeRows(tokens.table(database)?)
    } else if tokens.take("convert to") {
        Clause::ConvertCharset(tokens.charset()?)
    } else if tokens.take("add") {
        return additions(tokens, mode);
    } else if tokens.take("drop") {
        return removal(tokens);
    } else if tokens.take("modify") {
        skip_column_keywords(&mut tokens);
        let column = ColumnSpec::parse(tokens, mode)?;
        Clause::Redefine(column.name.clone(), column)
    } else if tokens.take("change") {
        skip_column_keywords(&mut tokens);
        Clause::Redefine(tokens.name()?.to_owned(), ColumnSpec::parse(tokens, mode)?)
    } else if tokens.take("rename column") {
        Clause::Obstacle("a column is renamed")
    } else if tokens.after("default").is_some() && tokens.take("alter") {
        skip_column_keywords(&mut tokens);
        Clause::NewDefault(tokens.name()?.to_owned())
    } else if tokens.take_any(&["rename index", "rename key", "alter", "order by"]) {
        return Some(Vec::new());
    } else if tokens.take_any(&["rename to", "rename as", "rename"]) {
        Clause::RenameTable(tokens.table(database)?)
    } else {
        return Some(options(tokens));
    };
    Some(vec![clause])
}

fn skip_column_keywords(tokens: &mut Tokens) {
    tokens.take("column");
    tokens.take_any(&["if exists", "if not exists"]);
}

fn additions(mut tokens: Tokens, mode: SqlMode) -> Option<Vec<Clause>> {
    skip_column_keywords(&mut tokens);
    let mut clauses = Vec::new();
    for mut item in tokens.parentheses().map_or(vec![tokens], Tokens::items) {
        if item.after("primary key").is_some() {
            clauses.push(NEW_KEY);
        } else if !item.take_any(&NOT_COLUMNS) {
            clauses.push(Clause::Add(ColumnSpec::parse(item, mode)?));
        }
        clauses.extend(cascades(item).then_some(Clause::Cascade));
    }
    Some(clauses)
}

fn cascades(tokens: Tokens) -> bool {
    let actions = tokens.after("references");
    actions.is_some_and(|actions| actions.after("cascade").or(actions.after("set null")).is_some())
}

fn removal(mut tokens: Tokens) -> Option<Vec<Clause>> {
    if tokens.take("primary key") {
        return Some(vec![NEW_KEY]);
    }
    let is_column = !tokens.take_any(&NOT_COLUMNS);
    skip_column_keywords(&mut tokens);
    Some(match tokens.name()? {
        name if is_column => vec![Clause::Drop(name.to_owned())],
        name if name.eq_ignore_ascii_case("primary") => vec![NEW_KEY],
        _ => Vec::new(),
    })
}

fn options(mut tokens: Tokens) -> Vec<Clause> {
    let mut clauses = Vec::new();
    while !tokens.is_empty() {
        if let Some(charset) = tokens.charset() {
            clauses.push(Clause::DefaultCharset(charset));
        } else if tokens.take("engine") {
            tokens.take("=");
            if !tokens.name().is_some_and(|engine| engine.eq_ignore_ascii_case("innodb")) {
                clauses.push(Clause::Obstacle("it is no longer an InnoDB table"));
            }
        } else {
            tokens.skip();
        }
    }
    clauses
}
