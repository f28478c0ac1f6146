//! What Debezium's messages cannot hold. They are written as Debezium writes them, but not in silence.

use std::collections::HashSet;

use afterimage_model::{Change, Error, Result, TableName};

use super::settings::{ON_LOSS, OnLoss};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loss {
    /// What Debezium does, as the words after its name.
    pub effect: &'static str,
    pub remedy: &'static str,
}

impl Loss {
    pub const fn new(effect: &'static str, remedy: &'static str) -> Self {
        Self { effect, remedy }
    }
}

/// For a loss that no mode avoids.
pub const USE_A_RULE: &str = "a rule can compute a text column from it";

pub struct Losses {
    on_loss: OnLoss,
    reported: HashSet<(TableName, String, Loss)>,
}

impl Losses {
    pub fn new(on_loss: OnLoss) -> Self {
        Self { on_loss, reported: HashSet::new() }
    }

    /// Rejects the change, or warns of the first such loss in the column. With an empty `column`, the
    /// loss is of the whole change.
    pub fn report(&mut self, change: &Change, column: &str, loss: Loss) -> Result<()> {
        let Loss { effect, remedy } = loss;
        let place = if column.is_empty() { String::new() } else { format!("column {column}: ") };
        if self.on_loss == OnLoss::Stop {
            return Err(Error::rejected(format!("{place}Debezium {effect}"))
                .fix(format!("{remedy}; {}=warn does as Debezium does", ON_LOSS.key)));
        }
        if self.reported.insert((change.table.name.clone(), column.to_owned(), loss)) {
            let row = change.describe();
            tracing::warn!("{row}: {place}Debezium {effect}, and so does this pipeline; {remedy}");
        }
        Ok(())
    }
}
