//! Foreign keys, as `CREATE TABLE` and `ALTER TABLE` write them.

use afterimage_model::{ReferentialAction, TableName};
use serde::{Deserialize, Serialize};

use super::tokens::{Names, Tokens};

/// A foreign key that changes its table's rows when those of its parent change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    /// `None` if the statement left it to the server.
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    pub on_delete: Option<ReferentialAction>,
    pub on_update: Option<ReferentialAction>,
    /// Whether the statement wrote it in its column's definition.
    #[serde(skip)]
    pub is_inline: bool,
}

impl Reference {
    /// `tokens` are one item of a table's definition. `database` is that of the table.
    pub(super) fn parse(item: Tokens, database: &str) -> Option<Self> {
        let mut rest = item.after("references")?;
        let (parent, parent_columns) = (rest.table(database)?, column_list(rest)?);
        let action = |event| {
            let action = rest.after(event)?;
            (action.starts_with("cascade").then_some(ReferentialAction::Cascade))
                .or(action.starts_with("set null").then_some(ReferentialAction::SetNull))
        };
        let (on_delete, on_update) = (action("on delete"), action("on update"));
        on_delete.or(on_update)?;
        let (name, columns) = match item.after("foreign key") {
            Some(columns) => {
                let named = item.after("constraint").filter(|it| !it.starts_with("foreign key"));
                (named.and_then(|mut it| it.name()).map(str::to_owned), column_list(columns)?)
            }
            None => (None, vec![{ item }.name()?.to_owned()]),
        };
        let is_inline = item.after("foreign key").is_none();
        Some(Self { name, columns, parent, parent_columns, on_delete, on_update, is_inline })
    }
}

/// The names in the next pair of parentheses.
fn column_list(mut tokens: Tokens) -> Option<Vec<String>> {
    while !tokens.is_empty() && !tokens.starts_with("(") {
        tokens.skip();
    }
    tokens.parentheses()?.items().into_iter().map(|mut it| it.name().map(str::to_owned)).collect()
}
