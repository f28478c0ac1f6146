//! The generator's model of the source's schema. It knows nothing of the rows.

use std::collections::{BTreeMap, BTreeSet};

use super::column_type::{ColumnType, UserTypes};

/// Every value is made from a number below this.
pub const NUMBERS: u32 = 1_000;
/// The numbers fall into this many equal buckets, and a partition holds whole buckets.
pub const BUCKETS: u32 = 8;
pub const BUCKET_SIZE: u32 = NUMBERS / BUCKETS;
/// A list partition names this many of the first numbers of each of its buckets.
pub const LISTED_PER_BUCKET: u32 = 2;

#[derive(Clone, Default)]
pub struct Schema {
    pub tables: BTreeMap<String, Table>,
    pub types: UserTypes,
    /// PostgreSQL's tables that became partitions. A target keeps its copies of them.
    pub attached_tables: BTreeSet<String>,
    /// The names whose rows may have changed outside the log since the copy was last equal.
    reloadable: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    pub partitioning: Option<Partitioning>,
    /// The columns that were dropped since the copy was last equal.
    pub dropped_columns: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub data_type: ColumnType,
    pub is_nullable: bool,
    pub is_key: bool,
    pub is_partition_key: bool,
    pub is_indexed: bool,
    /// Whether it has been renamed since the copy was last equal.
    pub is_renamed: bool,
    /// Whether the server chose some of its values at random. No condition or key may use it, or
    /// the seed would not fix which statements are refused.
    pub is_random: bool,
    /// The table to whose key it refers.
    pub parent: Option<String>,
}

#[derive(Clone)]
pub struct Partitioning {
    pub method: Method,
    /// In the order of their buckets.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Range,
    List,
}

#[derive(Clone)]
pub struct Partition {
    pub name: String,
    /// In ascending order, and never empty.
    pub buckets: Vec<u32>,
}

impl Schema {
    pub fn put(&mut self, table: &Table) {
        self.tables.insert(table.name.clone(), table.clone());
    }

    /// A later table of this name replaces the one that the target has.
    pub fn remove(&mut self, name: &str) {
        self.tables.remove(name);
        self.allow_reload(name);
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        if self.may_need_reload(old) {
            self.allow_reload(new);
        }
        self.put(&Table { name: new.to_owned(), ..self.tables[old].clone() });
        self.remove(old);
        for column in self.tables.values_mut().flat_map(|table| &mut table.columns) {
            if column.parent.as_deref() == Some(old) {
                column.parent = Some(new.to_owned());
            }
        }
    }

    /// The names of the tables that have a column which `is_wanted`.
    pub fn tables_with(&self, is_wanted: impl Fn(&Column) -> bool) -> Vec<String> {
        let tables = self.tables.values().filter(|table| table.columns.iter().any(&is_wanted));
        tables.map(|table| table.name.clone()).collect()
    }

    pub fn children_of(&self, name: &str) -> Vec<String> {
        self.tables_with(|column| column.parent.as_deref() == Some(name))
    }

    pub fn is_parent(&self, table: &Table) -> bool {
        !self.children_of(&table.name).is_empty()
    }

    /// Whether a foreign key or the partitioning forbids another type for the column.
    pub fn is_type_fixed(&self, table: &Table, column: &Column) -> bool {
        column.is_partition_key || column.parent.is_some() || column.is_key && self.is_parent(table)
    }

    pub fn allow_reload(&mut self, name: &str) {
        self.reloadable.insert(name.to_owned());
    }

    pub fn may_need_reload(&self, name: &str) -> bool {
        self.reloadable.contains(name)
    }

    pub fn note_equal_copy(&mut self) {
        self.reloadable.clear();
        for table in self.tables.values_mut() {
            table.dropped_columns.clear();
            table.columns.iter_mut().for_each(|column| column.is_renamed = false);
        }
    }
}

impl Table {
    pub fn new(name: String, columns: Vec<Column>) -> Self {
        Self { name, columns, partitioning: None, dropped_columns: BTreeSet::new() }
    }

    /// A new table with the same columns and key, and with no partitions or foreign keys.
    pub fn plain_copy(&self, name: String) -> Self {
        let plain = |column: &Column| Column {
            is_nullable: column.is_nullable,
            is_key: column.is_key,
            is_random: column.is_random,
            ..Column::new(&column.name, column.data_type)
        };
        Self::new(name, self.columns.iter().map(plain).collect())
    }

    pub fn key(&self) -> Vec<&str> {
        self.columns.iter().filter(|it| it.is_key).map(|it| it.name.as_str()).collect()
    }

    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    pub fn partition_key(&self) -> &Column {
        self.columns.iter().find(|it| it.is_partition_key).expect("the table is partitioned")
    }
}

impl Column {
    pub fn new(name: &str, data_type: ColumnType) -> Self {
        Self {
            name: name.to_owned(),
            data_type,
            is_nullable: true,
            is_key: false,
            is_partition_key: false,
            is_indexed: false,
            is_renamed: false,
            is_random: false,
            parent: None,
        }
    }

    pub fn key(name: &str, data_type: ColumnType) -> Self {
        Self { is_key: true, is_nullable: false, ..Self::new(name, data_type) }
    }

    pub fn definition(&self) -> String {
        let constraint = if self.is_nullable { "" } else { " NOT NULL" };
        format!("{} {}{constraint}", self.name, self.data_type.sql())
    }
}

impl Partitioning {
    pub fn buckets(&self) -> Vec<u32> {
        self.partitions.iter().flat_map(|partition| partition.buckets.clone()).collect()
    }
}
