//! Descriptions: tables as a script's DDL files define them.

use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::Table;

use crate::diagnostic::Checked;
use crate::names::{Name, position};
use crate::syntax::tree;

pub(crate) struct Description {
    pub alias: Name,
    pub table: Arc<Table>,
    pub topic: Option<String>,
    pub subject: Option<String>,
    /// Whether it describes the source's records.
    pub is_source: bool,
    /// Whether records of another description may be sent as this one.
    pub is_shared: bool,
}

impl Description {
    pub(super) fn read(
        written: &tree::Description,
        is_source: bool,
        read: &dyn Fn(&str) -> std::io::Result<Vec<u8>>,
    ) -> Checked<Self> {
        let tree::Description { path, alias, .. } = written;
        let content = read(&path.text).map_err(|error| {
            let message = format!("cannot read {}: {error}", path.text);
            path.span.error(message, "correct the path, or put the file beside the script")
        })?;
        let mut schemas = Schemas::default();
        schemas.add(&path.text, &content).map_err(|error| path.span.locate(error))?;
        let mut tables: Vec<_> = schemas.tables().collect();
        let names = tables.iter().map(|table| table.name.table.as_str());
        let chosen = position(&alias.text, names).or((tables.len() == 1).then_some(0));
        let mut table = tables.swap_remove(chosen.ok_or_else(|| {
            let message = format!("{} defines no table named {}", path.text, alias.text);
            alias.span.error(message, "use a table's name as the alias, or a file of one table")
        })?);
        if !written.key.is_empty() {
            table.key =
                written.key.iter().map(|it| it.column_of(&table)).collect::<Checked<_>>()?;
        }
        for (position, column) in table.columns.iter_mut().enumerate() {
            column.nullable = !table.key.contains(&position);
        }
        let text = |name: &Option<Name>| name.as_ref().map(|name| name.text.clone());
        let (topic, subject) = (text(&written.topic), text(&written.subject));
        let (alias, table) = (alias.clone(), table.into());
        Ok(Self { alias, table, topic, subject, is_source, is_shared: false })
    }

    /// What stands for `*` in a topic.
    pub fn stem(&self) -> &str {
        self.topic.as_ref().unwrap_or(&self.alias.text)
    }
}
