//! Tables as the target's catalog describes them.

use afterimage_model::{Column, Table, TableName, Type};

#[derive(Clone)]
pub struct StoredTable {
    pub name: TableName,
    pub columns: Vec<StoredColumn>,
    /// Positions in `columns`. Empty if there is none, or if it is checked only at commit.
    pub primary_key: Vec<usize>,
    /// The sets of columns that no two rows share at any moment.
    pub unique_keys: Vec<Vec<usize>>,
    /// The columns that an index starts with.
    pub indexed: Vec<usize>,
    /// SQL for the table's own rows, where a statement reads, updates or deletes them.
    pub relation: String,
    /// What follows `INSERT` or `UPDATE` to make a broken constraint an error, if the table would
    /// otherwise drop a row or a value.
    pub conflict_clause: &'static str,
    /// SQL for the columns that tell two equal rows apart. See
    /// [`Dialect::one_row`](crate::Dialect).
    pub row_id: String,
    pub effects: Effects,
    /// Whether a foreign key of its own is in force.
    pub has_foreign_keys: bool,
}

impl StoredTable {
    /// The columns that a source may fill, with the types that its values must have.
    pub(crate) fn definition(&self) -> Table {
        let writable = self.columns.iter().filter(|it| it.writable != Writable::Never);
        let columns = writable.map(|it| Column::new(&it.name, it.value_type())).collect();
        let (name, defined_at) = (self.name.clone(), Default::default());
        let table = Table::new(name, columns, Vec::new(), defined_at);
        let key = self.primary_key.iter().map(|&at| table.position_of(&self.columns[at].name));
        Table { key: key.collect::<Option<_>>().unwrap_or_default(), ..table }
    }
}

impl StoredColumn {
    /// SQLite has no types for dates, so there only the declared name tells that one is meant.
    fn value_type(&self) -> Type {
        match (self.ty, &*self.declared.to_ascii_lowercase()) {
            (Type::Other, "date") => Type::Date,
            (Type::Other, "datetime" | "timestamp") => Type::Timestamp(9),
            (Type::Other, _) => Type::Untyped,
            (ty, _) => ty,
        }
    }
}

/// A foreign key that is in force, as the table that it refers to sees it.
pub struct Referrer {
    pub table: TableName,
    /// Whether deleting a row deletes or changes those that refer to it.
    pub cascades: bool,
    /// SQL that holds for a row that is referred to.
    pub test: String,
}

pub struct UniqueIndex {
    pub name: String,
    /// The positions of the columns that it reads.
    pub columns: Vec<usize>,
    /// SQL that holds for a row that conflicts with a new one. Its parameters are the new row's
    /// values in `columns`.
    pub test: String,
    /// Those of `columns` that may be set to NULL, to end a conflict, with no effect on another
    /// table.
    pub clearable: Vec<usize>,
    /// Whether it is checked only at the commit.
    pub is_deferred: bool,
}

/// What writing a row does, beyond that row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effects {
    None,
    /// A foreign key or a deferrable constraint is in force.
    Constraints,
    /// A trigger, a rule or a policy is in force, so anything may happen.
    Unknown,
}

#[derive(Clone)]
pub struct StoredColumn {
    pub name: String,
    pub ty: Type,
    /// The type as the catalog prints it.
    pub declared: String,
    /// The type with no length or precision, where the database has to be told it.
    pub unbounded: String,
    /// The rest of the column's definition, for a database whose `ALTER` must repeat it.
    pub attributes: String,
    /// The type may round in a way that `ty` does not tell, as `numeric(5,2)[]` does.
    pub may_round: bool,
    pub writable: Writable,
    /// SQL that puts the default back. A column that has none to go back to, or that numbers
    /// its rows, keeps its value when its row is overwritten.
    pub default: Option<String>,
    /// The database would store a value of its own choosing in place of a NULL.
    pub replaces_null: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    Always,
    /// An identity column that refuses updates.
    OnInsert,
    /// A column that the database computes.
    Never,
}
