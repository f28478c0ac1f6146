//! Reads a table from its `CREATE TABLE` and `CREATE INDEX`, which is all that MySQL and SQLite tell
//! of checks, of the names of foreign keys and of an index's expressions.
//!
//! `sqlparser` refuses a whole statement for one clause that it does not know. The database has
//! accepted this one already, so here such a clause is passed over.

use afterimage_ddl::Cursor;
use afterimage_model::TableName;

use crate::{
    Check, ColumnSchema, Expression, ForeignKey, Generation, Identity, Index, IndexKey, IndexPart,
    IndexPurpose, Syntax, TableSchema,
};

type Tokens<'a> = Cursor<'a, &'a str>;

/// The words that end a column's type or its default.
const CLAUSES: [&str; 18] = [
    "constraint",
    "primary",
    "not",
    "null",
    "unique",
    "check",
    "default",
    "collate",
    "references",
    "generated",
    "as",
    "auto_increment",
    "on",
    "comment",
    "character set",
    "invisible",
    "srid",
    "without system",
];
const CONSTRAINTS: [&str; 5] = ["constraint", "primary", "unique", "check", "foreign"];
/// In SQLite these may be the names of columns.
const MYSQL_ITEMS: [&str; 5] = ["key", "fulltext", "spatial", "vector", "period"];

/// What differs between the two.
pub trait Grammar {
    const SYNTAX: Syntax;

    /// Each token as a slice of `sql`, with no white space or comments.
    fn tokens(sql: &str) -> Vec<&str>;

    /// The name or the text that a token stands for.
    fn unquoted(token: &str) -> String;

    fn column(name: String, declared_type: &str) -> ColumnSchema;
}

/// The clauses after the columns are left in `native_options`.
pub fn read_table<G: Grammar>(name: TableName, sql: &str) -> TableSchema {
    let (tokens, mut table) = (G::tokens(sql), TableSchema::new(name));
    let mut cursor = Cursor::new(&tokens);
    let items = until_parentheses(&mut cursor).map(Cursor::items).unwrap_or_default();
    let is_constraint = |item: &Tokens| {
        let mysql_items = MYSQL_ITEMS.iter().filter(|_| G::SYNTAX == Syntax::MySql);
        CONSTRAINTS.iter().chain(mysql_items).any(|word| item.starts_with(word))
    };
    let (constraints, columns): (Vec<_>, Vec<_>) = items.into_iter().partition(is_constraint);
    let names = Vec::from_iter(columns.iter().filter_map(Cursor::peek).map(|it| G::unquoted(it)));
    let reader = Reader::<G> { sql, columns: &names, grammar: std::marker::PhantomData };
    for (mut column, name) in columns.into_iter().zip(&names) {
        column.advance();
        reader.column(name, column, &mut table);
    }
    constraints.into_iter().for_each(|item| reader.constraints(item, &mut table));
    table.native_options = reader.text(cursor.rest()).to_owned();
    table
}

pub fn read_index<G: Grammar>(name: &str, sql: &str, table: &TableSchema) -> Index {
    let tokens = G::tokens(sql);
    let names = Vec::from_iter(table.columns.iter().map(|it| it.column.name.clone()));
    let reader = Reader::<G> { sql, columns: &names, grammar: std::marker::PhantomData };
    let mut cursor = Cursor::new(&tokens);
    let is_unique = cursor.starts_with("create unique");
    Index { name: name.to_owned(), is_unique, ..reader.index(&mut cursor, true) }
}

fn until_parentheses<'a>(cursor: &mut Tokens<'a>) -> Option<Tokens<'a>> {
    while cursor.peek().is_some_and(|token| *token != "(") {
        cursor.advance();
    }
    cursor.parentheses()
}

/// Takes the tokens up to a column's next clause.
fn until_clause<'a>(cursor: &mut Tokens<'a>) -> &'a [&'a str] {
    let start = cursor.rest();
    while !cursor.is_empty() && !CLAUSES.iter().any(|word| cursor.starts_with(word)) {
        cursor.skip();
    }
    &start[..start.len() - cursor.rest().len()]
}

struct Reader<'a, G> {
    sql: &'a str,
    columns: &'a [String],
    grammar: std::marker::PhantomData<G>,
}

impl<'a, G: Grammar> Reader<'a, G> {
    /// The text from the first of these tokens to the last.
    fn text(&self, tokens: &[&str]) -> &'a str {
        let offset = |token: &str| token.as_ptr().addr() - self.sql.as_ptr().addr();
        match tokens.first().zip(tokens.last()) {
            Some((first, last)) => &self.sql[offset(first)..offset(last) + last.len()],
            None => "",
        }
    }

    fn expression(&self, tokens: &[&str]) -> Expression {
        Expression::read(self.text(tokens), G::SYNTAX, self.columns)
    }

    /// A value's first token may be a keyword, as in `DEFAULT NULL`.
    fn value(&self, cursor: &mut Tokens) -> Expression {
        let start = cursor.rest();
        cursor.skip();
        until_clause(cursor);
        self.expression(&start[..start.len() - cursor.rest().len()])
    }

    fn name(cursor: &mut Tokens) -> String {
        cursor.advance().map(|token| G::unquoted(token)).unwrap_or_default()
    }

    fn names(cursor: &mut Tokens) -> Vec<String> {
        let items = cursor.parentheses().map(Cursor::items).unwrap_or_default();
        items.into_iter().map(|mut item| Self::name(&mut item)).collect()
    }

    /// A column's name as its definition spells it.
    fn own_column(&self, name: &str) -> Option<String> {
        self.columns.iter().find(|it| it.to_lowercase() == name.to_lowercase()).cloned()
    }

    fn column(&self, name: &str, mut cursor: Tokens, table: &mut TableSchema) {
        let mut column = G::column(name.to_owned(), self.text(until_clause(&mut cursor)));
        let (only_it, mut constraint) = ([name.to_owned()], String::new());
        while !cursor.is_empty() {
            let name = std::mem::take(&mut constraint);
            if cursor.take("constraint") {
                constraint = Self::name(&mut cursor);
            } else if cursor.take("not null") {
                column.column.nullable = false;
            } else if cursor.take("default") {
                column.default = Some(self.value(&mut cursor));
            } else if cursor.take("on update") {
                column.on_update = Some(self.value(&mut cursor));
            } else if cursor.take("collate") {
                column.native_collation = Some(Self::name(&mut cursor));
            } else if cursor.take("comment") {
                column.comment = Some(Self::name(&mut cursor));
            } else if cursor.take_any(&["auto_increment", "autoincrement"]) {
                column.identity = Some(Identity::default());
            } else if cursor.take("primary key") {
                table.primary_key = Some(Index::on(&only_it));
            } else if cursor.take("unique") {
                let is_unique = true;
                table.indexes.push(Index {
                    name,
                    is_unique,
                    is_constraint: true,
                    ..Index::on(&only_it)
                });
            } else if cursor.take("check") {
                table.checks.extend(self.check(name, &mut cursor));
            } else if cursor.take("references") {
                table.foreign_keys.push(Self::reference(
                    name,
                    only_it.to_vec(),
                    &mut cursor,
                    &table.name,
                ));
            } else if cursor.take("as")
                && let Some(expression) = cursor.parentheses()
            {
                let is_stored = cursor.take_any(&["stored", "persistent"]);
                let expression = self.expression(expression.rest());
                (column.generation, column.is_carried) =
                    (Some(Generation { expression, is_stored }), is_stored);
            } else {
                cursor.skip();
            }
        }
        table.columns.push(column);
    }

    /// SQLite needs no comma between two constraints.
    fn constraints(&self, mut cursor: Tokens, table: &mut TableSchema) {
        let mut constraint = String::new();
        while !cursor.is_empty() {
            let name = std::mem::take(&mut constraint);
            if cursor.take("constraint") {
                constraint = Self::name(&mut cursor);
            } else if cursor.take("primary key") {
                table.primary_key = Some(Index { name, ..self.index(&mut cursor, false) });
            } else if cursor.take("check") {
                table.checks.extend(self.check(name, &mut cursor));
            } else if cursor.take("foreign key") {
                let columns = Self::names(&mut cursor).into_iter();
                let columns = columns.map(|it| self.own_column(&it).unwrap_or(it)).collect();
                cursor.take("references");
                table.foreign_keys.push(Self::reference(name, columns, &mut cursor, &table.name));
            } else if cursor.starts_with("unique (") {
                let index = self.index(&mut cursor, false);
                table.indexes.push(Index { name, is_unique: true, is_constraint: true, ..index });
            } else if let Some(index) = self.mysql_key(&mut cursor) {
                table.indexes.push(index);
            } else {
                cursor.skip();
            }
        }
    }

    fn mysql_key(&self, cursor: &mut Tokens) -> Option<Index> {
        let is_unique = cursor.take("unique key");
        let purpose = if is_unique || cursor.take("key") {
            IndexPurpose::Lookup
        } else if cursor.take("fulltext key") {
            IndexPurpose::FullText
        } else if cursor.take("spatial key") {
            IndexPurpose::Spatial
        } else if cursor.take("vector key") {
            IndexPurpose::Special("a vector index".to_owned())
        } else {
            return None;
        };
        let name = Self::name(cursor);
        Some(Index {
            name,
            is_unique,
            is_constraint: is_unique,
            purpose,
            ..self.index(cursor, true)
        })
    }

    fn check(&self, name: String, cursor: &mut Tokens) -> Option<Check> {
        let expression = self.expression(cursor.parentheses()?.rest());
        (!cursor.take("not enforced")).then_some(Check { name, expression, is_validated: true })
    }

    /// Reads from the list of its parts, and with `is_alone` takes all that follows as its own.
    fn index(&self, cursor: &mut Tokens, is_alone: bool) -> Index {
        while cursor.peek().is_some_and(|token| *token != "(") {
            cursor.advance();
        }
        let start = cursor.rest();
        let items = cursor.parentheses().map(Cursor::items).unwrap_or_default();
        let parts = Vec::from_iter(items.into_iter().map(|item| self.index_part(item)));
        let condition = cursor.take("where").then(|| self.expression(cursor.rest()));
        let mut columns = Vec::new();
        let of_parts = parts.iter().flat_map(|part| match &part.key {
            IndexKey::Column(name) => std::slice::from_ref(name),
            IndexKey::Expression(expression) => &expression.columns,
        });
        for name in of_parts.chain(condition.iter().flat_map(|it| &it.columns)) {
            columns.extend((!columns.contains(name)).then(|| name.clone()));
        }
        if is_alone {
            *cursor = Cursor::new(&[]);
        }
        let native = self.text(&start[..start.len() - cursor.rest().len()]);
        // MySQL puts some options in versioned comments, whose marks are not among the tokens.
        let is_cut = native.matches("/*!").count() > native.matches("*/").count();
        let native = Some(format!("{native}{}", if is_cut { " */" } else { "" }));
        Index { parts, condition, columns, native, ..Index::default() }
    }

    fn index_part(&self, item: Tokens) -> IndexPart {
        let is = |token: &&&str, word: &str| token.eq_ignore_ascii_case(word);
        let order = item
            .rest()
            .last()
            .filter(|it| is(it, "asc") || is(it, "desc") || is(it, "autoincrement"));
        let is_descending = order.is_some_and(|it| is(&it, "desc"));
        let tokens = &item.rest()[..item.rest().len() - usize::from(order.is_some())];
        let (name, prefix) = match tokens {
            [name] => (Some(name), None),
            [name, "(", length, ")"] if G::SYNTAX == Syntax::MySql => {
                (Some(name), length.parse().ok())
            }
            _ => (None, None),
        };
        let key = match name.and_then(|name| self.own_column(&G::unquoted(name))) {
            Some(name) => IndexKey::Column(name),
            None => IndexKey::Expression(self.expression(tokens)),
        };
        IndexPart { key, prefix, is_descending }
    }

    /// Reads what follows `REFERENCES`. With no columns of the parent, its primary key is meant.
    fn reference(
        name: String,
        columns: Vec<String>,
        cursor: &mut Tokens,
        child: &TableName,
    ) -> ForeignKey {
        let mut parent = TableName::new(&child.schema, Self::name(cursor));
        if cursor.take(".") {
            parent = TableName::new(parent.table, Self::name(cursor));
        }
        let mut key = ForeignKey {
            name,
            columns,
            parent,
            parent_columns: Self::names(cursor),
            on_delete: String::new(),
            on_update: String::new(),
            is_deferrable: false,
            is_deferred: false,
            matches_fully: false,
            is_validated: true,
        };
        let action = |cursor: &mut Tokens| {
            cursor.take("no action");
            let mut actions = ["CASCADE", "RESTRICT", "SET NULL", "SET DEFAULT"].into_iter();
            actions.find(|it| cursor.take(it)).unwrap_or_default().to_owned()
        };
        loop {
            if cursor.take("on delete") {
                key.on_delete = action(cursor);
            } else if cursor.take("on update") {
                key.on_update = action(cursor);
            } else if cursor.take("deferrable") {
                (key.is_deferrable, key.is_deferred) = (true, cursor.take("initially deferred"));
            } else if cursor.take("match") {
                cursor.advance();
            } else {
                return key;
            }
        }
    }
}
