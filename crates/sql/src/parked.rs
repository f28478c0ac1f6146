//! What is parked, as rows beside the checkpoint's.

use afterimage_engine::parking::{PieceKey, Visitor};
use afterimage_model::Result;

use crate::Database;
use crate::entries::EntryTable;

pub(crate) const PARKED_TABLE: &str = "afterimage_parked";

const PIECES_AT_A_TIME: usize = 32;

pub(crate) struct ParkedTable(EntryTable);

impl ParkedTable {
    pub fn new(database: &impl Database, pipeline: &str) -> Self {
        Self(EntryTable::new(database, PARKED_TABLE, pipeline))
    }

    pub fn prepare(&self, database: &mut impl Database) -> Result<()> {
        database.begin_alone()?;
        self.0.make_if_missing(database)?;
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

    pub fn read(&self, database: &mut impl Database, visit: &mut Visitor) -> Result<()> {
        let (mut last, mut has_more) = (PieceKey::default(), self.0.exists(database)?);
        while has_more {
            let page = format!("AND entry > '{last}' ORDER BY entry LIMIT {PIECES_AT_A_TIME}");
            let pieces = self.0.read(database, &page)?;
            has_more = pieces.len() == PIECES_AT_A_TIME;
            for (key, text) in pieces {
                last = key.parse()?;
                visit(last, Some(&text))?;
            }
        }
        Ok(())
    }

    pub fn forget(&self, database: &mut impl Database) -> Result<()> {
        if self.0.exists(database)? {
            database.begin_alone()?;
            self.0.clear(database)?;
            database.commit()?;
        }
        Ok(())
    }
}
