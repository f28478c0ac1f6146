//! How PostgreSQL spells things.

use std::collections::BTreeMap;

use afterimage_model::{Column, Digits, Misfit, Result, TableName, Type};
use afterimage_sql::{
    BulkForm, Dialect, Draft, Effects, MARK, Parameter, Redefinition, StoredColumn, StoredTable,
    Verb,
};

use super::column_type::column_type;

pub(crate) struct Postgres;

impl Dialect for Postgres {
    const PRODUCT: &str = "PostgreSQL";
    const HOLDS_NUL: bool = false;
    const INSERT_OPTIONS: &str = " OVERRIDING SYSTEM VALUE";
    /// Marks are only appended and then read whole, so an index is made only if one is sought.
    const MARKS_DEFINITION: &str = "(afterimage_mark text NOT NULL)";

    fn same_name(a: &str, b: &str) -> bool {
        a == b
    }

    fn longest_name() -> usize {
        63
    }

    fn is_system(name: &TableName) -> bool {
        let schema = name.schema.to_lowercase();
        schema.starts_with("pg_") || schema == "information_schema"
    }

    fn column_type(column: &Column) -> Result<String> {
        column_type(column)
    }

    fn stored_type(source: Type) -> Type {
        source
    }

    fn retype(table: &StoredTable, column: &StoredColumn, ty: &str) -> Vec<String> {
        let (table, column) = (Self::qualified(&table.name), Self::quote(&column.name));
        vec![format!("ALTER TABLE {table} ALTER COLUMN {column} TYPE {ty}")]
    }

    fn create_index(table: &TableName, column: &StoredColumn) -> String {
        format!("CREATE INDEX ON {} ({})", Self::qualified(table), Self::quote(&column.name))
    }

    fn typed(column: &StoredColumn, value: &str) -> String {
        format!("CAST({value} AS {})", column.unbounded)
    }

    fn comparable(column: &StoredColumn, ty: Type) -> String {
        let name = Self::quote(&column.name);
        if let Type::Text(_) = ty { format!("CAST({name} AS text) COLLATE \"C\"") } else { name }
    }

    fn placeholder(number: usize) -> String {
        format!("${number}")
    }

    /// A cast to the declared type would cut a long key short, and find another's row.
    fn equals(column: &StoredColumn, value: &str) -> String {
        let (name, ty) = (Self::quote(&column.name), &column.unbounded);
        match ty.as_str() {
            "json" => prints_alike(column, value),
            _ => format!("CAST({name} AS {ty}) = CAST({value} AS {ty})"),
        }
    }

    fn same_text(column: &StoredColumn, value: &str) -> Option<String> {
        let name = column.unbounded.rsplit('.').next();
        let is_text = matches!(name, Some("text" | "character varying" | "bpchar" | "citext"));
        (is_text && column.ty == Type::Other).then(|| prints_alike(column, value))
    }

    /// Some types have no `=`, and for others it passes values that differ, such as 0 and -0.
    fn identical(column: &StoredColumn, value: &str) -> String {
        match column.ty {
            Type::Real | Type::Double | Type::Json | Type::Other => prints_alike(column, value),
            _ => Self::equals(column, value),
        }
    }

    fn same_spelling(column: &StoredColumn, value: &str) -> Option<String> {
        (column.ty == Type::Decimal(None)).then(|| prints_alike(column, value))
    }

    /// `format` prints a value as it is stored, where a cast to text would trim it. And unlike
    /// `IS NULL`, `num_nulls` tells NULL from a composite of NULLs.
    fn holds(column: &StoredColumn, value: &str) -> String {
        let name = Self::quote(&column.name);
        let prints_alike = format!(
            "format('%s', {name}) COLLATE \"C\" = format('%s', CAST({value} AS {}))",
            column.declared
        );
        let is_same = match column.ty {
            // The cast to the declared type may round the value, which a write would refuse.
            _ if column.may_round => {
                let (exact, declared) = (&column.unbounded, &column.declared);
                format!("{prints_alike} AND CAST({value} AS {exact}) = CAST({value} AS {declared})")
            }
            Type::Real | Type::Double | Type::Json | Type::Other | Type::Decimal(None) => {
                prints_alike
            }
            Type::Text(_) if column.unbounded == "bpchar" => prints_alike,
            _ => Self::equals(column, value),
        };
        format!(
            "CASE WHEN {value} IS NULL THEN num_nulls({name}) = 1 \
             ELSE num_nulls({name}) = 0 AND {is_same} END"
        )
    }

    fn mark(key: &[&StoredColumn]) -> String {
        let columns = Vec::from_iter(key.iter().map(|column| Self::quote(&column.name)));
        format!("CAST(ROW({}) AS text)", columns.join(", "))
    }

    /// A hash index takes a key of any length.
    fn index_marks(marks: &TableName) -> Option<String> {
        let (index, table) =
            (Self::quote(&format!("{}_index", marks.table)), Self::qualified(marks));
        Some(format!("CREATE INDEX IF NOT EXISTS {index} ON {table} USING hash ({MARK})"))
    }

    #[inline]
    fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
        let exact = if from == to { text.into() } else { to.canonical(text)? };
        Ok(if to == Type::Binary { Parameter::Hex(exact) } else { Parameter::Text(exact) })
    }

    /// A feed cannot tell an `hstore` from JSON, or a `bit(1)` from a boolean.
    #[inline]
    fn translate(from: Type, column: &StoredColumn, text: &str) -> Option<String> {
        if column.ty != Type::Other {
            return None;
        }
        match (from, column.unbounded.rsplit('.').next()?.trim_matches('"')) {
            (Type::Json | Type::Untyped, "hstore") => hstore_from_json(text),
            (Type::Boolean, "bit" | "bit varying") => Some(u8::from(text == "true").to_string()),
            _ => None,
        }
    }

    /// A `money` column that is no decimal has cents, and would round a number with more digits.
    #[inline]
    fn check(column: &StoredColumn, parameter: &Parameter) -> Result<(), Misfit> {
        const CENTS: Type = Type::Decimal(Some(Digits { precision: 19, scale: 2 }));
        match parameter {
            Parameter::Text(text)
                if column.ty == Type::Other
                    && column.unbounded == "money"
                    && matches!(CENTS.canonical(text), Err(Misfit::TooPrecise)) =>
            {
                Err(Misfit::TooPrecise)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn takes_unchanged(from: Type, to: Type) -> bool {
        from == to && to != Type::Binary
    }

    fn bulk_form(draft: &Draft) -> Option<BulkForm> {
        // A trigger could tell one statement from many, and COPY ignores rules.
        if draft.table.effects == Effects::Unknown || draft.parameters().next().is_none() {
            return None;
        }
        let relation = &draft.table.relation;
        let element = |number: usize| format!("\"${number}\"");
        let tests = draft.all_tests::<Self>(element);
        match draft.verb {
            Verb::Insert => {
                let table = Self::qualified(&draft.table.name);
                Some(BulkForm::Copy(format!(
                    "COPY {table} ({}) FROM STDIN",
                    draft.written_columns::<Self>()
                )))
            }
            _ if draft.keyless => None,
            Verb::Update => {
                let set = draft.assignments::<Self>(|number, it| Self::typed(it, &element(number)));
                let rows = unnest(draft, element);
                Some(BulkForm::Arrays(format!(
                    "UPDATE {relation} SET {set} FROM {rows} WHERE {tests}"
                )))
            }
            Verb::Delete => {
                let rows = unnest(draft, element);
                Some(BulkForm::Arrays(format!("DELETE FROM {relation} USING {rows} WHERE {tests}")))
            }
            Verb::Copy => {
                let (insert, rows) = (draft.insert_into::<Self>(), unnest(draft, element));
                let row = draft.copied_row::<Self>(element);
                Some(BulkForm::Arrays(format!(
                    "{insert} SELECT afterimage_row.* FROM {rows}, LATERAL ({row}) AS afterimage_row"
                )))
            }
            Verb::Select => None,
        }
    }
}

/// `primary_key` is the name of the one that the table has.
pub(super) fn redefinition(change: &Redefinition, primary_key: Option<&str>) -> String {
    let mut clauses = Vec::from_iter(change.types.iter().map(|new| {
        let (name, ty) = (Postgres::quote(&change.table.columns[new.position].name), &new.declared);
        // Any type can be read from text, but that rewrites the table.
        let using = format!(" USING CAST(CAST({name} AS text) AS {ty})");
        format!("ALTER COLUMN {name} TYPE {ty}{}", if new.is_wider { "" } else { &using })
    }));
    if change.key.is_some() {
        clauses
            .extend(primary_key.map(|name| format!("DROP CONSTRAINT {}", Postgres::quote(name))));
        clauses.extend(change.key_definition::<Postgres>().map(|key| format!("ADD {key}")));
    }
    format!("ALTER TABLE {} {}", Postgres::qualified(&change.table.name), clauses.join(", "))
}

/// `None` unless the text is a JSON object of strings and nulls.
fn hstore_from_json(json: &str) -> Option<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let pairs: BTreeMap<String, Option<String>> = serde_json::from_str(json).ok()?;
    let pairs = pairs.iter().map(|(key, value)| {
        format!("{}=>{}", quoted(key), value.as_deref().map_or("NULL".to_owned(), quoted))
    });
    Some(Vec::from_iter(pairs).join(", "))
}

fn prints_alike(column: &StoredColumn, value: &str) -> String {
    let (name, ty) = (Postgres::quote(&column.name), &column.declared);
    format!("CAST({name} AS text) COLLATE \"C\" = CAST(CAST({value} AS {ty}) AS text)")
}

/// The rows that the draft's parameters make when each is an array of text.
fn unnest(draft: &Draft, element: impl Fn(usize) -> String) -> String {
    let numbers = 1..=draft.parameters().count();
    let arrays: Vec<_> = numbers.clone().map(|number| format!("${number}::text[]")).collect();
    let elements: Vec<_> = numbers.map(element).collect();
    format!("unnest({}) AS afterimage_rows ({})", arrays.join(", "), elements.join(", "))
}
