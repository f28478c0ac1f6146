//! The clauses of an `ALTER TABLE` that bear on a copy of the table.

use afterimage_model::TableName;

use super::column::ColumnSpec;
use super::constraint::Reference;
use super::lexer::SqlMode;
use super::partition::{self, PartitionChange, Partitioning};
use super::tokens::{Names, Tokens};

#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    Add(ColumnSpec),
    Drop(String),
    /// The column of this name gets a new definition, and perhaps a new name with it.
    Redefine(String, ColumnSpec),
    /// The column of the first name gets the second.
    RenameColumn(String, String),
    /// The column of this name has its default set or dropped.
    NewDefault(String),
    RenameTable(TableName),
    /// The table's default character set, which applies to columns that are defined later.
    DefaultCharset(String),
    ConvertCharset(String),
    AddReference(Reference),
    /// A constraint that may be a foreign key.
    DropConstraint(String),
    /// `None` if it is not understood, and may have removed rows.
    Partition(Option<PartitionChange>),
    /// Rows move to or from this other table, and the log has no row events for them.
    TradeRows(TableName),
    /// This other table becomes a partition.
    Absorb(TableName),
    /// A change that a copy cannot follow, with the reason.
    Obstacle(&'static str),
}

impl Clause {
    /// The old and new name of the column that it renames, if it does.
    pub fn rename(&self) -> Option<(&str, &str)> {
        match self {
            Self::RenameColumn(old, new) | Self::Redefine(old, ColumnSpec { name: new, .. }) => {
                Some((&**old, &**new)).filter(|_| old != new)
            }
            _ => None,
        }
    }
}

pub(super) const NEW_KEY: Clause = Clause::Obstacle("its key has changed");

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

/// `databases` are the session's default, and that of the table.
pub(super) fn clauses(tokens: Tokens, databases: [&str; 2], mode: SqlMode) -> Vec<Clause> {
    let unknown = || vec![Clause::Obstacle("a part of the statement is not understood")];
    let mut rest = tokens;
    // These come last, and their lists of names are parted by commas too.
    let mut last = None;
    while !rest.is_empty() && last.is_none() {
        last = partition_clauses(rest, databases[0]).map(|clauses| (rest.rest().len(), clauses));
        rest.skip();
    }
    let (length, last) = last.unwrap_or_default();
    let first = Tokens::new(&tokens.rest()[..tokens.rest().len() - length]);
    let read = |item| clause(item, databases, mode).unwrap_or_else(unknown);
    first.items().into_iter().flat_map(read).chain(last).collect()
}

/// The rest of a statement, if that is about partitions.
fn partition_clauses(mut tokens: Tokens, database: &str) -> Option<Vec<Clause>> {
    use PartitionChange::{Add, Attach, Drop, Exchange, Reorganize, Replace, Truncate};
    let other = |tokens: Tokens| tokens.after("table")?.table(database);
    let (change, also) = if tokens.take("partition by") {
        (Some(Replace(Partitioning::parse(tokens))), None)
    } else if tokens.take_any(&["remove partitioning", "coalesce partition"]) {
        (Some(Replace(None)), None)
    } else if tokens.take("add partition") {
        tokens.take("if not exists");
        (Some(partition::partitions(tokens).map_or(Replace(None), Add)), None)
    } else if tokens.take("drop partition") {
        (partition::names(&mut tokens).map(Drop), None)
    } else if tokens.take("truncate partition all") {
        (Some(Truncate(Vec::new())), None)
    } else if tokens.take("truncate partition") {
        (partition::names(&mut tokens).map(Truncate), None)
    } else if tokens.take("reorganize partition") {
        let names = partition::names(&mut tokens);
        let new = tokens.after("into").and_then(partition::partitions);
        let is_range =
            { tokens }.after("into").and_then(|mut it| it.parentheses()?.after("less than"));
        let unread = is_range.map(|_| Replace(None));
        (names.zip(new).map(|(names, new)| Reorganize(names, new)).or(unread), None)
    } else if tokens.take("exchange partition") {
        (
            tokens.name().map(|name| Exchange(name.to_lowercase())),
            other(tokens).map(Clause::TradeRows),
        )
    } else if tokens.take("convert partition") {
        (partition::names(&mut tokens).map(Drop), other(tokens).map(Clause::TradeRows))
    } else if tokens.take("convert table") {
        let absorbed = tokens.table(database).map(Clause::Absorb);
        (tokens.after("to").and_then(partition::partition).map(Attach), absorbed)
    } else {
        return None;
    };
    Some([Clause::Partition(change)].into_iter().chain(also).collect())
}

fn clause(mut tokens: Tokens, [database, own]: [&str; 2], mode: SqlMode) -> Option<Vec<Clause>> {
    let clause = if tokens.after("system versioning").is_some() {
        Clause::Obstacle("its system versioning has changed")
    } else if tokens.take_any(&["discard", "import"]) {
        Clause::Obstacle("its tablespace was replaced")
    } else if tokens.take("convert to") {
        Clause::ConvertCharset(tokens.charset()?)
    } else if tokens.take("add") {
        return additions(tokens, own, mode);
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
        tokens.take("if exists");
        Clause::RenameColumn(tokens.name()?.to_owned(), tokens.after("to")?.name()?.to_owned())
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

fn additions(mut tokens: Tokens, database: &str, mode: SqlMode) -> Option<Vec<Clause>> {
    skip_column_keywords(&mut tokens);
    let mut clauses = Vec::new();
    for mut item in tokens.parentheses().map_or(vec![tokens], Tokens::items) {
        let reference = Reference::parse(item, database).map(Clause::AddReference);
        if item.after("primary key").is_some() {
            clauses.push(NEW_KEY);
        } else if !item.take_any(&NOT_COLUMNS) {
            clauses.push(Clause::Add(ColumnSpec::parse(item, mode)?));
        }
        clauses.extend(reference);
    }
    Some(clauses)
}

fn removal(mut tokens: Tokens) -> Option<Vec<Clause>> {
    if tokens.take("primary key") {
        return Some(vec![NEW_KEY]);
    }
    let is_constraint = tokens.take_any(&["foreign key", "constraint"]);
    let is_column = !is_constraint && !tokens.take_any(&NOT_COLUMNS);
    skip_column_keywords(&mut tokens);
    Some(match tokens.name()? {
        name if is_column => vec![Clause::Drop(name.to_owned())],
        name if name.eq_ignore_ascii_case("primary") => vec![NEW_KEY],
        name if is_constraint => vec![Clause::DropConstraint(name.to_owned())],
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
