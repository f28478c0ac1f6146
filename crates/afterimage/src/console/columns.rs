//! Text in aligned columns.

/// A cell's text, and whether it is a number, which is aligned to the right.
pub type Cell = (String, bool);

/// Lays out `rows`, widening `widths` to fit them.
pub fn align(rows: &[Vec<Cell>], widths: &mut Vec<usize>) -> String {
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, (text, _)) in widths.iter_mut().zip(row) {
            *width = text.chars().count().max(*width);
        }
    }
    let line = |row: &Vec<Cell>| {
        let pad = |((text, is_number), width): (&Cell, &usize)| {
            let space = " ".repeat(width - text.chars().count());
            if *is_number { space + text } else { format!("{text}{space}") }
        };
        row.iter().zip(widths.iter()).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Escapes control characters, which could break a line or act as commands to the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() })
        .collect()
}
