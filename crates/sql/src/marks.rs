//! The table in which a reload notes the rows that the source is known to have.
//!
//! A row's *mark* is its key as one piece of text, which the database itself makes of the stored
//! row. So marks compare byte by byte whatever the key's types and collations are, and a row always
//! has the same mark however the source spelled its key.

use afterimage_model::{Change, Error, OutOfStep, Result, Slice, TableName, Type};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::binding::{Binding, Side};
use crate::checkpoint::table_id;
use crate::drops::PendingDrops;
use crate::lookup::{Lookup, have_one_shape};
use crate::settings::OnNul;
use crate::{Database, Dialect};

/// The names of these tables start with this.
pub(crate) const MARKS_PREFIX: &str = "afterimage_reload_";
/// Their one column.
pub const MARK: &str = "afterimage_mark";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub table: TableName,
    /// The key that the marks are made of, as the target had it when the reload began.
    key: Vec<(String, Type)>,
    /// The only rows that the reload concerns, if it is not of the whole table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<Slice>,
}

impl Marks {
    /// It lies beside the checkpoint.
    pub fn table_for(database: &impl Database, pipeline: &str, source: &TableName) -> TableName {
        let hash = xxh3_64(format!("{pipeline} {}", table_id(source)).as_bytes());
        database.target_name(&TableName::new("", format!("{MARKS_PREFIX}{hash:016x}")))
    }

    /// Makes an empty table. Where DDL commits implicitly, one may be there already: its drop is
    /// pending, or it was made for a transaction that never committed.
    pub fn create<D: Database>(
        database: &mut D,
        drops: &mut PendingDrops,
        table: TableName,
        binding: &Binding,
    ) -> Result<Self> {
        if database.has_table(&table)? {
            drops.reuse_table(database, &table)?;
        } else {
            let (name, columns) = (D::Dialect::qualified(&table), D::Dialect::MARKS_DEFINITION);
            database.create_table(&format!("CREATE TABLE {name} {columns}")).map_err(|error| {
                error.at(format_args!("a reload keeps its progress in the table {table}"))
            })?;
        }
        Ok(Self { table, key: key_of(binding), slice: None })
    }

    /// Notes the row that has each change's new key, if there is one.
    pub fn note<D: Database>(
        &self,
        database: &mut D,
        binding: &Binding,
        changes: &[&Change],
        on_nul: OnNul,
    ) -> Result<()> {
        for alike in changes.chunk_by(|a, b| have_one_shape(binding, a, b)) {
            let lookup = Lookup::by_key(binding, alike[0], Side::New);
            let keys =
                alike.iter().map(|it| lookup.parameters::<D::Dialect>(it, Side::New, on_nul));
            let keys = keys.collect::<Result<Vec<_>>>()?;
            database.note(&lookup, &self.table, &keys).map_err(|it| self.explain(it, binding))?;
        }
        Ok(())
    }

    /// The test that a row of the binding's table has not been noted.
    pub fn lacks<D: Dialect>(&self, binding: &Binding) -> String {
        let (table, mark) = (D::qualified(&self.table), binding.mark::<D>());
        format!("NOT EXISTS (SELECT 1 FROM {table} WHERE {MARK} = {mark})")
    }

    /// Refuses marks that rows may no longer match, since a sweep would then delete good rows.
    pub fn check_key(&self, binding: &Binding) -> Result<()> {
        let prints_alike = |((was, from), (is, to)): (&(String, Type), &(String, Type))| {
            let both = |test: fn(Type) -> bool| test(*from) && test(*to);
            was == is
                && (from == to || both(Type::is_integer) || both(|it| matches!(it, Type::Text(_))))
        };
        let key = key_of(binding);
        if key.len() == self.key.len() && self.key.iter().zip(&key).all(prints_alike) {
            return Ok(());
        }
        Err(Error::new("its key changed at the target while it was being reloaded")
            .with_cause(OutOfStep::Certain(binding.source.name.clone()))
            .fix(start_again(binding)))
    }

    pub fn explain(&self, error: Error, binding: &Binding) -> Error {
        if error.is_transient() || error.remedy().is_some() {
            return error;
        }
        error.fix(format!("if {} has been dropped, {}", self.table, start_again(binding)))
    }
}

fn start_again(binding: &Binding) -> String {
    format!("start the reload again with --reload {}", binding.source.name)
}

fn key_of(binding: &Binding) -> Vec<(String, Type)> {
    let columns = binding.key.iter().map(|&field| binding.column(field));
    columns.map(|column| (column.name.clone(), column.ty)).collect()
}
