//! What the row store knows of one of a feed's tables.

use std::sync::Arc;

use afterimage_engine::to_json;
use afterimage_model::{Cell, Error, Result, Row, Table, Type};
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::layout::{decode_cells, encode, encode_cells, is_inferred_anew};
use crate::store::{Content, Space, Store, TABLES};

#[derive(Serialize, Deserialize)]
pub struct FeedTable {
    pub definition: Arc<Table>,
    pub rows: Space,
    /// It goes up when a column changes its type. A row of an earlier one is spelled anew when read.
    generation: u64,
    /// The store has had every row that the consumers hold.
    pub is_complete: bool,
    /// The fingerprint of the rules that all its rows were cleaned and sent under, if they share one
    /// and still fit their types.
    pub sent_under: Option<String>,
    /// While an extract replaces the rows, the keys that it has given.
    #[serde(skip)]
    pub seen: Option<Space>,
}

impl FeedTable {
    pub fn read(store: &mut Store, definition: &Arc<Table>, rules: &str) -> Result<Self> {
        if let Some(stored) = store.get(TABLES, &encode(&definition.name))? {
            return serde_json::from_slice(&stored).map_err(|error| store.damaged(error));
        }
        let table = Self {
            definition: definition.clone(),
            rows: store.new_space()?,
            generation: 0,
            is_complete: store.content() == Content::Feed { is_from_start: true },
            sent_under: Some(rules.to_owned()),
            seen: None,
        };
        table.save(store).map(|()| table)
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.set(TABLES, &encode(&self.definition.name), Some(to_json(self).as_bytes()))
    }

    pub fn redefine(&mut self, store: &mut Store, new: &Arc<Table>) -> Result<()> {
        let old = std::mem::replace(&mut self.definition, new.clone());
        let types = || old.columns.iter().zip(&new.columns).map(|(old, new)| (old.ty, new.ty));
        self.generation += u64::from(types().any(|(old, new)| old != new));
        if !types().all(|(old, new)| old.fits_in(new) || is_inferred_anew(old, new)) {
            self.sent_under = None;
        }
        let spells_alike = |at: &usize| match (old.columns[*at].ty, new.columns[*at].ty) {
            (Type::Text(_) | Type::Char(_), Type::Text(_) | Type::Char(_)) => true,
            (old, new) => {
                old == new || (old.is_integer() && new.is_integer()) || is_inferred_anew(old, new)
            }
        };
        if old.key != new.key || !old.key.iter().all(spells_alike) {
            let is_empty = store.page(self.rows, &[], None, false)?.is_empty();
            if !is_empty {
                let name = &new.name;
                warn!(
                    "the key of {name} has changed, so the row store starts afresh; --reload {name} fills it"
                );
            }
            self.forget_rows(store, self.is_complete && is_empty && !old.key.is_empty())?;
        }
        self.save(store)
    }

    pub fn forget_rows(&mut self, store: &mut Store, is_complete: bool) -> Result<()> {
        store.discard(self.rows)?;
        (self.rows, self.is_complete) = (store.new_space()?, is_complete);
        Ok(())
    }

    pub fn encode(&self, row: &Row) -> Vec<u8> {
        encode_cells(self.generation, row)
    }

    /// The row may be shorter than the definition, whose later columns the feed had not shown yet.
    pub fn decode(&self, store: &Store, bytes: &[u8]) -> Result<Row> {
        let (generation, row) =
            decode_cells(bytes).ok_or_else(|| store.damaged("a row cannot be read"))?;
        if generation == self.generation {
            return Ok(row);
        }
        let (name, mut respelled) = (&self.definition.name, Row::default());
        for (cell, column) in row.cells().zip(&self.definition.columns) {
            let Cell::Value(text) = cell else {
                respelled.push(cell);
                continue;
            };
            let text = column.ty.canonical(text).map_err(|why| {
                let (column, why) = (&column.name, why.explain(text, column.ty));
                Error::new(format!(
                    "{name}: column {column} has a new type, and in the row store {why}"
                ))
                .fix(format!("fill the store again with --reload {name}"))
            })?;
            respelled.push(Cell::Value(&text));
        }
        Ok(respelled)
    }
}
