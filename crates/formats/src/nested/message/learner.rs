//! Adds to a shape what some images show of their columns, their arrays and their key.

use std::collections::{BTreeSet, HashSet};

use afterimage_model::{Error, Result, Type};

use super::PARENT_KEYS;
use super::datum::Datum;
use super::shape::{STEP_END, Shape, Survey, TableShape};
use crate::catalog::{Catalog, FeedTable};
use crate::nested::names::{fold, same_name};
use crate::nested::settings::Nesting;

pub struct Learner<'a> {
    pub shape: &'a mut Shape,
    pub schema: &'a str,
    pub nesting: Nesting,
    pub stated_key: &'a [String],
    pub catalog: &'a mut Catalog,
    pub has_learned: bool,
}

impl Learner<'_> {
    /// `items` are records if `table` is 0, and else occurrences of its array.
    pub fn learn(&mut self, table: usize, items: &[&Datum]) -> Result<()> {
        let known = self.catalog.table(self.schema, &self.shape.tables[table].name)?;
        // `--schema` or the flat records of this run may have named columns that the shape lacks.
        let own = &self.shape.tables[table];
        let taken: HashSet<_> = own.columns.iter().map(|column| &column.name).collect();
        let free =
            (0..known.width()).map(|it| known.stated(it)).filter(|it| !taken.contains(&it.name));
        let declared = Vec::from_iter(free.map(|it| (it.name.clone(), it.ty == Type::Json)));
        let mut survey = Survey::new(self.nesting, &declared);
        items.iter().try_for_each(|item| survey.visit(own, &own.array, item))?;
        self.has_learned |= self.shape.add_columns(table, &mut survey);
        if table == 0 && !items.is_empty() {
            self.learn_key()?;
        }
        self.shape.add_arrays(table, &mut survey)?;
        self.type_columns(table, &survey)?;
        for (path, items) in &survey.arrays {
            if let Some(array) = self.shape.tables[table].places[path].table {
                self.learn(array, items)?;
            }
        }
        Ok(())
    }

    fn type_columns(&mut self, table: usize, survey: &Survey) -> Result<()> {
        let (key, own) = (self.shape.key_of(table), &self.shape.tables[table]);
        let known = self.catalog.table(self.schema, &own.name)?;
        let inherited = key.iter().filter(|_| table > 0);
        for name in inherited.chain(own.columns.iter().map(|it| &it.name)) {
            known.member(name, None)?;
        }
        for (path, ty) in &survey.types {
            if let Some(column) = own.column_at(path) {
                let column = known.member(&own.columns[column].name, None)?;
                give_type(known, column, *ty)?;
            }
        }
        Ok(())
    }

    /// The ancestors' keys, then the record's own: from `--key`, `--schema` or the message's schema.
    fn learn_key(&mut self) -> Result<()> {
        let own = &self.shape.tables[0];
        let table = self.catalog.table(self.schema, &own.name)?;
        let mut key = columns_within(own, &format!("{}{STEP_END}", fold(PARENT_KEYS)));
        let (inherited, given) = (key.len(), table.given_key());
        let names = if given.is_empty() { self.stated_key } else { &given };
        if names.is_empty() && inherited > 0 {
            return Err(Error::usage(
                "it is a child segment, and nothing says what its own key is",
            )
            .fix(format!(
                "give --key {}=FIELD, or the DBD and the copybooks with --schema",
                own.name
            )));
        }
        for name in names {
            for column in key_columns(own, name)? {
                if !key.contains(&column) {
                    key.push(column);
                }
            }
        }
        let key = Vec::from_iter(key.into_iter().map(|column| own.columns[column].name.clone()));
        self.has_learned |= self.shape.key != key;
        (self.shape.key, self.shape.inherited) = (key, inherited);
        Ok(())
    }
}

/// In the order in which they were first seen.
fn columns_within(table: &TableShape, path: &str) -> Vec<usize> {
    let mut columns = Vec::from_iter(table.within(path).filter_map(|(_, place)| place.column));
    columns.sort_unstable();
    columns
}

/// The column with this name, or else those of the only group that has it.
fn key_columns(table: &TableShape, name: &str) -> Result<Vec<usize>> {
    if let Some(column) = table.columns.iter().position(|it| same_name(&it.name, name)) {
        return Ok(vec![column]);
    }
    let step = format!("{STEP_END}{}{STEP_END}", fold(name).replace('.', &STEP_END.to_string()));
    let group = |path: &String| {
        let start = format!("{STEP_END}{path}").find(&step)?;
        Some(path[..start + step.len() - 1].to_owned())
    };
    let groups: BTreeSet<_> = table.places.keys().filter_map(group).collect();
    let columns = crate::names::only(groups.iter()).map(|path| columns_within(table, path));
    columns.filter(|it| !it.is_empty()).ok_or_else(|| {
        let known = Vec::from_iter(table.columns.iter().map(|it| it.name.as_str()));
        Error::usage(format!("the key names {name}, which is not one of its columns or groups"))
            .fix(format!("choose among {}", known.join(", ")))
    })
}

/// A type from `--schema` stands.
pub fn give_type(table: &mut FeedTable, column: usize, ty: Type) -> Result<()> {
    if table.declared(column).is_some() || table.stated(column).ty == ty {
        return Ok(());
    }
    table.retype(column, ty, None)
}
