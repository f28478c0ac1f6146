//! How one kind of database spells names, types, values and statements. No I/O.
//!
//! Any SQL that is not the same in every database is here. The provided methods give the most
//! common spelling.

use afterimage_model::{Column, Misfit, Result, Table, TableName, Type};

use crate::{BulkForm, Draft, Parameter, StoredColumn, StoredTable};

pub trait Dialect {
    /// The database's name, for messages.
    const PRODUCT: &str;
    /// Whether text can hold the character NUL.
    const HOLDS_NUL: bool;
    /// What stands between an insert's columns and its `VALUES`.
    const INSERT_OPTIONS: &str = "";

    /// Whether an `UPDATE` can have a subquery on its own table. A key's live version in a history is then
    /// found as its latest. Otherwise it takes a second index, which slows every write.
    const UPDATES_BY_SUBQUERY: bool = true;

    /// What follows the table's name in an insert that gives no column.
    const INSERT_DEFAULTS: &str = "DEFAULT VALUES";
    /// The types of the checkpoint's `pipeline`, `entry` and `value`.
    const ENTRY_TYPES: [&str; 3] = ["text"; 3];
    /// What makes the insert of an entry replace the value of one that is there.
    const REPLACE_ENTRY: &str =
        "ON CONFLICT (pipeline, entry) DO UPDATE SET value = excluded.value";
    /// What follows the name in the `CREATE TABLE` for a reload's marks. The one column is
    /// [`MARK`](crate::MARK).
    const MARKS_DEFINITION: &str;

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

    /// The type that a new column is given as a part of `table`, whose key or row may have limited room.
    fn type_within(table: &Table, position: usize) -> Result<String> {
        Self::column_type(&table.columns[position])
    }

    /// The statement that gives a table's columns types that take less of a row, if the table was
    /// made for fewer or narrower columns than `source` has, and has no room for those.
    fn make_room(_table: &StoredTable, _source: &Table) -> Option<String> {
        None
    }

    /// What the catalog says of a column that was made for this type.
    fn stored_type(source: Type) -> Type;

    /// The statement that adds a column. `definition` is its quoted name and its type.
    fn add_column(table: &TableName, definition: &str) -> String {
        format!("ALTER TABLE {} ADD COLUMN {definition}", Self::qualified(table))
    }

    fn drop_column(table: &TableName, column: &str) -> String {
        format!("ALTER TABLE {} DROP COLUMN {}", Self::qualified(table), Self::quote(column))
    }

    fn rename_column(table: &TableName, from: &str, to: &str) -> String {
        let (table, from, to) = (Self::qualified(table), Self::quote(from), Self::quote(to));
        format!("ALTER TABLE {table} RENAME COLUMN {from} TO {to}")
    }

    fn rename_table(from: &TableName, to: &TableName) -> Vec<String> {
        let moved = TableName::new(&to.schema, &from.table);
        let (schema, table) = (Self::quote(&to.schema), Self::quote(&to.table));
        let steps = [
            (*from != moved, format!("ALTER TABLE {} SET SCHEMA {schema}", Self::qualified(from))),
            (moved != *to, format!("ALTER TABLE {} RENAME TO {table}", Self::qualified(&moved))),
        ];
        steps.into_iter().filter_map(|(is_needed, sql)| is_needed.then_some(sql)).collect()
    }

    /// The statement that makes an index on one column, under a name that no other has.
    fn create_index(table: &TableName, column: &StoredColumn) -> String;

    /// The statements that give a column a wider type, and keep its values.
    fn retype(table: &StoredTable, column: &StoredColumn, ty: &str) -> Vec<String>;

    /// SQL for a converted column's value as its new type spells it, where the conversion does not
    /// give that.
    fn respelled(_column: &str, _from: Type, _to: Type) -> Option<String> {
        None
    }

    /// The statement that lets a column hold NULL.
    fn allow_null(table: &StoredTable, column: &StoredColumn) -> String {
        let (table, column) = (Self::qualified(&table.name), Self::quote(&column.name));
        format!("ALTER TABLE {table} ALTER COLUMN {column} DROP NOT NULL")
    }

    /// The statement that lets a column that is [`OnInsert`](crate::Writable::OnInsert) be updated.
    fn allow_identity_update(table: &TableName, column: &str) -> String {
        let (table, column) = (Self::qualified(table), Self::quote(column));
        format!("ALTER TABLE {table} ALTER {column} SET GENERATED BY DEFAULT")
    }

    /// Makes a `SELECT` return no more than so many rows.
    fn limit(select: &str, rows: usize) -> String {
        format!("{select} LIMIT {rows}")
    }

    /// What follows `WHERE` in a statement that must touch only one of the rows that pass `tests`.
    /// It chooses a row that passes `preference` too, if there is one.
    fn one_row(table: &StoredTable, tests: &str, preference: Option<&str>) -> String {
        let StoredTable { row_id, relation, .. } = table;
        let order = preference.map(|test| format!(" ORDER BY ({test}) DESC")).unwrap_or_default();
        let select = format!("SELECT {row_id} FROM {relation} WHERE {tests}{order}");
        format!("({row_id}) = ({})", Self::limit(&select, 1))
    }

    /// A query that returns a row if a column that [may round](StoredColumn::may_round) would keep
    /// the value of its one parameter exactly.
    fn rounding_test(column: &StoredColumn) -> String {
        let value = format!("CAST({} AS {})", Self::placeholder(1), column.unbounded);
        format!("SELECT 1 WHERE {value} = CAST({value} AS {})", column.declared)
    }

    /// SQL for a parameter, counting from 1.
    fn placeholder(number: usize) -> String;

    /// SQL for a parameter as a value of the column's type, where nothing else tells the database that.
    fn typed(_column: &StoredColumn, value: &str) -> String {
        value.to_owned()
    }

    /// The test that a key column has `value`, in a form that an index can serve.
    fn equals(column: &StoredColumn, value: &str) -> String {
        format!("{} = {value}", Self::quote(&column.name))
    }

    /// SQL for a column that holds values of `ty`, which compares with them as a
    /// [`Slice`](afterimage_model::Slice) requires.
    fn comparable(column: &StoredColumn, ty: Type) -> String;

    /// A further test, if [`Dialect::equals`] may take other text for `value`, as `A` for `a`.
    fn same_text(_column: &StoredColumn, _value: &str) -> Option<String> {
        None
    }

    /// The test that a column of any type has `value`, for a table with no key.
    fn identical(column: &StoredColumn, value: &str) -> String;

    /// A finer test, to choose among the rows that pass [`Dialect::identical`].
    fn same_spelling(_column: &StoredColumn, _value: &str) -> Option<String> {
        None
    }

    /// The test that writing `value`, which may be NULL, would leave the column exactly as it is.
    /// It is never NULL itself.
    fn holds(column: &StoredColumn, value: &str) -> String;

    /// SQL for a row's key as one value, which differs for any two keys that are not identical.
    fn mark(key: &[&StoredColumn]) -> String;

    /// The statement that indexes a table of marks, if its definition does not. It may be repeated.
    fn index_marks(_marks: &TableName) -> Option<String> {
        None
    }

    /// A cell of type `from` as the parameter that a column of type `to` stores without loss.
    fn parameter(from: Type, to: Type, text: &str) -> Result<Parameter<'_>, Misfit>;

    /// The value in the syntax of a type that only this database has, if it came in another.
    fn translate(_from: Type, _column: &StoredColumn, _text: &str) -> Option<String> {
        None
    }

    /// Refuses a parameter that the column would change in a way that its `ty` does not tell.
    fn check(_column: &StoredColumn, _parameter: &Parameter) -> Result<(), Misfit> {
        Ok(())
    }

    /// Whether every value is sent as its text, and passes every check.
    fn takes_unchanged(_from: Type, _to: Type) -> bool {
        false
    }

    /// A way to run the statement for many rows at once, if there is one.
    fn bulk_form(_draft: &Draft) -> Option<BulkForm> {
        None
    }
}
