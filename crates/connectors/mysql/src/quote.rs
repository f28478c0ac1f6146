//! Names and text as SQL, for a session that is in UTF-8 and takes backslash escapes.

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    let mut sql = String::with_capacity(text.len() + 2);
    push_literal(&mut sql, text);
    sql
}

pub fn push_literal(sql: &mut String, text: &str) {
    sql.push('\'');
    let mut copied = 0;
    for (at, byte) in text.bytes().enumerate() {
        let escape = match byte {
            b'\'' => "''",
            b'\\' => "\\\\",
            0 => "\\0",
            _ => continue,
        };
        sql.extend([&text[copied..at], escape]);
        copied = at + 1;
    }
    sql.extend([&text[copied..], "'"]);
}
