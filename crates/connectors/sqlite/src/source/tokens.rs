//! Cuts up SQL that SQLite has already accepted, for what its pragmas do not tell.

/// Words, quoted things and single other characters, with one space for each gap or comment.
pub(super) fn split(mut sql: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = sql.chars().next() {
        let through = |skip: usize, end: &str| {
            sql[skip..].find(end).map_or(sql.len(), |at| skip + at + end.len())
        };
        let (length, is_gap) = match first {
            '-' if sql.starts_with("--") => (through(2, "\n"), true),
            '/' if sql.starts_with("/*") => (through(2, "*/"), true),
            '[' => (through(1, "]"), false),
            '\'' | '"' | '`' => {
                let mut end = through(1, &sql[..1]);
                while sql[end..].starts_with(first) {
                    end = through(end + 1, &sql[..1]);
                }
                (end, false)
            }
            _ if is_in_word(first) => (sql.find(|c| !is_in_word(c)).unwrap_or(sql.len()), false),
            _ => (1, first.is_ascii_whitespace()),
        };
        if !is_gap {
            tokens.push(&sql[..length]);
        } else if tokens.last() != Some(&" ") {
            tokens.push(" ");
        }
        sql = &sql[length..];
    }
    tokens
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

pub(super) fn unquoted(token: &str) -> String {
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
