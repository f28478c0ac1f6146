//! The letters of `change_op`.

use afterimage_model::{Error, Operation, Result};
use afterimage_settings::Settings;

use super::settings::CDCOP;
use crate::names::excerpt;

const TRUNCATE: &str = "T";
/// What the vendor's engine writes for an update unless it is told otherwise.
const REPLACE: &str = "R";

pub struct Letters {
    insert: String,
    update: String,
    delete: String,
}

impl Letters {
    pub fn new(settings: &Settings) -> Result<Self> {
        let letters = settings.list(&CDCOP).into_iter().map(|it| it.trim_matches('\'').to_owned());
        match <[String; 3]>::try_from(letters.collect::<Vec<_>>()) {
            Ok(all) if !all.iter().any(|it| it.is_empty() || it == TRUNCATE) => {
                let [insert, update, delete] = all;
                // Some feeds write an update as an insert, since both overwrite.
                if delete != insert && delete != update {
                    return Ok(Self { insert, update, delete });
                }
            }
            _ => {}
        }
        Err(Error::usage(format!("{} needs three letters: insert, update, delete", CDCOP.key))
            .fix("for example I,R,D; a delete's must be its own, and T is a truncate's"))
    }

    pub fn of(&self, operation: Operation) -> &str {
        match operation {
            Operation::Insert => &self.insert,
            Operation::Update | Operation::Merge => &self.update,
            Operation::Delete => &self.delete,
            Operation::Clear => TRUNCATE,
        }
    }

    pub fn operation(&self, letter: &str) -> Result<Operation> {
        match letter {
            _ if letter == self.update && letter == self.insert => Ok(Operation::Merge),
            _ if letter == self.insert => Ok(Operation::Insert),
            _ if letter == self.delete => Ok(Operation::Delete),
            _ if letter == self.update || letter == REPLACE => Ok(Operation::Update),
            TRUNCATE => Ok(Operation::Clear),
            _ => Err(Error::new(format!("change_op {} is no known operation", excerpt(letter)))
                .fix(format!("give the feed's letters in {}", CDCOP.key))),
        }
    }
}
