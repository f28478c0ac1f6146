//! One of the feed's tables, through all the versions of its definition.

use std::collections::HashMap;
use std::sync::Arc;

use afterimage_model::{Alteration, Result, Table, Type};

use super::copy::Copy;
use super::rows::RowFile;

pub(super) struct ReplayedTable {
    /// Its number in the file.
    pub number: usize,
    /// With every column that any version had, and the latest key.
    pub table: Table,
    /// The number in the file of each of those columns, by its name.
    columns: HashMap<String, usize>,
    columns_made: usize,
    version: Option<Arc<Version>>,
    pub was_loaded: bool,
    /// Whether a clear or a drop made all earlier messages irrelevant.
    pub was_emptied: bool,
    pub unknown_rows: u64,
}

/// What is prepared for the changes of one version.
pub(super) struct Version {
    table: Arc<Table>,
    /// The number in the file of each of its columns.
    pub columns: Vec<usize>,
    /// Its own key, else the copy's.
    pub key: Vec<usize>,
    /// The copy's type of each column that rows are found by, where that is not the feed's. It may
    /// take two spellings, such as `7` and `007`, for one value.
    pub compared_as: Vec<Option<Type>>,
}

impl ReplayedTable {
    pub fn new(file: &mut RowFile, table: &Table) -> Result<Self> {
        Ok(Self {
            number: file.add_table()?,
            table: Table { columns: Vec::new(), key: Vec::new(), ..table.clone() },
            columns: HashMap::new(),
            columns_made: 0,
            version: None,
            was_loaded: false,
            was_emptied: false,
            unknown_rows: 0,
        })
    }

    pub fn column_number(&self, name: &str) -> Option<usize> {
        self.columns.get(name).copied()
    }

    /// Takes on the columns, types and key of `table`.
    pub fn version(
        &mut self,
        file: &mut RowFile,
        copy: &mut Copy,
        table: &Arc<Table>,
    ) -> Result<Arc<Version>> {
        if let Some(version) = self.version.as_ref().filter(|it| Arc::ptr_eq(&it.table, table)) {
            return Ok(version.clone());
        }
        let names = self.table.columns.iter().map(|column| column.name.clone());
        let mut positions: HashMap<String, usize> = names.zip(0..).collect();
        for column in &table.columns {
            if let Some(&position) = positions.get(&column.name) {
                self.table.columns[position] = column.clone();
                continue;
            }
            file.add_column(self.number, self.columns_made)?;
            self.columns.insert(column.name.clone(), self.columns_made);
            self.columns_made += 1;
            positions.insert(column.name.clone(), self.table.columns.len());
            self.table.columns.push(column.clone());
        }
        let layout = copy.layout(table)?;
        let key = match &layout {
            Some(layout) if table.key.is_empty() => layout.key.clone(),
            _ => table.key.clone(),
        };
        if !key.is_empty() {
            self.table.key = key.iter().map(|&at| positions[&table.columns[at].name]).collect();
        }
        let compared_as = table.columns.iter().enumerate().map(|(at, column)| {
            let ty = layout.as_ref()?.types[at]?;
            (ty != column.ty && (key.is_empty() || key.contains(&at))).then_some(ty)
        });
        let version = Version {
            table: table.clone(),
            columns: table.columns.iter().map(|column| self.columns[&column.name]).collect(),
            compared_as: compared_as.collect(),
            key,
        };
        Ok(self.version.insert(version.into()).clone())
    }

    pub fn clear(&mut self, file: &mut RowFile) -> Result<()> {
        (self.was_emptied, self.unknown_rows) = (true, 0);
        file.delete_all(self.number, &[])
    }

    /// A table of the same name that comes later starts with no columns.
    pub fn forget_columns(&mut self) {
        (self.table.columns, self.table.key) = Default::default();
        (self.columns, self.version) = Default::default();
    }

    /// Makes an alteration's drops and renames.
    pub fn rename(&mut self, alteration: &Alteration) {
        let dropped = Vec::from_iter(alteration.dropped().map(|column| &column.name));
        let new_names: HashMap<_, _> =
            alteration.renamed().map(|(was, is)| (&was.name, &is.name)).collect();
        let (mut columns, numbers) =
            (std::mem::take(&mut self.table.columns), std::mem::take(&mut self.columns));
        self.forget_columns();
        columns.retain(|column| !dropped.contains(&&column.name));
        for column in &mut columns {
            let number = numbers[&column.name];
            new_names.get(&column.name).inspect(|name| column.name.clone_from(name));
            self.columns.insert(column.name.clone(), number);
        }
        (self.table.name, self.table.columns) = (alteration.new.name.clone(), columns);
    }
}
