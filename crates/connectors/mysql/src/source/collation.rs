//! How far a target can compare a column's text as MySQL does.

use afterimage_model::{Result, TableName, TextMatch};

use super::catalog::information_schema;
use crate::connection::Connection;

/// How a column's text is compared. The default is byte by byte.
#[derive(Clone, Copy, Default)]
pub(super) struct Collation {
    /// What a target can do of it.
    pub text_match: TextMatch,
    /// When that gives the same result.
    pub agreement: Agreement,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Agreement {
    #[default]
    Always,
    /// Beyond printable ASCII it takes some characters for others, as `é` for `e`.
    ForPlainText,
    /// It may have rules of its own for ASCII too. Turkish does not take `I` for `i`.
    Never,
}

/// A collation whose name has only these parts compares printable ASCII as a target can. Several
/// older character sets do not, even in their general collations.
const NEUTRAL_IN_ASCII: &[&str] = &[
    "utf8", "utf8mb3", "utf8mb4", "utf16", "utf16le", "utf32", "ucs2", "ascii", "latin1",
    "general", "unicode", "520", "0900", "uca1400", "mysql500", "swedish", "nopad", "ai", "as",
    "ci", "cs",
];

/// `None` unless the table still has a column of text by that name.
pub(super) fn of_column(
    sql: &mut Connection,
    table: &TableName,
    column: &str,
) -> Result<Option<Collation>> {
    let rows = information_schema(sql, table, "column_name, collation_name", "columns", "")?;
    let collation = rows.iter().find(|row| row.text(0) == column).map(|row| row.text(1));
    Ok(collation.filter(|name| !name.is_empty()).map(|name| {
        let has = |word| name.split('_').any(|part| part == word);
        let text_match =
            TextMatch { ignores_case: has("ci"), ignores_padding: !has("nopad") && !has("0900") };
        let is_neutral = name.split('_').all(|part| NEUTRAL_IN_ASCII.contains(&part));
        let agreement = match is_neutral {
            _ if has("bin") => Agreement::Always,
            true => Agreement::ForPlainText,
            false => Agreement::Never,
        };
        Collation { text_match, agreement }
    }))
}
