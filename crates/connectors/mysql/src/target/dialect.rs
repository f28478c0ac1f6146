//! How MySQL spells things.

use afterimage_model::{Column, Misfit, Result, Table, TableName, Type};
use afterimage_sql::{
    BulkForm, Dialect, Draft, Parameter, Redefinition, StoredColumn, StoredTable, Verb,
};

use super::{column_type, script, values};
use crate::quote::identifier;

pub(crate) struct MySql;

impl Dialect for MySql {
    const PRODUCT: &str = "MySQL";
    const HOLDS_NUL: bool = true;
    const UPDATES_BY_SUBQUERY: bool = false;
    const INSERT_DEFAULTS: &str = "() VALUES ()";
    const ENTRY_TYPES: [&str; 3] = ["varchar(64)", "varchar(700)", "longtext"];
    const REPLACE_ENTRY: &str = "ON DUPLICATE KEY UPDATE value = VALUES(value)";
    const MARKS_DEFINITION: &str = "(afterimage_mark varbinary(255) PRIMARY KEY)";

    fn quote(name: &str) -> String {
        identifier(name)
    }

    fn same_name(a: &str, b: &str) -> bool {
        a.to_lowercase() == b.to_lowercase()
    }

    /// Those are in other databases.
    fn is_system(_name: &TableName) -> bool {
        false
    }

    fn column_type(column: &Column) -> Result<String> {
        Ok(column_type::column_type(column.ty))
    }

    fn type_within(table: &Table, position: usize) -> Result<String> {
        Ok(column_type::type_within(table, position))
    }

    /// An index cannot hold a `longtext`.
    fn make_room(table: &StoredTable, source: &Table) -> Option<String> {
        let is_moved = |&(position, column): &(usize, &StoredColumn)| {
            let own = source.columns.iter().position(|it| Self::same_name(&it.name, &column.name));
            own.is_some_and(|field| {
                column.declared == column_type::column_type(source.columns[field].ty)
                    && column.declared != column_type::type_within(source, field)
                    && !source.key.contains(&field)
                    && !table.indexed.contains(&position)
            })
        };
        let clause = |(_, column): (usize, &StoredColumn)| {
            format!("MODIFY {} longtext {}", identifier(&column.name), column.attributes)
        };
        let clauses = Vec::from_iter(table.columns.iter().enumerate().filter(is_moved).map(clause));
        (!clauses.is_empty())
            .then(|| format!("ALTER TABLE {} {}", table.relation, clauses.join(", ")))
    }

    fn stored_type(source: Type) -> Type {
        column_type::stored_type(source)
    }

    fn retype(table: &StoredTable, column: &StoredColumn, ty: &str) -> Vec<String> {
        vec![modify(table, column, ty, &column.attributes)]
    }

    fn respelled(column: &str, from: Type, to: Type) -> Option<String> {
        matches!((from, to), (Type::Boolean, Type::Untyped | Type::Text(_))).then(|| {
            format!("CASE {column} WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE {column} END")
        })
    }

    fn allow_null(table: &StoredTable, column: &StoredColumn) -> String {
        modify(table, column, &column.declared, &column.attributes.replacen("NOT NULL", "NULL", 1))
    }

    /// A row has no id, but `UPDATE` and `DELETE` take a `LIMIT`. There is never a preference,
    /// since [`Dialect::identical`] tells all values apart.
    fn one_row(_: &StoredTable, tests: &str, _preference: Option<&str>) -> String {
        format!("{tests} LIMIT 1")
    }

    /// An index holds only the start of a long value.
    fn create_index(table: &TableName, column: &StoredColumn) -> String {
        let is_long = ["text", "blob"].iter().any(|ty| column.declared.ends_with(ty));
        let (name, length) = (identifier(&column.name), if is_long { "(64)" } else { "" });
        format!("ALTER TABLE {} ADD INDEX ({name}{length})", Self::qualified(table))
    }

    fn comparable(column: &StoredColumn, ty: Type) -> String {
        let name = identifier(&column.name);
        match ty {
            Type::Text(_) => format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY)"),
            _ => name,
        }
    }

    fn placeholder(number: usize) -> String {
        script::placeholder(number)
    }

    /// A collation may take `a` for `A `, and so find another's row. The index still serves.
    fn equals(column: &StoredColumn, value: &str) -> String {
        let name = identifier(&column.name);
        match column.ty {
            Type::Text(_) | Type::Char(_) => {
                format!("{name} = {value} AND {}", same_text(&name, value))
            }
            Type::Json => format!("{name} = CAST({value} AS JSON)"),
            _ => format!("{name} = {value}"),
        }
    }

    fn identical(column: &StoredColumn, value: &str) -> String {
        match column.ty {
            Type::Text(_) | Type::Char(_) => same_text(&identifier(&column.name), value),
            Type::Binary => format!("CAST({} AS BINARY) = {value}", identifier(&column.name)),
            _ => Self::equals(column, value),
        }
    }

    fn holds(column: &StoredColumn, value: &str) -> String {
        let name = identifier(&column.name);
        match column.ty {
            Type::Text(_) | Type::Char(_) => {
                format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY) <=> CAST({value} AS BINARY)")
            }
            Type::Binary => format!("CAST({name} AS BINARY) <=> {value}"),
            // As JSON, `1` and `1.0` would be equal.
            Type::Json => {
                format!("CAST({name} AS BINARY) <=> CAST(CAST({value} AS JSON) AS BINARY)")
            }
            _ => format!("{name} <=> {value}"),
        }
    }

    /// A short key is not hashed, so that marks are added in about the order of their index.
    fn mark(key: &[&StoredColumn]) -> String {
        let part = |column: &&StoredColumn| {
            let name = identifier(&column.name);
            // A FLOAT prints only six digits.
            let value = if column.ty == Type::Real { format!("{name} + 0e0") } else { name };
            format!("IFNULL(HEX(CAST({value} AS BINARY)), '-')")
        };
        let whole = format!("CONCAT_WS(',', {})", Vec::from_iter(key.iter().map(part)).join(", "));
        format!("CAST(IF(LENGTH({whole}) > 255, SHA2({whole}, 256), {whole}) AS BINARY)")
    }

    #[inline]
    fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit> {
        values::parameter(from, to, text)
    }

    #[inline]
    fn check(column: &StoredColumn, parameter: &Parameter) -> Result<(), Misfit> {
        values::check(column, parameter)
    }

    fn bulk_form(draft: &Draft) -> Option<BulkForm> {
        let (table, columns) = (&draft.table.relation, draft.written_columns::<Self>());
        (draft.verb == Verb::Insert)
            .then(|| BulkForm::Copy(format!("INSERT INTO {table} ({columns}) VALUES ")))
    }
}

fn same_text(name: &str, value: &str) -> String {
    format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY) = CAST({value} AS BINARY)")
}

fn modify(table: &StoredTable, column: &StoredColumn, ty: &str, attributes: &str) -> String {
    format!("ALTER TABLE {} MODIFY {} {ty} {attributes}", table.relation, identifier(&column.name))
}

/// It is one statement, so it takes effect whole or not at all.
pub(super) fn redefinition(change: &Redefinition) -> String {
    let table = change.table;
    let mut clauses = Vec::from_iter(change.types.iter().map(|new| {
        let column = &table.columns[new.position];
        let is_required = column.default.is_none() || change.primary_key().contains(&new.position);
        let required = if is_required { " NOT NULL" } else { "" };
        format!("MODIFY {} {}{required}", identifier(&column.name), new.declared)
    }));
    if change.key.is_some() {
        clauses.extend((!table.primary_key.is_empty()).then(|| "DROP PRIMARY KEY".to_owned()));
        clauses.extend(change.key_definition::<MySql>().map(|key| format!("ADD {key}")));
    }
    format!("ALTER TABLE {} {}", table.relation, clauses.join(", "))
}
