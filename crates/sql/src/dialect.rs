//! How one kind of database spells names, types and values. No I/O.

use afterimage_model::{Column, Misfit, Result, Table, TableName, Type};

use crate::{Draft, Many, Parameter, StoredColumn, StoredTable};

pub trait Dialect {
    /// For messages.
    const PRODUCT: &str;
    const HOLDS_NUL: bool;
    /// What stands between an insert's columns and its `VALUES`.
    const INSERT_OPTIONS: &str = "";

    /// What follows the table's name in an insert that gives no column.
    const INSERT_DEFAULTS: &str = "DEFAULT VALUES";
    /// The types of the checkpoint's `pipeline`, `entry` and `value`.
    const ENTRY_TYPES: [&str; 3] = ["text"; 3];
    /// What makes the insert of an entry replace the value of one that is there.
    const REPLACE_ENTRY: &str =
        "ON CONFLICT (pipeline, entry) DO UPDATE SET value = excluded.value";

    fn quote(name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn qualified(name: &TableName) -> String {
        match name.schema.as_str() {
            "" => Self::quote(&name.table),
            schema => format!("{}.{}", Self::quote(schema), Self::quote(&name.table)),
        }
    }

    /// Whether the database takes these for one name.
    fn same_name(a: &str, b: &str) -> bool;

    /// The most bytes of a name that the database keeps.
    fn longest_name() -> usize {
        usize::MAX
    }

    /// Whether a table of this name belongs to the database itself.
    fn is_system(name: &TableName) -> bool;

    /// The type that a new column is given.
    fn column_type(column: &Column) -> Result<String>;

    /// The type that a new column is given in the key of `table`.
    fn key_type(column: &Column, _table: &Table) -> Result<String> {
        Self::column_type(column)
    }

    /// What the catalogue says of a column that was made for this type.
    fn stored_type(source: Type) -> Type;

    /// The statements that give a column a wider type, and keep its values.
    fn retype(table: &StoredTable, column: &StoredColumn, ty: &str) -> Vec<String>;

    /// The statement that lets a column hold NULL.
    fn allow_null(table: &StoredTable, column: &StoredColumn) -> String {
        let (table, column) = (Self::qualified(&table.name), Self::quote(&column.name));
        format!("ALTER TABLE {table} ALTER COLUMN {column} DROP NOT NULL")
    }

    /// SQL for a parameter, counting from 1.
    fn placeholder(number: usize) -> String;

    /// The test that a key column has `value`, in a form that an index can serve.
    fn equals(column: &StoredColumn, value: &str) -> String {
        format!("{} = {value}", Self::quote(&column.name))
    }

    /// The test that a column of any type has `value`, for a table with no key.
    fn identical(column: &StoredColumn, value: &str) -> String;

    /// A finer test, to choose among the rows that pass [`Dialect::identical`].
    fn spelled_alike(_column: &StoredColumn, _value: &str) -> Option<String> {
        None
    }

    /// A cell of type `from` as the parameter that a column of type `to` stores without loss.
    fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit>;

    /// Refuses a parameter that the column would change in a way that its `ty` does not tell.
    fn check(_column: &StoredColumn, _parameter: &Parameter) -> Result<(), Misfit> {
        Ok(())
    }

    /// A way to run the statement for many rows at once, if there is one.
    fn many(_draft: &Draft) -> Option<Many> {
        None
    }
}
