//! An event that holds a statement.

use std::borrow::Cow;

use afterimage_model::Result;

use super::bytes::{Bytes, text};
use super::compression::inflate;
use super::event::{self, Event};
use crate::syntax::SqlMode;

pub struct Query<'a> {
    pub database: String,
    pub mode: SqlMode,
    /// Of the client, whose character set `sql` is in.
    pub collation: Option<u64>,
    pub sql: Cow<'a, [u8]>,
}

impl<'a> Query<'a> {
    pub fn parse(event: Event<'a>) -> Result<Self> {
        let mut body = Bytes(event.body);
        let (_thread_and_duration, database_length) = (body.take(8)?, body.byte()?);
        let (_error, session_length) = (body.take(2)?, body.little(2)?);
        if event.kind == event::LOAD_QUERY {
            body.skip(13)?;
        }
        let session = Bytes(body.take(session_length as usize)?);
        let database = text(body.take(database_length.into())?);
        body.skip(1)?;
        let sql = match event.kind {
            event::COMPRESSED_QUERY => inflate(body.0)?.into(),
            _ => body.0.into(),
        };
        let mut query = Self { database, mode: SqlMode::default(), collation: None, sql };
        query.read_session(session)?;
        Ok(query)
    }

    /// The variables have no lengths, but the ones that matter come first.
    fn read_session(&mut self, mut variables: Bytes) -> Result<()> {
        while let Ok(code) = variables.byte() {
            match code {
                0 | 3 => variables.skip(4)?,
                1 => self.mode = SqlMode(variables.little(8)?),
                6 => _ = variables.counted(1)?,
                4 => {
                    self.collation = Some(variables.little(2)?);
                    break;
                }
                _ => break,
            }
        }
        Ok(())
    }
}
