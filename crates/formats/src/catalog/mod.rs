//! What a decoder knows about a feed's tables: from `--schema`, from `--key`, and from the
//! messages so far.

mod columns;
mod feed_column;
mod fraction;
mod image;
mod table;

use std::collections::HashMap;

use afterimage_model::{Result, TableName};
use afterimage_settings::{Settings, UserKey, UserKeys};
use tracing::warn;

use crate::Schemas;
use crate::input::limits::check_tables;
use columns::Columns;
use feed_column::Preparation;
pub use feed_column::Respelling;
pub use fraction::FRACTION_DIGITS;
pub use image::{Image, NamedValue};
pub use table::FeedTable;

pub struct Catalog {
    schemas: Schemas,
    user_keys: UserKeys,
    preparation: Preparation,
    fraction_digits: Option<usize>,
    tables: Vec<FeedTable>,
    positions: HashMap<TableName, usize>,
    last_used: usize,
}

impl Catalog {
    pub fn new(settings: &Settings, schemas: &Schemas) -> Result<Self> {
        Ok(Self {
            schemas: schemas.clone(),
            user_keys: UserKeys::new(settings)?,
            preparation: Preparation::new(schemas),
            fraction_digits: settings.text(&FRACTION_DIGITS).parse().ok(),
            tables: Vec::new(),
            positions: HashMap::new(),
            last_used: 0,
        })
    }

    pub fn with_respelling(mut self, respelling: Respelling) -> Self {
        self.preparation.respelling = Some(respelling);
        self
    }

    pub fn table(&mut self, schema: &str, table: &str) -> Result<&mut FeedTable> {
        let last_used = self.tables.get(self.last_used).map(FeedTable::name);
        if !last_used.is_some_and(|name| name.table == table && name.schema == schema) {
            let name = TableName::new(schema, table);
            self.last_used = match self.positions.get(&name) {
                Some(&position) => position,
                None => self.add(name)?,
            };
        }
        Ok(&mut self.tables[self.last_used])
    }

    fn add(&mut self, name: TableName) -> Result<usize> {
        check_tables(self.tables.len() + 1)?;
        let schema = self.schemas.find(&name)?;
        if schema.is_none() && !self.schemas.is_empty() {
            warn!("{name} is in no --schema file, so its columns are untyped");
        }
        let user_key = match schema {
            Some(schema) if schema.is_planned => UserKey::NotGiven,
            _ => self.user_keys.find(&name),
        };
        let columns = Columns::new(name.clone(), schema.cloned(), self.preparation.clone())?;
        let position = self.tables.len();
        self.tables.push(FeedTable::new(columns, user_key, self.fraction_digits));
        self.positions.insert(name, position);
        Ok(position)
    }
}
