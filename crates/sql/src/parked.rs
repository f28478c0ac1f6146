//! Parked transactions and rows, kept in a table beside the checkpoint.

use afterimage_engine::parking::{PieceKey, Visitor};
use afterimage_model::Result;

use crate::entries::EntryTable;
use crate::{Database, Dialect};

pub(crate) const PARKED_TABLE: &str = "afterimage_parked";

const PIECES_AT_A_TIME: usize = 32;

pub(crate) struct ParkedTable(EntryTable);

impl ParkedTable {
    pub fn new(database: &impl Database, pipeline: &str) -> Self {
        Self(EntryTable::new(database, PARKED_TABLE, pipeline))
    }

    pub fn prepare(&self, database: &mut impl Database) -> Result<()> {
        database.begin_exclusive()?;
        self.0.create_if_missing(database)?;
        // Any row keeps the table from being dropped when another pipeline is removed.
        self.0.put(database, &PieceKey::default().to_string(), Some("in use"))?;
        database.commit()
    }

    pub fn put(
        &self,
        database: &mut impl Database,
        key: PieceKey,
        text: Option<&str>,
    ) -> Result<()> {
        self.0.put(database, &key.to_string(), text)
    }

    pub fn read<D: Database>(&self, database: &mut D, visit: &mut Visitor) -> Result<()> {
        let (mut last, mut has_more) = (PieceKey::default(), self.0.exists(database)?);
        let select = self.0.select::<D::Dialect>();
        while has_more {
            let rest = format!("{select} AND entry > '{last}' ORDER BY entry");
            let page = D::Dialect::limit(&rest, PIECES_AT_A_TIME);
            let pieces = database.query_pairs(&page, &self.0.pipeline)?;
            has_more = pieces.len() == PIECES_AT_A_TIME;
            for (key, text) in pieces {
                last = key.parse()?;
                visit(last, Some(&text))?;
            }
        }
        Ok(())
    }

    pub fn delete(&self, database: &mut impl Database) -> Result<()> {
        if self.0.exists(database)? {
            database.begin_exclusive()?;
            self.0.clear(database)?;
            database.commit()?;
        }
        Ok(())
    }
}
