//! Asks the copy how it holds one of the feed's tables.

use afterimage_engine::{TableReader, Target};
use afterimage_model::{Error, Result, Table, Type};

pub(super) struct Copy {
    pub target: Box<dyn Target>,
    pub reader: Box<dyn TableReader>,
}

pub(super) struct CopyLayout {
    /// For each of the feed's columns, the type of the copy's, if it has one.
    pub types: Vec<Option<Type>>,
    /// The copy's primary key among the feed's columns. Empty unless they include all of it.
    pub key: Vec<usize>,
}

impl Copy {
    /// `None` if the copy lacks the table.
    pub fn layout(&mut self, table: &Table) -> Result<Option<CopyLayout>> {
        let names = self.target.repairer().ok_or_else(|| Error::usage("the target is no database"));
        let Some(names) = names?.target_table(table)? else { return Ok(None) };
        let stored = self.reader.table(&names.name)?;
        let positions: Vec<_> =
            names.columns.iter().map(|name| stored.position_of(name.as_ref()?)).collect();
        let field_at = |position: &usize| positions.iter().position(|it| *it == Some(*position));
        Ok(Some(CopyLayout {
            types: positions.iter().map(|&at| Some(stored.columns[at?].ty)).collect(),
            key: stored.key.iter().map(field_at).collect::<Option<_>>().unwrap_or_default(),
        }))
    }
}
