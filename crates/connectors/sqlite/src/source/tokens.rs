//! Splits SQL that SQLite has already accepted into tokens, to find what its pragmas do not tell.

use sqlparser::dialect::SQLiteDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

/// Text that `sqlparser` would split otherwise than we need, and a stand-in of the same length.
/// It takes the `|/` of `a||/* … */b` for an operator, and refuses the `._` of `'t'._id`. A blob's
/// `x` must stay a token of its own, or the text of the triggers that are installed would change.
const MASKS: [(&str, &str); 4] = [("|/", "+/"), ("._", ".a"), ("x'", "y'"), ("X'", "y'")];

/// Each token exactly as it is written, with one space for each run of white space and comments.
pub(crate) fn split(sql: &str) -> Vec<&str> {
    let mask = |sql: String, (text, mask): &(&str, &str)| sql.replace(text, mask);
    let masked = MASKS.iter().fold(sql.to_owned(), mask);
    let mut found = Vec::new();
    // Only an unclosed quote is an error, and SQLite accepts none.
    let _ = Tokenizer::new(&SQLiteDialect {}, &masked).tokenize_with_location_into_buf(&mut found);

    let (mut tokens, mut rest, mut at) = (Vec::new(), sql.chars(), Location::new(1, 1));
    for token in found {
        let from = rest.as_str();
        while at < token.span.end
            && let Some(character) = rest.next()
        {
            at = match character {
                '\n' => Location::new(at.line + 1, 1),
                _ => Location::new(at.line, at.column + 1),
            };
        }
        match token.token {
            Token::Whitespace(_) if tokens.last() == Some(&" ") => {}
            Token::Whitespace(_) => tokens.push(" "),
            _ => tokens.push(&from[..from.len() - rest.as_str().len()]),
        }
    }
    tokens
}

pub(crate) fn unquoted(token: &str) -> String {
    let inner = token.get(1..token.len().saturating_sub(1)).unwrap_or_default();
    match token.get(..1) {
        Some("[") => inner.to_owned(),
        Some(quote @ ("'" | "\"" | "`")) => inner.replace(&quote.repeat(2), quote),
        _ => token.to_owned(),
    }
}

pub(super) fn is_name(token: &str, name: &str) -> bool {
    unquoted(token).eq_ignore_ascii_case(name)
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_keep_their_spelling_and_gaps_become_one_space() {
        for (sql, expected) in [
            ("lower( \"a\"\"b\" ) -- c\r\n\t, [é f]", "lower·(· ·\"a\"\"b\"· ·)· ·,· ·[é f]"),
            ("'it''s\n\\'<`x'`", "'it''s\n\\'·<·`x'`"),
            ("a||/* ' */b", "a·|·|· ·b"),
            ("'t'._id=X'00'", "'t'·.·_id·=·X·'00'"),
            ("a$1 /* never closed", "a$1· "),
            ("a -- no line break", "a· "),
        ] {
            assert_eq!(split(sql).join("·"), expected);
        }
    }
}
