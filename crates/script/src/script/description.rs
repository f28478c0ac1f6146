//! Descriptions: tables as a script's DDL and copybooks define them.

use std::sync::Arc;

use afterimage_copybook::Item;
use afterimage_formats::Schemas;
use afterimage_formats::nested::{Node, Plan, same_name};
use afterimage_model::Table;

use super::ScriptFiles;
use super::arrays::{Array, arrays_of};
use super::copybooks::{Copybooks, records_of};
use super::definition::Definition;
use crate::diagnostic::Checked;
use crate::names::{Name, columns, position};
use crate::syntax::fold_unquoted;
use crate::syntax::tree::{Expression, Language};

/// A copybook whose layouts have tables of their own gives one for each, all with its alias.
pub(crate) struct Description {
    pub alias: Name,
    /// As the script sees it.
    pub table: Arc<Table>,
    /// As the source gives it.
    pub stored: Arc<Table>,
    /// What `RETYPE` and `EXTTYPE` make of the stored columns.
    pub conversions: Vec<(usize, Expression)>,
    /// The record, if it is described in COBOL.
    pub record: Option<Node>,
    /// The columns before this one are keys that the record does not hold itself.
    pub first_field: usize,
    /// For a segment of a hierarchy, how many columns at the start of its key are its root's key.
    pub root_key_length: Option<usize>,
    pub arrays: Vec<Array>,
    /// Whether the target gets its arrays as tables.
    has_child_tables: bool,
    pub topic: Option<String>,
    pub subject: Option<String>,
    /// Whether it describes the source's records.
    pub is_source: bool,
    /// The destinations that are described by it.
    pub targets: Vec<usize>,
    /// Whether records of another description may be sent as this one.
    pub is_shared: bool,
}

impl Description {
    fn new(definition: &Definition, mut table: Table) -> Self {
        for (position, column) in table.columns.iter_mut().enumerate() {
            column.nullable = !table.key.contains(&position);
        }
        let (table, text) = (Arc::new(table), |name: &Name| name.text.clone());
        Self {
            alias: definition.alias().clone(),
            stored: table.clone(),
            table,
            conversions: Vec::new(),
            record: None,
            first_field: 0,
            root_key_length: None,
            arrays: Vec::new(),
            has_child_tables: false,
            topic: definition.topic.map(text),
            subject: definition.subject.map(text),
            is_source: definition.is_source,
            targets: definition.targets.clone(),
            is_shared: false,
        }
    }

    fn of_sql(definition: &Definition, folds_db2: bool) -> Checked<Self> {
        let Definition { file, text, span, .. } = definition;
        let folds = folds_db2 && definition.is(Language::Db2Sql);
        let text = if folds { &fold_unquoted(text) } else { text };
        let (mut schemas, alias) = (Schemas::default(), definition.alias());
        schemas.add(file, text.as_bytes()).map_err(|error| span.locate(error))?;
        let mut tables: Vec<_> = schemas.tables().collect();
        let names = tables.iter().map(|table| table.name.table.as_str());
        let chosen = position(&alias.text, names).or((tables.len() == 1).then_some(0));
        let mut table = tables.swap_remove(chosen.ok_or_else(|| {
            let message = format!("{file} defines no table named {}", alias.text);
            alias.span.error(message, "use a table's name as the alias, or a file of one table")
        })?);
        if !definition.key.is_empty() {
            table.key =
                definition.key.iter().map(|it| it.column_of(&table)).collect::<Checked<_>>()?;
        }
        Ok(Self::new(definition, table))
    }

    fn of_cobol(
        definition: &Definition,
        copybooks: &Copybooks,
        files: &dyn ScriptFiles,
    ) -> Checked<Vec<Self>> {
        let Copybooks { schemas, apart, has_child_tables, .. } = copybooks;
        let (read, apart) = match definition.is_source {
            true => (&schemas.source, apart.as_ref()),
            false => (&schemas.target, Some(&schemas.target)),
        };
        let Some(plan) = read.plan() else { return Ok(Vec::new()) };
        let describe = |record: usize| {
            let root = &plan.records[record].root;
            let arrays = |apart: &Arc<Plan>| arrays_of(apart, record, root);
            let ancestors = std::iter::successors(Some(record), |&it| plan.records[it].parent);
            let top = ancestors.last().filter(|&it| !plan.descendants(it).is_empty());
            Self {
                root_key_length: top.map(|it| plan.table_of(it).key.len()),
                record: Some(root.clone()),
                first_field: plan.tables[plan.records[record].table].first_item_column(),
                arrays: apart.and_then(Schemas::plan).map(arrays).unwrap_or_default(),
                has_child_tables: *has_child_tables,
                ..Self::new(definition, Table::clone(plan.table_of(record)))
            }
        };
        let records =
            records_of(plan, definition, files).map_err(|it| definition.span.locate(it))?;
        Ok(records.into_iter().map(describe).collect())
    }

    pub fn is_named(&self, name: &Name) -> bool {
        same_name(&self.alias.text, &name.text)
    }

    pub fn column_named(&self, name: &str) -> Option<usize> {
        position(name, columns(&self.table))
    }

    /// The COBOL item that a column holds.
    pub fn item_of(&self, column: usize) -> Option<&Item> {
        fn find(node: &Node, column: usize) -> Option<&Item> {
            match node.array {
                Some(_) => None,
                None if node.column == Some(column) => Some(&node.item),
                None => node.members.iter().find_map(|member| find(member, column)),
            }
        }
        find(self.record.as_ref()?, column)
    }

    /// Its arrays, if the target gets them as tables.
    pub fn child_tables(&self) -> &[Array] {
        if self.has_child_tables { &self.arrays } else { &[] }
    }

    /// Whether the two have the same columns, in their own tables and in each child table.
    pub fn is_like(&self, other: &Self) -> bool {
        let columns = |it: &Self| {
            let children = it.child_tables().iter().map(|array| &array.table);
            Vec::from_iter([&it.table].into_iter().chain(children).map(|it| it.columns.clone()))
        };
        columns(self) == columns(other)
    }

    /// Whether each of its records comes as one row that holds its arrays.
    pub fn is_read_whole(&self) -> bool {
        self.arrays.iter().any(|array| array.column.is_some())
    }

    /// Whether a column only carries an array, which the target gets as a child table.
    pub fn holds_child_table(&self, column: usize) -> bool {
        self.child_tables().iter().any(|array| array.column == Some(column))
    }

    /// What stands for `*` in a topic.
    pub fn stem(&self) -> &str {
        self.topic.as_ref().unwrap_or(&self.alias.text)
    }
}

pub(super) fn descriptions(
    definitions: &[Definition],
    copybooks: Option<&Copybooks>,
    folds_db2: bool,
    files: &dyn ScriptFiles,
) -> Checked<Vec<Description>> {
    let mut all: Vec<Description> = Vec::new();
    for definition in definitions {
        let described = match (definition.written.language, copybooks) {
            (Language::Sql | Language::Db2Sql, _) => {
                vec![Description::of_sql(definition, folds_db2)?]
            }
            (Language::Cobol, Some(it)) => Description::of_cobol(definition, it, files)?,
            (Language::Cobol | Language::Dbd, _) => Vec::new(),
        };
        for new in described {
            let is_duplicate = |it: &&Description| {
                new.is_source && it.is_source && it.table.name == new.table.name
            };
            if let Some(duplicate) = all.iter().find(is_duplicate) {
                let message =
                    format!("{} describes {} already", duplicate.alias.text, new.table.name);
                return Err(new
                    .alias
                    .span
                    .error(message, "describe each of the source's tables once"));
            }
            all.push(new);
        }
    }
    Ok(all)
}
