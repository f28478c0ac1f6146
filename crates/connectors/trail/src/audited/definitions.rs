//! Which tables and fields are audited, and their definitions.

use std::collections::BTreeMap;

use afterimage_engine::to_json;
use afterimage_model::{Column, Error, Result, Table, TableName, TableSelection};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::effects::belongs_to_trail;
use super::values::declared_type;
use crate::error::RESTORE;
use crate::index::Index;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Patterns. None selects every table.
    pub tables: Vec<String>,
    /// By table. A table that is not here has all its fields audited.
    pub fields: BTreeMap<String, Vec<String>>,
}

impl Selection {
    pub(super) fn load(index: &Index) -> Result<Self> {
        let text: Option<String> = index.value("SELECT selection FROM afterimage_trail", [])?;
        serde_json::from_str(&text.unwrap_or_default()).map_err(|error| {
            Error::new(format!("afterimage_trail.selection is damaged: {error}")).fix(RESTORE)
        })
    }

    /// A mistyped name would leave a table unaudited, so it passes only in an empty database.
    pub(super) fn save(&self, index: &Index) -> Result<()> {
        let names = table_names(index)?;
        let patterns = TableSelection::new(&self.tables);
        let is_audited = |table: &str| {
            names.iter().any(|it| it.table.eq_ignore_ascii_case(table) && patterns.includes(it))
        };
        let stray = self.fields.keys().map(String::as_str).find(|table| !is_audited(table));
        if let Some(name) = patterns.unmatched(names.iter()).or(stray).filter(|_| !names.is_empty())
        {
            let names: Vec<_> = names.iter().map(ToString::to_string).collect();
            return Err(Error::new(format!("{name} matches no table to audit"))
                .fix(format!("name some of {}", names.join(", "))));
        }
        index.run("UPDATE afterimage_trail SET selection = ?1", [to_json(self)]).map(drop)
    }

    pub(super) fn includes(&self, name: &TableName) -> bool {
        TableSelection::new(&self.tables).includes(name)
    }

    pub(super) fn fields_of(&self, name: &TableName) -> Option<&[String]> {
        let found = self.fields.iter().find(|(table, _)| table.eq_ignore_ascii_case(&name.table));
        found.map(|(_, fields)| fields.as_slice())
    }

    /// Generated columns are left out, as a copy cannot be given them.
    pub(super) fn define(&self, index: &Index, name: &TableName) -> Result<Table> {
        let sql = r#"SELECT c.name, c.type, c."notnull", c.pk, t.strict
                     FROM pragma_table_xinfo(?1, 'main') c, pragma_table_list(?1) t
                     WHERE c.hidden = 0 AND t.schema = 'main' ORDER BY c.cid"#;
        let mut columns = index.rows(sql, [&name.table], |row| {
            let (name, declared, is_required, key, is_strict): (String, String, bool, u32, bool) =
                row.try_into()?;
            let column = Column::new(name, declared_type(&declared, is_strict));
            Ok((Column { nullable: !is_required, ..column }, key))
        })?;
        if let Some(fields) = self.fields_of(name) {
            let names = |column: &Column, field: &String| column.name.eq_ignore_ascii_case(field);
            let is_known = |field: &&String| columns.iter().any(|(it, _)| names(it, field));
            if let Some(field) = fields.iter().find(|field| !is_known(field)) {
                return Err(Error::new(format!("{name} has no column {field} to audit"))
                    .fix("name the audited fields again, without it"));
            }
            if columns.iter().all(|(_, key)| *key == 0) {
                return Err(Error::new(format!("{name} has no key, so its rows need every field"))
                    .fix("give it a primary key, or audit all its fields"));
            }
            columns.retain(|(it, key)| *key > 0 || fields.iter().any(|field| names(it, field)));
        }
        let mut key: Vec<_> = (0..columns.len()).filter(|&at| columns[at].1 > 0).collect();
        key.sort_by_key(|&at| columns[at].1);
        let columns = columns.into_iter().map(|(column, _)| column).collect();
        Ok(Table::new(name.clone(), columns, key, Timestamp::now()))
    }
}

/// The user's ordinary tables. A virtual one takes no triggers.
pub(super) fn table_names(index: &Index) -> Result<Vec<TableName>> {
    let sql = r"SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'
                AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name NOT LIKE 'afterimage\_%' ESCAPE '\'
                ORDER BY name";
    let names: Vec<String> = index.rows(sql, [], |row| row.get(0))?;
    Ok(names.iter().filter(|it| !belongs_to_trail(it)).map(|it| TableName::new("", it)).collect())
}
